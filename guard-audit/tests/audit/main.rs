//! The crate as its callers see it.

mod common;
mod files;
mod limit;
mod query;
mod survey;
mod tampering;
mod view;
mod wire;
