//! The choices that settle a policy, as the command line takes them.

use std::path::PathBuf;

/// What settles the rules of a run.
#[derive(Clone, Default)]
pub struct Rules {
    /// A policy file, or a built-in policy's name
    pub policy: Option<PathBuf>,
    /// The folder that `${workspace}` means
    pub workspace: Option<PathBuf>,
    /// The agent whose needs are added to `default`
    pub profile: Option<String>,
    /// Allow reading this path or pattern too
    pub allow_read: Vec<String>,
    /// Allow reading and writing this path or pattern too
    pub allow_write: Vec<String>,
    /// Allow this HOST[:PORT], range or unix:PATH too
    pub allow_connect: Vec<String>,
    /// Drop the rule with this id
    pub disable: Vec<String>,
    /// Give a rule an exception, each as RULE=PATTERN
    pub except: Vec<String>,
    /// Pass on this environment variable, though it looks like a secret
    pub keep_env: Vec<String>,
    /// Lend the secret with this name to this host, each as NAME=HOST
    pub lend: Vec<String>,
}
