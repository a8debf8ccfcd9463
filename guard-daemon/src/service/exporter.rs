//! The exporter: the process that speaks HTTP for the daemon, with none of its rights.
//!
//! Its standard input is a socket to the daemon. It is the daemon's child, or else systemd starts
//! it for a connection to the socket that `GUARD_EXPORTER` names. One thread of the daemon serves
//! it, and holds nothing that a run waits for.

use std::io::{
    BufRead, BufReader, {self},
};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::Result;
use guard_protocol::export::{Config, Status};
use guard_sys::process::lower_priority;
use guard_text::say;

use super::Daemon;
use crate::feed::Feed;
use crate::run_file::RunFile;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// An exporter asks something every second, so one that is silent for this long is stuck.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);
/// All that it is given of the environment, in either letter case.
const INHERITED: [&str; 6] =
    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"];

/// Keeps an exporter going, until this is dropped.
pub struct Exporter(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    child: Option<Child>,
    is_over: bool,
}

impl Exporter {
    /// Alerts cover every record that is stored after this returns.
    pub(super) fn start(daemon: &Arc<Daemon>, config: Config) -> Result<Option<Self>> {
        let outline = config.outline();
        // Recording matters most when the store is damaged, so that must not stop the daemon.
        let feed = Feed::open(config, &daemon.layout.state, log);
        let feed = feed.inspect_err(|error| say!("nothing will be exported: {error}")).ok();
        let Some(mut feed) = feed.filter(|_| !outline.is_empty()) else { return Ok(None) };
        say!("exporting {}", outline.join(", "));
        let (daemon, this) = (daemon.clone(), Self(Arc::default()));
        let state = this.0.clone();
        thread::Builder::new().name("export".into()).spawn(move || {
            // A child inherits it.
            lower_priority();
            let mut pause = FIRST_PAUSE;
            loop {
                let began = Instant::now();
                let Some(stream) = state.lock().unwrap().connect() else { return };
                let error = stream.map_or_else(|it| it, |it| feed.serve(it, || status(&daemon)));
                if state.lock().unwrap().end_child().is_over {
                    return;
                }
                pause = if began.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { pause };
                say!("there is no exporter: {error}. Starting one in {} s.", pause.as_secs());
                thread::sleep(pause);
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
        })?;
        Ok(Some(this))
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        self.0.lock().unwrap().end_child().is_over = true;
    }
}

impl State {
    fn connect(&mut self) -> Option<io::Result<UnixStream>> {
        (!self.is_over).then(|| {
            let stream = match env::var_os("GUARD_EXPORTER") {
                Some(socket) => UnixStream::connect(socket)?,
                None => self.spawn()?,
            };
            stream.set_read_timeout(Some(SILENCE_TIMEOUT))?;
            stream.set_write_timeout(Some(SILENCE_TIMEOUT))?;
            Ok(stream)
        })
    }

    fn spawn(&mut self) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        let inherited = env::vars_os()
            .filter(|(name, _)| INHERITED.iter().any(|it| name.eq_ignore_ascii_case(it)));
        let mut command = Command::new("/proc/self/exe");
        command.arg0("guard").arg("exporter").env_clear().envs(inherited).current_dir("/");
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::piped());
        // It must not hold root's terminal.
        let messages = self.child.insert(command.spawn()?).stderr.take().expect("it is piped");
        thread::Builder::new().name("export log".into()).spawn(|| {
            for line in BufReader::new(messages).lines().map_while(Result::ok) {
                guard_text::tell(&format!("{}\n", guard_text::escape_for_terminal(&line)));
            }
        })?;
        Ok(ours)
    }

    fn end_child(&mut self) -> &mut Self {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
        self
    }
}

fn status(daemon: &Daemon) -> Status {
    let live_runs = RunFile::all(&daemon.layout).iter().filter(|it| it.has_processes()).count();
    Status { live_runs, latency: daemon.latency.lock().unwrap().clone() }
}

fn log(words: &str) {
    say!("{words}");
}
