//! The hash index, through its public interface.

mod churn;
mod count;
mod damage;
mod growth;
mod model;
mod recovery;
mod rig;
mod threads;
