//! A loaded policy, and its verdicts on requests.

use std::ffi::OsString;
use std::path::PathBuf;

use guard_host::{Judge, Rules};
use guard_policy::Access;
use guard_rail::{Chain, Config, Detectors, Masks, Redactor, Secrets};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::PolicyError;
use crate::rail::Rail;

/// The rules, with the labels that are set so far, and the rails.
#[pyclass(frozen, module = "agent_guard._native")]
pub struct Policy {
    judge: Judge,
    rails: Vec<Config>,
    /// It knows those of the environment.
    secrets: Detectors,
    masks: Masks,
}

/// What the rules say of one request.
#[pyclass(frozen, module = "agent_guard._native")]
pub struct Ruling(guard_host::Ruling);

#[pymethods]
impl Policy {
    #[new]
    fn new(py: Python, policy: Option<PathBuf>, workspace: Option<PathBuf>) -> PyResult<Self> {
        let known = guard_host::secrets::for_rails();
        let load = || -> anyhow::Result<Self> {
            let judge = Judge::new(&Rules { policy, workspace, ..Rules::default() })?;
            let rails = guard_host::rails::load(judge.document())?;
            let secrets = Secrets::new().knowing(known).unwrap_or_default().into();
            Ok(Self { judge, rails, secrets, masks: Masks::random() })
        };
        py.detach(load).map_err(|error| PolicyError::new_err(format!("{error:#}")))
    }

    /// In the policy's order.
    fn rails(&self, py: Python) -> Vec<Rail> {
        py.detach(|| {
            let rail = |config: &Config| Rail {
                id: config.id.clone(),
                priority: config.priority,
                chain: config.add_to(Chain::new(self.masks.clone()), &self.secrets),
            };
            self.rails.iter().map(rail).collect()
        })
    }

    fn labels(&self) -> Vec<&str> {
        self.judge.labels()
    }

    fn file(&self, py: Python, is_write: bool, path: PathBuf, cwd: PathBuf) -> PyResult<Ruling> {
        let access = if is_write { Access::Write } else { Access::Read };
        rule(py, || self.judge.file(access, &path, &cwd))
    }

    /// As it stands, and for what it goes on to do, as `sh -c`, `env` and `cat` would.
    fn exec(&self, py: Python, command: Vec<OsString>, cwd: PathBuf) -> PyResult<Ruling> {
        rule(py, || {
            let quoted =
                |it: &OsString| format!("'{}'", it.to_string_lossy().replace('\'', r"'\''"));
            let line = command.iter().map(quoted).collect::<Vec<_>>().join(" ");
            Ok(self.judge.exec(command, &cwd)?.or(self.judge.shell(&line, &cwd)?))
        })
    }

    fn shell(&self, py: Python, line: &str, cwd: PathBuf) -> PyResult<Ruling> {
        rule(py, || self.judge.shell(line, &cwd))
    }

    fn connect(&self, py: Python, address: &str, cwd: PathBuf) -> PyResult<Ruling> {
        rule(py, || self.judge.connect(address, &cwd))
    }

    fn proceed(&self, ruling: &Ruling) {
        self.judge.proceed(&ruling.0);
    }

    /// The text with its secrets masked.
    fn redact(&self, py: Python, text: &str) -> String {
        py.detach(|| Redactor::new(self.secrets.clone(), self.masks.clone()).redact(text).into())
    }

    /// A ruling's line, as if it had ended as `action`. Secrets in the target are masked.
    fn line(&self, py: Python, ruling: &Ruling, action: &str) -> String {
        let named = guard_policy::Action::ALL.into_iter().find(|it| it.name() == action);
        let (action, target) =
            (named.unwrap_or(ruling.0.action), self.redact(py, &ruling.0.target));
        py.detach(|| guard_host::Ruling { action, target, ..ruling.0.clone() }.to_string())
    }
}

fn rule(
    py: Python,
    judge: impl FnOnce() -> anyhow::Result<guard_host::Ruling> + Send,
) -> PyResult<Ruling> {
    py.detach(judge).map(Ruling).map_err(|error| PyValueError::new_err(format!("{error:#}")))
}

#[pymethods]
impl Ruling {
    #[getter]
    fn kind(&self) -> String {
        self.0.kind.to_string()
    }

    #[getter]
    fn target(&self) -> &str {
        &self.0.target
    }

    #[getter]
    fn action(&self) -> &'static str {
        self.0.action.name()
    }

    #[getter]
    fn rule(&self) -> &str {
        &self.0.rule
    }

    #[getter]
    fn reason(&self) -> &str {
        self.0.reason.as_deref().unwrap_or_default()
    }
}
