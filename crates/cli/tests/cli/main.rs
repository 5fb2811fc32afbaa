//! The real program, run as a user runs it.

mod compare;
mod errors;
mod hash;
mod inert;
mod manual;
mod plugins;
mod postgres;
mod rig;
mod store;
