//! A simulated [`Disk`](highkey_core::Disk) that keeps no promise it was not asked to sync.
//!
//! [`SimDisk`] has a cache, which reads see, and a platter, which survives a power cut. It knows
//! nothing of what the files hold. All its choices come from its seed.
//!
//! | Event | Effect |
//! |---|---|
//! | [`SimDisk::power_cut`] | Each unsynced 512-byte sector and file length takes any of the values it has had since it was synced. Each unsynced create, rename and remove is kept or lost on its own. Handles and locks die. |
//! | [`SimDisk::kill`] | Handles and locks die. The cache stays, still unsynced. |
//! | A failed write | Any prefix of it reaches the cache. |
//! | A failed sync | Dirty sectors may be marked clean without being written, as on Linux: reads see them, and no later sync saves them unless they are written again. |
//! | [`SimDisk::set_capacity`], [`SimDisk::limit_descriptors`], [`Fault::PASSING`] | Space, descriptors or the system's memory run out. |
//! | [`SimDisk::put_back`] | One file or folder is as it was earlier, as after a careless restore. |
//!
//! To try a fault at every call of a workload, [`fork`](SimDisk::fork) a prepared disk and
//! [`inject`](SimDisk::inject) the fault one call later each time, until it no longer fires:
//!
//! ```
//! use highkey_core::{Disk, OpenMode, Result};
//! use highkey_sim::{Fault, SimDisk};
//!
//! fn save(disk: &SimDisk) -> Result<()> {
//!     let file = disk.open("/draft".as_ref(), OpenMode::Create)?;
//!     file.write_at(0, &[7; 2000])?;
//!     file.sync()?;
//!     disk.rename("/draft".as_ref(), "/saved".as_ref())?;
//!     disk.sync_dir("/".as_ref())
//! }
//!
//! let empty = SimDisk::new(1);
//! for call in 0.. {
//!     let disk = empty.fork(call);
//!     disk.inject(Fault::PowerCut, call);
//!     let acknowledged = save(&disk).is_ok();
//!     let fired = disk.fault_fired();
//!     disk.power_cut();
//!     match disk.read_file("/saved") {
//!         Ok(bytes) => assert_eq!(bytes, [7; 2000]),
//!         Err(_) => assert!(!acknowledged),
//!     }
//!     if !fired {
//!         break;
//!     }
//! }
//! ```
//!
//! [`SimDisk::record`] does the same for power cuts in a single run of the workload.
//!
//! Its rules are those of Linux, unless it is made within [`as_on_windows`].
//!
//! Relative paths start at the root, which always exists.

mod control;
mod disk;
mod file;
mod machine;
mod odds;
mod tree;
mod windows;

pub use control::{SimDisk, as_on_windows};
pub use machine::{Calls, Fault};

/// The unit that reaches the platter whole or not at all, in bytes.
pub const SECTOR_SIZE: usize = 512;
