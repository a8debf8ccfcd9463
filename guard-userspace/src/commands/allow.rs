//! `guard allow`.

use std::io::{Write, stdout};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use guard_host::allowances::{self, Stored};
use guard_host::explain::Asker;
use guard_host::{Rules, Source, flags};
use guard_policy::{Access, Action, Allowance, BUILTIN_RULE, Policy, Use, Verdict};
use guard_protocol::{Client, Layout, LiveRun, Request};
use guard_run::advice;
use guard_text::{escape_for_terminal, json_line, quote, say};

use crate::cli;

/// Returns 1 if a stricter rule still wins.
pub fn run(layout: &Layout, options: cli::Allow) -> Result<u8> {
    let home = guard_host::home()?;
    let rules = Rules {
        policy: options.policy.clone(),
        workspace: options.workspace.clone(),
        profile: options.profile.clone(),
        ..Rules::default()
    };
    let mut source = Source::new(&rules, &home, None)?;
    source.has_undo = true;
    let Some(kind) = options.kind.map(Use::from) else {
        return list(&source, options.json).map(|()| 0);
    };
    let target = match &options.target[..] {
        [only] => only.clone(),
        words if kind == Use::Exec => Vec::from_iter(words.iter().map(|it| quote(it))).join(" "),
        words if kind == Use::Http => words.join(" "),
        _ => bail!("give one target at a time, in quotes if it has a space"),
    };
    let pattern = if [Use::Read, Use::Write].contains(&kind) {
        flags::patterns(&[target])?.remove(0)
    } else {
        target
    };
    let workspace = (!options.everywhere).then(|| source.workspace().to_owned());
    let entry =
        Stored { workspace, allowance: Allowance { kind, pattern, except: options.except } };
    let is_same = |it: &Stored| {
        (&it.workspace, it.allowance.kind, &it.allowance.pattern)
            == (&entry.workspace, kind, &entry.allowance.pattern)
    };
    let what = format!("{} {} in {}", kind.name(), entry.allowance.pattern, place(&entry));
    let what = escape_for_terminal(&what);
    if options.remove {
        let removed =
            allowances::edit(&home, |all| Ok(all.extract_if(.., |it| is_same(it)).count()))?;
        ensure!(removed > 0, "there is no allowance to {what}. See `guard allow --list`");
        writeln!(stdout(), "No longer allowed: {what}.")?;
    } else {
        let is_placed = options.everywhere
            || options.workspace.is_some()
            || !source.machine.holds_home(source.workspace());
        ensure!(is_placed, "this folder is no project's. Go to one, or pass --everywhere");
        let mut document = source.document()?;
        for rule in entry.allowance.except.iter().filter(|it| !document.has_rule(it)) {
            say!(
                "this policy has no rule `{}`. The exception holds in a run whose policy has",
                escape_for_terminal(rule)
            );
        }
        document.allow(&entry.allowance)?;
        if let Some((verdict, _)) = overriding(&source.compile(&document, &[])?, &entry.allowance) {
            let mut wider = entry.allowance.clone();
            wider.except.push(verdict.rule.into());
            let is_liftable = verdict.rule != BUILTIN_RULE
                && !document.is_the_projects(verdict.rule)
                && !entry.allowance.except.iter().any(|it| it == verdict.rule);
            let way = is_liftable.then(|| format!("\nIf you mean it: {}", advice::command(&wider)));
            say!("nothing was stored: {}{}", still_wins(&verdict), way.unwrap_or_default());
            return Ok(1);
        }
        allowances::edit(&home, |all| {
            all.retain(|it| !is_same(it));
            all.push(entry.clone());
            Ok(())
        })?;
        writeln!(stdout(), "Allowed: {what}.")?;
    }
    reload_live_runs(layout, &home, entry.workspace.as_deref()).map(|()| 0)
}

fn place(entry: &Stored) -> String {
    entry.workspace.as_ref().map_or("every workspace".into(), |it| it.to_string_lossy().into())
}

fn list(source: &Source, json: bool) -> Result<()> {
    let all = allowances::load(source.home())?;
    for entry in &all {
        let line = format!(
            "{}  (in {})",
            advice::command(&entry.allowance).trim_start_matches("guard allow "),
            place(entry)
        );
        writeln!(
            stdout(),
            "{}",
            if json { json_line(entry) } else { escape_for_terminal(&line).into() }
        )?;
    }
    if all.is_empty() && !json {
        say!("nothing has been allowed with `guard allow`");
    }
    Ok(())
}

/// The verdict of a rule that refuses or asks though an allowance covers the request, and that request.
/// A pattern with wildcards is tried as if it were one request.
pub fn overriding<'p>(
    policy: &'p Policy,
    Allowance { kind, pattern, .. }: &Allowance,
) -> Option<(Verdict<'p>, String)> {
    let (asker, plain) =
        (Asker { policy, facts: 0, folder: "".as_ref() }, pattern.replace('\\', ""));
    let (target, verdict) = match kind {
        Use::Read => asker.file(Access::Read, plain.as_ref()),
        Use::Write => asker.file(Access::Write, plain.as_ref()),
        Use::Connect => asker.connect(&plain),
        Use::Http => asker.http(&plain),
        Use::Exec => asker.exec(plain.split(' ').map(|it| it.trim_matches('\'').into()).collect()),
    }
    .ok()?;
    (verdict.action > Action::Redact && verdict.rule != guard_policy::DEFAULT_RULE)
        .then_some((verdict, target))
}

pub fn still_wins(verdict: &Verdict) -> String {
    let does = if verdict.action == Action::Ask { "asks about" } else { "refuses" };
    let line = format!(
        "the rule {} still {does} it. {}",
        verdict.rule,
        verdict.reason.unwrap_or_default()
    );
    escape_for_terminal(line.trim_end()).into()
}

fn reload_live_runs(layout: &Layout, home: &Path, workspace: Option<&Path>) -> Result<()> {
    let journals =
        guard_host::user_state::journals(home).ok().and_then(|it| guard_undo::list(&it).ok());
    let live = journals
        .iter()
        .flatten()
        .filter(|it| workspace.is_none_or(|own| it.about().workspace == own) && it.is_live());
    for run in live.map(|it| it.about()) {
        let name = format!("{} ({})", escape_for_terminal(&run.name), run.id);
        Client::ask_all::<Option<LiveRun>>(layout, &Request::Reload { run: run.id.clone() })
            .with_context(|| format!("the live run {name} has not taken this in"))?;
        writeln!(stdout(), "The live run {name} has taken this in.")?;
    }
    Ok(())
}
