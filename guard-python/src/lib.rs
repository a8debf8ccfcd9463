//! The native part of the Python package `agent_guard`.
//!
//! Nothing here calls Python code, and all work is done with the GIL released. Own rails and `ask`
//! callbacks are run by the package, between calls, so no thread of ours ever waits for the GIL.

#![forbid(unsafe_code)]

mod policy;
mod rail;
mod text;

use pyo3::prelude::*;

pyo3::create_exception!(
    agent_guard,
    PolicyError,
    pyo3::exceptions::PyValueError,
    "A policy cannot be used. The message shows the place, and suggests the fix."
);

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        PolicyError,
        policy::{Policy, Ruling},
        rail::Rail,
        text::Finder,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
