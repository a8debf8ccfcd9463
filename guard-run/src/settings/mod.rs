//! Takes back, when a run has ended, what it put into files that it must be able to write and
//! that something outside it will later act on.
//!
//! Each such file is copied before the run first changes it, by whatever call. A repository can
//! have any name and be built piece by piece, so every folder that could become one is followed.

mod claude;
mod findings;
mod git;
mod saved;
mod sweep;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use guard_host::files::path_of;
use guard_host::git::{is_git_folder, is_hook_name};

pub use self::findings::{refused_git_keys, vet_git_config};
pub use self::saved::{Saved, Unlocked};
pub use self::sweep::Sweep;

const CONFIGS: [&str; 2] = ["config", "config.worktree"];
/// A folder becomes a repository's by getting one of these.
const MAKINGS: [&str; 4] = ["HEAD", "objects", "refs", "commondir"];
const HOOKS: &str = "hooks";
/// The folder of hooks that husky writes again at each installation.
const HUSKY: &str = ".husky/_";
const CLAUDE: &str = ".claude.json";
const MAX_FOLDERS: usize = 100_000;

/// Whether git would heed a file at this real path as a repository's settings.
pub fn is_git_config(path: &Path) -> bool {
    let is_of_git = |it: &Path| it.ends_with(".git") || is_git_folder(it);
    path.file_name().is_some_and(|name| CONFIGS.iter().any(|it| name == *it))
        && path.parent().is_some_and(is_of_git)
}

/// By their real paths.
#[derive(Default)]
pub struct Settings(Mutex<BTreeMap<PathBuf, Folder>>);

#[derive(Default)]
struct Folder {
    /// Whether all of a repository's settings and hooks in it count as the run's.
    is_new: bool,
    /// Whether it was named `.git` when the run first touched it.
    was_in_use: bool,
    /// What was at each path in it that the run has touched.
    before: BTreeMap<PathBuf, Saved>,
    /// The folders of hooks of which `before` has every entry.
    listed: BTreeSet<PathBuf>,
}

impl Settings {
    /// Call this before a path changes. Returns false if that cannot be followed, and so must not happen.
    pub fn before(&self, path: &Path) -> bool {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return true };
        let above = parent.parent().unwrap_or(parent);
        let is_one_of = |names: &[&str]| names.iter().any(|it| name == *it);
        let is_in_repository = is_one_of(&CONFIGS) || name == HOOKS;
        let is_followed = if name == ".git" && is_git_folder(path) {
            self.follow(path, None)
        } else if parent.ends_with(HUSKY) || (parent.ends_with(HOOKS) && is_git_folder(above)) {
            self.follow(above, Some(path))
        } else if name == CLAUDE
            || is_hook_name(name)
            || path.ends_with(HUSKY)
            || (is_in_repository && is_git_folder(parent))
        {
            self.follow(parent, Some(path))
        } else {
            true
        };
        is_followed && (!is_one_of(&MAKINGS) || self.follow(parent, None))
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().unwrap().is_empty()
    }

    /// Starts following a folder, and keeps a copy of a path in it.
    fn follow(&self, folder: &Path, path: Option<&Path>) -> bool {
        let mut folders = self.0.lock().unwrap();
        if folders.len() >= MAX_FOLDERS && !folders.contains_key(folder) {
            // One that has gone will be followed again if it comes back.
            folders.retain(|path, _| path.exists());
            if folders.len() >= MAX_FOLDERS / 2 {
                return false;
            }
        }
        let followed = folders.entry(folder.to_owned()).or_insert_with(|| Folder {
            is_new: !is_git_folder(folder),
            was_in_use: folder.ends_with(".git") && is_git_folder(folder),
            ..Folder::default()
        });
        if let Some(name) = path.and_then(|path| path.strip_prefix(folder).ok()) {
            followed.keep(folder, name);
        }
        true
    }

    /// Follows a folder that has been renamed, and all in it.
    pub fn moved(&self, from: &[u8], to: &[u8], exchange: bool) {
        let mut folders = self.0.lock().unwrap();
        let (from, to) = (path_of(from), path_of(to));
        let mut take = |top: &Path| -> Vec<(PathBuf, Folder)> {
            let beneath = folders.range(top.to_owned()..).map(|it| it.0);
            let paths: Vec<_> = beneath.take_while(|it| it.starts_with(top)).cloned().collect();
            paths.iter().filter_map(|path| folders.remove_entry(path)).collect()
        };
        let ways = [(take(from), from, to), (take(to), to, from)];
        for (moved, from, to) in ways.into_iter().take(1 + usize::from(exchange)) {
            for (path, folder) in moved {
                let rest = path.strip_prefix(from).expect("it was taken from there");
                folders.insert(to.components().chain(rest.components()).collect(), folder);
            }
            // Settings that lay idle under another name come into force by the run's doing.
            if to.ends_with(".git") && !folders.get(to).is_some_and(|it| it.was_in_use) {
                folders.insert(to.to_owned(), Folder { is_new: true, ..Folder::default() });
            }
        }
    }
}

impl Folder {
    fn keep(&mut self, folder: &Path, name: &Path) {
        let is_of_repository = !folder.ends_with(".husky")
            && name != Path::new(CLAUDE)
            && !is_hook_name(name.as_os_str());
        if (self.is_new && is_of_repository)
            || self.listed.iter().any(|listed| name.starts_with(listed))
        {
            return;
        }
        let mut names = vec![name.to_owned()];
        if name == Path::new(HOOKS) || name == Path::new("_") {
            names.extend(saved::names_in(folder, name));
            self.listed.insert(name.to_owned());
        }
        for name in names {
            self.before.entry(name).or_insert_with_key(|name| Saved::at(&folder.join(name)));
        }
    }
}
