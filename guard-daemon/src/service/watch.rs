//! Looks after a run, from its start or adoption until nothing of it is left.

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use guard_sys::signal;
use guard_text::say;
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::Daemon;
use super::server::Peer;
use super::start::Entrance;
use crate::run_file::RunFile;
use crate::spool::{
    Spool, {self},
};

/// How often a spool is looked at.
const TICK: Duration = Duration::from_millis(50);

/// Where a supervisor waits to hear that its records are stored.
type Waiter = oneshot::Sender<Result<()>>;

/// It is locked while a process is on its way in.
type SharedEntrance = Arc<tokio::sync::Mutex<Option<Entrance>>>;

/// The runs that this daemon looks after.
#[derive(Default)]
pub struct Watches(Mutex<HashMap<String, Watch>>);

struct Watch {
    uid: u32,
    supervisor: i32,
    name: String,
    finish: mpsc::Sender<Waiter>,
    entrance: SharedEntrance,
    /// Those who wait to hear how a reload went.
    reloads: Vec<oneshot::Sender<Result<(), String>>>,
}

impl Watches {
    pub fn count(&self, uid: u32) -> usize {
        self.0.lock().unwrap().values().filter(|watch| watch.uid == uid).count()
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().unwrap().is_empty()
    }

    /// Whether some run is over, and only has to be cleared away.
    pub fn any_ending(&self) -> bool {
        self.0.lock().unwrap().values().any(|watch| watch.finish.is_closed())
    }

    /// Acts on a run for its supervisor, and for nobody else.
    fn with_own<T>(&self, peer: Peer, id: &str, act: impl FnOnce(&mut Watch) -> T) -> Result<T> {
        let mut watches = self.0.lock().unwrap();
        let own = watches
            .get_mut(id)
            .filter(|watch| (watch.uid, watch.supervisor) == (peer.uid, peer.pid));
        own.map(act).context("you supervise no such run")
    }

    pub fn entrance(&self, supervisor: Peer, id: &str) -> Result<SharedEntrance> {
        self.with_own(supervisor, id, |watch| watch.entrance.clone())
    }

    pub fn name_of(&self, peer: Peer, id: &str) -> Result<String> {
        self.with_own(peer, id, |watch| watch.name.clone())
    }

    /// Has a run's supervisor reload its policy. Returns false if it is another daemon's.
    pub async fn reload(&self, file: &RunFile) -> Result<bool> {
        let (waiter, outcome) = oneshot::channel();
        if self
            .0
            .lock()
            .unwrap()
            .get_mut(&file.run.id)
            .map(|watch| watch.reloads.push(waiter))
            .is_none()
        {
            return Ok(false);
        }
        signal::to_pidfd(
            file.supervisor().context("the run has ended")?.as_fd(),
            guard_protocol::RELOAD_SIGNAL,
        )?;
        let outcome = timeout(Duration::from_secs(30), outcome).await;
        let outcome = outcome
            .context("the run is suspended, and will reload once it goes on")?
            .context("the run has ended")?;
        outcome.map(|()| true).map_err(|why| {
            // The supervisor is a user's process, and root may be reading.
            let lines: Vec<_> = why.lines().map(guard_text::escape_for_terminal).collect();
            anyhow::anyhow!("the old policy stays in force:\n{}", lines.join("\n"))
        })
    }

    pub fn reloaded(&self, peer: Peer, id: &str, outcome: Result<(), String>) -> Result<()> {
        self.with_own(peer, id, |watch| {
            watch.reloads.drain(..).for_each(|waiter| _ = waiter.send(outcome.clone()))
        })
    }

    /// Ends a run at its supervisor's request, and waits until its records are stored.
    pub async fn finish(&self, peer: Peer, id: &str) -> Result<()> {
        let (waiter, stored) = oneshot::channel();
        ensure!(
            self.with_own(peer, id, |watch| watch.finish.try_send(waiter).is_ok())?,
            "the run has ended already"
        );
        stored.await.context("the run has ended already")?
    }
}

/// Takes over the runs that have no daemon. An embedded one, soon gone, takes only the dead.
pub fn adopt_orphans(daemon: &Arc<Daemon>) {
    for file in RunFile::all(&daemon.layout) {
        let is_wanted = daemon.owner.is_none() || file.supervisor().is_none();
        if is_wanted && let Some(lock) = file.claim(&daemon.layout) {
            begin(daemon, file, lock, None);
        }
    }
}

pub fn begin(daemon: &Arc<Daemon>, file: RunFile, lock: File, entrance: Option<Entrance>) {
    let ((finish, finished), entrance) = (mpsc::channel(1), SharedEntrance::new(entrance.into()));
    let watch = Watch {
        uid: file.run.uid,
        supervisor: file.run.pid,
        name: file.run.name.clone(),
        finish,
        entrance: entrance.clone(),
        reloads: Vec::new(),
    };
    daemon.watches.0.lock().unwrap().insert(file.run.id.clone(), watch);
    let daemon = daemon.clone();
    tokio::spawn(async move {
        let id = file.run.id.clone();
        if let Err(error) = follow(&daemon, file, finished, entrance).await {
            say!("run {id}: {error:#}. Its records are kept, to be stored later.");
        }
        daemon.watches.0.lock().unwrap().remove(&id);
        drop(lock);
    });
}

async fn follow(
    daemon: &Arc<Daemon>,
    file: RunFile,
    mut finished: mpsc::Receiver<Waiter>,
    entrance: SharedEntrance,
) -> Result<()> {
    let path = file.spool(&daemon.layout);
    // A daemon that died while clearing a run away may have removed the spool already.
    File::options().append(true).create(true).open(&path)?;
    let spool = Arc::new(Mutex::new(Spool::open(&path, &file.run, &daemon.store)?));
    let drain = async || {
        let (daemon, spool) = (daemon.clone(), spool.clone());
        spawn_blocking(move || spool.lock().unwrap().drain(&daemon.store, &daemon.latency)).await?
    };
    // Apart from the wait for the supervisor's death, which a slow store must not hold up.
    let keep_draining = async {
        let mut complained = false;
        loop {
            sleep(TICK).await;
            let has_news = spool.try_lock().is_ok_and(|spool| spool.has_news());
            if has_news && let Err(error) = drain().await {
                if !std::mem::replace(&mut complained, true) {
                    say!("run {}: cannot store records for now: {error:#}", file.run.id);
                }
                sleep(TICK * 20).await;
            }
        }
    };
    let mut waiter = None;
    if let Some(supervisor) = file.supervisor() {
        let supervisor = guard_sys::readiness::watch(supervisor)?;
        tokio::select! {
            asked = finished.recv() => waiter = asked,
            _ = supervisor.readable() => {}
            () = keep_draining => {}
        }
    }
    drop(finished);
    entrance.lock().await.take();

    let mut pause = Duration::from_millis(1);
    while file.has_processes() {
        file.kill()?;
        sleep(pause).await;
        pause = (pause * 2).min(TICK);
    }
    let mut stored = drain().await;
    if stored.is_ok() && waiter.is_none() && spool.lock().unwrap().lacks_end() {
        let reason = "The supervisor died, so the run was ended. Its last records may be missing.";
        spool::note_kill(&path, &file.run, guard_audit::Operation::End, reason.to_owned())?;
        stored = drain().await;
    }
    if let Some(waiter) = waiter {
        let _ = waiter.send(stored.as_ref().map_err(|error| anyhow::anyhow!("{error:#}")).copied());
    }
    let (daemon, file) = (daemon.clone(), file.clone());
    spawn_blocking(move || {
        match stored {
            Ok(()) => file.remove(&daemon.layout),
            Err(_) => file.remove_from_kernel(),
        }
        stored
    })
    .await?
}
