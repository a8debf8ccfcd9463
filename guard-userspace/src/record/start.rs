//! What the record of a run's start says, as its reason.

use std::fmt;
use std::path::PathBuf;

pub struct Start {
    pub policy: PathBuf,
    pub profile: Option<String>,
    pub workspace: PathBuf,
    pub engine: String,
}

impl fmt::Display for Start {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}, workspace {}, engine {}",
            self.chosen(),
            self.workspace.display(),
            self.engine
        )
    }
}

impl Start {
    /// Its first part, which is all that a reload says.
    pub fn chosen(&self) -> String {
        let profile =
            self.profile.as_ref().map_or(String::new(), |name| format!(", profile {name}"));
        format!("policy {}{profile}", self.policy.display())
    }

    pub fn parse(reason: &str) -> Option<Self> {
        let (rest, engine) = reason.strip_prefix("policy ")?.rsplit_once(", engine ")?;
        let (chosen, workspace) = rest.split_once(", workspace ")?;
        let (policy, profile) =
            chosen.rsplit_once(", profile ").map_or((chosen, None), |it| (it.0, Some(it.1.into())));
        Some(Self {
            policy: policy.into(),
            profile,
            workspace: workspace.into(),
            engine: engine.into(),
        })
    }
}
