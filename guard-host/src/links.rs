//! Where a path really is, and the links on the way there.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

const MAX_LINKS: usize = 40;

/// Resolves the links in paths that need not exist, asking about each name once.
#[derive(Default)]
pub struct Links(RefCell<HashMap<OsString, Name>>);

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
