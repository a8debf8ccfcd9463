//! A policy as it is written: read, validated and flattened.

mod allowance;
mod built_in;
mod condition;
mod credential;
mod cursor;
mod draft;
mod environment;
mod expectations;
mod layers;
mod load;
mod outline;
mod rail;
mod rule;
mod run_limits;
mod source;
mod wire;
mod yaml;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use allowance::{Allowance, Use};
pub use built_in::{is_built_in, profiles};
pub(crate) use condition::{Clause, ProgramKey};
pub use credential::Credential;
pub use draft::Draft;
pub use environment::Exposure;
pub use expectations::{Expectation, Expectations};
pub use layers::Layers;
pub use outline::{Outline, Replacement};
pub use rail::{Rail, Step};
pub(crate) use rule::Rule;
pub use run_limits::Limits;
pub use wire::{SecretSource, schema};

use crate::{Action, Error};

/// The version of the policy language.
const VERSION: u8 = 1;

/// A valid policy, with all that it extends folded in.
#[derive(Clone, Debug)]
pub struct Document {
    files: Vec<PathBuf>,
    limits: Limits,
    environment: environment::Environment,
    profile: Option<String>,
    ignored: Vec<String>,
    replacements: Vec<Replacement>,
    rails: Vec<Rail>,
    credentials: Vec<Credential>,
    pub(crate) defaults: Defaults,
    /// Shared, as a run keeps several copies of its document.
    pub(crate) rules: Arc<Vec<Rule>>,
}

/// The action for a request that no rule matches.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Defaults {
    pub read: Action,
    pub write: Action,
    pub exec: Action,
    pub connect: Action,
}

impl Default for Defaults {
    fn default() -> Self {
        Self { read: Action::Deny, write: Action::Deny, exec: Action::Deny, connect: Action::Deny }
    }
}

impl Defaults {
    fn each(&mut self) -> [&mut Action; 4] {
        [&mut self.read, &mut self.write, &mut self.exec, &mut self.connect]
    }
}

impl Document {
    /// Loads a file, or a built-in policy by its bare name, and follows its `extends`.
    ///
    /// `home` is what a leading `~/` in a file's name stands for.
    pub fn load(name: &Path, home: &Path) -> Result<Self, Error> {
        Self::load_with(name, home, &Layers::default())
    }

    /// Like [`Document::load`], with what one run adds.
    pub fn load_with(name: &Path, home: &Path, layers: &Layers) -> Result<Self, Error> {
        load::load(name, home, layers)
    }

    /// The profile of the [`Layers`], if it was applied.
    pub fn profile(&self) -> Option<&str> {
        self.profile.as_deref()
    }

    /// The places in a project's files, each as `FILE:LINE`, that would loosen and have no effect.
    pub fn ignored(&self) -> &[String] {
        &self.ignored
    }

    /// The rules and rails that take the place of inherited ones.
    pub fn replacements(&self) -> &[Replacement] {
        &self.replacements
    }

    /// The rules in force that are written in a policy, the inherited ones first.
    pub fn outlines(&self) -> Vec<Outline> {
        self.rules.iter().filter(|it| it.file.is_some()).map(Outline::of).collect()
    }

    /// Writes all that its verdicts depend on, for a digest. The rules that flags add are left out.
    pub fn write_rules(&self, mut out: impl std::io::Write) -> std::io::Result<()> {
        let Defaults { read, write, exec, connect } = self.defaults;
        let rules = self.rules.iter().map(|it| &it.written).filter(|it| !it.id.starts_with("--"));
        Ok(serde_json::to_writer(&mut out, &([read, write, exec, connect], Vec::from_iter(rules)))?)
    }

    /// What becomes of the environment variable with this name.
    pub fn exposure(&self, name: &[u8]) -> Exposure {
        self.environment.exposure(name)
    }

    /// Whether a secret with this name stays real, in the environment and in files.
    pub fn keeps(&self, name: &[u8]) -> bool {
        self.environment.keeps(name)
    }

    /// Whether variables that look like secrets get placeholders.
    pub fn hides_secrets(&self) -> bool {
        self.environment.hides_secrets
    }

    /// Whether a rule in force has this id.
    pub fn has_rule(&self, id: &str) -> bool {
        self.rules.iter().any(|rule| rule.written.id == id)
    }

    /// Whether a project's file has a rule with this id. Nothing lifts that one.
    pub fn is_the_projects(&self, id: &str) -> bool {
        self.rules.iter().any(|rule| rule.written.id == id && rule.project.is_some())
    }

    /// Adds an allowance, as [`Layers::allowances`] would have.
    pub fn allow(&mut self, allowance: &Allowance) -> Result<(), Error> {
        let rules = Arc::make_mut(&mut self.rules);
        let rule = layers::allow(rules.iter_mut(), allowance, &mut Default::default())?;
        rules.push(rule);
        Ok(())
    }

    /// Drops the rules that apply only where undo is off.
    pub fn rely_on_undo(&mut self) {
        Arc::make_mut(&mut self.rules).retain(|rule| !rule.written.undoable);
    }

    /// The absolute path of every regular file that was read. Pipes and built-ins have none.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// How many rules are in force, inherited ones included.
    pub fn rule_count(&self) -> usize {
        self.rules.len()
    }

    /// Its rails, inherited ones first. Only their ids have been checked.
    pub fn rails(&self) -> &[Rail] {
        &self.rails
    }

    /// Its credentials, inherited ones first.
    pub fn credentials(&self) -> &[Credential] {
        &self.credentials
    }

    /// How much a run may use.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The policy as one file that extends nothing and gives the same verdicts.
    pub fn to_yaml(&self) -> String {
        let Defaults { read, write, exec, connect } = self.defaults;
        yaml::write(&wire::File {
            version: VERSION,
            extends: Vec::new(),
            disable: Vec::new(),
            default: Some(wire::Defaults {
                read: Some(read),
                write: Some(write),
                files: None,
                exec: Some(exec),
                connect: Some(connect),
            }),
            limits: self.limits.written(),
            env: Some(self.environment.written.clone()).filter(|it| *it != Default::default()),
            credentials: self.credentials.iter().map(|it| it.written.clone()).collect(),
            rules: self.rules.iter().map(|rule| rule.written.clone()).collect(),
            rails: self.rails.iter().map(|rail| rail.value.clone()).collect(),
        })
    }
}
