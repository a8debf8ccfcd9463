//! Running other programs.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// The root of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the repository")
}

/// Where downloaded tools are kept.
pub fn cache() -> Result<PathBuf> {
    let in_home = || env::home_dir().map(|home| home.join(".cache"));
    let folder = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(in_home);
    Ok(folder.context("HOME is not set")?.join("guard"))
}

/// Cargo, at the root of the repository.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root());
    cargo
}

/// Whether this process is root's.
pub fn is_root() -> bool {
    fs::metadata("/proc/self").is_ok_and(|this| this.uid() == 0)
}

/// A program that will run as root: through sudo, unless this process is root's already.
pub fn as_root(program: impl AsRef<OsStr>) -> Command {
    if is_root() {
        return Command::new(program);
    }
    let mut sudo = Command::new("sudo");
    sudo.arg(program);
    sudo
}

/// Whether a program is on the `PATH`.
pub fn has(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|f| f.join(program).is_file())
}

/// Installs, with apt, the package of each `(program, package)` whose program is missing.
pub fn need(programs: &[(&str, &str)]) -> Result<()> {
    let missing: Vec<&str> = programs.iter().filter(|p| !has(p.0)).map(|p| p.1).collect();
    if missing.is_empty() {
        return Ok(());
    }
    ensure!(has("apt-get"), "install these packages first: {}", missing.join(" "));
    eprintln!("Installing {}", missing.join(" "));
    run(as_root("apt-get").args(["update", "-qq"]))?;
    run(as_root("apt-get").args(["install", "-qqy", "--no-install-recommends"]).args(missing))
}

/// Runs a command, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
    ensure!(status.success(), "`{}` failed: {status}", words.join(" ".as_ref()).display());
    Ok(())
}

/// Runs a command and returns what it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let done = command.stderr(Stdio::inherit()).output();
    let done = done.with_context(|| format!("cannot start {command:?}"))?;
    ensure!(done.status.success(), "{command:?} failed: {}", done.status);
    Ok(String::from_utf8(done.stdout)?.trim_end().to_owned())
}

/// Runs a cargo command that builds, and returns the executable of the target with this name.
pub fn built(arguments: &[&str], target: &str) -> Result<PathBuf> {
    let format = "--message-format=json-render-diagnostics";
    let messages = output(cargo().args(arguments).args(["--locked", format]))?;
    messages
        .lines()
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
        .filter(|message| message["target"]["name"] == target)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("cargo built no {target}"))
}

/// Builds the release binary, unless `GUARD_BINARY` names another.
pub fn guard() -> Result<PathBuf> {
    let build = || built(&["build", "--release", "--package=guard-userspace"], "guard");
    env::var_os("GUARD_BINARY").map_or_else(build, |it| Ok(std::path::absolute(it)?))
}
