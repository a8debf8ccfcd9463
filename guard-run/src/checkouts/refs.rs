//! The commits that a git folder's refs name.

use std::path::{Path, PathBuf};

use guard_host::files::read_small;
use guard_host::git::is_git_folder;
use guard_host::{Source, user_state};
use guard_undo::Objects;

use super::history::{Name, names_in};

const MAX_FILES: usize = 20_000;

/// All that is beneath a folder, but for what is in those that `is_last`.
fn beneath(folder: PathBuf, is_last: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let (mut all, mut next) = (vec![folder], 0);
    while next < all.len().min(MAX_FILES) {
        let entries =
            (!all[next].is_symlink() && !is_last(&all[next])).then(|| all[next].read_dir());
        all.extend(entries.into_iter().flatten().flatten().flatten().map(|it| it.path()));
        next += 1;
    }
    all
}

/// A git folder, and those of its submodules.
pub fn with_submodules(folder: PathBuf) -> Vec<PathBuf> {
    let inner =
        beneath(folder.join("modules"), is_git_folder).into_iter().filter(|it| is_git_folder(it));
    [folder].into_iter().chain(inner.flat_map(with_submodules)).collect()
}

/// Branches come before tags, of which there may be thousands.
pub fn tips(folder: &Path, source: &Source) -> Vec<Name> {
    let worktrees = folder
        .join("worktrees")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|it| it.path().join("HEAD"));
    let files = beneath(folder.join("refs"), |_| false).into_iter().chain(worktrees);
    let files = files.chain(["HEAD", "logs/refs/stash", "packed-refs"].map(|it| folder.join(it)));
    let mut text = Vec::from_iter(files.flat_map(|it| read_small(&it))).join(&b'\n');
    if folder.join("reftable").is_dir()
        && let Ok(private) = user_state::private_folder(source.home())
    {
        let is_sha256 = guard_host::files::read_text(&folder.join("config")).contains("sha256");
        text.extend(
            Objects::tips(folder, is_sha256, &private, source.workspace())
                .unwrap_or_default()
                .bytes(),
        );
    }
    names_in(&text).collect()
}
