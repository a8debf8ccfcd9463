//! Looks for a version of a file in the history behind some commits.
//!
//! A run can replace any object in a repository, so each is checked against its name.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use guard_host::git::object_name;
use guard_undo::Objects;

use super::merges::is_merge;

const MAX_CACHED_BYTES: usize = 32 << 20;

pub type Name = Vec<u8>;

/// The names of objects in a text, such as a file of refs.
pub fn names_in(text: &[u8]) -> impl Iterator<Item = Name> {
    let words = text.split(u8::is_ascii_whitespace).filter(|it| [40, 64].contains(&it.len()));
    words.filter_map(|word| {
        word.chunks(2).map(|it| u8::from_str_radix(str::from_utf8(it).ok()?, 16).ok()).collect()
    })
}

/// A git folder, with the commits from which its history counts.
pub struct History {
    pub folder: PathBuf,
    pub tips: Vec<Name>,
    /// The commit that had the last version, and most likely has the next.
    latest: Option<Name>,
    objects: Option<Objects>,
    cache: HashMap<Name, Arc<[u8]>>,
    cached_bytes: usize,
}

impl History {
    pub fn new(folder: PathBuf, tips: Vec<Name>) -> Self {
        Self { folder, tips, latest: None, objects: None, cache: HashMap::new(), cached_bytes: 0 }
    }

    /// The name of a version that some commit has at a path from the top of its tree: these contents,
    /// or with `ours` one that gives them when merged with that. With `is_deep` it looks behind the
    /// tips too, until the deadline.
    pub fn find(
        &mut self,
        (path, contents, ours): (&Path, &[u8], Option<&[u8]>),
        (is_deep, deadline): (bool, Instant),
        open: &dyn Fn(&Path, bool) -> Option<Objects>,
    ) -> Option<Name> {
        let length = self.tips.first()?.len();
        self.objects = self.objects.take().or_else(|| open(&self.folder, length == 32));
        let wanted = object_name("blob", contents, length);
        let mut queue = VecDeque::from_iter(self.latest.iter().chain(&self.tips).cloned());
        let mut seen = HashSet::new();
        while let Some(name) = queue.pop_front().filter(|_| Instant::now() < deadline) {
            let Some(commit) = seen.insert(name.clone()).then(|| self.read(&name)).flatten() else {
                continue;
            };
            let head = || commit.split(|it| *it == b'\n').take_while(|it| !it.is_empty());
            let named = |key: &'static [u8]| {
                head().filter_map(move |it| it.strip_prefix(key)).flat_map(names_in)
            };
            let version = named(b"tree ").next().and_then(|tree| self.entry(tree, path));
            if let Some(version) = version.filter(|it| seen.insert(it.clone()))
                && (version == wanted
                    || ours.is_some_and(|ours| {
                        self.read(&version).is_some_and(|it| is_merge(contents, [ours, &it]))
                    }))
            {
                self.latest = Some(name);
                return Some(version);
            }
            queue.extend(named(b"object ").chain(named(b"parent ").filter(|_| is_deep)));
        }
        None
    }

    /// Ends its git process.
    pub fn close(&mut self) {
        self.objects = None;
    }

    fn entry(&mut self, top: Name, path: &Path) -> Option<Name> {
        path.iter().try_fold(top, |folder, wanted| {
            let tree = self.read(&folder)?;
            let mut rest = &tree[..];
            loop {
                let (line, after) = rest.split_at(rest.iter().position(|it| *it == 0)?);
                let (name, after) = after[1..].split_at_checked(folder.len())?;
                if line.splitn(2, |it| *it == b' ').nth(1)? == wanted.as_encoded_bytes() {
                    return Some(name.into());
                }
                rest = after;
            }
        })
    }

    fn read(&mut self, name: &Name) -> Option<Arc<[u8]>> {
        if let Some(known) = self.cache.get(name) {
            return Some(known.clone());
        }
        let (kind, contents) = self.objects.as_mut()?.read(name)?;
        (object_name(&kind, &contents, name.len()) == *name).then_some(())?;
        if self.cached_bytes > MAX_CACHED_BYTES {
            (self.cache, self.cached_bytes) = Default::default();
        }
        self.cached_bytes += contents.len();
        Some(self.cache.entry(name.clone()).or_insert(contents.into()).clone())
    }
}
