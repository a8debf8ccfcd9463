//! A run's diff, and its undo.

use anyhow::{Context, Result, ensure};
use guard_host::files::path_of;
use guard_undo::{Changed, Saved};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Console;
use crate::journals;

const MOST_BYTES: usize = 4 << 20;
const MOST_FILES: usize = 500;

/// Only by its id: a name could mean a later run.
fn find(console: &Console, id: &str) -> Result<Option<Saved>> {
    Ok(guard_undo::find(&journals::folder(&console.home)?, id)?.filter(|it| it.about().id == id))
}

/// The files of the work come before those of its history.
pub fn diff(console: &Console, id: &str) -> Result<Value> {
    let (mut lists, mut room, mut is_cut) = ([Vec::new(), Vec::new()], MOST_BYTES, false);
    if let Some(saved) = find(console, id)? {
        ensure!(saved.about().workspace.is_dir(), "the run's workspace is gone");
        let listed = saved.changes(true, &mut |Changed { what, text, paths, patch }| {
            let is_history = text.starts_with(".git/");
            let list = &mut lists[usize::from(is_history)];
            if list.len() == MOST_FILES {
                is_cut = true;
                return if is_history {
                    Ok(())
                } else {
                    Err(std::io::ErrorKind::QuotaExceeded.into())
                };
            }
            let patch = Some(patch).filter(|it| it.len() <= room.min(MOST_BYTES / 8));
            room -= patch.as_ref().map_or(0, String::len);
            list.push(json!({ "what": what, "text": text, "paths": paths, "patch": patch }));
            Ok(())
        });
        listed.or_else(|error| if lists[0].len() == MOST_FILES { Ok(()) } else { Err(error) })?;
    }
    Ok(json!({ "changes": lists.concat(), "cut": is_cut }))
}

#[derive(Deserialize)]
pub struct Undo {
    /// As bytes, from the workspace. With none, it is everything.
    paths: Vec<Vec<u8>>,
    #[serde(default)]
    force: bool,
}

pub fn undo(console: &Console, id: &str, Undo { paths, force }: Undo) -> Result<Value> {
    let saved = find(console, id)?.context("nothing that this run changed is still kept")?;
    let paths: Vec<_> =
        paths.iter().map(|path| saved.about().workspace.join(path_of(path))).collect();
    let undone = saved.undo(&paths, force)?;
    Ok(json!({ "text": undone.to_string(), "complete": undone.is_complete() }))
}
