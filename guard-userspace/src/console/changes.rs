//! A run's diff, and its undo.

use std::io::Cursor;
use std::path::PathBuf;

use anyhow::{Context, Result};
use guard_undo::Saved;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Console;
use crate::journals;

const MOST_BYTES: usize = 2 << 20;

/// Only by its id: a name could mean a later run.
fn find(console: &Console, id: &str) -> Result<Option<Saved>> {
    Ok(guard_undo::find(&journals::folder(&console.home)?, id)?.filter(|it| it.about().id == id))
}

/// As `guard diff --patch` prints it. If that is too long, it is the list alone.
pub fn diff(console: &Console, id: &str) -> Result<Value> {
    let Some(saved) = find(console, id)? else { return Ok(json!({ "text": "", "cut": false })) };
    let print = |patch| {
        let mut out = Cursor::new(vec![0; MOST_BYTES].into_boxed_slice());
        let printed = saved.diff(&mut out, patch);
        let length = out.position() as usize;
        let text = String::from_utf8_lossy(&out.get_ref()[..length]).into_owned();
        if length == MOST_BYTES { Ok((text, true)) } else { printed.map(|()| (text, false)) }
    };
    let (text, is_cut) = print(true)?;
    Ok(json!({ "text": if is_cut { print(false)?.0 } else { text }, "cut": is_cut }))
}

#[derive(Deserialize)]
pub struct Undo {
    /// From the workspace. With none, it is everything.
    paths: Vec<PathBuf>,
    #[serde(default)]
    force: bool,
}

pub fn undo(console: &Console, id: &str, Undo { paths, force }: Undo) -> Result<Value> {
    let saved = find(console, id)?.context("nothing that this run changed is still kept")?;
    let paths: Vec<_> = paths.iter().map(|path| saved.about().workspace.join(path)).collect();
    let undone = saved.undo(&paths, force)?;
    Ok(json!({ "text": undone.to_string(), "complete": undone.is_complete() }))
}
