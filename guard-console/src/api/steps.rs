//! A run's steps, as `guard log` tells them.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use guard_text::text;
use guard_undo::StepSummary;
use serde_json::{Value, json};

use super::{Console, changes};

const MOST_STEPS: usize = 2000;
/// Of each list of a step, or of the run.
const MOST_LINES: usize = 20;

/// `null` if the run's journal is not kept.
pub fn show(console: &Console, id: &str) -> Result<Value> {
    let Some(saved) = changes::find(console, id)? else { return Ok(Value::Null) };
    let timeline = saved.timeline()?;
    let standing = timeline.steps.iter().filter(|it| !it.is_undone);
    let changed: HashSet<_> = standing.flat_map(|it| &it.paths).collect();
    let later = timeline.run_later().into_iter().map(|(path, kind, step)| (text(path), kind, step));
    let skipped = timeline.steps.len().saturating_sub(MOST_STEPS);
    Ok(json!({
        "no_undo": saved.about().no_undo,
        "changed": changed.len(),
        "steps": Vec::from_iter(timeline.steps[skipped..].iter().map(step)),
        "skipped": skipped,
        "run_later": Vec::from_iter(later),
        "unanswered": timeline.unanswered(),
        "dropped_until": timeline.dropped_until,
    }))
}

fn step(it: &StepSummary) -> Value {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    it.changes
        .iter()
        .chain(&it.git)
        .for_each(|it| kinds.entry(it.what).or_default().push(&it.text));
    let did = kinds.iter().map(|(what, all)| json!([what, all.len(), all[..all.len().min(3)]]));
    json!({
        "step": it.step,
        "command": it.command,
        "did": Vec::from_iter(did),
        "refused": it.refused[..it.refused.len().min(MOST_LINES)],
        "refusals": it.refused.len(),
        "undone": it.is_undone,
    })
}
