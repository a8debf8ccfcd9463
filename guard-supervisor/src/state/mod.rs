//! What all of a supervisor's workers share.

pub mod edits;
pub mod gates;
pub mod pool;
pub mod sockets;

use std::collections::HashSet;
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, RwLock};

use anyhow::{Context, Result};
use guard_audit::Process;
use guard_common::table::Table;
use guard_host::command::Formats;
use guard_net::Broker;
use guard_policy::Policy;
use guard_run::Run;
use guard_sys::process::Ipc;
use guard_sys::seccomp::Listener;

use crate::held::OwnFiles;
use crate::inherited::Inherited;
use crate::kernel::events::KernelEvents;
use crate::kernel::reads::{KernelReads, ReadRules};
use crate::sandbox::filter::When;
use crate::tracer::{Observer, Tracer};

/// Gives a hook's process its end of a socket.
type HookChannel = Box<dyn Fn(Arc<Process>) -> nix::Result<OwnedFd> + Send + Sync>;

/// Compiles the policy in force again, with the values that its variables have now.
type Recompile = Box<dyn Fn() -> Result<Policy> + Send + Sync>;

/// All that a supervisor starts from.
pub struct Setup {
    pub run: Arc<Run>,
    /// Where trapped calls arrive.
    pub listener: OwnedFd,
    /// Where the kernel programs report, if there are any.
    pub ring: Option<OwnedFd>,
    /// With the `lsm` engine.
    pub reads: Option<KernelReads>,
    pub inherited: Inherited,
    pub interception: Option<Arc<guard_net::Interception>>,
    pub hook_channel: HookChannel,
    pub recompile: Recompile,
    /// The run's first process, and who is to be told what becomes of it.
    pub first: i32,
    pub observer: Observer,
}

pub struct Supervisor {
    pub(crate) run: Arc<Run>,
    pub(crate) listener: Listener,
    pub(crate) table: &'static Table,
    pub(crate) reads: Option<Arc<KernelReads>>,
    pub(crate) inherited: Inherited,
    pub(crate) hook_channel: HookChannel,
    recompile: Mutex<Recompile>,
    pub(crate) broker: Broker,
    pub(crate) events: Option<KernelEvents>,
    pub(crate) tracer: Tracer,
    pub(crate) pool: pool::Pool,
    /// A worker's whole life.
    work: fn(&'static Supervisor),
    pub(crate) own: OwnFiles,
    pub(crate) sockets: sockets::OwnSockets,
    /// The terminals that the run made. A node loses its link when its terminal is closed, which
    /// tells it from a stranger's that gets the same number.
    pub(crate) terminals: Mutex<Vec<OwnedFd>>,
    /// The System V objects that it made.
    pub(crate) ipc: Mutex<HashSet<(Ipc, i32)>>,
    pub(crate) formats: Formats,
    pub(crate) scopes_signals: bool,
    pub(crate) edits: edits::Edits,
    /// See [`Run::tree`].
    pub(crate) tree: Arc<RwLock<()>>,
    /// Held to read while a call is answered.
    pub(crate) answering: RwLock<()>,
    /// How often a process has set its umask.
    pub(crate) umask_changes: AtomicU64,
    /// Whether two processes have ever shared their descriptors or their umask, as threads do.
    pub(crate) has_sharers: AtomicBool,
}

impl Supervisor {
    pub(crate) fn new(
        setup: Setup,
        trapped: Vec<(libc::c_long, When)>,
        work: fn(&'static Supervisor),
    ) -> Result<Self> {
        let Setup {
            run,
            listener,
            ring,
            reads,
            inherited,
            interception,
            hook_channel,
            recompile,
            first,
            observer,
        } = setup;
        let reads = reads.map(Arc::new);
        Ok(Self {
            listener: Listener::new(listener),
            table: run.containment().table(),
            broker: Broker::new(run.clone(), interception),
            events: ring.map(|it| KernelEvents::new(it, run.clone(), reads.clone())).transpose()?,
            tree: run.tree().clone(),
            tracer: Tracer::start(first, trapped, observer, run.clone())?,
            run,
            reads,
            inherited,
            hook_channel,
            recompile: recompile.into(),
            work,
            pool: Default::default(),
            own: OwnFiles::open()?,
            sockets: Default::default(),
            terminals: Default::default(),
            ipc: Default::default(),
            formats: Formats::registered(),
            scopes_signals: crate::sandbox::landlock::scopes_signals(),
            edits: Default::default(),
            answering: Default::default(),
            umask_changes: Default::default(),
            has_sharers: Default::default(),
        })
    }

    /// Once the run's processes are gone: delivers what they sent, and has all that happened recorded.
    pub fn finish(&self) {
        self.run.leave_the_terminal();
        self.store_all();
        self.broker.deliver_uploads();
        self.between_answers(|| self.events.iter().for_each(KernelEvents::record));
    }

    /// Makes sure that every process has been told of the kernel's refusals so far.
    pub(crate) fn catch_up(&self) {
        self.events.iter().for_each(KernelEvents::catch_up);
    }

    /// Has the rules cover a folder that has joined the project. Call it with no lock held.
    pub(crate) fn widen(&self) -> Result<()> {
        let recompile = self.recompile.lock().unwrap();
        self.replace_policy(recompile()?.into(), || {})
    }

    /// Puts another policy in force, and does `meanwhile` at the same moment. Changes nothing if
    /// it fails.
    pub fn replace_policy(&self, policy: Arc<Policy>, meanwhile: impl FnOnce()) -> Result<()> {
        let gains_labels =
            self.run.policy().all_labels().is_empty() && !policy.all_labels().is_empty();
        anyhow::ensure!(
            !gains_labels || self.run.containment().unaided().is_none(),
            "a standalone run that started with no label cannot be given one"
        );
        let rules = self.reads.as_ref().map(|_| ReadRules::compile(&policy, &self.inherited));
        let rules = rules
            .transpose()
            .context("the kernel judges this run's reads, and cannot with the new policy")?;
        // Frozen, the run cannot meet one half of each. Nor is any call between a verdict and its use.
        let (_frozen, _alone) = (self.run.containment().freeze(), self.tree.write().unwrap());
        let keeps_facts =
            !policy.has_program_conditions() && !self.run.policy().has_program_conditions();
        self.run.replace_policy(policy);
        meanwhile();
        if let Some((reads, rules)) = self.reads.as_ref().zip(rules) {
            reads.put_in_force(
                rules,
                if keeps_facts { 0 } else { self.table.approved.load(SeqCst) + 1 },
            );
        }
        // Has the workers forget what they know of their callers.
        self.table.started.fetch_add(1, SeqCst);
        Ok(())
    }

    /// Runs `action` while no call is half answered.
    ///
    /// Until then a program that it wrote is still open here and cannot start, and stopping this
    /// process could make the run's `open` return 0.
    pub fn between_answers<T>(&self, action: impl FnOnce() -> T) -> T {
        let _alone = self.answering.write().unwrap();
        guard_sys::helper::wait_for_copies();
        action()
    }
}
