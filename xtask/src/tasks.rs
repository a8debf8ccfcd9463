//! The two commands that a newcomer types first.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};

use crate::shell::{self, as_root, cargo};

/// Builds guard and becomes `guard run`. Root is for the embedded daemon: the command itself
/// runs as the caller.
pub fn run(arguments: &[OsString]) -> Result<()> {
    let guard = shell::guard()?;
    // sudo resets these, and the command should see what the caller sees.
    let kept = ["PATH", "HOME", "GUARD_DIR", "GUARD_ENGINE"].into_iter().filter_map(|name| {
        let mut setting = OsString::from(format!("{name}="));
        setting.push(env::var_os(name)?);
        Some(setting)
    });
    let error = as_root("env").args(kept).arg(guard).arg("run").args(arguments).exec();
    Err(error).context("cannot start guard as root: is sudo installed?")
}

/// Runs the unit tests as the caller, and the tests of the real binary as root.
pub fn test(filter: Option<&str>) -> Result<()> {
    shell::need(&[("python3", "python3"), ("ps", "procps")])?;
    shell::run(cargo().args(["test", "--locked", "--workspace"]).args(filter))?;
    let suite = shell::built(&["test", "--no-run", "--workspace", "--test=system"], "system")?;
    // Namespaces of their own keep the tests off the network, and take their mounts with them.
    shell::run(as_root("unshare").args(["--net", "--mount"]).arg(suite).args(filter))
}
