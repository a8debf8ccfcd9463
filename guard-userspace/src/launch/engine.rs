//! Picks what judges a run's reads.

use anyhow::{Context, Result, anyhow, bail};
use clap::ValueEnum;
use guard_policy::Policy;
use guard_supervisor::{Inherited, ReadRules};
use guard_text::say;

use crate::cli::Engine;

/// What is known before the run's first process has tried a read.
pub struct Plan {
    /// The kernel's rules, if it is to be tried.
    pub rules: Option<ReadRules>,
    /// Whether the run must not start if the kernel turns out not to judge.
    pub is_required: bool,
}

pub fn unavailable(why: &str) -> anyhow::Error {
    anyhow!("the BPF LSM engine cannot be used: {why}\nUse `--engine auto`, or see `guard doctor`.")
}

/// The engine that the user has asked for.
pub struct Choice {
    engine: Engine,
    is_by_flag: bool,
}

impl Choice {
    pub fn new(flag: Option<Engine>) -> Result<Self> {
        Ok(Self { engine: flag.map_or_else(from_environment, Ok)?, is_by_flag: flag.is_some() })
    }

    pub fn may_be_lsm(&self) -> bool {
        self.engine != Engine::Supervisor
    }

    /// `lsm` says why the kernel cannot judge reads, if that is known.
    pub fn plan(
        &self,
        lsm: &Result<(), String>,
        policy: &Policy,
        inherited: &Inherited,
    ) -> Result<Plan> {
        let is_required = self.engine == Engine::Lsm;
        if let (true, Err(why)) = (is_required, lsm) {
            bail!(unavailable(why));
        }
        match (self.may_be_lsm() && lsm.is_ok()).then(|| ReadRules::compile(policy, inherited)) {
            Some(Ok(rules)) => return Ok(Plan { rules: Some(rules), is_required }),
            Some(Err(unfit)) if is_required && self.is_by_flag => {
                bail!(unavailable(&unfit.to_string()))
            }
            // A setting for all runs gives way to the needs of one policy. The verdicts are the same.
            Some(Err(unfit)) if is_required => {
                say!("the supervisor judges this run's reads, as {unfit}")
            }
            _ => {}
        }
        Ok(Plan { rules: None, is_required: false })
    }
}

fn from_environment() -> Result<Engine> {
    let Some(name) = std::env::var_os("GUARD_ENGINE").filter(|name| !name.is_empty()) else {
        return Ok(Engine::Auto);
    };
    Engine::from_str(&name.to_string_lossy(), true)
        .ok()
        .context("GUARD_ENGINE must be auto, lsm or supervisor")
}
