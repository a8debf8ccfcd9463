//! Judges a run's trapped calls, and carries out those that it allows.
//!
//! A run can rewrite a call's memory and swap its descriptors while the call waits. So a handler
//! copies what it needs once, judges the object that it holds, and acts on that object itself.
//! It answers `Continue` only where it judged registers alone, or the kernel checks again.

#![forbid(unsafe_code)]

mod call;
mod handlers;
mod held;
mod inherited;
mod kernel;
mod programs;
mod reasons;
pub mod sandbox;
mod state;
mod tracer;
mod workers;

pub use handlers::Traps;
pub use inherited::Inherited;
pub use kernel::reads::{KernelReads, ReadRules};
pub use state::{Setup, Supervisor};
pub use tracer::Change;
pub use workers::start;
