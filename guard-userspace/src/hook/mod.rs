//! `guard hook`: the policy as a hook of Claude Code and Codex, which needs no daemon and no root.

mod event;
pub mod in_run;
pub mod install;
mod reply;
mod session;
mod texts;
mod tools;

use std::io::Write;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{panic, process, thread};

use anyhow::{Context, Result, anyhow};
use guard_audit::json_line;
use guard_host::{Judge, Rules, Ruling, UNCLEAR_RULE, rails};
use guard_policy::{Action, DEFAULT_RULE};

use self::event::{Event, Stage};
use self::session::Session;
use self::texts::{Finding, Text};
use crate::cli::HookAgent as Agent;
use crate::{masks, say};

/// The status with which both agents stop. With any other failure they go on.
pub const FAILED: u8 = 2;
/// Less than the agents give a hook, since they go on when it times out.
const PATIENCE: Duration = Duration::from_secs(50);

pub fn run(agent: Agent, rules: Rules) -> Result<()> {
    panic::set_hook(Box::new(|about| {
        say!("the hook failed: {about}");
        process::exit(FAILED.into())
    }));
    let event = Arc::new(in_time(Event::read)?);
    let Some(stage) = event.stage() else { return Ok(()) };
    let its_event = event.clone();
    let finding = match in_time(move || judge(agent, rules, &its_event, stage)) {
        // Claude Code shows the model a result whatever the hook's status.
        Err(error)
            if agent == Agent::ClaudeCode && !matches!(stage, Stage::Prompt | Stage::Call) =>
        {
            Finding::new(
                Action::Deny,
                format!("guard: withheld the result, which cannot be judged: {error:#}"),
            )
        }
        judged => judged?,
    };
    match reply::of(agent, &event, stage, finding) {
        Some(reply) => Ok(writeln!(std::io::stdout(), "{}", json_line(&reply))?),
        None => Ok(()),
    }
}

fn in_time<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().stack_size(16 << 20).spawn(move || sender.send(work()).is_ok())?;
    let late = |_| anyhow!("the hook had no verdict after {} seconds", PATIENCE.as_secs());
    receiver.recv_timeout(PATIENCE).map_err(late)?
}

fn judge(agent: Agent, rules: Rules, event: &Event, stage: Stage) -> Result<Finding> {
    let (home, text) = (guard_host::home()?, Text::of(event, stage)?);
    let (by_run, refusals) = match in_run::consult(rules.policy.as_deref(), &text)? {
        // The run judges the effects themselves, under this same policy.
        Some(in_run::Reply { finding: Some(finding), refusals }) => {
            let masks = (stage == Stage::Call).then(|| tools::written_mask(event)).flatten();
            return Ok(Finding { refusals, ..masks.unwrap_or(finding) });
        }
        Some(reply) => (true, reply.refusals),
        None => (false, Vec::new()),
    };
    let session = (!by_run).then(|| Session::of(event, &home));
    let started_in = match (agent, &session) {
        (Agent::Codex, Some(session)) => session.workspace(event, stage)?,
        _ => std::env::var_os("CLAUDE_PROJECT_DIR")
            .filter(|_| agent == Agent::ClaudeCode)
            .map(Into::into),
    };
    // The model can move the event's folder, and must not move the workspace with it.
    let workspace = rules.workspace.clone().or(started_in).or(Some(event.folder()));
    let profile = rules.profile.clone().or(Some(agent.profile().into()));
    let rules = Rules { workspace, profile, ..rules };
    let judge = match by_run {
        true => Judge::without_settings(&rules)
            .context("inside a run, the hook's own policy must be readable")?,
        false => Judge::new(&rules)?,
    };
    let key = if by_run { getrandom::u64()?.to_le_bytes().into() } else { masks::key(&home)? };
    let loaded = rails::load(judge.document())?;
    let may_ask = agent == Agent::ClaudeCode && stage == Stage::Call;
    let finding = Finding { refusals, ..text.check(&loaded, &key, may_ask) };
    if stage != Stage::Call || finding.action >= Action::Deny {
        return Ok(finding);
    }

    session.iter().try_for_each(|it| it.restore(&judge))?;
    let input = finding.content.as_ref().unwrap_or(&event.tool_input);
    let is_for_the_run = |it: &Ruling| by_run && [DEFAULT_RULE, UNCLEAR_RULE].contains(&&*it.rule);
    let rulings = tools::rulings(&judge, event.tool(), input, &event.folder())?;
    let ruling = rulings.into_iter().filter(|it| !is_for_the_run(it)).reduce(Ruling::or);
    let Some(ruling) = ruling else { return Ok(finding) };
    if ruling.action < Action::Deny && ruling.labels != 0 {
        judge.proceed(&ruling);
        session.iter().try_for_each(|it| it.keep(&judge))?;
    }
    let by_rule = Finding::new(ruling.action, ruling.to_string());
    Ok(tools::written_mask(event).into_iter().fold(finding.and(by_rule), Finding::and))
}
