//! The crate as its callers see it: policies go in as text, and verdicts or errors come out.

mod built_in;
mod commands;
mod conditions;
mod destinations;
mod drafts;
mod errors;
mod kernel;
mod laws;
mod layers;
mod limits;
mod loading;
mod paths;
mod reference;
mod support;
mod variables;
