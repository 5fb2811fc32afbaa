//! Reads one element of a chain: a name or a library's path, then any `:key=value` settings.

use std::path::{Path, is_separator};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Element<'a> {
    /// The name or path.
    pub(crate) policy: &'a str,
    pub(crate) settings: &'a str,
}

impl<'a> Element<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        // A path may hold colons too, but then a separator follows before any `=`.
        let starts_settings =
            |&colon: &usize| !text[colon..].chars().take_while(|&c| c != '=').any(is_separator);
        match text.match_indices(':').map(|(colon, _)| colon).find(starts_settings) {
            Some(colon) => {
                Self { policy: text[..colon].trim(), settings: text[colon + 1..].trim() }
            }
            None => Self { policy: text.trim(), settings: "" },
        }
    }

    /// A name holds neither a separator nor a dot, so the two cannot be confused.
    pub(crate) fn path(&self) -> Option<&'a Path> {
        let path = Path::new(self.policy);
        let is_library = path.extension().is_some_and(|e| e == "so" || e == "dylib" || e == "dll");
        (is_library || self.policy.contains(is_separator)).then_some(path)
    }
}

#[cfg(test)]
mod tests {
    use super::Element;

    #[test]
    fn tells_names_paths_and_settings_apart() {
        for (text, policy, settings, is_path) in [
            (" a ", "a", "", false),
            ("a:x=1:y=2", "a", "x=1:y=2", false),
            ("a:x", "a", "x", false),
            ("a:log=/tmp/x.so", "a", "log=/tmp/x.so", false),
            ("liba.so", "liba.so", "", true),
            ("./a:x=1", "./a", "x=1", true),
            ("/runs/12:30:00/liba.so:x=1", "/runs/12:30:00/liba.so", "x=1", true),
        ] {
            let element = Element::parse(text);
            assert_eq!(element, Element { policy, settings });
            assert_eq!(element.path().is_some(), is_path, "{text}");
        }
    }
}
