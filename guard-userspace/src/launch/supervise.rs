//! Wires a run's parts together, and sees it from its first process to its last record.

use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use guard_audit::{Flags, Process, Start};
use guard_hook::in_run::{self, Hooks};
use guard_host::{Source, user_state};
use guard_net::{Interception, Trust};
use guard_policy::{Credential, Document, Policy, SecretSource};
use guard_protocol::{Client, Request, Started};
use guard_run::containment::{Containment, InCgroup, Standalone};
use guard_run::redact::{self, STARTED_ARGV_BYTES, clip, clip_argv};
use guard_run::vault::Vault;
use guard_run::{Meter, Run};
use guard_supervisor::sandbox::landlock;
use guard_supervisor::{Inherited, KernelReads, Supervisor};
use guard_text::{escape_for_terminal, say, text};
use guard_undo::About;
use nix::sys::prctl;

use super::child::{Child, Orders};
use super::enrolment::Enrolment;
use super::job::{Ending, Signals};
use super::signal_probe::SignalProbe;
use super::{agents, engine, environment};
use crate::cli;

/// All that is settled before a run starts.
pub struct Launch<'a> {
    pub options: &'a cli::RunOptions,
    pub source: Arc<Source>,
    pub document: Document,
    pub enrolment: Enrolment,
    pub vault: Arc<Vault>,
    pub engine: engine::Choice,
}

/// What is made of that while the first process gets ready.
struct Prepared {
    policy: Arc<Policy>,
    engine: engine::Plan,
    interception: Option<Arc<Interception>>,
}

impl Launch<'_> {
    /// `early` is a daemon that has been asked for the run already.
    pub fn supervise(&self, inherited: Inherited, early: Option<Client>) -> Result<Ending> {
        let Self { options, source, document, vault, enrolment, .. } = self;
        let Enrolment { socket, name, command, .. } = enrolment;
        let argv: Vec<&[u8]> = options.command.iter().map(|word| word.as_bytes()).collect();
        let journals = match user_state::journals(source.home()) {
            Err(_) if options.no_undo => None,
            folder => Some(folder?),
        };
        let limits @ guard_policy::Limits { processes, memory, cpus, .. } = document.limits();
        let started =
            enrolment.complete(early, guard_protocol::Limits { processes, memory, cpus })?;
        let id = started.id.clone();
        let finish = || enrolment.finish(&id);
        let (signals, child, prepared) =
            self.begin(&started, &inherited).inspect_err(|_| _ = finish())?;
        let Prepared { policy, engine, interception } = prepared;
        let (listener, has_lsm) = child.confined().inspect_err(|_| _ = finish())?;
        let kill_switch =
            started.kernel.as_ref().map(|it| it.kill_switch.try_clone()).transpose()?;
        let (containment, ring, reads): (Box<dyn Containment>, _, _) = match started.kernel {
            Some(files) => {
                let (cgroup, maps) = InCgroup::new(files)?;
                (Box::new(cgroup), Some(maps.ring), maps.reads)
            }
            None => (Box::new(Standalone::new(&id, listener.try_clone()?)?), None, None),
        };
        let meter = Meter::new(limits);
        inherited.writable().try_for_each(|path| meter.measure_at(&path))?;
        inherited.release()?;
        guard_sys::process::raise_file_limit()?;

        let rules = engine.rules.filter(|_| has_lsm);
        let reads = reads.map(|map| KernelReads::new(map, rules)).transpose()?.flatten();
        let start = self.start(reads.is_some());
        let run = Run::start(guard_run::Setup {
            about: About {
                id: id.clone(),
                name: name.clone(),
                command: escape_for_terminal(command).into_owned(),
                workspace: source.workspace().to_owned(),
                started: jiff::Timestamp::now().as_millisecond(),
                no_undo: options.no_undo,
            },
            start: start.clone(),
            source: source.clone(),
            policy,
            containment,
            spool: started.spool.into(),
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
        let probe = SignalProbe::start(kill_switch)?;
        run.containment().wait_until_held()?;
        let supervisor = guard_supervisor::start(guard_supervisor::Setup {
            run: run.clone(),
            listener,
            ring,
            reads,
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
        if let Err(error) = finish() {
            let when = match run.containment().unaided() {
                None => "once a daemon can",
                Some(_) => "by the next `guard ps` or `guard run`",
            };
            say!("this run's records are kept, and will be stored {when}: {error:#}");
        }
        Ok(ending)
    }

    /// Confines this process, forks the first, and tells that what to start.
    fn begin(
        &self,
        run: &Started<OwnedFd>,
        inherited: &Inherited,
    ) -> Result<(Signals, Child, Prepared)> {
        let Self { options, source, document, .. } = self;
        // A command that fetches a credential must run before this process is confined.
        let fetches = |it: &Credential| matches!(it.source(), SecretSource::Command(_));
        let early =
            document.credentials().iter().any(fetches).then(|| self.compile()).transpose()?;
        prctl::set_dumpable(false)?;
        prctl::set_child_subreaper(true)?;
        landlock::confine_supervisor()?;
        let signals = Signals::take_over(guard_protocol::keeper_of(&self.enrolment.socket))?;
        let child = Child::fork(&self.enrolment.socket, run, &options.command[0], &signals)?;
        std::thread::Builder::new().spawn(redact::prepare)?;

        let (policy, mut program) = early.map_or_else(|| self.compile(), Ok)?;
        let (engine, trust) =
            (self.engine.plan(&run.lsm, &policy, inherited)?, self.trust(&policy)?);
        program.envs(trust.iter().flat_map(Trust::variables));
        let is_a_place = |it: &(&std::ffi::OsStr, Option<&std::ffi::OsStr>)| {
            it.1.is_some_and(|it| it.as_bytes().starts_with(b"/"))
        };
        let added =
            Vec::from_iter(program.get_envs().filter(is_a_place).map(|it| text(it.0.as_bytes())));
        program.args(agents::arguments(&options.command, source, &added));
        child.order(&Orders::new(&program, &engine, &policy));
        let intercept = |it| Interception::new(&it, source, document, !options.no_gateway);
        let interception = trust.map(intercept).transpose()?.map(Arc::new);
        Ok((signals, child, Prepared { policy, engine, interception }))
    }

    /// The policy, and the command with the environment that follows from that.
    fn compile(&self) -> Result<(Arc<Policy>, Command)> {
        let policy = Arc::new(self.source.compile(&self.document, &[])?);
        super::warn(&self.source, &self.document, &policy);
        let mut program = Command::new(&self.options.command[0]);
        environment::prepare(&mut program, self, &policy)?;
        Ok((policy, program))
    }

    /// How the run is told of its authority, unless no host's requests could be read.
    fn trust(&self, policy: &Policy) -> Result<Option<Trust>> {
        let Self { options, source, document, .. } = self;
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
            rules: Some(guard_run::trial::digest(&self.document)),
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
