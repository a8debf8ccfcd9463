//! What guard keeps for a user, where no run can reach it.

use std::fs::{DirBuilder, DirEntry};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::{AccessFlags, access, getuid};

/// Where a user's own settings are, from the home folder.
pub const CONFIG: &str = ".config/guard";
const SHORTEST_KEY: usize = 16;

/// Where that is: in the home folder, or elsewhere if that cannot be written.
pub fn places(home: &Path) -> [PathBuf; 2] {
    [home.join(".local/state/guard"), format!("/var/tmp/guard-undo-{}", getuid()).into()]
}

/// The links in one of those, by which a user may have moved a part to another disk.
pub fn moved_parts(place: &Path) -> Result<Vec<PathBuf>> {
    if !is_own(place) || !place.is_dir() {
        return Ok(Vec::new());
    }
    let entries = place.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.with_context(|| {
        format!("cannot list {}, so runs cannot be kept out of it", place.display())
    })?;
    let may_be_link = |it: &&DirEntry| !it.file_type().is_ok_and(|it| !it.is_symlink());
    Ok(entries.iter().filter(may_be_link).map(DirEntry::path).collect())
}

fn is_own(path: &Path) -> bool {
    path.metadata().is_ok_and(|about| about.uid() == getuid().as_raw())
}

/// Keeps a file where no run can reach it, and returns its path.
pub fn keep_aside(home: &Path, bytes: &[u8]) -> Result<PathBuf> {
    let folder = state(home)?.join("removed");
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let file = folder.join(&blake3::hash(bytes).to_hex()[..12]);
    crate::files::replace(&file, bytes)?;
    Ok(file)
}

/// The folder of all undo journals.
pub fn journals(home: &Path) -> Result<PathBuf> {
    Ok(state(home)?.join("undo"))
}

/// The folder of the user's state, made if need be.
pub fn private_folder(home: &Path) -> Result<PathBuf> {
    let folder = state(home)?;
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    Ok(folder)
}

/// That folder, which need not exist.
pub fn state(home: &Path) -> Result<PathBuf> {
    let [in_home, elsewhere] = places(home);
    if is_own(home) && access(home, AccessFlags::W_OK).is_ok() {
        return Ok(in_home);
    }
    let _ = DirBuilder::new().mode(0o700).create(&elsewhere);
    ensure!(
        is_own(&elsewhere) && !elsewhere.is_symlink(),
        "there is no place for the undo journal: neither your home folder nor {} is yours to write. Pass --no-undo",
        elsewhere.display()
    );
    Ok(elsewhere)
}

/// The key that masks are made with: `GUARD_MASK_KEY`, or else one that is made once.
pub fn mask_key(home: &Path) -> Result<Vec<u8>> {
    if let Some(key) = std::env::var_os("GUARD_MASK_KEY").filter(|key| !key.is_empty()) {
        ensure!(
            key.len() >= SHORTEST_KEY,
            "GUARD_MASK_KEY must have at least {SHORTEST_KEY} random characters"
        );
        return Ok(key.as_encoded_bytes().trim_ascii().into());
    }
    let kept = || {
        let file = private_folder(home)?.join("mask-key");
        if !file.exists() {
            let (mut new, mut key) =
                (tempfile::NamedTempFile::new_in(file.with_file_name(""))?, [0; 32]);
            getrandom::fill(&mut key)?;
            new.write_all(blake3::Hash::from(key).to_hex().as_bytes())?;
            new.as_file().sync_all()?;
            // Another gateway may have been quicker.
            new.persist_noclobber(&file).map(drop).or_else(|it| {
                if it.error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(it) }
            })?;
        }
        let key = std::fs::read(&file)?.trim_ascii().to_vec();
        ensure!(key.len() >= SHORTEST_KEY, "{} is damaged: remove it", file.display());
        Ok(key)
    };
    kept().context("cannot keep a key for the masks. Set GUARD_MASK_KEY")
}
