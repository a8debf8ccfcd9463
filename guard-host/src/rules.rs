//! The choices that settle a policy, as the command line takes them.

use std::path::PathBuf;

use clap::Args;
use clap::builder::PossibleValuesParser;

/// What settles the rules of a run.
#[derive(Args, Clone, Default)]
pub struct Rules {
    /// A policy file, or a built-in policy's name
    /// [default: ~/.config/guard/policy.yaml, /etc/guard/policy.yaml, or `default`]
    #[arg(long, global = true)]
    pub policy: Option<PathBuf>,
    /// The folder that `${workspace}` means [default: the current one]
    #[arg(long, global = true, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// The agent whose needs are added to `default` [default: by the command's name]
    #[arg(long, global = true, value_name = "NAME", value_parser = profiles())]
    pub profile: Option<String>,
    /// Allow reading this path or pattern too
    #[arg(long, global = true, value_name = "PATH")]
    pub allow_read: Vec<String>,
    /// Allow reading and writing this path or pattern too
    #[arg(long, global = true, value_name = "PATH")]
    pub allow_write: Vec<String>,
    /// Allow this HOST[:PORT], range or unix:PATH too
    #[arg(long, global = true, value_name = "DESTINATION")]
    pub allow_connect: Vec<String>,
    /// Drop the rule with this id
    #[arg(long, global = true, value_name = "RULE")]
    pub disable: Vec<String>,
    /// Pass on this environment variable, though it looks like a secret
    #[arg(long, global = true, value_name = "NAME")]
    pub keep_env: Vec<String>,
}

fn profiles() -> PossibleValuesParser {
    PossibleValuesParser::new(guard_policy::profiles().chain(["none"]))
}
