//! Reads `highkey.index_policy`: `index=chain`, with semicolons between several.
//!
//! An index is an OID, or a name as SQL spells it. A name has no schema, because finding an index's
//! schema takes the catalogs, which a split may not read.

use std::str::FromStr;

/// What a split knows of its index.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IndexName<'a> {
    pub(crate) oid: u32,
    pub(crate) name: &'a [u8],
}

#[derive(Debug, PartialEq)]
enum Target {
    Oid(u32),
    Name(String),
}

/// The longest name that a server keeps, in bytes.
const LONGEST_NAME: usize = 63;

#[derive(Debug, Default)]
pub(crate) struct IndexPolicy(Vec<(Target, String)>);

impl IndexPolicy {
    pub(crate) fn chains(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, chain)| &**chain)
    }

    /// The chain of the first entry that names the index.
    pub(crate) fn of(&self, index: IndexName<'_>) -> Option<&str> {
        let found = self.0.iter().find(|(target, _)| match target {
            Target::Oid(oid) => *oid == index.oid,
            Target::Name(name) => name.as_bytes() == index.name,
        });
        found.map(|(_, chain)| &**chain)
    }
}

impl FromStr for IndexPolicy {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut entries = Vec::new();
        for entry in text.split(outside_quotes(';')).filter(|entry| !entry.trim().is_empty()) {
            let (index, chain) = entry
                .split_once(outside_quotes('='))
                .ok_or_else(|| format!("`{}` is not of the form index=chain", entry.trim()))?;
            let target = index.trim().parse()?;
            if entries.iter().any(|(other, _)| *other == target) {
                return Err(format!("the index `{}` is named twice", index.trim()));
            }
            entries.push((target, chain.trim().to_owned()));
        }
        Ok(Self(entries))
    }
}

/// Finds a separator that is not within double quotes, in text that is read from its start.
fn outside_quotes(separator: char) -> impl FnMut(char) -> bool {
    let mut quoted = false;
    move |c| {
        quoted ^= c == '"';
        c == separator && !quoted
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Ok(oid) = text.parse() {
            return Ok(Self::Oid(oid));
        }
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_$".contains(c) || !c.is_ascii();
        let name = match text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(inner) if !inner.replace(r#""""#, "").contains('"') => {
                inner.replace(r#""""#, "\"")
            }
            _ if text.chars().all(is_plain) => text.to_ascii_lowercase(),
            _ => String::new(),
        };
        if !(1..=LONGEST_NAME).contains(&name.len()) {
            return Err(format!(
                "`{text}` names no index; give its OID, or its name without a schema, \
                 of at most {LONGEST_NAME} bytes"
            ));
        }
        Ok(Self::Name(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indexes_are_named_as_in_sql_or_by_oid() {
        let text = r#" Plain = a:x=1,b ; "Odd;=""Name" = c; 77=d; "77"=e;"#;
        let policy: IndexPolicy = text.parse().unwrap();
        for (oid, name, chain) in [
            (1, "plain", Some("a:x=1,b")),
            (1, "Plain", None),
            (1, r#"Odd;="Name"#, Some("c")),
            (77, "other", Some("d")),
            (1, "77", Some("e")),
        ] {
            assert_eq!(policy.of(IndexName { oid, name: name.as_bytes() }), chain, "{name}");
        }
    }

    #[test]
    fn an_entry_that_could_never_match_is_refused() {
        for (text, message) in [
            ("auto", "not of the form"),
            (r#""open=auto"#, "not of the form"),
            ("public.i=auto", "without a schema"),
            (r#""public"."i"=auto"#, "without a schema"),
            ("=auto", "names no index"),
            (&format!("{}=auto", "i".repeat(64)), "at most 63 bytes"),
            ("i=auto;I=default", "named twice"),
        ] {
            let error = text.parse::<IndexPolicy>().unwrap_err();
            assert!(error.contains(message), "{text}: {error}");
        }
    }
}
