//! How runs and daemons begin and end.

pub mod daemons;
pub mod endings;
