//! The few lines with which a run ends, on what was refused.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use guard_audit::{Kind, Process, inert};
use guard_policy::{Action, BUILTIN_RULE, DEFAULT_RULE, Verdict};

use super::{Note, clip, clip_argv};

const MAX_LINES: usize = 10;
const TARGET_BYTES: usize = 200;

#[derive(Default)]
pub struct Summary {
    lines: Vec<Line>,
    /// Refusals beyond those.
    others: u64,
}

struct Line {
    kind: Kind,
    target: String,
    has_others: bool,
    verdict: Verdict<'static>,
    count: u64,
}

impl Summary {
    pub fn add(&mut self, process: &Process, note: &Note, count: u64) {
        let target = match note.kind {
            Kind::Exec if !process.argv.is_empty() => {
                clip_argv(&process.argv, TARGET_BYTES).join(" ")
            }
            _ => clip(&note.target, TARGET_BYTES),
        };
        let is_builtin = |verdict: &Verdict| verdict.rule == BUILTIN_RULE;
        // `ps` alone is refused a file of every process, so those with one reason share a line.
        let is_same = |line: &&mut Line| {
            (line.kind, line.verdict) == (note.kind, note.verdict)
                && (line.target == target || is_builtin(&note.verdict))
        };
        // The refusal that ends a run is shown however many came before it.
        let limit = MAX_LINES + usize::from(note.verdict.action == Action::Kill);
        if let Some(line) = self.lines.iter_mut().find(is_same) {
            line.count += count;
            line.has_others |= line.target != target;
        } else if self.lines.len() < limit {
            self.lines.push(Line {
                kind: note.kind,
                target,
                has_others: false,
                verdict: note.verdict,
                count,
            });
        } else {
            self.others += count;
        }
    }

    /// Empty if nothing was refused.
    pub fn render(&self, run_id: &str) -> String {
        let (red, dim) = (AnsiColor::Red.on_default().bold(), Style::new().dimmed());
        let mut text = String::new();
        for Line { kind, target, has_others, verdict, count } in &self.lines {
            let what = if verdict.action == Action::Kill { "ended the run at" } else { "denied" };
            let times = if *count > 1 { format!(", {count} times") } else { String::new() };
            let (target, rule) = (inert(target), inert(verdict.rule));
            let is_call = *kind == Kind::Write && !target.starts_with('/');
            let kind = if is_call { String::new() } else { format!("{kind} ") };
            let others = if *has_others { " and others" } else { "" };
            let _ = write!(
                text,
                "guard: {red}{what}{red:#} {kind}{target}{others} (rule {rule}{times})"
            );
            let by_default = (verdict.rule == DEFAULT_RULE).then_some("No rule allows it.");
            let unasked =
                (verdict.action == Action::Ask).then_some("The rule asks, and nobody can answer.");
            let why: Vec<_> =
                [verdict.reason.or(by_default), unasked].into_iter().flatten().map(inert).collect();
            let _ = writeln!(text, "{}{}", if why.is_empty() { "" } else { ": " }, why.join(" "));
        }
        if self.others > 0 {
            let _ = writeln!(text, "guard: and {} more", self.others);
        }
        if !text.is_empty() {
            let _ = writeln!(
                text,
                "{dim}guard: for every record, run `guard audit --run {run_id}`{dim:#}"
            );
        }
        text
    }
}
