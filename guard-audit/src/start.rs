//! How a run was started.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What settled a run's rules.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Start {
    /// The policy's file, or a built-in one's name.
    pub policy: String,
    /// The agent whose needs were added.
    pub profile: Option<String>,
    /// The workspace's real path.
    pub workspace: String,
    /// What judged its reads: `lsm` or `supervisor`.
    pub engine: String,
    /// Format 1 did not record these.
    pub flags: Option<Flags>,
    /// A digest of its rules, which tells whether the policy has changed since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules: Option<String>,
}

/// The flags of `guard run` that change verdicts, as they were typed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[expect(missing_docs, reason = "each is named after its flag")]
pub struct Flags {
    pub allow_read: Vec<String>,
    pub allow_write: Vec<String>,
    pub allow_connect: Vec<String>,
    pub disable: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<String>,
    pub keep_env: Vec<String>,
    pub lend: Vec<String>,
    pub no_undo: bool,
    pub learn: bool,
    pub gateway: bool,
    pub no_gateway: bool,
}

impl fmt::Display for Start {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, workspace {}, engine {}", self.chosen(), self.workspace, self.engine)
    }
}

impl Start {
    /// The policy and the profile, for a person.
    pub fn chosen(&self) -> String {
        let profile = self.profile.as_ref().map_or(String::new(), |it| format!(", profile {it}"));
        format!("policy {}{profile}", self.policy)
    }

    /// Format 1 has only the sentence that this displays as.
    #[cfg(feature = "store")]
    pub(crate) fn of_format_1(reason: &str) -> Option<Self> {
        let (rest, engine) = reason.strip_prefix("policy ")?.rsplit_once(", engine ")?;
        let (chosen, workspace) = rest.split_once(", workspace ")?;
        let (policy, profile) =
            chosen.rsplit_once(", profile ").map_or((chosen, None), |it| (it.0, Some(it.1.into())));
        let [policy, workspace, engine] = [policy, workspace, engine].map(str::to_owned);
        Some(Self { policy, profile, workspace, engine, flags: None, rules: None })
    }
}
