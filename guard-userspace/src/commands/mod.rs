//! The commands that only ask and print.

pub mod audit;
pub mod doctor;
mod explain;
pub mod policy;
pub mod runs;
