//! Policies, clients and disks that are not as they should be, and the commands that inspect them.

pub mod audit;
pub mod control;
pub mod policies;
