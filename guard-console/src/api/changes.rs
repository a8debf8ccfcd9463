//! A run's diff, and its undo.

use anyhow::{Context, Result, ensure};
use guard_host::files::path_of;
use guard_host::user_state;
use guard_run::take_back;
use guard_undo::{Changed, Request, Saved, Span, Step};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Console;

const MOST_BYTES: usize = 4 << 20;
const MOST_FILES: usize = 500;
const NOT_KEPT: &str = "this run's journal is not kept, so its changes are not known";

pub fn find(console: &Console, id: &str) -> Result<Option<Saved>> {
    Ok(guard_undo::by_id(&user_state::journals(&console.home)?, id))
}

#[derive(Deserialize)]
pub struct Of {
    /// With none, it is what still differs from before the run.
    step: Option<Step>,
}

pub fn diff(console: &Console, id: &str, Of { step }: Of) -> Result<Value> {
    let saved = find(console, id)?.context(NOT_KEPT)?;
    ensure!(saved.about().workspace.is_dir(), "the run's workspace is gone");
    let (mut list, mut room, mut is_cut) = (Vec::new(), MOST_BYTES, false);
    let listed =
        saved.diff(step, &[], true, &mut |Changed { what, text, paths, patch, .. }| {
            is_cut = list.len() == MOST_FILES;
            if is_cut {
                return Err(std::io::ErrorKind::QuotaExceeded.into());
            }
            let patch = Some(patch).filter(|it| it.len() <= room.min(MOST_BYTES / 8));
            room -= patch.as_ref().map_or(0, String::len);
            list.push(json!({ "what": what, "text": text, "paths": paths, "patch": patch }));
            Ok(())
        });
    listed.or_else(|error| if is_cut { Ok(()) } else { Err(error) })?;
    Ok(json!({ "changes": list, "cut": is_cut }))
}

#[derive(Deserialize)]
pub struct Undo {
    /// As bytes, from the workspace. With none, it is everything.
    paths: Vec<Vec<u8>>,
    step: Option<Step>,
    /// Whether the steps after that one go too.
    #[serde(default)]
    onwards: bool,
    #[serde(default)]
    force: bool,
}

pub fn undo(
    console: &Console,
    id: &str,
    Undo { paths, step, onwards, force }: Undo,
) -> Result<Value> {
    let saved = find(console, id)?.context(NOT_KEPT)?;
    let paths = paths.iter().map(|path| saved.about().workspace.join(path_of(path))).collect();
    let span = step.map_or(Span::Run, if onwards { Span::From } else { Span::Step });
    let (request, undoing) = (Request { span, paths, force, dry_run: false }, &console.undoing);
    let taken = take_back(&saved, &request, &console.home, &mut |done, total| {
        undoing.lock().unwrap().insert(id.into(), [done, total]);
    });
    undoing.lock().unwrap().remove(id);
    let (text, is_complete) = taken?;
    Ok(json!({ "text": text, "complete": is_complete }))
}

/// How far an undo has come, once it has found what there is to do.
pub fn progress(console: &Console, id: &str) -> Result<Value> {
    Ok(json!(console.undoing.lock().unwrap().get(id)))
}
