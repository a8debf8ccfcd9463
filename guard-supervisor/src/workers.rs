//! The threads that answer calls.
//!
//! One worker is fastest, since every idle one is woken for each call. Another takes over when a
//! call must wait, and a watchdog adds more when calls queue up.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use guard_sys::signal::{INTERRUPT, catch_interrupts};
use nix::sys::pthread::pthread_kill;

use crate::call::{Call, Callers, interruption};
use crate::handlers;
use crate::state::pool::{BEGAN, add_worker};
use crate::state::{Setup, Supervisor};

const TICK: Duration = Duration::from_millis(10);
const MAX_WORKERS: usize = 64;
const WAITING_CHECKED_A_TICK: usize = 64;
/// One call in this many is timed. It is prime, so that it keeps step with no loop of the run's.
const TIMED_ONE_IN: u64 = 17;

/// Starts answering a run's calls, on other threads, for the rest of this process's life.
pub fn start(setup: Setup) -> anyhow::Result<&'static Supervisor> {
    catch_interrupts()?;
    let traps = handlers::Traps {
        scopes_signals: crate::sandbox::landlock::scopes_signals(),
        kernel_judges_reads: setup.reads.is_some(),
        is_standalone: setup.run.containment().unaided().is_some(),
        has_labels: !setup.run.policy().all_labels().is_empty(),
    };
    let trapped = traps.trapped();
    let supervisor = &*Box::leak(Box::new(Supervisor::new(setup, trapped, work)?));
    let Supervisor { run, events, .. } = supervisor;
    run.close_connections_with(|_| handlers::forbidden_connections(supervisor));
    supervisor.pool.wanted.store(1, SeqCst);
    add_worker(supervisor)?;
    thread::Builder::new().name("watchdog".into()).spawn(|| watch(supervisor))?;
    if let Some(events) = events {
        thread::Builder::new().name("kernel events".into()).spawn(|| events.keep_recording())?;
    }
    Ok(supervisor)
}

fn work(supervisor: &'static Supervisor) {
    let Supervisor { pool, run, listener, table, .. } = supervisor;
    crate::call::FsState::make_own();
    let mut callers = Callers::default();
    while let Some(trap) = listener.receive() {
        if pool.answered.load(Relaxed).is_multiple_of(TIMED_ONE_IN) {
            BEGAN.set(Some(Instant::now()));
        }
        let (name, handler) = handlers::find(trap.number).unzip();
        if let Some(starting) =
            Call::new(supervisor, callers.get(trap.thread, table), trap, name).answer(handler)
        {
            callers.starting = Some(starting);
        }
        if let Some(began) = BEGAN.take() {
            run.time(began.elapsed());
        }
        pool.answered.fetch_add(1, Relaxed);
        let retire = |free| (free > pool.wanted.load(SeqCst)).then(|| free - 1);
        if pool.free.fetch_update(SeqCst, SeqCst, retire).is_ok() {
            return;
        }
    }
}

fn watch(supervisor: &'static Supervisor) {
    let Supervisor { pool, listener, .. } = supervisor;
    let cpus = thread::available_parallelism().map_or(1, usize::from);
    let most_for_speed = (cpus / 2).max(cpus.min(2));
    let (mut answered, mut last_checked) = (0, 0);
    let (mut queued_for, mut clear_for, mut idle_for) = (0u64, 0u64, 0u64);
    loop {
        let is_asleep = idle_for > 100 && pool.waiting.lock().unwrap().is_empty();
        thread::sleep(if is_asleep { TICK * 10 } else { TICK });
        let before = std::mem::replace(&mut answered, pool.answered.load(Relaxed));
        idle_for = if before == answered { idle_for + 1 } else { 0 };
        (queued_for, clear_for) =
            if listener.has_backlog() { (queued_for + 1, 0) } else { (0, clear_for + 1) };
        let most = if idle_for >= 2 { MAX_WORKERS } else { most_for_speed };
        if queued_for >= 3 && pool.wanted.load(SeqCst) < most {
            pool.wanted.fetch_add(1, SeqCst);
            // Parallel work would pile up on the workers' CPUs.
            listener.share_cpu(false);
            let _ = add_worker(supervisor);
            queued_for = 0;
        } else if clear_for >= 10 && pool.wanted.load(SeqCst) > 1 {
            // By halves, so that a lull in a parallel build does not leave it with one.
            pool.wanted.store(pool.wanted.load(SeqCst).div_ceil(2), SeqCst);
            listener.share_cpu(pool.wanted.load(SeqCst) == 1);
            clear_for = 0;
        }

        let waiting = pool.waiting.lock().unwrap();
        let turn = waiting.range(last_checked..).chain(waiting.range(..last_checked));
        for (id, (worker, thread)) in turn.take(WAITING_CHECKED_A_TICK) {
            if !listener.still_waits(*id) || interruption(*thread).is_some() {
                let _ = pthread_kill(*worker, INTERRUPT);
            }
            last_checked = *id;
        }
    }
}
