//! The threads that answer calls.
//!
//! One worker is fastest, since every idle one is woken for each call. Another takes over when a
//! call must wait, and a watchdog adds more when calls queue up.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};
use std::{io, thread};

use nix::errno::Errno;
use nix::sched::{CloneFlags, unshare};
use nix::sys::pthread::{Pthread, pthread_kill, pthread_self};
use nix::sys::signal::SigSet;

use super::Supervisor;
use super::call::Call;
use super::caller::Callers;
use crate::procfs::Fields;
use crate::sys::signal::{INTERRUPT, catch_interrupts};

const TICK: Duration = Duration::from_millis(10);
const MAX_WORKERS: usize = 64;
/// Beyond this many waiting calls, the next fails with `EAGAIN`.
const MAX_WAITING: usize = 8192;
const WAITING_CHECKED_A_TICK: usize = 64;
/// One call in this many is timed. It is prime, so that it keeps step with no loop of the run's.
const TIMED_ONE_IN: u64 = 17;

thread_local! {
    /// When this worker took its call, if that is being timed and has not had to wait.
    static BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
}

#[derive(Default)]
pub struct Pool {
    /// Workers that are not in a waiting call, and how many of those there should be.
    free: AtomicUsize,
    wanted: AtomicUsize,
    answered: AtomicU64,
    /// By the call's id, the worker that waits in it and the thread that made it.
    waiting: Mutex<BTreeMap<u64, (Pthread, i32)>>,
}

pub fn start(supervisor: &'static Supervisor) -> io::Result<()> {
    catch_interrupts()?;
    supervisor.pool.wanted.store(1, SeqCst);
    add_worker(supervisor)?;
    thread::Builder::new().name("watchdog".into()).spawn(move || watch(supervisor)).map(drop)
}

fn add_worker(supervisor: &'static Supervisor) -> io::Result<()> {
    supervisor.pool.free.fetch_add(1, SeqCst);
    let spawned = thread::Builder::new()
        .name("worker".into())
        .stack_size(1 << 20)
        .spawn(move || work(supervisor));
    spawned.map(drop).inspect_err(|_| _ = supervisor.pool.free.fetch_sub(1, SeqCst))
}

fn work(supervisor: &'static Supervisor) {
    let Supervisor { pool, run, .. } = supervisor;
    unshare(CloneFlags::CLONE_FS).expect("a thread can have its own umask and working folder");
    let mut callers = Callers::default();
    while let Some(trap) = run.listener.receive() {
        if pool.answered.load(Relaxed).is_multiple_of(TIMED_ONE_IN) {
            BEGAN.set(Some(Instant::now()));
        }
        if let Some(starting) =
            Call::new(supervisor, callers.get(trap.thread, run.table), trap).answer()
        {
            callers.starting = Some(starting);
        }
        if let Some(began) = BEGAN.take() {
            run.recorder.time(began.elapsed());
        }
        pool.answered.fetch_add(1, Relaxed);
        let retire = |free| (free > pool.wanted.load(SeqCst)).then(|| free - 1);
        if pool.free.fetch_update(SeqCst, SeqCst, retire).is_ok() {
            return;
        }
    }
}

fn watch(supervisor: &'static Supervisor) {
    let Supervisor { pool, run, .. } = supervisor;
    let most_for_speed = thread::available_parallelism().map_or(1, |cpus| cpus.get() / 2);
    let (mut answered, mut last_checked) = (0, 0);
    let (mut queued_for, mut clear_for, mut idle_for) = (0u64, 0u64, 0u64);
    loop {
        let is_asleep = idle_for > 100 && pool.waiting.lock().unwrap().is_empty();
        thread::sleep(if is_asleep { TICK * 10 } else { TICK });
        let before = std::mem::replace(&mut answered, pool.answered.load(Relaxed));
        idle_for = if before == answered { idle_for + 1 } else { 0 };
        (queued_for, clear_for) =
            if run.listener.has_backlog() { (queued_for + 1, 0) } else { (0, clear_for + 1) };
        let most = if idle_for >= 2 { MAX_WORKERS } else { most_for_speed };
        if queued_for >= 3 && pool.wanted.load(SeqCst) < most {
            pool.wanted.fetch_add(1, SeqCst);
            let _ = add_worker(supervisor);
            queued_for = 0;
        } else if clear_for >= 10 {
            pool.wanted.store(1, SeqCst);
        }

        let waiting = pool.waiting.lock().unwrap();
        let turn = waiting.range(last_checked..).chain(waiting.range(..last_checked));
        for (id, (worker, thread)) in turn.take(WAITING_CHECKED_A_TICK) {
            if !run.listener.still_waits(*id) || interruption(*thread).is_some() {
                let _ = pthread_kill(*worker, INTERRUPT);
            }
            last_checked = *id;
        }
    }
}

/// How a signal breaks into a waiting call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interruption {
    /// The kernel is sure to handle it in this thread, and can restart the call.
    Certain,
    /// Another thread may be the one to handle it, so the call can only fail with `EINTR`.
    Possible,
}

fn interruption(thread: i32) -> Option<Interruption> {
    let status = Fields::status(thread);
    let pending = |field| Some(status.number(field, 16)? & !status.number("SigBlk", 16)? != 0);
    let pid = status.number("Tgid", 10)? as i32;
    let is_stopping = || pid != thread && Fields::status(pid).words("State").next() == Some("T");
    if pending("SigPnd")? || (pending("ShdPnd")? && pid == thread) || is_stopping() {
        return Some(Interruption::Certain);
    }
    pending("ShdPnd")?.then_some(Interruption::Possible)
}

/// A worker that is busy waiting. It counts as free again once this is dropped.
pub struct Aside {
    pool: &'static Pool,
    /// Whether another answers calls meanwhile.
    pub is_covered: bool,
}

impl Drop for Aside {
    fn drop(&mut self) {
        self.pool.free.fetch_add(1, SeqCst);
    }
}

impl Call<'_> {
    pub fn step_aside(&self) -> Aside {
        let pool = &self.supervisor.pool;
        BEGAN.set(None);
        Aside {
            pool,
            is_covered: pool.free.fetch_sub(1, SeqCst) > 1 || add_worker(self.supervisor).is_ok(),
        }
    }

    /// Runs an operation that may wait for long, without holding up other calls. Like the call
    /// that it stands in for, it ends early if a signal comes for the caller.
    pub fn wait_for<T>(&self, mut operation: impl FnMut() -> nix::Result<T>) -> nix::Result<T> {
        let Supervisor { pool, run, .. } = self.supervisor;
        {
            let mut waiting = pool.waiting.lock().unwrap();
            if waiting.len() >= MAX_WAITING {
                return Err(Errno::EAGAIN);
            }
            waiting.insert(self.trap.id, (pthread_self(), self.trap.thread));
        }
        let aside = self.step_aside();
        let interrupt = SigSet::from(INTERRUPT);
        let _ = interrupt.thread_unblock();
        let mut result = Err(Errno::EAGAIN);
        while aside.is_covered
            && self.interruption.get().is_none()
            && run.listener.still_waits(self.trap.id)
        {
            result = operation();
            if result.as_ref().err() != Some(&Errno::EINTR) {
                break;
            }
            self.interruption.set(interruption(self.trap.thread));
        }
        let _ = interrupt.thread_block();
        pool.waiting.lock().unwrap().remove(&self.trap.id);
        result
    }
}
