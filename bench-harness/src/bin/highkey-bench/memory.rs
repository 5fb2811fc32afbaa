//! How much memory some work takes at its peak.

use std::fs;

/// The process's resident memory when its peak was last reset. Only Linux has the means.
pub(crate) struct PeakMemory {
    start_kib: usize,
}

impl PeakMemory {
    pub(crate) fn start() -> Option<PeakMemory> {
        fs::write("/proc/self/clear_refs", "5").ok()?;
        Some(PeakMemory { start_kib: peak_kib()? })
    }

    pub(crate) fn rise_mib(self) -> Option<usize> {
        Some(peak_kib()?.saturating_sub(self.start_kib) >> 10)
    }
}

fn peak_kib() -> Option<usize> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    line.split_whitespace().next()?.parse().ok()
}
