//! The chains that one server process has made, by their text.
//!
//! Invariant: a chain is made when a setting is checked, never during a split, and is then kept.
//! The server may return to any value that it has once checked without checking it again, as it does
//! when a transaction rolls back.

use std::collections::BTreeMap;

use highkey_plugin::Registry;
use highkey_policy::Chain;

use crate::index_policy::{IndexName, IndexPolicy};

/// What the server's own choice is called.
const STOCK: &str = "stock";

/// The name of the chain that also spreads and merges.
const DENSE: &str = "dense";

#[derive(Default)]
pub(crate) struct Chains {
    by_text: BTreeMap<String, Chain>,
    index_policies: BTreeMap<String, IndexPolicy>,
}

impl Chains {
    /// Checks a value of `highkey.policy`. A library that was rebuilt is loaded again.
    pub(crate) fn check_policy(&mut self, text: &str) -> Result<(), String> {
        if !matches!(text.trim(), "" | STOCK) {
            self.by_text.insert(text.to_owned(), make(text)?);
        }
        Ok(())
    }

    /// Checks a value of `highkey.index_policy`.
    pub(crate) fn check_index_policy(&mut self, text: &str) -> Result<(), String> {
        let parsed: IndexPolicy = text.parse()?;
        parsed.chains().try_for_each(|chain| self.check_policy(chain))?;
        self.index_policies.insert(text.to_owned(), parsed);
        Ok(())
    }

    /// The chain of an index under these checked settings, unless it is the server's own choice.
    pub(crate) fn of(
        &self,
        policy: &str,
        index_policy: &str,
        index: IndexName<'_>,
    ) -> Option<&Chain> {
        let own = self.index_policies.get(index_policy).and_then(|chains| chains.of(index));
        self.by_text.get(own.unwrap_or(policy))
    }
}

fn make(text: &str) -> Result<Chain, String> {
    let refuse = |name: &str| {
        Err(format!(
            "`{name}` also spreads or merges pages, and a server can only split them; \
             use a chain that only splits, such as `auto`"
        ))
    };
    if text.split(',').any(|element| element.split(':').next().map(str::trim) == Some(DENSE)) {
        return refuse(DENSE);
    }
    let chain = Registry::builtin().chain(text).map_err(|error| error.to_string())?;
    let does_more = chain.definitions().find(|definition| !definition.only_splits());
    does_more.map(|definition| definition.name()).map_or(Ok(chain), refuse)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_name(chains: &Chains, policy: &str, index_policy: &str, name: &str) -> String {
        let chain = chains.of(policy, index_policy, IndexName { oid: 9, name: name.as_bytes() });
        chain.map_or(STOCK, |chain| chain.names().next().unwrap()).to_owned()
    }

    #[test]
    fn an_index_has_its_own_chain_or_else_the_common_one() {
        let (mut chains, own) = (Chains::default(), "a = single-value:fill=99; b=stock");
        chains.check_policy("auto").unwrap();
        chains.check_index_policy(own).unwrap();
        let names = ["a", "b", "c"].map(|index| first_name(&chains, "auto", own, index));
        assert_eq!(names, ["single-value", "stock", "adaptive"]);
        assert_eq!(first_name(&chains, "stock", own, "c"), "stock");
        assert!(chains.check_index_policy("a=nonsense").unwrap_err().contains("unknown policy"));
    }

    #[test]
    #[cfg(unix)]
    fn a_chain_that_does_more_than_split_is_refused_by_name() {
        let source = r#"#include <highkey_policy.h>
            static highkey_answer choose(const void *state, const highkey_view *view, double aim,
                                         const highkey_reporter *reporter) {
                return (highkey_answer){.tag = HIGHKEY_PASS};
            }
            static const struct { highkey_descriptor first; intptr_t later; } descriptor = {
                {sizeof descriptor, HIGHKEY_VERSION, HIGHKEY_TEXT("merger"), .choose = choose}, 1};
            const highkey_descriptor *highkey_entry(void) { return &descriptor.first; }"#;
        let folder = tempfile::tempdir().unwrap();
        let library = highkey_plugin_fixtures::build_c(folder.path(), "later", source).unwrap();
        let later = format!("adaptive,{}", library.display());
        let shipped = [
            ("dense", "dense"),
            ("adaptive, dense", "dense"),
            ("spread", "spread"),
            ("merge,auto", "merge"),
        ];
        for (text, name) in shipped.into_iter().chain([(&*later, "merger")]) {
            let error = Chains::default().check_policy(text).unwrap_err();
            assert!(error.starts_with(&format!("`{name}` also spreads or merges")), "{error}");
        }
    }
}
