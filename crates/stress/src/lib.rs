//! Crashes and races a database on a simulated disk, and compares it with a model.
//!
//! It uses only the database's public interface. A recovered database must pass the full check and
//! equal the model as it was at some moment since the last acknowledged commit: so nothing
//! acknowledged is lost, no batch is split, and what is lost is the newest.
//!
//! ```
//! let tally = highkey_stress::crash_repeatedly(7, 2)?;
//! assert!(tally.crashes >= 2);
//! # Ok::<(), anyhow::Error>(())
//! ```

mod bank;
mod crash;
mod history;
mod lists;
mod model;
mod race;
mod restore;
mod rig;
mod script;
mod shortage;
mod tables;
mod transfers;
mod world;

pub use crash::{Tally, crash_repeatedly, sweep, sweep_creation, sweep_recovery};
pub use lists::{Appends, append_to_lists};
pub use race::{Race, race};
pub use restore::put_back_each_file;
pub use rig::{FOLDER, Rig, cut_power, kill};
pub use shortage::run_short;
pub use tables::{
    change_table_concurrently, change_table_through_faults, change_table_with_fault_at_every_call,
};
pub use transfers::{
    transfer_concurrently, transfer_through_faults, transfer_with_fault_at_every_call,
};
