//! Where the user's programs are, with the files that they need.

use std::env;
use std::path::{self, Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use super::Links;

/// What stands beside a `bin`.
const BESIDE: [&str; 6] = ["lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"];
/// An installation that has one of these is a toolchain and nothing else.
const WHOLE: [&str; 4] = ["pkg/tool", "conda-meta", "jmods", "lib/rustlib"];
/// The rules for the system cover these.
const SYSTEM: [&str; 3] = ["/usr", "/bin", "/sbin"];

/// How many programs of one folder are looked at for being links.
const MAX_ENTRIES: usize = 256;

/// The absolute folders on the `PATH`.
pub fn path() -> Vec<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&folders).filter(|folder| folder.is_absolute()).collect()
}

/// The file that a command's first word starts.
pub fn find_program(name: &Path) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    if name.as_os_str().as_encoded_bytes().contains(&b'/') {
        return Some(name.to_owned()).filter(is_program);
    }
    let folders = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&folders).map(|folder| folder.join(name)).find(is_program)
}

/// The command, the folders on the `PATH` and the programs that links in those lead to, each with
/// its libraries. One that is reached by way of a place that `is_shared` is left out.
pub fn find(command: Option<&Path>, is_shared: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
    let links = Links::default();
    let real = |path: &Path| {
        let mut spellings = links.spellings(&path::absolute(path).ok()?);
        let is_own = !spellings.iter().any(|it| is_shared(it));
        spellings.pop().filter(|it| is_own && !SYSTEM.iter().any(|top| it.starts_with(top)))
    };
    let mut programs: Vec<_> = command.and_then(find_program).into_iter().collect();
    let mut found = Vec::new();
    for folder in path().iter().filter_map(|it| real(it)) {
        let entries = folder.read_dir().into_iter().flatten().flatten().take(MAX_ENTRIES);
        programs.extend(
            entries.filter(|it| it.file_type().is_ok_and(|it| it.is_symlink())).map(|it| it.path()),
        );
        found.extend(libraries(&folder));
        found.push(folder);
    }
    for program in programs.iter().filter_map(|it| find_program(&real(it)?)) {
        if found.iter().any(|known| program.starts_with(known)) {
            continue;
        }
        found.extend(libraries(program.parent().unwrap_or(&program)));
        found.push(program);
    }
    found
}

fn libraries(folder: &Path) -> Vec<PathBuf> {
    if let Some(packages) = folder.ancestors().filter(|it| it.ends_with("node_modules")).last() {
        return vec![packages.to_owned()];
    }
    // `~/.local/share` holds every application's data.
    let prefix = folder.parent().filter(|it| folder.ends_with("bin") && !it.ends_with(".local"));
    let Some(prefix) = prefix else { return Vec::new() };
    if WHOLE.iter().any(|name| prefix.join(name).exists()) {
        return vec![prefix.to_owned()];
    }
    let is_there = |path: &PathBuf| path.symlink_metadata().is_ok_and(|it| !it.is_symlink());
    BESIDE.iter().map(|name| prefix.join(name)).filter(is_there).collect()
}
