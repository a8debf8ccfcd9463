//! Finding and masking, with no policy.

use guard_rail::{Detectors, Masks, Pii, Redactor};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Detectors, with masks under a random key.
#[pyclass(frozen, module = "agent_guard._native")]
pub struct Finder {
    detectors: Detectors,
    redactor: Redactor,
}

#[pymethods]
impl Finder {
    #[new]
    fn new(py: Python, names: Vec<String>) -> PyResult<Self> {
        py.detach(|| {
            let add = |all: Detectors, name: &String| named(name).map(|it| all.and(it));
            let detectors = names.iter().try_fold(Detectors::default(), add)?;
            Ok(Self { redactor: Redactor::new(detectors.clone(), MASKS.clone()), detectors })
        })
    }

    /// The kind, start, end and line of each finding. If `is_str`, offsets count characters.
    fn find(&self, py: Python, text: &[u8], is_str: bool) -> Vec<(String, usize, usize, usize)> {
        py.detach(|| {
            let (mut done, mut index, mut line) = (0, 0, 1);
            let mut advance = |to: usize| {
                let passed = text[done..to].iter();
                index += passed.clone().filter(|byte| !is_str || **byte & 0xc0 != 0x80).count();
                line += passed.filter(|byte| **byte == b'\n').count();
                done = to;
                (index, line)
            };
            let place = |found: guard_rail::Finding| {
                let ((start, line), (end, _)) =
                    (advance(found.span.start), advance(found.span.end));
                (found.kind.into_owned(), start, end, line)
            };
            self.detectors.find(text).into_iter().map(place).collect()
        })
    }

    fn redact(&self, py: Python, text: &[u8]) -> Vec<u8> {
        py.detach(|| self.redactor.redact_value("", text, &mut |_| {}).into_owned())
    }
}

/// One key for the process, so that a value has the same mask wherever it is found.
static MASKS: std::sync::LazyLock<Masks> = std::sync::LazyLock::new(Masks::random);

fn named(name: &str) -> PyResult<Detectors> {
    match name {
        "secrets" => Ok(Detectors::secrets()),
        "pii" => Ok(Detectors::pii(Pii::ALL)),
        "injection" => Ok(Detectors::injection()),
        _ => Err(PyValueError::new_err(format!(
            "{name:?} is not a detector: the choices are 'secrets', 'pii' and 'injection'"
        ))),
    }
}
