//! A policy as it is written: read, validated and flattened.

mod condition;
mod cursor;
mod load;
mod rule;
mod run_limits;
mod source;
mod wire;
mod yaml;

use std::path::{Path, PathBuf};

pub(crate) use condition::{Clause, ProgramKey};
pub(crate) use rule::Rule;
pub use run_limits::Limits;
pub use wire::schema;

use crate::{Action, Error};

/// The version of the policy language.
const VERSION: u8 = 1;

/// A valid policy, with all that it extends folded in.
#[derive(Clone, Debug)]
pub struct Document {
    files: Vec<PathBuf>,
    limits: Limits,
    pub(crate) defaults: Defaults,
    pub(crate) rules: Vec<Rule>,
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

impl Document {
    /// Loads a file, or a built-in policy by its bare name, and follows its `extends`.
    ///
    /// `home` is what a leading `~/` in a file's name stands for.
    pub fn load(name: &Path, home: &Path) -> Result<Self, Error> {
        load::load(name, home)
    }

    /// The absolute path of every regular file that was read. Pipes and built-ins have none.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// How many rules are in force, inherited ones included.
    pub fn rule_count(&self) -> usize {
        self.rules.len()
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
            rules: self.rules.iter().map(|rule| rule.written.clone()).collect(),
        })
    }
}
