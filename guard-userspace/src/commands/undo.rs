//! `guard diff` and `guard undo`.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use guard_undo::Saved;

use crate::journals;
use crate::launch::identity;

/// Under sudo the journal is the caller's, and so must be the files that are put back.
fn find(run: &str) -> Result<Saved> {
    let home = identity::drop_privileges()?.home;
    let found = guard_undo::find(&journals::folder(&home)?, run)?;
    found.with_context(|| {
        format!("no run called {} has changed anything that is still kept", guard_audit::inert(run))
    })
}

pub fn diff(run: &str, patch: bool) -> Result<()> {
    Ok(find(run)?.diff(&mut stdout().lock(), patch)?)
}

pub fn undo(run: &str, paths: &[PathBuf], force: bool) -> Result<u8> {
    let saved = find(run)?;
    let undone =
        saved.undo(&paths.iter().map(|path| place(path)).collect::<Result<Vec<_>>>()?, force)?;
    writeln!(stdout(), "{}", undone.to_string().trim_end())?;
    Ok(u8::from(!undone.is_complete()))
}

/// Where a name is, which need not exist. If it is a link, the link itself is meant.
fn place(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let real = |path: &Path| guard_host::Links::default().real(path);
    Ok(path
        .parent()
        .zip(path.file_name())
        .map_or_else(|| real(&path), |(folder, name)| real(folder).join(name)))
}
