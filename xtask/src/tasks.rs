//! The two commands that a newcomer types first.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::thread;

use anyhow::{Context, Result};

use crate::guest::{self, Clock};
use crate::shell::{self, as_root, cargo};

/// Each takes 3 GiB.
const MOST_GUESTS: usize = 2;

/// Builds guard, without ONNX and Rego rails, and becomes a standalone `guard run`.
pub fn run(arguments: &[OsString]) -> Result<()> {
    let quick = ["build", "--profile=quick", "--package=guard-userspace", "--no-default-features"];
    let guard = shell::built(&quick, "guard")?;
    let error = Command::new(guard).args(["run", "--standalone"]).args(arguments).exec();
    Err(error).context("cannot start guard")
}

/// Which of the tests of the real binary are run, and how.
#[derive(clap::Args)]
pub struct Selection {
    /// Only tests whose names contain this
    filter: Option<String>,
    /// Of the tests of the real binary, only those that a kernel's boot settings, its version or the engine can change
    #[arg(long, value_parser = ["boot", "version", "engine"])]
    set: Option<String>,
    /// Only the tests of the real binary, with runs guarded this way. A container is a filter like Docker's
    #[arg(long, value_parser = ["daemon", "standalone", "container"])]
    way: Option<String>,
}

/// Runs the unit tests as the caller, and the tests of the real binary as root.
pub fn test(selection: &Selection) -> Result<()> {
    if selection.way.is_none() {
        shell::run(cargo().args(["test", "--locked", "--workspace"]).args(&selection.filter))?;
    }
    shell::run(as_root("env").args(system_tests(selection)?))
}

/// Runs the tests of the real binary under another kernel. Emulation is slow, so it is the
/// optimised binary, and the tests are shared out among guests.
pub fn test_in_guest(selection: &Selection, kernel: &str, boot: &str, engine: &str) -> Result<()> {
    let settings = [
        "env".to_owned(),
        format!("GUARD_BINARY={}", shell::guard()?.display()),
        format!("GUARD_ENGINE={engine}"),
    ];
    let tests = system_tests(selection)?;
    let guests = thread::available_parallelism()?.get().min(MOST_GUESTS);
    let share =
        |index| [&settings[..], &[format!("GUARD_TEST_SHARE={index}/{guests}")], &tests].concat();
    guest::run(kernel, boot, Clock::Real, &(0..guests).map(share).collect::<Vec<_>>())
}

/// The words that follow `env`.
fn system_tests(Selection { filter, set, way }: &Selection) -> Result<Vec<String>> {
    shell::need(&[
        ("python3", "python3"),
        ("ps", "procps"),
        ("git", "git"),
        ("gpg", "gpg"),
        ("gpg-agent", "gpg-agent"),
    ])?;
    let suite = shell::built(&["test", "--no-run", "--workspace", "--test=system"], "system")?;
    let settings = set.iter().map(|it| format!("GUARD_TEST_SET={it}"));
    let settings = settings.chain(way.iter().map(|it| format!("GUARD_TEST_WAY={it}")));
    // Namespaces of their own keep the tests off the network, and take their mounts with them.
    let words = settings.chain(["unshare", "--net", "--mount"].map(str::to_owned));
    Ok(words.chain([suite.display().to_string()]).chain(filter.iter().cloned()).collect())
}
