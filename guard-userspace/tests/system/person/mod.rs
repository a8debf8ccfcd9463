//! A person stays in charge of a run.

pub mod away;
pub mod explaining;
pub mod questions;
pub mod steering;
