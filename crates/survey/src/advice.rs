//! Says what to do about an index. What an unmodified server can do comes first.

use highkey_print::file_size;

use crate::server::{qualified, quote};
use crate::{Advice, Alternative, Cause, Finding};

/// Less than this share of an index, or than these pages, is not worth any work.
const WORTHWHILE_SHARE: f64 = 0.1;
const WORTHWHILE_PAGES: f64 = 16.0;
/// More than the usual fill factor keeps free, since that room is there on purpose.
const WORTHWHILE_SETTING: f64 = 0.15;

/// The actions that reports look for.
pub(crate) const LEAVE: &str = "leave it alone";
pub(crate) const REINDEX: &str = "reindex";
pub(crate) const ANOTHER_POLICY: &str = "another policy";

/// What the advice depends on, besides the finding.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Context<'a> {
    /// Who holds an old snapshot.
    pub(crate) holder: Option<&'a str>,
    /// Whether the table is known never to have had a row updated or deleted.
    pub(crate) only_inserted: bool,
    /// Whether the server refuses to rebuild it `CONCURRENTLY`.
    pub(crate) rebuild_blocks: bool,
}

pub(crate) fn advise(finding: &Finding, context: Context<'_>) -> Vec<Advice> {
    let adviser = Adviser { finding, context };
    let mut all = adviser.on_bloat();
    if let Some(setting) = adviser.on_settings() {
        all.retain(|advice| advice.action != LEAVE);
        all.push(setting);
    }
    all.extend(adviser.on_policies());
    all
}

fn advice(action: &'static str, text: impl Into<String>, sql: Vec<String>) -> Advice {
    Advice { action, text: text.into(), sql }
}

struct Adviser<'a> {
    finding: &'a Finding,
    context: Context<'a>,
}

impl Adviser<'_> {
    /// Whether to rebuild goes by the largest cause, since that tells whether the gain would last.
    fn on_bloat(&self) -> Vec<Advice> {
        let (finding, gain) = (self.finding, self.finding.pages_to_win());
        let is_worthwhile =
            gain as f64 >= WORTHWHILE_PAGES.max(WORTHWHILE_SHARE * finding.pages as f64);
        let gain = file_size(gain);
        let Some(cause) = finding.causes.largest().filter(|_| is_worthwhile) else {
            let text = match finding.pages_to_win() {
                0 => "A rebuild would win nothing.".to_owned(),
                _ => format!("A rebuild would win only {gain}."),
            };
            return vec![advice(LEAVE, text, Vec::new())];
        };
        let rebuild = |why: &str| {
            let regrowth = match &finding.replay {
                Some(replay) if replay.pages as f64 > 1.1 * finding.rebuilt_pages as f64 => {
                    format!(" Inserts alone would leave it at {}.", file_size(replay.pages))
                }
                _ => String::new(),
            };
            let blocks = match self.context.rebuild_blocks {
                true => " It cannot be rebuilt concurrently, so this blocks its table meanwhile.",
                false => "",
            };
            advice(
                REINDEX,
                format!("A rebuild wins {gain}. {why}{regrowth}{blocks}"),
                vec![self.reindex()],
            )
        };
        match cause {
            Cause::DeadEntries => {
                let why = "VACUUM alone frees room inside the file, but never shrinks it.";
                self.on_dead_entries().into_iter().chain([rebuild(why)]).collect()
            }
            Cause::ThinnedLeaves if !finding.pages_read => vec![rebuild(
                "Deletes and updates have left its pages sparse or empty, and will again if they \
                 go on as they have.",
            )],
            Cause::ThinnedLeaves => vec![rebuild(
                "Deletes and updates have left its leaves sparse, and the server never merges \
                 leaves. If they go on as they have, rebuild it regularly.",
            )],
            Cause::DeletedPages => vec![rebuild(
                "Its deleted pages are reused and slow no query, so rebuild only for the disk \
                 space. They come back unless VACUUM runs more often, or fewer rows go at once.",
            )],
            Cause::Splits if finding.comes_back => {
                let text = format!(
                    "A rebuild would win {gain}, but not for long: the order in which its keys \
                     arrive splits the leaves again. Rebuild it only if the table has stopped growing."
                );
                vec![advice(LEAVE, text, Vec::new())]
            }
            Cause::Splits => vec![rebuild("A replay of its rows does not bring that room back.")],
        }
    }

    fn on_dead_entries(&self) -> Vec<Advice> {
        let table = qualified(&self.finding.schema, &self.finding.table);
        let held = self.context.holder.map(|holder| {
            let text =
                format!("An old snapshot, held by {holder}, keeps dead rows from being removed.");
            advice("end the old snapshot", text, Vec::new())
        });
        let text = "Much of it is entries of dead rows. Vacuum the table, and have autovacuum come \
                    sooner, or they pile up again.";
        let sql = vec![
            format!("VACUUM {table};"),
            format!("ALTER TABLE {table} SET (autovacuum_vacuum_scale_factor = 0.02);"),
        ];
        held.into_iter().chain([advice("vacuum", text, sql)]).collect()
    }

    /// The best change of fill factor or deduplication that a stock server allows, if it gains
    /// enough.
    fn on_settings(&self) -> Option<Advice> {
        // Full leaves split at the first update.
        let is_safe = |it: &Alternative| it.fillfactor < 100 || self.context.only_inserted;
        let best = self.best(|it| it.stock_postgres && is_safe(it), WORTHWHILE_SETTING)?;
        let (action, option, caveat) = match best.dedup == self.finding.dedup {
            true if best.fillfactor == 100 => (
                "set fillfactor",
                "fillfactor = 100".to_owned(),
                " That suits it only while its rows are never updated.",
            ),
            true => ("set fillfactor", format!("fillfactor = {}", best.fillfactor), ""),
            false => ("set deduplicate_items", format!("deduplicate_items = {}", best.dedup), ""),
        };
        let text = format!(
            "With {} it stays {} smaller as it grows, and a rebuild takes it to {}.{caveat}",
            best.change,
            saving(best),
            file_size(best.rebuilt_pages)
        );
        let alter = format!("ALTER INDEX {} SET ({option});", self.name());
        Some(advice(action, text, vec![alter, self.reindex()]))
    }

    fn on_policies(&self) -> Option<Advice> {
        let best = self.best(|it| !it.stock_postgres, WORTHWHILE_SHARE)?;
        let text = format!(
            "Under the split policy {} it would stay {} smaller as it grows. That needs a patched server.",
            quote(&best.policy),
            saving(best)
        );
        Some(advice(ANOTHER_POLICY, text, Vec::new()))
    }

    fn best(
        &self,
        allowed: impl Fn(&Alternative) -> bool,
        least_share: f64,
    ) -> Option<&Alternative> {
        let replay = self.finding.replay.as_ref()?;
        let repays = |it: &&Alternative| {
            1.0 - it.ratio >= least_share.max(WORTHWHILE_PAGES / replay.pages as f64)
        };
        let candidates = replay.alternatives.iter().filter(|it| allowed(it)).filter(repays);
        candidates.min_by(|a, b| a.ratio.total_cmp(&b.ratio))
    }

    fn name(&self) -> String {
        qualified(&self.finding.schema, &self.finding.name)
    }

    fn reindex(&self) -> String {
        let concurrently = if self.context.rebuild_blocks { "" } else { " CONCURRENTLY" };
        format!("REINDEX INDEX{concurrently} {};", self.name())
    }
}

fn saving(alternative: &Alternative) -> String {
    format!("{:.0}%", 100.0 * (1.0 - alternative.ratio))
}
