//! A daemon for one command: root's on a machine that runs none, or the user's own for a standalone run.

use std::io::{
    BufRead, BufReader, Write, {self},
};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use guard_protocol::Layout;
use guard_supervisor::Inherited;
use guard_sys::{process, signal};
use guard_text::say;
use tokio::io::AsyncReadExt;

const FAREWELL_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(25);

/// The daemon lives until this is dropped, or this process dies.
pub struct Embedded {
    pub socket: PathBuf,
    line: UnixStream,
    is_standalone: bool,
}

impl Embedded {
    pub fn start(layout: &Layout, inherited: &Inherited) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let owner = std::process::id() as i32;
        let mut ours = Some(ours);
        // Forked twice, so that it is no child for the supervisor to wait on.
        let between = process::fork(|| {
            drop(ours.take());
            i32::from(process::fork(|| serve(layout.clone(), owner, theirs, inherited)).is_err())
        })?;
        let _ = nix::sys::wait::waitpid(between, None);
        Ok(Self {
            socket: layout.embedded_socket(owner),
            line: ours.expect("only the child takes it"),
            is_standalone: layout.is_standalone,
        })
    }

    /// One that listens already.
    pub fn ready(layout: &Layout) -> Result<Self> {
        let mut this = Self::start(layout, &Inherited::list()?)?;
        this.wait().map(|()| this)
    }

    /// Waits until the daemon listens.
    pub fn wait(&mut self) -> Result<()> {
        let mut line = String::new();
        BufReader::new(&self.line).read_line(&mut line)?;
        let report: Result<(), String> =
            serde_json::from_str(&line).context("the embedded daemon died")?;
        let sudo = if self.is_standalone { "" } else { "sudo " };
        report.map_err(|error| anyhow!("{error}\n`{sudo}guard doctor` may say more."))
    }
}

impl Drop for Embedded {
    /// Waits until the daemon has cleared its programs out of the kernel.
    fn drop(&mut self) {
        let _ = self.line.shutdown(Shutdown::Write);
        if self.is_standalone {
            return;
        }
        let _ = self.line.set_read_timeout(Some(FAREWELL_TIMEOUT));
        let _ = io::copy(&mut self.line, &mut io::sink());
    }
}

fn serve(layout: Layout, owner: i32, line: UnixStream, inherited: &Inherited) -> i32 {
    // It must outlast whatever ends its owner, to end the run and store its records.
    signal::ignore(libc::SIGTERM);
    let _ = (nix::unistd::setsid(), std::env::set_current_dir("/"), inherited.release());
    if layout.is_standalone {
        // Nobody waits for its end, and so whoever reads the run's errors must not either.
        let _ = nix::unistd::dup2_stderr(io::stdout());
    }
    let report = |report: Result<(), String>| writeln!(&line, "{}", serde_json::json!(report));
    let mut was_ready = false;
    let served = guard_daemon::serve_one(layout, owner, async || {
        was_ready = true;
        line.set_nonblocking(true)?;
        if report(Ok(())).is_ok() {
            let _ = tokio::net::UnixStream::from_std(line.try_clone()?)?.read(&mut [0]).await;
        }
        Ok(())
    });
    match served {
        Ok(()) => return 0,
        Err(error) if was_ready => say!("{error:#}"),
        Err(error) => _ = report(Err(format!("{error:#}"))),
    }
    1
}
