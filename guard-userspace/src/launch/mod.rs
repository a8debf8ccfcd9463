//! `guard run`: sets a run up, becomes its supervisor, and ends as its command ends.

mod child;
mod embedded;
mod engine;
mod identity;
mod job;
pub mod witness;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Result, bail};
use guard_audit::{Decision, Kind, Process, inert, text};
use guard_common::table::Table;
use guard_policy::{BUILTIN_RULE, Policy};
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::stat::stat;

use self::child::Child;
use self::embedded::Embedded;
use self::job::{Ending, Signals};
use crate::cli;
use crate::control::client::Client;
use crate::control::{BUILD, Request};
use crate::daemon::cgroup::Cgroup;
use crate::layout::Layout;
use crate::record::{self, Recorder, STARTED_ARGV_BYTES, clip_argv};
use crate::supervisor::events::KernelEvents;
use crate::supervisor::lsm::KernelReads;
use crate::supervisor::{Inherited, Run, Supervisor};
use crate::sys::seccomp::Listener;
use crate::{policy, requirements, sandbox, say, sys};

/// The exit status for a failure of guard's own.
pub const FAILED: u8 = 125;
/// How much of the command `guard ps` gets.
const SHOWN_COMMAND_BYTES: usize = 1024;

pub fn run(layout: &Layout, options: &cli::Run) -> Result<u8> {
    let inherited = Inherited::list()?;
    if let Some(lack) = requirements::of_the_kernel().into_iter().find(|check| !check.ok) {
        bail!(
            "cannot guard a run here. {}: {}\n{}",
            lack.name,
            lack.found,
            lack.fix.unwrap_or_default()
        );
    }
    let needs_own_daemon =
        nix::unistd::geteuid().is_root() && Client::connect(&layout.socket()).is_err();
    let mut embedded = needs_own_daemon.then(|| Embedded::start(layout, &inherited)).transpose()?;
    let identity = identity::drop_privileges()?;
    let policy = policy::load(&options.rules, &identity.home, layout)?;
    if identity.home.canonicalize().is_ok_and(|home| {
        policy::workspace(&options.rules)
            .is_ok_and(|given| given.canonicalize().is_ok_and(|real| home.starts_with(real)))
    }) {
        say!(
            "the workspace holds your whole home folder. Start in a project's folder, or pass --workspace"
        );
    }
    let socket = embedded.as_mut().map_or(Ok(layout.socket()), Embedded::socket)?;
    let ending = supervise(options, Box::leak(Box::new(policy)), inherited, &identity, socket);
    drop(embedded);
    Ok(ending?.imitate())
}

fn supervise(
    options: &cli::Run,
    policy: &'static Policy,
    inherited: Inherited,
    identity: &identity::Identity,
    socket: PathBuf,
) -> Result<Ending> {
    let argv: Vec<&[u8]> = options.command.iter().map(|word| word.as_bytes()).collect();
    let command = clip_argv(&argv, SHOWN_COMMAND_BYTES).join(" ");
    let name = options.name.clone().unwrap_or_else(|| default_name(Path::new(&options.command[0])));
    let plan = engine::plan(options.engine, &socket, policy, &inherited)?;
    let start = Request::Start {
        build: BUILD.to_owned(),
        name,
        command: command.clone(),
        lsm: plan.rules.is_some(),
    };

    prctl::set_dumpable(false)?;
    prctl::set_child_subreaper(true)?;
    sandbox::landlock::confine_supervisor()?;
    let signals = Signals::take_over()?;
    let child = Child::start(
        &socket,
        &start,
        identity.command(&options.command),
        &signals,
        plan.is_required,
    )?;
    inherited.release()?;
    let witness = witness::Witness::start()?;
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;

    let table = fill_table(child.table, policy)?;
    let events: &KernelEvents = Box::leak(Box::new(KernelEvents::new(child.ring)?));
    let reads =
        child.reads.zip(plan.rules).map(|(map, rules)| KernelReads::new(map, rules)).transpose()?;
    let recorder = Recorder::new(child.spool.into());
    let this = Process {
        pid: std::process::id(),
        program: text(std::env::current_exe()?.as_os_str().as_bytes()),
        argv: clip_argv(&argv, STARTED_ARGV_BYTES),
    };
    let milestone = |operation: &str, reason| guard_audit::Event {
        operation: Some(operation.to_owned()),
        reason,
        ..record::event(Kind::Run, Decision::Allow, BUILTIN_RULE, command.clone())
    };
    let engine = if reads.is_some() { "lsm" } else { "supervisor" };
    let chosen = policy::choose(options.rules.policy.as_deref(), &identity.home);
    let setting = format!(
        "policy {}, workspace {}, engine {engine}",
        chosen.display(),
        policy::workspace(&options.rules)?.display()
    );
    recorder.write_run(&this, milestone("start", Some(setting)));

    let supervisor = Supervisor::start(Run {
        policy: policy.into(),
        listener: Listener::new(child.listener),
        table,
        reads,
        recorder,
        commands: Default::default(),
        cgroup: Cgroup(child.started.cgroup),
        kill_switch: child.kill_switch.into(),
        inherited,
        sockets: Default::default(),
        known_labels: 0.into(),
        changes: Default::default(),
    })?;
    let recorder = &supervisor.run.recorder;
    thread::Builder::new().name("recorder".into()).spawn(|| recorder.keep_writing())?;
    thread::Builder::new()
        .name("kernel events".into())
        .spawn(|| events.keep_recording(supervisor.run))?;

    let ending = signals.attend(child.pid, supervisor, &witness)?;
    supervisor.between_answers(|| events.record(supervisor.run));
    let lost = recorder.write_run(&this, milestone("end", Some(ending.to_string())));
    crate::tell(&recorder.summary(&child.started.id));
    if lost > 0 {
        say!("{lost} records of this run were lost: the disk of the audit store is full");
    }
    let finish = Request::Finish { id: child.started.id };
    if let Err(error) = Client::connect(&socket).and_then(|daemon| daemon.ask::<()>(&finish)) {
        say!("this run's records are kept, and will be stored once the daemon can: {error:#}");
    }
    Ok(ending)
}

fn default_name(program: &Path) -> String {
    inert(&text(program.file_name().unwrap_or("run".as_ref()).as_bytes()))
        .chars()
        .take(64)
        .collect()
}

fn fill_table(table: std::os::fd::OwnedFd, policy: &Policy) -> Result<&'static Table> {
    let (key, namespace) = ([getrandom::u64()?, getrandom::u64()?], stat("/proc/self/ns/pid")?);
    let table = sys::table::map(table, |table: &mut Table| {
        (table.key, table.pid_namespace) = (key, [namespace.st_dev, namespace.st_ino]);
    })?;
    crate::supervisor::put_addresses(table, policy);
    Ok(table)
}
