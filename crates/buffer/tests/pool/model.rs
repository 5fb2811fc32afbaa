//! Many threads on a tiny pool, against one counter for each page.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

use highkey_buffer::BufferPool;
use highkey_core::*;
use highkey_deadline::Deadline;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use crate::rig::{Rig, value};

const PAGES: u32 = 40;

/// A page's counter changes only under its write latch, just after the page.
struct Modelled {
    rig: Rig,
    counters: Vec<AtomicU64>,
}

impl Modelled {
    fn new(rig: Rig) -> Modelled {
        Modelled { rig, counters: (0..PAGES).map(|n| AtomicU64::new(n.into())).collect() }
    }

    fn expected(&self, n: u32) -> u64 {
        self.counters[n as usize].load(SeqCst)
    }

    fn raise(&self, page: &mut highkey_buffer::PoolWriteGuard<'_>) {
        let n = page.id().0;
        self.rig.change(page, self.expected(n) + 1);
        self.counters[n as usize].fetch_add(1, SeqCst);
    }

    fn step(&self, random: &mut Pcg64, most_latches: u32) -> Result<()> {
        let (file, n) = (&self.rig.file, random.random_range(0..PAGES));
        match random.random_range(0..10) {
            choice @ 0..3 => {
                let access = [Access::Normal, Access::Scan, Access::Snapshot][choice];
                let page = file.read(PageId(n), access)?;
                // Yielding under the latch makes others wait for it, however few the cores.
                thread::yield_now();
                assert_eq!(value(&page), self.expected(n));
            }
            3 => {
                let before = self.expected(n);
                if let Some(seen) = self.rig.snapshot(n) {
                    assert!((before..=self.expected(n)).contains(&seen), "a stale snapshot");
                }
            }
            4 => self.raise(&mut file.overwrite(PageId(n))?),
            5 => file.overwrite(PageId(n))?.mark_dirty(),
            6 => file.try_write(PageId(n))?.into_iter().for_each(|mut page| self.raise(&mut page)),
            _ => {
                let ids =
                    (n..PAGES).step_by(3).take(random.random_range(1..=most_latches) as usize);
                for page in &mut ids.map(|n| file.write(PageId(n))).collect::<Result<Vec<_>>>()? {
                    assert_eq!(value(page), self.expected(page.id().0));
                    self.raise(page);
                }
            }
        }
        Ok(())
    }

    fn check_a_flush(&self, flush: impl FnOnce() -> Result<()>) {
        let before: Vec<u64> = (0..PAGES).map(|n| self.expected(n)).collect();
        flush().unwrap();
        for n in 0..PAGES {
            assert!(self.rig.disk.durable_value(n) >= before[n as usize], "page {n} was missed");
        }
    }
}

fn run(budget: usize, threads: u64, most_latches: u32, steps: u32) {
    let _deadline = Deadline::start();
    let seed = test_seed();
    let rig = Rig::with_budget(budget, PAGES);
    let files = [rig.sibling(FileId(2), PAGES), rig].map(Modelled::new);
    let (pool, done) = (&files[0].rig.pool, AtomicBool::new(false));
    let work = |worker: u64| {
        let mut random = Pcg64::seed_from_u64(seed.wrapping_mul(1000).wrapping_add(worker));
        (0..steps)
            .for_each(|step| files[step as usize % 2].step(&mut random, most_latches).unwrap());
    };
    let repeat = |job: &dyn Fn()| {
        while !done.load(SeqCst) {
            job();
            thread::yield_now();
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| repeat(&|| files[0].check_a_flush(|| pool.flush())));
        scope.spawn(|| repeat(&|| files[0].check_a_flush(|| files[0].rig.file.flush())));
        scope.spawn(|| repeat(&|| files[0].rig.sibling(FileId(3), 2).set(1, 7).unwrap()));
        let workers: Vec<_> =
            (0..threads).map(|worker| scope.spawn(move || work(worker))).collect();
        let outcomes: Vec<_> = workers.into_iter().map(|worker| worker.join()).collect();
        done.store(true, SeqCst);
        assert!(outcomes.iter().all(Result::is_ok));
    });

    pool.flush().unwrap();
    for file in &files {
        (0..PAGES).for_each(|n| assert_eq!(file.rig.disk.durable_value(n), file.expected(n)));
    }
    let stats = pool.stats();
    assert!(stats.evictions > 100 && stats.frames_in_use == 0, "{stats:?}");
}

#[test]
fn threads_that_hold_five_latches_each_agree_with_the_model() {
    run(BufferPool::MIN_BYTES * 2, 6, 5, 2000);
}

#[test]
fn sixty_four_threads_share_sixteen_frames() {
    run(BufferPool::MIN_BYTES, 64, 1, 300);
}
