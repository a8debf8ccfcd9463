//! A daemon's life, and what it does for clients.

mod exporter;
mod requests;
mod server;
mod start;
mod watch;

use std::fs::{
    Permissions, {self},
};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use guard_audit::Store;
use guard_protocol::Layout;
use guard_text::say;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep};

use crate::kernel::{pins, programs, proof};
use crate::{config, questions};

/// A supervisor shares memory with the daemon's kernel programs, so they must be of one build.
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("GUARD_OBJECT_DIGEST"));

/// Why a standalone run has no `lsm` engine.
pub const NO_PROGRAMS: &str = "a standalone run has no program in the kernel";

/// How often the daemon looks for runs whose embedded daemon has died.
const ADOPTION: Duration = Duration::from_secs(2);
/// How long a daemon that is leaving waits for ended runs to be cleared away.
const FAREWELL: Duration = Duration::from_secs(20);

struct Daemon {
    layout: Layout,
    /// A standalone daemon has no kernel programs.
    generation: Option<pins::Generation>,
    store: Mutex<Store>,
    latency: Mutex<guard_protocol::Latency>,
    watches: watch::Watches,
    questions: questions::Questions,
    /// For an embedded daemon, the one supervisor that it serves.
    owner: Option<i32>,
    /// Whether the `lsm` engine works, once someone has asked.
    proof: OnceLock<Result<(), String>>,
}

impl Daemon {
    /// Where its kernel programs are pinned, or why it has none.
    fn pins(&self) -> Result<&Path, String> {
        self.generation.as_ref().map(|it| &*it.pins).ok_or_else(|| NO_PROGRAMS.to_owned())
    }
}

/// `guard daemon`: serves until a signal asks it to stop. Live runs go on without it.
pub fn serve(layout: Layout, audit_size: Option<u64>, config: Option<&Path>) -> Result<()> {
    ensure!(nix::unistd::geteuid().is_root(), "the daemon needs root: run `sudo guard daemon`");
    let config = config::ConfigFile::find(config)?;
    let was_set_up = layout.is_set_up();
    layout.create()?;
    let only = layout.lock_file(guard_protocol::DAEMON_LOCK)?;
    ensure!(
        only.try_lock().is_ok(),
        "a daemon is running already at {}",
        layout.socket().display()
    );
    config.iter().try_for_each(|file| file.publish(&layout))?;
    let (socket, lock) = (layout.socket(), layout.runtime.join(guard_protocol::DAEMON_LOCK));
    let mut has_served = false;
    let served = run(layout, None, &socket, async |daemon| {
        has_served = true;
        if let Some(bytes) = audit_size {
            daemon.store.lock().unwrap().set_size_limit(bytes)?;
        }
        let _exporter =
            config.map(|it| exporter::Exporter::start(daemon, it.config)).transpose()?;
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut hangup = signal(SignalKind::hangup())?;
        let adopt = async {
            loop {
                sleep(ADOPTION).await;
                watch::adopt_orphans(daemon);
            }
        };
        say!("listening at {}", socket.display());
        if let Err(error) = sd_notify::notify(&[sd_notify::NotifyState::Ready]) {
            say!("cannot tell the service manager that the daemon is ready: {error}");
        }
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
            _ = hangup.recv() => Ok(()),
            () = adopt => Ok(()),
            failed = programs::relay_log(daemon.pins().map_err(anyhow::Error::msg)?) => failed,
        }
    });
    // A first try that fails, as in a container, must not put an end to standalone runs.
    if !was_set_up && !has_served {
        let _ = (fs::remove_file(&lock), fs::remove_dir(lock.with_file_name("")));
    }
    served
}

/// Installs the kernel programs for a moment, as a daemon would, and tries the `lsm` engine.
pub fn rehearse(layout: &Layout) -> Result<Result<(), String>> {
    layout.create()?;
    crate::check_room(layout)?;
    let generation = pins::Generation::acquire(layout)?;
    let proof = proof::prove(&generation.pins);
    generation.release(layout).map(|()| proof)
}

/// Serves one supervisor. `owner_left` is run once the daemon listens, and ends with that process.
pub fn serve_one(
    layout: Layout,
    owner: i32,
    owner_left: impl AsyncFnOnce() -> Result<()>,
) -> Result<()> {
    layout.create()?;
    let socket = layout.embedded_socket(owner);
    run(layout, Some(owner), &socket, async |daemon| {
        owner_left().await?;
        wait_until(|| daemon.watches.is_empty()).await;
        Ok(())
    })
}

fn run(
    layout: Layout,
    owner: Option<i32>,
    socket: &Path,
    until: impl AsyncFnOnce(&Arc<Daemon>) -> Result<()>,
) -> Result<()> {
    guard_sys::process::raise_file_limit()?;
    guard_sys::signal::ignore(libc::SIGXFSZ);
    layout.remove_dead_sockets();
    nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o077));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let store = Mutex::new(Store::open(&layout.state)?);
    let generation =
        (!layout.is_standalone).then(|| pins::Generation::acquire(&layout)).transpose()?;
    let daemon = Arc::new(Daemon {
        questions: questions::Questions::new(&layout),
        layout,
        generation,
        store,
        latency: Default::default(),
        watches: Default::default(),
        owner,
        proof: OnceLock::new(),
    });
    let served = runtime.block_on(async {
        watch::adopt_orphans(&daemon);
        let server = tokio::spawn(server::serve(daemon.clone(), listen(socket)?));
        let served = until(&daemon).await;
        server.abort();
        wait_until(|| !daemon.watches.any_ending()).await;
        served
    });
    drop(runtime);
    let _ = fs::remove_file(socket);
    daemon.generation.iter().try_for_each(|it| it.release(&daemon.layout))?;
    served
}

fn listen(socket: &Path) -> Result<UnixListener> {
    let _ = fs::remove_file(socket);
    let listener = guard_protocol::by_short_path(socket, |it| UnixListener::bind(it))
        .with_context(|| format!("cannot listen at {}", socket.display()))?;
    fs::set_permissions(socket, Permissions::from_mode(0o666))?;
    Ok(listener)
}

async fn wait_until(done: impl Fn() -> bool) {
    let deadline = Instant::now() + FAREWELL;
    while !done() && Instant::now() < deadline {
        sleep(Duration::from_millis(2)).await;
    }
}
