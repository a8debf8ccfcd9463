//! One run: its policy, labels, records, questions and steps.
//!
//! Whatever judges a request, be it the supervisor, the broker, a hook or a gateway, makes a
//! [`Note`] of the verdict and has the [`Run`] obey it.

#![forbid(unsafe_code)]

pub mod advice;
mod ask;
pub mod checkouts;
mod commands;
pub mod containment;
mod explain;
pub mod learn;
mod made;
mod meter;
mod note;
mod program;
mod record;
pub mod redact;
pub mod review;
mod run;
pub mod settings;
mod steps;
pub mod trial;
mod undo;
pub mod vault;

pub use ask::{USUAL_TIMEOUT, masked};
pub use commands::{Commands, look_up};
pub use explain::Explanations;
pub use meter::Meter;
pub use note::{Consent, Note, Origin};
pub use program::Program;
pub use run::{Run, Setup, rails};
pub use steps::SYNCER;
pub use undo::take_back;
