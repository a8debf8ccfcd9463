//! `guard run`: sets a run up, becomes its supervisor, and ends as its command ends.

mod agents;
mod caches;
mod child;
mod embedded;
mod engine;
mod enrolment;
mod environment;
mod job;
pub mod signal_probe;
mod supervise;

use anyhow::{Result, bail, ensure};
use guard_host::Source;
use guard_host::secrets::Endpoints;
use guard_policy::{Allowance, Document, Policy, Use};
use guard_protocol::{Client, Layout};
use guard_run::learn;
use guard_run::vault::Vault;
use guard_supervisor::Inherited;
use guard_text::{escape_for_terminal, say};

pub use self::embedded::Embedded;
use self::enrolment::Enrolment;
use self::supervise::Launch;
use crate::commands::allow;
use crate::{cli, requirements};

/// The exit status for a failure of guard's own.
pub const FAILED: u8 = 125;

const USUAL_MODEL_APIS: [&str; 2] = ["api.anthropic.com:443", "api.openai.com:443"];

pub fn run(layout: &Layout, options: cli::RunOptions) -> Result<u8> {
    let inherited = Inherited::list()?;
    let more = (!layout.is_standalone).then(requirements::of_a_daemon).into_iter().flatten();
    if let Some(lack) = requirements::of_a_run().into_iter().chain(more).find(|check| !check.ok) {
        bail!(
            "cannot guard a run here. {}: {}\n{}",
            lack.name,
            lack.found,
            lack.fix.unwrap_or_default()
        );
    }
    let needs_own_daemon = layout.is_standalone
        || nix::unistd::geteuid().is_root() && Client::connect(&layout.socket()).is_err();
    let mut embedded = needs_own_daemon.then(|| Embedded::start(layout, &inherited)).transpose()?;
    guard_sys::privileges::drop_all()?;
    let engine = engine::Choice::new(options.engine)?;
    let socket = embedded.as_ref().map_or(layout.socket(), |it| it.socket.clone());
    let enrolment = Enrolment::new(socket, &options, engine.may_be_lsm());
    // A failure will show when it is asked again.
    let early = embedded.is_none().then(|| enrolment.ask(Default::default()).ok()).flatten();
    let program = Some(options.command[0].as_ref());
    let mut source = Source::new(&options.rules.clone().into(), &guard_host::home()?, program)?;
    ensure!(
        options.rules.workspace.is_some() || !source.machine.holds_home(source.workspace()),
        "this folder holds your whole home folder, all of which the run could then read and change. Start in a project's folder, or if you mean it pass --workspace ."
    );
    (source.has_undo, source.is_enforced) = (!options.no_undo, true);
    source.learned = options.learn.as_ref().map(|file| learn::place(file, &source)).transpose()?;
    let endpoints =
        Endpoints::find(source.home(), source.workspace(), source.profile(), &options.command);
    if options.gateway {
        let usual = USUAL_MODEL_APIS.map(String::from);
        source.allow_connect(endpoints.sites().map(|it| it.destination()).chain(usual));
    }
    let certificates = tempfile::TempDir::with_prefix("guard-roots-")
        .or_else(|_| tempfile::TempDir::with_prefix_in("guard-roots-", "/tmp"));
    source.certificates = certificates.as_ref().ok().and_then(|it| it.path().canonicalize().ok());
    let (options, document) = (&options, source.document()?);
    embedded.iter_mut().try_for_each(Embedded::wait)?;
    let vault = Vault::new(&source, &document, endpoints).into();
    let launch = Launch { options, source: source.into(), document, enrolment, vault, engine };
    let ending = launch.supervise(inherited, early);
    drop((embedded, certificates));
    // Freeing the policy would only keep the user waiting.
    std::mem::forget(launch);
    Ok(ending?.imitate())
}

/// Says what will not work as the user may expect.
fn warn(source: &Source, document: &Document, policy: &Policy) {
    if let [first, others @ ..] = document.ignored() {
        let more = if others.is_empty() { "" } else { " and later lines" };
        say!(
            "{}{more} would loosen the policy, which a project's file cannot: ignored",
            escape_for_terminal(first)
        );
    }
    let flags = source.flags();
    for (kind, patterns) in [
        (Use::Read, &flags.allow_read),
        (Use::Write, &flags.allow_write),
        (Use::Connect, &flags.allow_connect),
    ] {
        let allowances =
            patterns.iter().map(|it| Allowance { kind, pattern: it.clone(), except: Vec::new() });
        for (verdict, target) in allowances.filter_map(|it| allow::overriding(policy, &it)) {
            say!(
                "--allow-{} {}: {}",
                kind.name(),
                escape_for_terminal(&target),
                allow::still_wins(&verdict)
            );
        }
    }
}
