//! The `guard` binary: launcher, supervisor, daemon and the commands around them.
//!
//! `docs/reference/architecture.md` has the map.

#![forbid(unsafe_code)]

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("guard runs on Linux on x86-64");

mod cli;
mod commands;
mod gateway;
mod launch;
mod layout;
mod requirements;
mod scan;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use guard_daemon::proof;
use guard_hook::{self as hook, Agent};
use guard_protocol::{Answer, Layout};
use guard_sys::privileges;
use guard_text::{say, tell};

use crate::cli::{Arguments, Cli, Hook};
use crate::commands::approvals;

fn main() -> ExitCode {
    // A supervisor that has lost a thread must not go on: its death ends the run.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |about| {
        report(about);
        if !guard_rail::is_catching_panics() {
            std::process::abort();
        }
    }));
    match std::env::args_os().next().unwrap_or_default().to_str() {
        Some(launch::signal_probe::NAME) => {
            return ExitCode::from(u8::from(launch::signal_probe::serve().is_err()));
        }
        Some(guard_run::SYNCER) => {
            return ExitCode::from(u8::from(
                guard_undo::Unsynced::serve(std::io::stdin().lock()).is_err(),
            ));
        }
        Some(proof::NAME) => return ExitCode::from(u8::from(!proof::be_refused())),
        _ => {}
    }
    let word = std::env::args_os().skip(1).find(|it| it != "--standalone");
    let (is_run, failure) = match word.clone().unwrap_or_default().to_str() {
        Some("run") => (true, launch::FAILED),
        Some("scan") => (false, scan::FAILED),
        Some("hook") => (false, hook::FAILED),
        _ => (false, 1),
    };
    let cli = match Arguments::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            let word = word.map(|it| it.to_string_lossy().into_owned());
            let is_program = |it: &String| {
                guard_host::profile_of(it.as_ref()).is_some()
                    || guard_host::find_program(it.as_ref()).is_some()
            };
            match word.filter(|it| {
                error.kind() == clap::error::ErrorKind::InvalidSubcommand
                    && Arguments::command().find_subcommand(it).is_none()
                    && is_program(it)
            }) {
                Some(word) => say!(
                    "`{0}` is no command of guard's. To run it guarded: guard run -- {0}",
                    guard_text::escape_for_terminal(&word)
                ),
                None => _ = error.print(),
            }
            return ExitCode::from(if is_run && error.use_stderr() {
                failure
            } else {
                error.exit_code() as u8
            });
        }
    };
    ExitCode::from(execute(cli).unwrap_or_else(|error| {
        if error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
            && !is_run
        {
            return 0;
        }
        match error.downcast_ref::<guard_policy::Error>() {
            Some(mistake) => tell(&(mistake.styled() + "\n")),
            None => say!("{error:#}"),
        }
        failure
    }))
}

fn execute(Arguments { command: cli, standalone }: Arguments) -> anyhow::Result<u8> {
    let choice = layout::Choice::new(standalone)?;
    match cli {
        // These act on a run's files or speak for its user, and so have no more rights than it.
        Cli::Console(_) | Cli::Log(_) | Cli::Diff(_) | Cli::Undo(_) => privileges::drop_all()?,
        Cli::Scan(_)
        | Cli::Allow(_)
        | Cli::Gateway(_)
        | Cli::Hook(_)
        | Cli::Policy(_)
        | Cli::Completions { .. }
        | Cli::ManPages { .. } => privileges::leave_sudo()?,
        Cli::Daemon { .. } | Cli::Exporter => {}
        _ if choice.is_standalone() => privileges::drop_all()?,
        // The rest set the daemon up, or show root the runs of all users.
        _ => {}
    }
    let layout = || choice.layout();
    // These ask a daemon even while no run is live.
    let _own_daemon = match cli {
        _ if !choice.is_standalone() => None,
        // A run that has filled the disk must still be found and stopped.
        Cli::Ps { .. } | Cli::Stop { .. } => {
            launch::Embedded::ready(&layout()?).inspect_err(|error| say!("{error:#}")).ok()
        }
        Cli::Approvals { remembered: true, .. }
        | Cli::Forget { .. }
        | Cli::Console(_)
        | Cli::Gateway(_) => Some(launch::Embedded::ready(&layout()?)?),
        _ => None,
    };
    match cli {
        Cli::Run(options) => {
            choice.note().into_iter().for_each(|note| say!("{note}"));
            return launch::run(&layout()?, options);
        }
        Cli::Scan(options) => return scan::run(options),
        Cli::Gateway(options) => gateway::run(&layout()?, &options)?,
        Cli::Hook(Hook::ClaudeCode(rules)) => hook::run(Agent::ClaudeCode, rules.into())?,
        Cli::Hook(Hook::Codex(rules)) => hook::run(Agent::Codex, rules.into())?,
        Cli::Hook(Hook::Install { place, policy }) => {
            hook::install::install(&place.into(), policy.as_deref())?
        }
        Cli::Hook(Hook::Uninstall(place)) => hook::install::uninstall(&place.into())?,
        Cli::Console(options) => guard_console::run(
            layout()?,
            &options.listen,
            options.policy.as_deref(),
            !options.no_open,
        )?,
        Cli::Doctor { json } => return commands::doctor::run(&layout()?, json),
        Cli::Daemon { audit_size, config, check: false, test: false } => {
            guard_daemon::serve(Layout::from_environment()?, audit_size, config.as_deref())?
        }
        Cli::Daemon { config, test, .. } => commands::export::check(config.as_deref(), test)?,
        Cli::Exporter => commands::export::serve()?,
        Cli::Audit(options) => commands::audit::run(&layout()?, &options)?,
        Cli::Policy(command) => return commands::policy::run(command),
        Cli::Ps { json } => commands::runs::list(&layout()?, json)?,
        Cli::Reload { run } => commands::runs::reload(&layout()?, run)?,
        Cli::Approvals { watch: true, json, .. } => approvals::watch(&layout()?, json)?,
        Cli::Approvals { remembered: true, json, .. } => approvals::remembered(&layout()?, json)?,
        Cli::Approvals { json, .. } => approvals::list(&layout()?, json)?,
        Cli::Approve { id, scope } => approvals::answer(&layout()?, id, scope.into())?,
        Cli::Reject { id } => approvals::answer(&layout()?, id, Answer::No)?,
        Cli::Forget { id, .. } => approvals::forget(&layout()?, id)?,
        Cli::Allow(options) => return commands::allow::run(&layout()?, options),
        Cli::Why => commands::why::run(&layout()?)?,
        Cli::Log(options) => commands::log::run(&options)?,
        Cli::Diff(options) => commands::undo::diff(&options)?,
        Cli::Undo(options) => return commands::undo::undo(&options),
        Cli::Stop { run } => commands::runs::stop(&layout()?, run)?,
        Cli::Completions { shell } => commands::manual::completions(shell)?,
        Cli::ManPages { folder } => commands::manual::pages(&folder)?,
    }
    Ok(0)
}
