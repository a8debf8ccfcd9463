//! `guard console`: a web page over the user's runs, served on loopback as that user.

mod api;
mod assets;
mod changes;
mod door;
mod editor;
pub mod mark;
mod overview;
mod replay;
mod story;

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use tokio::signal::unix::{SignalKind, signal};

use self::door::Door;
use crate::control::client::Client;
use crate::control::records::Records;
use crate::control::{LiveRun, Request};
use crate::launch::identity;
use crate::layout::Layout;
use crate::{cli, files, journals, say};

/// How long one request reads records before it answers with what it has.
const TURN: Duration = Duration::from_millis(700);

struct Console {
    layout: Layout,
    home: PathBuf,
    editor: editor::Editor,
    overview: Mutex<overview::Overview>,
    /// Of the run that was looked at last.
    story: Mutex<story::Story>,
}

impl Console {
    fn records(&self) -> Records<'_> {
        Records(&self.layout)
    }

    /// With no daemon, none are known.
    fn live_runs(&self) -> Vec<LiveRun> {
        Client::any(&self.layout).and_then(|it| it.ask(&Request::Runs)).unwrap_or_default()
    }
}

/// Repeats a step until it says that it was the last, or the turn is over. Returns which.
fn in_a_turn(mut step: impl FnMut() -> Result<bool>) -> Result<bool> {
    let began = Instant::now();
    loop {
        let is_done = step()?;
        if is_done || began.elapsed() > TURN {
            return Ok(is_done);
        }
    }
}

pub fn run(layout: Layout, options: &cli::Console) -> Result<()> {
    let home = identity::drop_privileges()?.home;
    let address = address(&options.listen)?;
    let listener =
        TcpListener::bind(address).with_context(|| format!("cannot listen at {address}"))?;
    let address = listener.local_addr()?;
    let _mark = mark::claim(address.port()).context("cannot close the console's port to runs")?;
    listener.set_nonblocking(true)?;

    let editor = editor::Editor::new(options.policy.as_deref(), &home)?;
    let door = Door::new(address)?;
    let link = door.link();
    let console =
        Console { layout, home, editor, overview: Mutex::default(), story: Mutex::default() };
    writeln!(std::io::stdout(), "{link}")?;
    say!("whoever has that link can answer for you. Ctrl-C ends the console");
    let opener = (!options.no_open).then(|| open(&link, &console.home, address.port()));
    let opener = opener
        .and_then(|it| it.inspect_err(|error| say!("open the link yourself: {error:#}")).ok());

    let app = door.guard(api::routes().with_state(Arc::new(console)).merge(assets::routes()));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        let [mut interrupt, mut terminate] =
            [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
        tokio::select! {
            served = axum::serve(tokio::net::TcpListener::from_std(listener)?, app) => Ok(served?),
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
        }
    });
    let _ = opener.map(fs::remove_file);
    served
}

fn address(text: &str) -> Result<SocketAddr> {
    let port = text.trim().trim_start_matches("localhost").trim_start_matches(':').parse();
    let address = port
        .map(|port| (Ipv4Addr::LOCALHOST, port).into())
        .or_else(|_| text.trim().parse::<SocketAddr>());
    let address = address.context("--listen takes a port, or an address such as 127.0.0.1:7070")?;
    ensure!(
        address.ip().is_loopback(),
        "the console listens only on loopback. To use it from another machine, forward its port with `ssh -L`"
    );
    Ok(address)
}

/// Any process can read a browser's command line, so that gets a private file which leads on to
/// the link. Returns the file.
fn open(link: &str, home: &Path, port: u16) -> Result<PathBuf> {
    let has_screen =
        ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"].iter().any(|name| env::var_os(name).is_some());
    ensure!(has_screen, "there is no screen");
    let file = journals::private_folder(home)?.join(format!("console-{port}.html"));
    files::replace(
        &file,
        format!("<!doctype html><meta http-equiv=refresh content=\"0;url={link}\">").as_bytes(),
    )?;
    let mut browser = Command::new(env::var_os("BROWSER").unwrap_or("xdg-open".into()));
    std::os::unix::process::CommandExt::process_group(&mut browser, 0);
    let started =
        browser.arg(&file).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let mut child =
        started.context("no browser starts").inspect_err(|_| drop(fs::remove_file(&file)))?;
    std::thread::spawn(move || child.wait());
    Ok(file)
}
