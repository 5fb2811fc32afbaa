//! Collects the rows to compare.
//!
//! Every entry is offered to every layout as it is read, while its place is still known.

use highkey_lab::{Admission, Layout, Rows, Step};
use highkey_page::Entry;

use super::ops::Op;

/// The rows of one key, as they are gathered.
pub(super) struct Gathered {
    pub(super) rows: Rows,
    admissions: Vec<Admission>,
}

impl Gathered {
    pub(super) fn new(rows: Rows, layouts: &[Layout]) -> Gathered {
        let admit = |&layout: &Layout| Admission::new(layout, rows.schema());
        Gathered { admissions: layouts.iter().map(admit).collect(), rows }
    }

    pub(super) fn push(&mut self, op: Op, entry: Entry<'_>) -> highkey_core::Result<()> {
        if op != Op::Vacuum {
            self.admissions.iter().try_for_each(|admission| admission.check(entry))?;
        }
        match op {
            Op::Insert => self.rows.push(entry),
            Op::Delete => self.rows.push_step(Step::Delete(entry)),
            Op::Vacuum => self.rows.push_vacuum(),
        }
        Ok(())
    }
}
