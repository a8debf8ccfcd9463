//! The commands besides `run` and `daemon`.

pub mod allow;
pub mod approvals;
pub mod audit;
pub mod doctor;
mod expect;
pub mod export;
pub mod log;
pub mod manual;
pub mod policy;
pub mod runs;
pub mod undo;
mod which;
pub mod why;
