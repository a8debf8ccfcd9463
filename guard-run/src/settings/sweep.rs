//! Compares the followed files with their copies, once no process of the run is left.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use guard_audit::{Kind, Operation};
use guard_host::git::{Repository, is_git_folder, is_hook_name};
use guard_host::{Source, user_state};
use guard_policy::{Access, Policy, Request, Settings as File, Verdict};

use super::findings::Findings;
use super::saved::{Saved, Unlocked, names_in};
use super::{CLAUDE, CONFIGS, Folder, HOOKS, Settings, claude, git};
use crate::note::Note;

/// Whether a key with a value must go.
pub type Objects<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> bool;

pub struct Sweep<'a> {
    pub policy: &'a Policy,
    pub facts: u64,
    pub source: &'a Source,
    /// Is told of each file before it is mended.
    pub mending: &'a dyn Fn(&Path),
    /// What a file held that is the user's own, where that is known better than from its copy.
    pub own_text: &'a dyn Fn(&Path) -> Option<Vec<u8>>,
    /// Is given a record of all that is found.
    pub record: &'a dyn Fn(Note),
}

impl Sweep<'_> {
    pub fn run(&self, settings: &Settings) {
        for (path, folder) in std::mem::take(&mut *settings.0.lock().unwrap()) {
            let mut unlocked = Unlocked::default();
            if unlocked.reach(&path) {
                self.folder(&path, folder, &mut unlocked);
            }
        }
    }

    fn folder(&self, path: &Path, mut folder: Folder, unlocked: &mut Unlocked) {
        if folder.is_new && is_git_folder(path) {
            let all = CONFIGS.into_iter().chain([HOOKS]);
            folder.before.extend(all.map(|name| (name.into(), Saved::Nothing)));
            folder.listed.insert(HOOKS.into());
        }
        for listed in &folder.listed {
            unlocked.reach(&path.join(listed));
            for name in names_in(path, listed) {
                folder.before.entry(name).or_insert(Saved::Nothing);
            }
        }
        for (name, before) in &folder.before {
            let file = path.join(name);
            if !unlocked.reach(file.parent().unwrap_or(path)) {
                continue;
            }
            let now = Saved::at(&file);
            let before = &match ((self.own_text)(&file), &now) {
                (None, _) => before.clone(),
                (Some(own), _) if own == now.bytes() && !own.is_empty() => continue,
                (Some(bytes), Saved::File { mode, .. }) if !bytes.is_empty() => {
                    Saved::File { bytes, mode: *mode }
                }
                (Some(_), _) => Saved::Nothing,
            };
            match (name.to_str().unwrap_or_default(), now) {
                (_, Saved::Nothing | Saved::Folder) => {}
                (CLAUDE, now) => self.keys(File::Claude, &file, before, now),
                (name, now) if CONFIGS.contains(&name) => self.keys(File::Git, &file, before, now),
                (_, now) if now == *before => {}
                (_, now) if is_hook_name(name.as_os_str()) && !self.is_live(&file, &now) => {}
                _ => self.hook(path, name, before),
            }
        }
    }

    /// Whether `core.hooksPath` makes a hook of a file, in whichever repository holds it. A new
    /// worktree's copy of the workspace's own hook does not count.
    fn is_live(&self, file: &Path, now: &Saved) -> bool {
        let (folder, source) = (file.parent().unwrap_or(file), self.source);
        Repository::find(folder, source.home(), &source.machine.git).is_some_and(|holder| {
            let own = source.repository().filter(|own| own.top != holder.top);
            let twin =
                own.zip(file.strip_prefix(&holder.top).ok()).map(|(own, it)| own.top.join(it));
            holder.hooks.iter().any(|hooks| file.starts_with(hooks))
                && twin.is_none_or(|twin| {
                    !matches!(now, Saved::File { .. }) || Saved::at(&twin).bytes() != now.bytes()
                })
        })
    }

    /// A hook goes if the rules would have refused it in a folder named `.git`.
    fn hook(&self, folder: &Path, name: &Path, before: &Saved) {
        let decide = |path: &Path| {
            let path = path.as_os_str().as_bytes();
            let request = Request::File { access: Access::Write, path, is_dir: false };
            self.policy.decide(&request, self.facts)
        };
        let last = name.components().nth(1).map_or("pre-commit".as_ref(), |it| it.as_os_str());
        let (file, verdict) = (folder.join(name), decide(&folder.join(".git/hooks").join(last)));
        // What the run could not write is somebody else's change, or had a person's consent.
        if !verdict.action.permits() && decide(&file).action.permits() {
            self.put(&file, before, verdict, "It is as it was before.".into());
        }
    }

    fn keys(&self, kind: File, file: &Path, before: &Saved, now: Saved) {
        let mut found = Findings::new(self.policy, self.source);
        let objects = &mut |key: &[u8], value: &[u8]| found.objects_to(kind, key, value);
        let folder = file.parent().unwrap_or(file);
        let cleaned = match (&now, kind) {
            (Saved::File { bytes, mode }, File::Git) => {
                Some((git::clean(folder, before.bytes(), bytes, objects), *mode))
            }
            (Saved::File { bytes, mode }, File::Claude) => {
                claude::clean(before.bytes(), bytes, objects).map(|bytes| (bytes, *mode))
            }
            _ => None,
        };
        let strictest = self.policy.strictest_on(kind);
        let Some((bytes, mode)) = cleaned else {
            if now != *before && !strictest.action.permits() {
                let remark = "It was left a link or unreadable, so it is as it was before.";
                self.put(file, before, strictest, remark.into());
            }
            return;
        };
        let cleaned = Saved::File { bytes, mode };
        // A later run could write through another name of the file.
        if !strictest.action.permits() && file.metadata().is_ok_and(|about| about.nlink() > 1) {
            (self.mending)(file);
            let _ = cleaned.put(file);
        }
        for (verdict, keys) in found.keys {
            let keys = keys.join(", ");
            if verdict.action.permits() {
                self.record(file, verdict, format!("The run set {keys}."));
                continue;
            }
            // It may have the user's own changes too.
            let copy = user_state::keep_aside(self.source.home(), now.bytes()).ok();
            let copy =
                copy.map_or(String::new(), |it| format!(" A copy with it is {}", it.display()));
            self.put(file, &cleaned, verdict, format!("Taken out: {keys}.{copy}"));
        }
    }

    fn put(&self, file: &Path, saved: &Saved, verdict: Verdict, remark: String) {
        (self.mending)(file);
        let remark = match saved.put(file) {
            Ok(()) => remark,
            Err(error) => format!("CHECK THIS FILE: it could not be mended: {error}."),
        };
        self.record(file, verdict, remark);
    }

    fn record(&self, file: &Path, verdict: Verdict, remark: String) {
        let reason = format!("{} {remark}", verdict.reason.unwrap_or_default());
        let verdict = Verdict { reason: Some(reason.trim()), ..verdict };
        let note = Note::new(Kind::Write, verdict, file.as_os_str().as_bytes());
        (self.record)(Note { operation: Some(Operation::Revert), ..note });
    }
}
