//! Has the server judge our files, and our checker the server's, before and after deletes.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use highkey_core::Tid;
use highkey_key::Value;
use highkey_lab::{Index, Layout, Upkeep};
use highkey_plugin::Registry;
use highkey_plugin_fixtures::Erratic;
use highkey_policy::Chain;

use crate::table::{list, stored_rows};
use crate::trial::Trial;

impl Trial<'_> {
    /// Has the server judge the files that we export: under each chain, from a bulk build, and of
    /// version 3.
    pub(crate) fn verify(
        &mut self,
        chains: &[(String, Chain)],
        out: &mut impl Write,
    ) -> Result<()> {
        self.server.sql("drop index built; drop index if exists plain")?;
        self.create_index("ours", "")?;
        for (name, chain) in chains {
            let index = self.insert_all(&self.arm(name, chain.clone()))?;
            self.submit(&index, self.layout())
                .with_context(|| format!("the export under `{name}`"))?;
        }
        self.submit(&self.build_all()?, self.layout()).context("the export of a bulk build")?;
        let index = self.insert_all(&self.stock_arm(Layout::Postgres11)?)?;
        self.submit(&index, Layout::Postgres11).context("the export of version 3")?;
        let count = chains.len();
        writeln!(
            out,
            "  the server accepts our files: {count} chains, a bulk build and version 3"
        )?;
        self.churn(out)
    }

    /// Deletes most rows, vacuums, and adds them again, with a check after each step.
    fn churn(&mut self, out: &mut impl Write) -> Result<()> {
        let version4 = self.layout() == Layout::Postgres;
        let ours = self.insert_all(&self.stock_arm(self.layout())?)?;
        let chains =
            [("dense", Registry::builtin().chain("dense")?), ("erratic", Erratic::chain(1))];
        let merging = chains.map(|(name, chain)| {
            let mut arm = self.arm(name, chain);
            arm.upkeep = Upkeep::On;
            self.insert_all(&arm)
        });
        let gone = self.rows_to_delete();
        let arrivals: String = gone.iter().map(|(_, arrival)| format!("{arrival}\n")).collect();
        self.server.sql("drop table if exists gone; create table gone (arrival int4)")?;
        self.server.copy("copy gone from stdin", arrivals.as_bytes())?;
        self.server.sql("delete from t using gone where t.arrival = gone.arrival")?;
        self.stored = stored_rows(self.server)?;

        // The scans mark the entries of deleted rows as dead.
        self.query("inserted", version4)?;
        let dead = self.open_sound("inserted")?.summary().dead_entries;
        self.server.sql("vacuum t")?;
        let deleted = self.open_complete("inserted")?.summary().deleted_pages;
        writeln!(
            out,
            "  we accept its files: fresh, with {dead} dead entries, with {deleted} deleted pages"
        )?;

        if version4 {
            let mut freed = 0;
            for index in merging {
                freed += self.submit_merged(&index?, &gone)?;
            }
            writeln!(
                out,
                "  it accepts ours under `dense` and `erratic`, which freed {freed} pages"
            )?;
            gone.iter().try_for_each(|row| ours.delete(self.entry(row).key, row.0).map(drop))?;
            ours.vacuum()?;
            self.submit(&ours, self.layout()).context("the export after deletes and a vacuum")?;
            let free = ours.shape()?.free_pages;
            self.expect_reusable(free, ours.shape()?.pages)?;
            writeln!(out, "  it accepts ours after the same deletes, with {free} deleted pages")?;
        }
        self.server.sql("vacuum t")?;
        self.input.copy(self.server, gone.iter().map(|&(_, arrival)| arrival))?;
        self.stored = stored_rows(self.server)?;
        self.amcheck(version4)?;
        self.open_complete("ours")?;
        self.open_complete("inserted")?;
        Ok(writeln!(out, "  both accept both files once the server has filled them again")?)
    }

    /// Submits an index after deletes alone, and again after a vacuum. Returns the pages freed.
    fn submit_merged(&mut self, index: &Index, gone: &[(Tid, usize)]) -> Result<u32> {
        gone.iter().try_for_each(|row| index.delete(self.entry(row).key, row.0).map(drop))?;
        self.submit(index, self.layout()).context("the export after deletes that merge")?;
        index.vacuum()?;
        self.submit(index, self.layout()).context("the export after a vacuum that merges")?;
        Ok(index.shape()?.free_pages)
    }

    /// A `VACUUM` with no rows to remove must offer an export's deleted pages for reuse. From 14 on
    /// a server bothers only if they are over a twentieth of the index.
    fn expect_reusable(&self, free: u32, pages: u32) -> Result<()> {
        if self.server.version >= 14 && free > pages / 20 {
            self.server.sql("create extension if not exists pg_freespacemap")?;
            self.server.sql("vacuum t")?;
            let listed =
                self.server.sql("select count(*) from pg_freespace('ours') where avail > 0")?;
            ensure!(listed == free.to_string(), "VACUUM offers {listed} of our {free} free pages");
        }
        Ok(())
    }

    /// The middle half of the index, which frees pages, and every seventh row besides.
    fn rows_to_delete(&self) -> Vec<(Tid, usize)> {
        let mut rows = self.stored.clone();
        rows.sort_by_key(|row| self.entry(row).key);
        let middle = rows.len() / 4..rows.len() * 3 / 4;
        let gone = (0..).zip(rows).filter(|(at, _)| middle.contains(at) || at % 7 == 0);
        gone.map(|(_, row)| row).collect()
    }

    /// Puts an index in the place of the server's index `ours`, and has the server try it.
    fn submit(&mut self, index: &Index, layout: Layout) -> Result<()> {
        self.server.replace_file("ours", |path| Ok(index.export(path)?))?;
        self.amcheck(layout == Layout::Postgres)?;
        self.query("ours", layout == Layout::Postgres)
    }

    /// Only version 4 allows the third test, a search from the root for every entry.
    fn amcheck(&self, version4: bool) -> Result<()> {
        let tests = if version4 { "true, true" } else { "true" };
        self.server.sql(&format!("select bt_index_parent_check('ours', {tests})")).map(drop)
    }

    /// Scans an index both ways, and looks up every key in it.
    fn query(&self, index: &str, version4: bool) -> Result<()> {
        let mut expected: Vec<usize> = self.stored.iter().map(|&(_, arrival)| arrival).collect();
        let key = |arrival: &usize| &self.input.rows[*arrival].key;
        expected.sort_by_key(key);
        for reverse in [false, true] {
            let scan = format!("select arrival from t order by {}", self.input.order(reverse));
            let answer = self.through(index, &scan)?;
            let mut found = answer.lines().map(str::parse).collect::<Result<Vec<usize>, _>>()?;
            if reverse {
                found.reverse();
            }
            let mut wanted = expected.clone();
            // Some releases read a posting list forwards even in a backward scan.
            if reverse || !version4 {
                for rows in [&mut found, &mut wanted] {
                    rows.chunk_by_mut(|a, b| key(a) == key(b)).for_each(<[usize]>::sort_unstable);
                }
            }
            ensure!(found == wanted, "`{scan}` gives the wrong rows");
        }
        let has_null =
            |key| self.input.schema.decode_key(key).any(|v| matches!(v, Ok(Value::Null)));
        let comparable = expected.iter().filter(|arrival| !has_null(key(arrival))).count();
        let found = self.through(index, &self.lookups())?;
        ensure!(found == comparable.to_string(), "lookups find {found} rows of {comparable}");
        Ok(())
    }

    fn lookups(&self) -> String {
        let columns = || (0..self.input.schema.key_columns().len()).map(|n| format!("c{n}"));
        let equal: Vec<_> = columns().map(|c| format!("t.{c} = keys.{c}")).collect();
        format!(
            "select coalesce(sum((select count(*) from t where {})), 0) \
             from (select distinct {} from t) keys",
            equal.join(" and "),
            list(columns())
        )
    }

    /// Runs a query that can use only this index. The other is dropped, but never for good.
    fn through(&self, index: &str, query: &str) -> Result<String> {
        let other = if index == "ours" { "inserted" } else { "ours" };
        let off = ["enable_seqscan", "enable_bitmapscan", "enable_sort", "jit"];
        let off = off.map(|setting| format!("set {setting} = off;")).concat();
        let run =
            |query: &str| self.server.sql(&format!("begin; drop index {other}; {off} {query}"));
        let plan = run(&format!("explain {query}"))?;
        ensure!(
            plan.contains(&format!("using {index}")),
            "the server did not use `{index}`:\n{plan}"
        );
        run(query)
    }
}
