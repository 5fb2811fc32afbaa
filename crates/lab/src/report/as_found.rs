//! What a report says of the index file that its rows came from.

use highkey_print::{counted, file_size, thousands};

use super::figures::{fewer_or_more, ratio};
use crate::AsFound;

/// Goes between the file as it is and the replays.
pub(super) const REPLAYS: &str =
    "Below, its entries are replayed into an empty index. Those figures are not the file's.";

pub(super) fn sentences(found: &AsFound) -> Vec<String> {
    let &AsFound { pages, leaf_density, deleted_pages, rebuilt_pages, dead_entries, .. } = found;
    let size = format!("{} ({})", counted(pages, "page"), file_size(pages.into()));
    let (deleted, dead) = (thousands(deleted_pages), thousands(dead_entries));
    let rebuild = match ratio(rebuilt_pages, pages) {
        ratio if ratio <= 0.99 => {
            format!(
                "A rebuild would take {}, {}.",
                counted(rebuilt_pages, "page"),
                fewer_or_more(ratio)
            )
        }
        _ => format!(
            "If all its entries are of live rows, a rebuild would take {}.",
            counted(rebuilt_pages, "page")
        ),
    };
    vec![
        format!(
            "As found, the file has {size}, of which {deleted} are deleted; its leaves are {leaf_density:.0}% full."
        ),
        rebuild,
        format!(
            "Without the table, dead rows cannot be seen, except for the {dead} whose entries are marked. \
             If there are more, a rebuild gains more; `highkey survey` counts them on a live server."
        ),
    ]
}
