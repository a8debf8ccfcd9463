//! Where a path really is, and the links on the way there.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::files::path_of;

const MAX_LINKS: usize = 40;
/// It bounds the depth of a recursion.
const SHORT_BYTES: usize = 512;

/// Resolves the links in paths that need not exist, asking about each name once.
#[derive(Default)]
pub struct Links(RefCell<FxHashMap<OsString, Name>>);

#[derive(Clone)]
enum Name {
    Link(PathBuf),
    Plain,
    /// So is all beneath it.
    Missing,
}

impl Links {
    /// An absolute path, then what it becomes as each link in it is followed. The last is real.
    pub fn spellings(&self, path: &Path) -> Vec<PathBuf> {
        let mut all = vec![path.to_owned()];
        if path.as_os_str().len() < SHORT_BYTES && self.is_real(path.as_os_str().as_bytes()) {
            return all;
        }
        for _ in 0..MAX_LINKS {
            let (mut real, mut next) = (PathBuf::new(), None);
            let mut parts = all[all.len() - 1].components();
            while next.is_none()
                && let Some(part) = parts.next()
            {
                if part == Component::ParentDir {
                    real.pop();
                    continue;
                }
                real.push(part);
                next = self
                    .target(&real)
                    .map(|target| real.with_file_name("").join(target).join(parts.as_path()));
            }
            all.push(real.join(parts.as_path()).components().collect());
            let Some(next) = next else { break };
            all.push(next.components().collect());
        }
        all.dedup();
        all
    }

    /// Where an absolute path really is.
    pub fn real(&self, path: &Path) -> PathBuf {
        self.spellings(path).pop().expect("a path spells itself")
    }

    /// The short way for most paths: those that are spelled plainly, and pass through no link.
    fn is_real(&self, path: &[u8]) -> bool {
        let Some(slash) = path.iter().rposition(|byte| *byte == b'/') else { return false };
        let (folder, name) = (&path[..slash], &path[slash + 1..]);
        let is_known = |path| self.0.borrow().get(OsStr::from_bytes(path)).map(Name::is_no_link);
        !matches!(name, b"" | b"." | b"..")
            && is_known(path).unwrap_or_else(|| {
                (folder.is_empty() || self.is_real(folder)) && self.target(path_of(path)).is_none()
            })
    }

    /// The folder above the path must be real.
    fn target(&self, path: &Path) -> Option<PathBuf> {
        let mut known = self.0.borrow_mut();
        let name = known.get(path.as_os_str()).cloned().unwrap_or_else(|| {
            let name = match path.parent().and_then(|it| known.get(it.as_os_str())) {
                Some(Name::Missing) => Name::Missing,
                _ => match fs::read_link(path) {
                    Ok(target) => Name::Link(target),
                    Err(error) if error.kind() == ErrorKind::NotFound => Name::Missing,
                    Err(_) => Name::Plain,
                },
            };
            known.insert(path.into(), name.clone());
            name
        });
        if let Name::Link(target) = name { Some(target) } else { None }
    }
}

impl Name {
    fn is_no_link(&self) -> bool {
        !matches!(self, Self::Link(_))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    #[test]
    fn a_path_is_spelled_at_each_of_its_links() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        std::fs::create_dir(top.join("real")).unwrap();
        symlink("real/../second", top.join("first")).unwrap();
        symlink(top.join("real"), top.join("second")).unwrap();
        symlink("loop", top.join("loop")).unwrap();
        let spell = |path| super::Links::default().spellings(&top.join(path));
        let expected =
            ["first/missing", "real/../second/missing", "second/missing", "real/missing"];
        assert_eq!(spell("first/missing"), expected.map(|path| top.join(path)));
        assert_eq!(spell("loop/x"), [top.join("loop/x")]);
    }
}
