//! Finds the policy that applies, and compiles it for this machine.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{self, Component, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context as _, Result, ensure};
use guard_policy::{Access, Context, Document, Limits, Policy, Protected};
use nix::unistd::{User, getuid};

use crate::cli::Rules;
use crate::layout::Layout;

const SYSTEM_CONFIG: &str = "/etc/guard";
const USER_CONFIG: &str = ".config/guard";
const MAX_LINKS: usize = 40;

/// The home folder that the password database gives this process's user.
pub fn listed_home() -> Option<PathBuf> {
    User::from_uid(getuid()).ok().flatten().map(|user| user.dir)
}

/// What `~` means.
pub fn home() -> Result<PathBuf> {
    let home = env::home_dir().filter(|home| home.is_absolute());
    home.context("cannot tell what `~` means: set HOME to an absolute path")
}

/// The named policy, or else the user's, the system's or the built-in one.
pub fn choose(named: Option<&Path>, home: &Path) -> PathBuf {
    // One that is there but cannot be read must be an error, not a quiet change of rules.
    let is_there = |file: &PathBuf| {
        let is_absent = |error: std::io::Error| {
            matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        };
        !file.symlink_metadata().is_err_and(is_absent)
    };
    let mut usual = [home.join(USER_CONFIG), SYSTEM_CONFIG.into()]
        .into_iter()
        .map(|folder| folder.join("policy.yaml"));
    named.map(Path::to_owned).or_else(|| usual.find(is_there)).unwrap_or("default".into())
}

pub fn workspace(rules: &Rules) -> Result<PathBuf> {
    let given = rules.workspace.as_deref().unwrap_or(Path::new("."));
    let real = given
        .canonicalize()
        .with_context(|| format!("cannot find the workspace {}", given.display()))?;
    ensure!(real.is_dir(), "the workspace {} is not a folder", given.display());
    // As it was given where possible, so that the links on the way to it are kept from changing.
    let has_dots = given.components().any(|part| part == Component::ParentDir);
    Ok(if has_dots { real } else { path::absolute(given)? })
}

/// `labels` are those that a live run knows already.
pub fn load(
    rules: &Rules,
    home: &Path,
    layout: &Layout,
    labels: &[String],
) -> Result<(Policy, Limits)> {
    let document = Document::load(&choose(rules.policy.as_deref(), home), home)?;
    let (protected, links) = (protected(&document, home, layout)?, Links::default());
    let spellings = |path: &Path| links.spellings(path);
    let context = Context {
        home,
        workspace: &workspace(rules)?,
        protected: &protected,
        spellings: &spellings,
        labels,
    };
    Ok((Policy::compile(&document, &context)?, document.limits()))
}

/// The guard's own files.
fn protected(document: &Document, home: &Path, layout: &Layout) -> Result<Vec<Protected>> {
    let standard = Layout::standard();
    let homes: Vec<PathBuf> = [Some(home.to_owned()), listed_home()]
        .into_iter()
        .flatten()
        .filter(|home| home.is_absolute())
        .collect();
    let journals = homes.iter().flat_map(|home| crate::journals::places(home));
    let state = [layout.runtime.clone(), standard.runtime, standard.state]
        .into_iter()
        .chain(journals)
        .map(|path| Protected {
            kinds: &[Access::Read, Access::Write, Access::Connect],
            path,
            reason: "A run may not reach the guard's daemon or its state.",
        });
    let settings = homes
        .iter()
        .map(|home| home.join(USER_CONFIG))
        .chain([SYSTEM_CONFIG.into(), env::current_exe()?])
        .chain(document.files().iter().cloned())
        .map(|path| Protected {
            kinds: &[Access::Write],
            path,
            reason: "A run may not change the guard or its policy.",
        });
    Ok(state.chain(settings).collect())
}

/// Resolves the links in paths that need not exist, asking about each name once.
#[derive(Default)]
pub struct Links(RefCell<HashMap<PathBuf, Option<PathBuf>>>);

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

    fn target(&self, path: &Path) -> Option<PathBuf> {
        self.0
            .borrow_mut()
            .entry(path.to_owned())
            .or_insert_with(|| fs::read_link(path).ok())
            .clone()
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
