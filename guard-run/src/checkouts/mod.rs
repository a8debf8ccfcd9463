//! Tells the versions of a file that somebody else wrote from those that the run did.
//!
//! Somebody else's is one that was on disk, that is behind a ref as the run found it, or that git
//! has fetched from a server since. So is a merge of two of those.

mod history;
mod merges;
mod refs;

use std::collections::{HashSet, VecDeque};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use guard_audit::Process;
use guard_host::authority::split_authority;
use guard_host::files::read_small;
use guard_host::git::is_git_folder;
use guard_host::{Source, user_state};
use guard_sys::procfs;
use guard_undo::Objects;

use self::history::{History, Name, names_in};
use crate::commands::look_up;
use crate::settings::Saved;

/// How long history is searched for one version.
const SEARCH: Duration = Duration::from_secs(5);
/// How many of the files that were last replaced can be put back, or merged.
const REMEMBERED: usize = 32;
/// How far above the process that connects its `git fetch` can be.
const HELPERS: usize = 4;
const MAX_FETCHED: usize = 10_000;

pub struct Checkouts {
    source: Arc<Source>,
    /// The git folders whose refs are still as the run found them: its own, and its remotes' on this machine.
    untouched: Mutex<Vec<PathBuf>>,
    transfers: Mutex<Transfers>,
    state: Mutex<State>,
}

#[derive(Default)]
struct Transfers {
    /// The git processes that are fetching from a server, each with whether it clones.
    fetchers: Vec<(u32, bool)>,
    /// The objects that any other has written. They stay the run's if it pushes and fetches them.
    own_objects: HashSet<Name>,
}

#[derive(Default)]
struct State {
    found: Vec<History>,
    fetched: Vec<History>,
    /// The digests of paths with contents that have been there.
    seen: HashSet<blake3::Hash>,
    before: VecDeque<(PathBuf, Saved)>,
    failed: Option<u32>,
}

fn digest(path: &Path, contents: &[u8]) -> blake3::Hash {
    blake3::Hasher::new()
        .update(path.as_os_str().as_bytes())
        .update(&[0])
        .update(contents)
        .finalize()
}

fn with_parents(pid: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(pid), |it| procfs::parent(*it)).take(HELPERS)
}

/// Whether a process runs git, as far as its program's name tells.
pub fn is_git(process: &Process) -> bool {
    process.program.ends_with("/git")
}

impl Checkouts {
    pub fn new(source: Arc<Source>) -> Self {
        let mut folders = Vec::new();
        if let Some(repository) = source.repository() {
            let places = repository
                .remotes
                .iter()
                .map(|it| repository.top.join(it.trim_start_matches("file://")));
            let remotes =
                places.flat_map(|it| [it.join(".git"), it]).filter(|it| is_git_folder(it));
            folders.extend(
                repository.folder.iter().cloned().chain(remotes.flat_map(|it| it.canonicalize())),
            );
        }
        Self {
            source,
            untouched: folders.into(),
            transfers: Mutex::default(),
            state: Mutex::default(),
        }
    }

    /// Call this before a process changes a path.
    pub(crate) fn before(&self, pid: u32, path: &Path) {
        let leaves_refs = |rest: &Path| {
            rest.starts_with("objects") || rest.as_os_str().as_bytes().starts_with(b"index")
        };
        self.take_refs(|folder| {
            folder.starts_with(path) || path.strip_prefix(folder).is_ok_and(|it| !leaves_refs(it))
        });
        let mut names = path.as_os_str().as_bytes().rsplitn(4, |it| *it == b'/');
        if let (Some(rest), Some(start), Some(b"objects")) =
            (names.next(), names.next(), names.next())
        {
            let transfers = &mut *self.transfers.lock().unwrap();
            let is_under = |fetcher| with_parents(pid).any(|it| it == fetcher);
            if !transfers.fetchers.iter().any(|it| is_under(it.0)) {
                transfers.own_objects.extend(names_in(&[start, rest].concat()));
            }
        }
    }

    fn take_refs(&self, is_due: impl Fn(&Path) -> bool) {
        // No other call goes on to change them until this is done.
        let untouched = &mut *self.untouched.lock().unwrap();
        for folder in untouched.extract_if(.., |it| is_due(it)).flat_map(refs::with_submodules) {
            let tips = refs::tips(&folder, &self.source);
            self.state.lock().unwrap().found.push(History::new(folder, tips));
        }
    }

    /// A process has been let connect to `HOST:PORT`.
    pub(crate) fn connected(&self, process: &Process, destination: &[u8]) {
        let (name, destination) =
            (process.program.rsplit('/').next().unwrap_or_default(), guard_text::text(destination));
        let is_remote = || {
            self.source
                .repository()
                .is_some_and(|it| it.remotes.iter().any(|url| url.contains(&destination)))
        };
        let is_server = || {
            split_authority(&destination).is_some_and(|it| !guard_text::is_loopback(&it.0))
                || is_remote()
        };
        if !(name == "ssh" || name.starts_with("git")) || !is_server() {
            return;
        }
        for pid in with_parents(process.pid) {
            let process = look_up(pid as i32, pid as i32);
            let has = |word: &str| is_git(&process) && process.argv.iter().any(|it| it == word);
            if has("fetch") || has("clone") {
                let fetchers = &mut self.transfers.lock().unwrap().fetchers;
                fetchers.retain(|it| it.0 != pid && procfs::parent(it.0).is_some());
                return fetchers.push((pid, !has("fetch")));
            }
        }
    }

    /// A process has renamed a file to this path, which may be a ref.
    pub(crate) fn renamed(&self, pid: u32, path: &Path) {
        let fetcher =
            self.transfers.lock().unwrap().fetchers.iter().find(|it| it.0 == pid).copied();
        let Some(((_, clones), folder)) =
            fetcher.and_then(|it| Some((it, path.ancestors().find(|it| is_git_folder(it))?)))
        else {
            return;
        };
        if !(path.starts_with(folder.join("refs")) || clones && path.ends_with("packed-refs")) {
            return;
        }
        let fetched = &mut self.state.lock().unwrap().fetched;
        if fetched.last().is_none_or(|it| it.folder != folder) {
            fetched.push(History::new(folder.into(), Vec::new()));
        }
        let tips = &mut fetched.last_mut().expect("one was added").tips;
        tips.splice(..0, names_in(&read_small(path).unwrap_or_default()));
        tips.truncate(MAX_FETCHED);
    }

    /// Notes what is at a protected path before that changes. It got there with the guard's leave.
    pub fn note_present(&self, path: &Path) {
        let (state, saved) = (&mut *self.state.lock().unwrap(), Saved::at(path));
        let Some(contents) = saved.contents() else { return };
        state.seen.insert(digest(path, contents));
        state.before.retain(|it| it.0 != path || it.1 != saved);
        state.before.truncate(REMEMBERED - 1);
        state.before.push_front((path.into(), saved));
    }

    /// Puts back what was last at a path, or else removes the file that is there.
    pub fn put_back(&self, path: &Path) -> std::io::Result<()> {
        let state = self.state.lock().unwrap();
        state.before.iter().find(|it| it.0 == path).map_or(&Saved::Nothing, |it| &it.1).put(path)
    }

    /// A version that a process checked out was not stored. It must not go on as if it had been.
    pub fn fail(&self, pid: u32) {
        self.state.lock().unwrap().failed = Some(pid);
    }

    /// Whether that is so of this process.
    pub fn has_failed(&self, pid: u32) -> bool {
        self.state.lock().unwrap().failed.take_if(|it| *it == pid).is_some()
    }

    /// Whether what is at a path now is in somebody else's commit.
    pub fn is_committed(&self, path: &Path) -> bool {
        Saved::at(path).contents().is_some_and(|it| self.is_in_history(path, it, None))
    }

    /// Whether somebody other than the run has written these contents for a path. A link's are its target.
    pub fn is_anothers(&self, path: &Path, contents: &[u8]) -> bool {
        // git may have turned the ends of the lines.
        let plain = || {
            Some(
                str::from_utf8(contents)
                    .ok()
                    .filter(|it| it.contains("\r\n"))?
                    .replace("\r\n", "\n"),
            )
        };
        let state = self.state.lock().unwrap();
        let earlier =
            state.before.iter().filter(|it| it.0 == path).filter_map(|it| it.1.contents());
        let (earlier, was_there) =
            (Vec::from_iter(earlier.map(Vec::from)), state.seen.contains(&digest(path, contents)));
        drop(state);
        let ours = earlier.first().map(Vec::as_slice);
        was_there
            || earlier.iter().skip(1).any(|it| merges::is_merge(contents, [&earlier[0], it]))
            || self.is_in_history(path, contents, ours)
            || plain().is_some_and(|it| self.is_in_history(path, it.as_bytes(), None))
    }

    fn is_in_history(&self, path: &Path, contents: &[u8], ours: Option<&[u8]>) -> bool {
        let top = path.ancestors().skip(1).find(|it| it.join(".git").exists());
        let Some(path) = top.and_then(|it| path.strip_prefix(it).ok()) else { return false };
        self.take_refs(|_| true);
        let open = |folder: &Path, is_sha256| {
            let private = user_state::private_folder(self.source.home()).ok()?;
            Objects::open(folder, is_sha256, &private, self.source.workspace()).ok()
        };
        let (State { found, fetched, .. }, deadline) =
            (&mut *self.state.lock().unwrap(), Instant::now() + SEARCH);
        [false, true].into_iter().any(|is_deep| {
            let find = |history: &mut History| {
                history.find((path, contents, ours), (is_deep, deadline), &open)
            };
            let is_own = |name: &Name| self.transfers.lock().unwrap().own_objects.contains(name);
            fetched.iter_mut().rev().filter_map(find).any(|it| !is_own(&it))
                || found.iter_mut().find_map(find).is_some()
        })
    }

    /// Ends the git processes that it has started.
    pub(crate) fn close(&self) {
        let State { found, fetched, .. } = &mut *self.state.lock().unwrap();
        found.iter_mut().chain(fetched).for_each(History::close);
    }
}
