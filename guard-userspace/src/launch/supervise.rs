//! Wires a run's parts together, and sees it from its first process to its last record.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use guard_audit::{Flags, Process, Start};
use guard_hook::in_run::{self, Hooks};
use guard_host::{Source, user_state};
use guard_net::{Interception, Trust};
use guard_policy::{Document, Policy};
use guard_protocol::{Client, Request};
use guard_run::containment::InCgroup;
use guard_run::redact::{self, STARTED_ARGV_BYTES, clip, clip_argv};
use guard_run::vault::Vault;
use guard_run::{Meter, Run};
use guard_supervisor::sandbox::landlock;
use guard_supervisor::{Inherited, KernelReads, Supervisor};
use guard_text::{escape_for_terminal, text};
use guard_undo::About;
use nix::sys::prctl;

use super::child::Child;
use super::job::{Ending, Signals};
use super::signal_probe::SignalProbe;
use super::{agents, engine, environment};
use crate::cli;

/// How much of the command `guard ps` gets.
const SHOWN_COMMAND_BYTES: usize = 1024;

/// All that is settled before a run starts.
pub struct Launch<'a> {
    pub options: &'a cli::RunOptions,
    pub source: Arc<Source>,
    pub policy: Arc<Policy>,
    pub document: Document,
    pub socket: PathBuf,
    pub vault: Arc<Vault>,
}

impl Launch<'_> {
    pub fn supervise(&self, inherited: Inherited) -> Result<Ending> {
        let Self { options, source, policy, document, socket, vault } = self;
        let argv: Vec<&[u8]> = options.command.iter().map(|word| word.as_bytes()).collect();
        let mut command = clip_argv(&argv, SHOWN_COMMAND_BYTES);
        redact::argv(&mut command);
        let command = command.join(" ");
        let name =
            options.name.clone().unwrap_or_else(|| default_name(options.command[0].as_ref()));
        let journals = match user_state::journals(source.home()) {
            Err(_) if options.no_undo => None,
            folder => Some(folder?),
        };
        let engine = engine::plan(options.engine, socket, policy, &inherited)?;
        let limits @ guard_policy::Limits { processes, memory, cpus, .. } = document.limits();
        let request = Request::Start {
            build: guard_daemon::BUILD.to_owned(),
            name: name.clone(),
            command: command.clone(),
            lsm: engine.rules.is_some(),
            limits: guard_protocol::Limits { processes, memory, cpus },
        };

        let mut program = Command::new(&options.command[0]);
        environment::prepare(&mut program, self)?;
        let trust = self.trust()?;
        program.envs(trust.iter().flat_map(Trust::variables));
        let is_a_place = |it: &(&std::ffi::OsStr, Option<&std::ffi::OsStr>)| {
            it.1.is_some_and(|it| it.as_bytes().starts_with(b"/"))
        };
        let added =
            Vec::from_iter(program.get_envs().filter(is_a_place).map(|it| text(it.0.as_bytes())));
        program.args(agents::arguments(&options.command, source, &added));

        prctl::set_dumpable(false)?;
        prctl::set_child_subreaper(true)?;
        landlock::confine_supervisor()?;
        let signals = Signals::take_over()?;
        let forked = Child::fork(socket, &request, program, &signals, engine.is_required)?;
        // Meanwhile the daemon moves it into its cgroup, which takes far longer.
        let interception = trust
            .map(|it| Interception::new(&it, source, document, !options.no_gateway).map(Arc::new))
            .transpose();
        let (child, interception) = (forked.wait()?, interception?);
        let meter = Meter::new(limits);
        inherited.writable().try_for_each(|path| meter.measure_at(&path))?;
        inherited.release()?;
        let probe = SignalProbe::start(child.started.files.kill_switch.try_clone()?)?;
        guard_sys::process::raise_file_limit()?;

        let id = child.started.id.clone();
        let (containment, maps) = InCgroup::new(socket.clone(), child.started)?;
        let reads = maps.reads.zip(engine.rules).map(|(map, rules)| KernelReads::new(map, rules));
        let start = self.start(reads.is_some());
        let run = Run::start(guard_run::Setup {
            about: About {
                id: id.clone(),
                name,
                command: escape_for_terminal(&command).into_owned(),
                workspace: source.workspace().to_owned(),
                started: jiff::Timestamp::now().as_millisecond(),
                no_undo: options.no_undo,
            },
            start: start.clone(),
            source: source.clone(),
            policy: policy.clone(),
            containment: Box::new(containment),
            meter,
            vault: vault.clone(),
            this: Process {
                pid: std::process::id(),
                program: text(std::env::current_exe()?.as_os_str().as_bytes()),
                argv: clip_argv(&argv, STARTED_ARGV_BYTES),
            },
            first_pid: child.pid.as_raw() as u32,
            journals,
            socket: socket.clone(),
            ask_timeout: options.ask_timeout,
        })?;
        let watched = interception.clone();
        let has_gateway = move || watched.iter().flat_map(|it| &it.models).any(|it| it.is_in_use());
        let hooks =
            Arc::new(Hooks::new(run.clone(), source, document.clone(), Box::new(has_gateway))?);
        let (served, compiled) = (hooks.clone(), (source.clone(), run.clone()));
        let in_force = Arc::new(Mutex::new(document.clone()));
        let latest = in_force.clone();
        let supervisor = guard_supervisor::start(guard_supervisor::Setup {
            run: run.clone(),
            listener: child.listener,
            ring: maps.ring,
            reads: reads.transpose()?,
            inherited,
            interception: interception.clone(),
            first: child.pid.as_raw(),
            observer: signals.observer(),
            recompile: Box::new(move || {
                compiled.0.compile(&latest.lock().unwrap(), compiled.1.policy().all_labels())
            }),
            hook_channel: Box::new(move |process| in_run::connect(&served, process)),
        })?;

        let ending = signals.attend(child.pid, (&run, supervisor), &probe, &|| {
            let outcome = self
                .reload(&run, supervisor, &hooks, interception.as_deref())
                .map(|it| *in_force.lock().unwrap() = it);
            let outcome = outcome.map_err(|error| clip(format!("{error:#}").as_bytes(), 8192));
            run.record_reload(if outcome.is_ok() { start.chosen() } else { "failed".to_owned() });
            let told = Request::Reloaded { run: id.clone(), outcome };
            let _ = Client::connect(socket).and_then(|daemon| daemon.ask::<()>(&told));
        });
        supervisor.finish();
        run.sweep();
        let ending = ending?;
        let how = (ending.to_string(), matches!(ending, Ending::Exit(0)));
        run.finish(how, document);
        Ok(ending)
    }

    /// How the run is told of its authority, unless no host's requests could be read.
    fn trust(&self) -> Result<Option<Trust>> {
        let Self { options, source, policy, document, .. } = self;
        let has_gateway = options.gateway || !options.no_gateway && !document.rails().is_empty();
        let is_needed =
            has_gateway || policy.reads_requests() || policy.redacts() || document.hides_secrets();
        let folder = source
            .certificates
            .as_ref()
            .context("cannot make a temporary folder for the run's certificates");
        is_needed.then(|| Ok(Trust::plan(folder?, source))).transpose()
    }

    fn start(&self, has_lsm: bool) -> Start {
        let (options, rules) = (self.options, self.options.rules.clone());
        Start {
            policy: text(self.source.policy.as_os_str().as_bytes()),
            profile: self.document.profile().map(Into::into),
            workspace: text(self.source.workspace().as_os_str().as_bytes()),
            engine: if has_lsm { "lsm" } else { "supervisor" }.into(),
            flags: Some(Flags {
                allow_read: rules.allow_read,
                allow_write: rules.allow_write,
                allow_connect: rules.allow_connect,
                disable: rules.disable,
                except: rules.except,
                keep_env: rules.keep_env,
                lend: rules.lend,
                no_undo: options.no_undo,
                learn: options.learn.is_some(),
                gateway: options.gateway,
                no_gateway: options.no_gateway,
            }),
        }
    }

    /// Swaps the policy for what its files say now. Changes nothing if it fails.
    fn reload(
        &self,
        run: &Run,
        supervisor: &Supervisor,
        hooks: &Hooks,
        interception: Option<&Interception>,
    ) -> Result<Document> {
        let (source, document) = (&self.source, self.source.document()?);
        let policy = Arc::new(source.compile(&document, run.policy().all_labels())?);
        ensure!(document.limits() == run.meter().limits, "`limits` cannot change during a run");
        ensure!(
            document.credentials() == self.document.credentials(),
            "`credentials` cannot change during a run"
        );
        ensure!(
            interception.is_some() || !policy.reads_requests(),
            "a run that started with no `http` rule cannot be given one"
        );
        let swap_rails = interception
            .and_then(|it| it.models.as_ref())
            .map(|it| it.prepare(&document))
            .transpose()?;
        supervisor
            .replace_policy(policy.clone(), || swap_rails.into_iter().for_each(|swap| swap()))?;
        hooks.replace(document.clone());
        Ok(document)
    }
}

fn default_name(program: &Path) -> String {
    let name = text(program.file_name().unwrap_or("run".as_ref()).as_bytes());
    escape_for_terminal(&name).chars().take(64).collect()
}
