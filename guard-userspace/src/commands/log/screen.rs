//! A run's timeline, made to fit one screen.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use guard_text::count;
use guard_undo::{About, Changed, Refusal, StepSummary, Timeline};
use jiff::SignedDuration;

use crate::commands::which::title;

/// How many lines the steps may take, and how many characters a line.
const ROWS: usize = 28;
const COLUMNS: usize = 100;
/// How many lines each list of one step may take, and the list of files to look at.
const LISTED: usize = 3;
const LOOKED_AT: usize = 6;

const DIM: Style = Style::new().dimmed();
const BOLD: Style = Style::new().bold();
const RED: Style = AnsiColor::Red.on_default();

/// With `all`, no step and no command is cut.
pub fn render(run: &About, timeline: &Timeline, all: bool) -> String {
    let mut text =
        format!("{BOLD}{}{BOLD:#}\n{DIM}{}{DIM:#}\n\n", title(run), outline(run, timeline));
    let width = timeline.steps.last().map_or(1, |it| it.step.to_string().len());
    let blocks: Vec<_> = timeline.steps.iter().map(|step| block(step, width, all)).collect();
    let shown = choose(&timeline.steps, &blocks, if all { usize::MAX } else { ROWS });
    let steps: Vec<_> = timeline.steps.iter().zip(&blocks).zip(shown).collect();
    for group in steps.chunk_by(|one, other| !one.1 && !other.1) {
        let [(first, _), (last, _)] = [group[0].0, group[group.len() - 1].0];
        if group[0].1 || group.len() == 1 && group[0].0.1.len() == 1 {
            group[0].0.1.iter().for_each(|line| _ = writeln!(text, "{line}"));
            continue;
        }
        let paths: HashSet<_> = group.iter().flat_map(|it| &it.0.0.paths).collect();
        let refused: usize = group.iter().map(|it| it.0.0.refused.len()).sum();
        let in_git = group.iter().any(|it| !it.0.0.git.is_empty());
        let mut parts = vec![format!("changed {}", count(paths.len() as u64, "path"))];
        parts.retain(|_| !paths.is_empty());
        parts.extend(in_git.then(|| "worked in git".to_owned()));
        parts.extend((refused > 0).then(|| format!("met {}", count(refused as u64, "refusal"))));
        let did = if parts.is_empty() { "changed nothing".to_owned() } else { parts.join(", ") };
        let _ = match group.len() {
            1 => {
                let command = shorten(&first.command, COLUMNS - width - did.len() - 6);
                writeln!(
                    text,
                    "{BOLD}{:>width$}{BOLD:#}  {command}  {DIM}({did}){DIM:#}",
                    first.step
                )
            }
            _ => writeln!(
                text,
                "{DIM}{:width$}  (steps {} to {} {did}){DIM:#}",
                "", first.step, last.step
            ),
        };
    }
    if timeline.steps.is_empty() {
        text += "It started no command and changed nothing.\n";
    }
    look_at(&mut text, timeline, if all { usize::MAX } else { LOOKED_AT });
    unanswered(&mut text, timeline, if all { usize::MAX } else { LOOKED_AT });
    let mut notes = Vec::new();
    notes.extend(
        timeline
            .dropped_until
            .map(|step| format!("Checkpoints up to step {step} were dropped for lack of room.")),
    );
    if timeline.bookkeeping > 0 {
        let files = count(timeline.bookkeeping as u64, "path");
        notes.push(format!(
            "The agent changed {files} of its own state, which undo leaves unless you name them."
        ));
    }
    notes.extend(
        steps.iter().any(|it| !it.1).then(|| "`guard log --all` shows every step.".to_owned()),
    );
    if run.no_undo {
        notes.push("It ran with --no-undo, so its changes are not known.".to_owned());
    } else if timeline
        .steps
        .iter()
        .any(|it| !it.is_undone && (!it.paths.is_empty() || !it.git.is_empty()))
    {
        notes.push("See more with `guard diff --patch [--step N]`. Go back with `guard undo [--step N | --to N]`.".to_owned());
    }
    if !notes.is_empty() {
        let _ = writeln!(text, "\n{DIM}{}{DIM:#}", notes.join("\n"));
    }
    text
}

fn outline(run: &About, timeline: &Timeline) -> String {
    let ending = match &timeline.ended {
        None => "still going".to_owned(),
        Some((time, how)) => {
            let took = match time - run.started {
                brief @ ..1000 => SignedDuration::from_millis(brief),
                long => SignedDuration::from_secs(long / 1000),
            };
            [format!("took {took:#}"), how.clone()].join(", ").trim_end_matches(", ").to_owned()
        }
    };
    let command = shorten(&run.command, COLUMNS - 45);
    format!("{}, {ending}: {command}", super::local(run.started)).trim_end_matches(": ").to_owned()
}

/// A step's lines.
fn block(step: &StepSummary, width: usize, all: bool) -> Vec<String> {
    let (most, room) = if all { (10 * LISTED, usize::MAX) } else { (LISTED, COLUMNS - width - 2) };
    let undone = if step.is_undone { format!("  {DIM}(undone){DIM:#}") } else { String::new() };
    let mut lines = vec![format!(
        "{BOLD}{:>width$}{BOLD:#}  {}{undone}",
        step.step,
        shorten(&step.command, room)
    )];
    let mut add = |style: Style, what: &str, text: &str| {
        lines.push(format!(
            "{:width$}    {style}{what:<9}{style:#}{}",
            "",
            shorten(text, room - 11)
        ));
    };
    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    step.changes.iter().for_each(|change| by_kind.entry(change.what).or_default().push(change));
    for (what, changes) in by_kind {
        add(
            if what == "deleted" { RED } else { DIM },
            what,
            &names(&changes, room.min(4 * COLUMNS) - 11),
        );
    }
    step.git.iter().take(most).for_each(|line| add(DIM, line.what, &line.text));
    for Refusal { request, rule, .. } in step.refused.iter().take(most) {
        add(
            RED,
            "refused",
            &format!("{} (rule {rule})", shorten(request, room.saturating_sub(19 + rule.len()))),
        );
    }
    let more = step.git.len().saturating_sub(most) + step.refused.len().saturating_sub(most);
    if more > 0 {
        add(DIM, "", &format!("and {more} more"));
    }
    lines
}

/// Paths on one line. Where they do not fit, folders stand for what is in them.
fn names(changes: &[&Changed], room: usize) -> String {
    let mut items = Vec::new();
    for depth in [usize::MAX, 2, 1] {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for Changed { text, what, .. } in changes {
            // An absolute path is told apart by more names than one from the workspace.
            let depth = depth.saturating_add(if text.starts_with('/') { 3 } else { 0 });
            let slash = text.match_indices('/').nth(depth - 1).filter(|_| *what != "moved");
            groups.entry(slash.map_or(&text[..], |it| &text[..=it.0])).or_default().push(text);
        }
        let item = |(folder, texts): (&str, Vec<&String>)| match texts
            .iter()
            .filter(|it| !it.ends_with('/'))
            .count()
        {
            _ if texts.len() == 1 => (texts[0].clone(), 1),
            files => (format!("{folder} ({})", count(files as u64, "file")), texts.len()),
        };
        items = groups.into_iter().map(item).collect();
        if items.iter().map(|it| it.0.chars().count() + 2).sum::<usize>() <= room + 2 {
            return items.into_iter().map(|it| it.0).collect::<Vec<_>>().join(", ");
        }
    }
    let (mut line, mut left) = (String::new(), changes.len());
    for (item, paths) in items {
        if !line.is_empty() && line.chars().count() + item.chars().count() + 18 > room {
            return format!("{line}and {left} more");
        }
        (line, left) = (line + &item + ", ", left - paths);
    }
    line.trim_end_matches(", ").to_owned()
}

/// Which steps to show in so many rows. Those that most need a look come first, and then later ones.
fn choose(steps: &[StepSummary], blocks: &[Vec<String>], rows: usize) -> Vec<bool> {
    let mut shown = vec![true; steps.len()];
    if blocks.iter().map(Vec::len).sum::<usize>() <= rows {
        return shown;
    }
    let weight = |step: &StepSummary| {
        let stands_out =
            step.changes.iter().any(|it| it.what == "deleted" || it.runs_later.is_some());
        let in_history = step.git.iter().any(|it| it.what != "index");
        (!step.refused.is_empty(), stands_out || in_history, !step.changes.is_empty())
    };
    let mut order: Vec<_> = (0..steps.len()).collect();
    order.sort_by_cached_key(|&at| Reverse((weight(&steps[at]), at)));
    shown.fill(false);
    // Each run of steps that are left out takes a row too.
    let mut used = 1;
    for at in order {
        let neighbours =
            [at.wrapping_sub(1), at + 1].map(|it| usize::from(shown.get(it) == Some(&false)));
        let with_it = used + blocks[at].len() + neighbours[0] + neighbours[1] - 1;
        if with_it <= rows {
            (shown[at], used) = (true, with_it);
        }
    }
    shown
}

/// Lists the questions that nobody answered, each with the command that allows it. That is never cut.
fn unanswered(text: &mut String, timeline: &Timeline, most: usize) {
    let asked = timeline.unanswered();
    if !asked.is_empty() {
        let _ = writeln!(text, "\n{BOLD}Nobody answered these questions. To allow one:{BOLD:#}");
    }
    for (request, command) in asked.iter().take(most) {
        let _ = writeln!(text, "  {}\n    {command}", shorten(request, COLUMNS - 2));
    }
    if asked.len() > most {
        let _ = writeln!(text, "  and {} more, which `guard log --all` shows", asked.len() - most);
    }
}

/// Lists the files that may run later, each with the last step that changed it.
fn look_at(text: &mut String, timeline: &Timeline, most: usize) {
    let files = timeline.run_later();
    if files.is_empty() {
        return;
    }
    let _ = writeln!(text, "\n{BOLD}Look at these. They may run later, outside the guard:{BOLD:#}");
    for (path, kind, step) in files.iter().take(most) {
        let path = shorten(&guard_text::escape_for_terminal(&guard_text::text(path)), COLUMNS);
        let _ = writeln!(text, "  {path}  {DIM}({kind}, step {step}){DIM:#}");
    }
    if files.len() > most {
        let _ = writeln!(text, "  and {} more", files.len() - most);
    }
}

/// At most so many characters, with the middle left out.
pub fn shorten(text: &str, most: usize) -> String {
    let length = text.chars().count();
    if length <= most.max(20) {
        return text.to_owned();
    }
    let (head, tail) = (most.max(20) * 2 / 3, most.max(20) / 3 - 1);
    text.chars().take(head).chain(['…']).chain(text.chars().skip(length - tail)).collect()
}
