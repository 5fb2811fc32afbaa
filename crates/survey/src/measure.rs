//! Surveys one index: reads its pages and rows, then replays them with the server left alone.

use highkey_lab::Growth;
use highkey_policy::Chain;
use highkey_print::thousands;

use crate::causes::{Evidence, attribute};
use crate::error::Failure;
use crate::model::{
    ArrivalOrder, Arrivals, Build, CAPACITY, POINTER, Replayed, Row, Sample, Settings, Storage,
    replay,
};
use crate::server::{Definition, PageReader, Pages, Read, Session};
use crate::{Alternative, Finding, Replay};

/// The most figures in a leaf map.
const MAP_CELLS: usize = 1000;
const FILL_FACTORS: [u8; 3] = [70, 90, 100];
/// Guesses at compression make the result an estimate if they cover this share of its bytes.
const MATERIAL_GUESS: f64 = 0.005;
/// What a value of no fixed width is taken to need when no row can be seen.
const UNSEEN_VALUE: usize = 24;
/// Progress is reported after this many rows.
const ROWS_PER_REPORT: u64 = 1 << 16;

/// What is the same for every index.
pub(crate) struct Surveyor<'a> {
    pub(crate) major_version: i32,
    pub(crate) reader: Option<PageReader>,
    /// Who holds an old snapshot.
    pub(crate) holder: Option<String>,
    pub(crate) stock: Chain,
    pub(crate) policies: &'a [(String, Chain)],
}

impl Surveyor<'_> {
    /// `progress` is told of each task, and how much of it is done.
    pub(crate) fn measure(
        &self,
        session: &mut Session,
        index: &Definition,
        progress: &mut dyn FnMut(&'static str, u64),
    ) -> Result<Finding, Failure> {
        let Settings { fill_factor: fillfactor, deduplicate: dedup, .. } = index.settings;
        let mut finding = Finding { pages: index.pages, fillfactor, dedup, ..Finding::default() };
        let read = |reader| session.pages(reader, index, |pages| progress("pages read", pages));
        let mut pages = self.reader.as_ref().map(read).transpose()?;
        if let Some(page) = pages.as_ref().and_then(|pages| pages.unreadable) {
            finding
                .notes
                .push(format!("Page {page} is no B-tree page. Check the index with amcheck."));
            pages = None;
        }

        let (mut build, mut sample) =
            (Build::new(index.settings), Sample::new(index.key_columns()));
        let mut rows = 0;
        progress("sorting on the server; rows read", 0);
        let read = session.rows(index, self.major_version, pages.as_ref(), |row, arrival| {
            build.push(&row.ranks, &row.lens, row.len());
            sample.push(row, arrival);
            rows += 1;
            if rows % ROWS_PER_REPORT == 0 {
                progress("rows read", rows);
            }
        })?;
        (finding.rows, finding.rebuilt_pages, finding.exact) = (rows, build.finish(), true);
        qualify(&mut finding, index, read);

        progress("rows to replay", sample.len() as u64);
        let fresh = |(name, chain): &(String, Chain)| match chain.fresh() {
            Ok(chain) => Ok((name.clone(), chain)),
            Err(error) => Err(Failure::Other(error.to_string())),
        };
        let policies = self.policies.iter().map(fresh).collect::<Result<Vec<_>, _>>()?;
        finding.replay = self.replay(index, &sample, &policies, &finding);
        self.explain(&mut finding, index, pages.as_ref());
        Ok(finding)
    }

    /// Of the orders in which the rows may have arrived, takes the one that wastes least. A wrong
    /// order scatters keys that arrived in runs, but hardly ever makes runs of scattered ones.
    fn replay(
        &self,
        index: &Definition,
        sample: &Sample,
        policies: &[(String, Chain)],
        finding: &Finding,
    ) -> Option<Replay> {
        let (settings, sample_pages) = (index.settings, sample.rebuilt_pages(index.settings));
        if sample_pages <= 2 {
            return None;
        }
        let mut best: Option<(&str, Arrivals<'_>, Replayed)> = None;
        for (name, arrival_order) in arrival_orders(index, sample, finding.rows) {
            let arrivals = sample.arrivals(arrival_order);
            if best.as_ref().is_none_or(|(_, best, _)| best.order != arrivals.order) {
                let replayed = replay(&arrivals, settings, &self.stock);
                if best.as_ref().is_none_or(|(.., best)| replayed.pages() < best.pages()) {
                    best = Some((name, arrivals, replayed));
                }
            }
        }
        let (order, arrivals, unchanged) = best?;
        let scale = finding.rebuilt_pages as f64 / sample_pages as f64;
        let scaled = |pages: f64| (pages * scale).round() as u64;
        let alternative = |change: String, settings: Settings, policy: Option<&(String, Chain)>| {
            let replayed = replay(&arrivals, settings, policy.map_or(&self.stock, |it| &it.1));
            Alternative {
                change,
                fillfactor: settings.fill_factor,
                dedup: settings.deduplicate,
                policy: policy.map_or("postgres", |it| &it.0).to_owned(),
                stock_postgres: policy.is_none(),
                rebuilt_pages: scaled(sample.rebuilt_pages(settings) as f64),
                pages: scaled(replayed.pages()),
                ratio: Growth::mean_ratio(&curve(&replayed), &curve(&unchanged)),
                growth: curve(&replayed),
            }
        };
        let mut alternatives = Vec::new();
        for fill_factor in FILL_FACTORS.into_iter().filter(|&it| it != settings.fill_factor) {
            let change = format!("fill factor {fill_factor}");
            alternatives.push(alternative(change, Settings { fill_factor, ..settings }, None));
        }
        if index.can_deduplicate && sample.has_duplicates() {
            let deduplicate = !settings.deduplicate;
            let change = format!("deduplication {}", if deduplicate { "on" } else { "off" });
            alternatives.push(alternative(change, Settings { deduplicate, ..settings }, None));
        }
        for policy in policies {
            alternatives.push(alternative(format!("policy {}", policy.0), settings, Some(policy)));
        }
        let (rows, pages) = (sample.len() as u64, scaled(unchanged.pages()));
        Some(Replay { order, rows, pages, growth: curve(&unchanged), alternatives })
    }

    /// Shares the bloat among its causes. Dead entries are counted on the pages if those could be
    /// read, and otherwise estimated from the table's statistics.
    fn explain(&self, finding: &mut Finding, index: &Definition, pages: Option<&Pages>) {
        let (activity, rebuilt_pages) = (index.activity, finding.rebuilt_pages);
        let wasted = finding.replay.as_ref().map_or(0, |it| it.pages.saturating_sub(rebuilt_pages));
        let only_inserted = activity.is_whole_history(finding.rows) && activity.removed() == 0;
        let most_for_splits = pages.map_or(wasted, |pages| wasted.min(pages.leaves_out_of_place()));
        let (dead, live) = match pages {
            Some(pages) => (pages.entries.saturating_sub(finding.rows), finding.rows),
            None if only_inserted || index.was_just_vacuumed(finding.rows) => (0, 1),
            None => (activity.dead, activity.live),
        };
        let dead_share = dead as f64 / (dead + live).max(1) as f64;
        finding.causes = attribute(Evidence {
            pages: finding.pages,
            rebuilt_pages,
            deleted_pages: pages.map_or(0, |pages| pages.deleted),
            dead_share,
            most_for_splits: (!only_inserted).then_some(most_for_splits),
        });
        finding.comes_back = wasted > 0 && 2 * wasted as i64 >= finding.reclaimable_pages();

        if let Some(holder) = self.holder.as_ref().filter(|_| dead_share > 0.01) {
            finding.exact = false;
            finding.notes.push(format!(
                "Until {holder} gives up its old snapshot, a rebuild keeps the dead rows that it \
                 can see, and is larger than this."
            ));
        }
        if let Some(replay) = finding.replay.as_ref().filter(|it| it.rows < finding.rows) {
            let rows = thousands(replay.rows);
            finding.notes.push(format!("The replay is scaled up from a sample of {rows} rows."));
        }
        if let Some(pages) = pages {
            describe_leaves(finding, pages);
            if index.can_deduplicate && !pages.can_deduplicate {
                let note =
                    "It was made before PostgreSQL 13, and merges equal keys only once rebuilt.";
                finding.notes.push(note.into());
            }
        }
    }
}

/// Marks a result as an estimate where the rows that were read do not settle it.
fn qualify(finding: &mut Finding, index: &Definition, read: Read) {
    if read.guessed_bytes as f64 > MATERIAL_GUESS * read.bytes as f64 {
        finding.exact = false;
        finding.notes.push("How well its long values compress is estimated.".into());
    }
    if index.hides_rows {
        finding.exact = false;
        finding.rows = index.expected_rows.max(read.rows);
        let (pages, rows) = match read.rows {
            0 => (pages_for(unseen_row_bytes(index), index), 1),
            // A fraction of a page cannot be scaled, so few rows count by their bytes.
            rows if finding.rebuilt_pages < 20 => {
                (pages_for(read.bytes + POINTER as u64 * rows, index), rows)
            }
            rows => (finding.rebuilt_pages as f64, rows),
        };
        if finding.rows > read.rows {
            let scaled = (pages * finding.rows as f64 / rows as f64).ceil() as u64;
            finding.rebuilt_pages = scaled.max(2).min(finding.pages);
        } else if read.rows == 0 {
            finding.rebuilt_pages = finding.pages;
        }
        finding.notes.push(format!(
            "Row security shows this user {} rows, where the statistics expect {}.",
            thousands(read.rows),
            thousands(index.expected_rows)
        ));
    }
}

fn pages_for(bytes: u64, index: &Definition) -> f64 {
    100.0 * bytes as f64 / CAPACITY as f64 / f64::from(index.settings.fill_factor)
}

/// The room that a row without a NULL takes, with its line pointer.
fn unseen_row_bytes(index: &Definition) -> u64 {
    let value = |storage: Storage| Some(storage.plain(UNSEEN_VALUE));
    let mut row = Row::default();
    row.set_values(&index.columns.iter().map(|column| value(column.storage)).collect::<Vec<_>>());
    (row.len() + POINTER) as u64
}

fn arrival_orders(
    index: &Definition,
    sample: &Sample,
    rows: u64,
) -> Vec<(&'static str, ArrivalOrder)> {
    let (by_row_id, by_transaction) =
        (("ctid", ArrivalOrder::RowId), ("xmin", ArrivalOrder::Transaction));
    let activity = index.activity;
    match activity.is_whole_history(rows) && activity.updated == 0 {
        true if activity.deleted == 0 => vec![by_row_id],
        true => vec![by_transaction],
        false => {
            let by_key = index.serial.as_ref().map(|_| ("primary key", ArrivalOrder::PrimaryKey));
            let by_own_key = sample.mostly_ascends().then_some(("key", ArrivalOrder::Key));
            [by_row_id, by_transaction].into_iter().chain(by_key).chain(by_own_key).collect()
        }
    }
}

fn curve(replayed: &Replayed) -> Vec<Growth> {
    replayed.growth.iter().map(|&(rows, pages)| Growth(rows, pages.round() as u32)).collect()
}

fn describe_leaves(finding: &mut Finding, pages: &Pages) {
    let fills = pages.fills();
    let per_cell = fills.len().div_ceil(MAP_CELLS).max(1);
    let mean =
        |cell: &[u8]| (cell.iter().map(|&it| usize::from(it)).sum::<usize>() / cell.len()) as u8;
    finding.leaf_map = fills.chunks(per_cell).map(mean).collect();
    finding.leaves_per_cell = per_cell as u32;
    finding.pages_read = true;
    finding.entries = Some(pages.entries);
    finding.leaf_pages = Some(pages.leaf_pages());
    finding.leaf_density = Some(pages.leaf_density());
}
