//! The two commands that a newcomer types first.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::{env, thread};

use anyhow::{Context, Result};

use crate::guest::{self, Clock};
use crate::shell::{self, as_root, cargo};

/// Each takes 3 GiB.
const MOST_GUESTS: usize = 2;

/// Builds guard, without ONNX and Rego rails, and becomes `guard run`.
/// Root is for the embedded daemon: the command itself
/// runs as the caller.
pub fn run(arguments: &[OsString]) -> Result<()> {
    let quick = ["build", "--profile=quick", "--package=guard-userspace", "--no-default-features"];
    let guard = shell::built(&quick, "guard")?;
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
pub fn test(filter: &[String], set: Option<&str>) -> Result<()> {
    shell::run(cargo().args(["test", "--locked", "--workspace"]).args(filter))?;
    shell::run(as_root("env").args(system_tests(filter, set)?))
}

/// Runs the tests of the real binary under another kernel. Emulation is slow, so it is the
/// optimised binary, and the tests are shared out among guests.
pub fn test_in_guest(
    filter: &[String],
    set: Option<&str>,
    kernel: &str,
    boot: &str,
    engine: &str,
) -> Result<()> {
    let settings = [
        "env".to_owned(),
        format!("GUARD_BINARY={}", shell::guard()?.display()),
        format!("GUARD_ENGINE={engine}"),
    ];
    let tests = system_tests(filter, set)?;
    let guests = thread::available_parallelism()?.get().min(MOST_GUESTS);
    let share =
        |index| [&settings[..], &[format!("GUARD_TEST_SHARE={index}/{guests}")], &tests].concat();
    guest::run(kernel, boot, Clock::Real, &(0..guests).map(share).collect::<Vec<_>>())
}

/// The words that follow `env`.
fn system_tests(filter: &[String], set: Option<&str>) -> Result<Vec<String>> {
    shell::need(&[
        ("python3", "python3"),
        ("ps", "procps"),
        ("git", "git"),
        ("gpg", "gpg"),
        ("gpg-agent", "gpg-agent"),
    ])?;
    let suite = shell::built(&["test", "--no-run", "--workspace", "--test=system"], "system")?;
    let settings = set.map(|set| format!("GUARD_TEST_SET={set}")).into_iter();
    // Namespaces of their own keep the tests off the network, and take their mounts with them.
    let words = settings.chain(["unshare", "--net", "--mount"].map(str::to_owned));
    Ok(words.chain([suite.display().to_string()]).chain(filter.iter().cloned()).collect())
}
