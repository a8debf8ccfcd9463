//! The few lines with which a run ends, on what was refused.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use guard_audit::{Operation, Process};
use guard_policy::{Action, BUILTIN_RULE};

use crate::note::Note;

const MAX_LINES: usize = 10;

/// Gives what would allow a refused request for one run, and for good.
pub type Advise<'a> = &'a dyn Fn(&Process, &Note) -> Option<(String, Option<String>)>;

#[derive(Default)]
pub struct Summary {
    lines: Vec<Line>,
    /// Refusals beyond those.
    others: u64,
}

struct Line {
    subject: String,
    has_others: bool,
    process: Process,
    note: Note,
    count: u64,
}

impl Summary {
    pub fn add(&mut self, process: &Process, note: &Note, count: u64) {
        let subject = note.subject(process);
        // `ps` alone is refused a file of every process, so those with one reason share a line.
        let is_same = |line: &&mut Line| {
            (line.note.kind, line.note.action) == (note.kind, note.action)
                && (&line.note.rule, &line.note.reason) == (&note.rule, &note.reason)
                && (line.subject == subject || note.rule == BUILTIN_RULE)
        };
        // What comes at a run's end is shown however many refusals came before it.
        let is_last = note.action == Action::Kill || note.operation == Some(Operation::Revert);
        let limit = if is_last { 2 * MAX_LINES } else { MAX_LINES };
        if let Some(line) = self.lines.iter_mut().find(is_same) {
            line.count += count;
            line.has_others |= line.subject != subject;
        } else if self.lines.len() < limit {
            self.lines.push(Line {
                subject,
                has_others: false,
                process: process.clone(),
                note: note.clone(),
                count,
            });
        } else {
            self.others += count;
        }
    }

    /// Empty if nothing was refused.
    pub fn render(&self, run_id: &str, advise: Advise) -> String {
        if self.lines.is_empty() {
            return String::new();
        }
        let (red, dim) = (AnsiColor::Red.on_default().bold(), Style::new().dimmed());
        let mut text = format!(
            "guard: {red}refused in this run{red:#} {dim}(see `guard audit --run {run_id}`){dim:#}\n"
        );
        let mut has_shown_command = false;
        for Line { subject, has_others, process, note, count } in &self.lines {
            let others = if *has_others { " and others" } else { "" };
            let times = if *count > 1 { format!(", {count} times") } else { String::new() };
            let ending = if note.action == Action::Kill { ", which ended the run" } else { "" };
            let why = note.why().map_or(String::new(), |why| format!(": {why}"));
            let _ = writeln!(text, "  {subject}{others} (rule {}{times}{ending}){why}", note.rule);
            if let Some((once, for_good)) = advise(process, note) {
                let _ = writeln!(text, "    {dim}to allow it:{dim:#} {once}");
                if let Some(command) =
                    for_good.filter(|_| !std::mem::replace(&mut has_shown_command, true))
                {
                    let _ = writeln!(text, "    {dim}or for good:{dim:#} {command}");
                }
            }
        }
        if self.others > 0 {
            let _ = writeln!(text, "  and {} more", self.others);
        }
        text
    }
}
