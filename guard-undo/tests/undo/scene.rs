//! A workspace, a journal, and operations that are announced before they are tried.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use guard_undo::{About, Change, Journal, Saved, Undone, find};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use tempfile::TempDir;

pub struct Scene {
    pub work: PathBuf,
    pub outside: PathBuf,
    pub root: PathBuf,
    pub journal: Journal,
    folders: [TempDir; 2],
}

pub fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// Makes modes count for this thread, even if it is root's.
fn drop_capabilities() {
    let mut sets = capabilities(None).unwrap();
    sets.effective = CapabilitySet::empty();
    set_capabilities(None, sets).unwrap();
}

pub fn chmod(path: &Path, mode: u32) -> std::io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

impl Scene {
    /// A workspace that a shell script has filled.
    pub fn new(script: &str) -> Scene {
        Scene::with_journal_in("/tmp", script)
    }

    pub fn with_journal_in(place: &str, script: &str) -> Scene {
        drop_capabilities();
        let folders = ["/tmp", place].map(|place| TempDir::new_in(place).unwrap());
        let top = folders[0].path().canonicalize().unwrap();
        let (work, outside) = (top.join("work"), top.join("outside"));
        let root = folders[1].path().join("state/undo");
        fs::create_dir(&work).unwrap();
        fs::create_dir(&outside).unwrap();
        let about = About { id: "r1".into(), name: "agent".into(), workspace: work.clone() };
        let scene = Scene { journal: Journal::new(&root, about), work, outside, root, folders };
        scene.sh(script);
        scene
    }

    /// Starts another run. The last one crashes, unless it has finished.
    pub fn start(&mut self, id: &str) {
        let about = About { id: id.into(), name: "agent".into(), workspace: self.work.clone() };
        self.journal = Journal::new(&self.root, about);
        // A child that another test is starting may hold the lock until it calls exec.
        for entry in fs::read_dir(&self.root).into_iter().flatten() {
            let _ = File::open(entry.unwrap().path().join("log"))
                .and_then(|log| log.lock().and_then(|()| log.unlock()));
        }
    }

    pub fn finish(&mut self) {
        self.journal.finish().unwrap();
        self.start("unused");
    }

    /// Acts as the user does: unrecorded.
    pub fn sh(&self, script: &str) {
        let status = Command::new("sh").args(["-ec", script]).current_dir(&self.work).status();
        assert!(status.unwrap().success(), "{script}");
    }

    pub fn announce(&self, change: fn(&[u8]) -> Change, path: &str) -> PathBuf {
        let path = self.work.join(path);
        self.journal.before(change(bytes(&path))).unwrap();
        path
    }

    pub fn write(&self, path: &str, text: &str) {
        self.announce(|path| Change::Create(path), path);
        fs::write(self.announce(|path| Change::Modify(path), path), text).unwrap();
    }

    pub fn mkdir(&self, path: &str) {
        fs::create_dir(self.announce(|path| Change::Create(path), path)).unwrap();
    }

    pub fn remove(&self, path: &str) {
        let path = self.announce(|path| Change::Remove(path), path);
        fs::remove_file(&path).or_else(|_| fs::remove_dir(&path)).unwrap();
    }

    pub fn rename(&self, from: &str, to: &str) {
        let (from, to) = (self.work.join(from), self.work.join(to));
        let change = Change::Rename { from: bytes(&from), to: bytes(&to), exchange: false };
        self.journal.before(change).unwrap();
        renameat_with(CWD, &from, CWD, &to, RenameFlags::empty()).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.work.join(path)).unwrap()
    }

    pub fn saved(&self, run: &str) -> Saved {
        find(&self.root, run).unwrap().unwrap()
    }

    pub fn undo(&self, paths: &[&str], force: bool) -> Undone {
        let paths: Vec<_> = paths.iter().map(|path| self.work.join(path)).collect();
        self.saved("r1").undo(&paths, force).unwrap()
    }

    pub fn diff(&self, patch: bool) -> String {
        let mut out = Vec::new();
        self.saved("r1").diff(&mut out, patch).unwrap();
        String::from_utf8(out).unwrap()
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        let folders = self.folders.iter().map(TempDir::path);
        let _ = Command::new("chmod").args(["-R", "u+rwx"]).args(folders).status();
    }
}

/// All that undo promises about a tree: kinds, modes, contents, mtimes and which names are one file.
pub fn snapshot(top: &Path) -> BTreeMap<PathBuf, String> {
    let mut all = BTreeMap::new();
    describe(top, &mut all, &mut HashMap::new());
    all
}

fn describe(path: &Path, all: &mut BTreeMap<PathBuf, String>, names: &mut HashMap<u64, PathBuf>) {
    let meta = path.symlink_metadata().unwrap();
    let mut text = format!("{:o}", meta.mode());
    let closed = (meta.is_dir() || meta.is_file()) && meta.mode() & 0o500 != 0o500;
    if closed {
        chmod(path, 0o700).unwrap();
    }
    if meta.is_dir() {
        let mut paths: Vec<_> = fs::read_dir(path).unwrap().map(|e| e.unwrap().path()).collect();
        paths.sort();
        paths.iter().for_each(|path| describe(path, all, names));
    } else if meta.is_file() {
        let first = names.entry(meta.ino()).or_insert(path.to_owned());
        let contents = fs::read_to_string(path).unwrap();
        text += &format!(" {contents:?} {}.{} {first:?}", meta.mtime(), meta.mtime_nsec());
    } else if meta.is_symlink() {
        text += &format!(" -> {:?}", path.read_link().unwrap());
    }
    if closed {
        chmod(path, meta.mode()).unwrap();
    }
    all.insert(path.to_owned(), text);
}
