//! `guard gateway`.

use std::io::{
    Write, {self},
};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{
    Receiver, SyncSender, {self},
};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow};
use guard_audit::Kind;
use guard_gateway::{Gateway, Host, Jwt, Rails, Record, Remote, Settings};
use guard_host::rails;
use guard_policy::Document;
use guard_protocol::{Client, Layout, Question, Request};
use guard_rail::{Answer, Decision, Secrets};
use guard_run::redact::clip;
use guard_run::{USUAL_TIMEOUT, redact};
use guard_text::{json_line, say};
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};

use crate::cli;

/// How often the policy's files are looked at.
const WATCHING: Duration = Duration::from_millis(500);
/// How many records may wait for standard output. Further ones are counted.
const WAITING_RECORDS: usize = 10_000;

pub fn run(layout: &Layout, options: &cli::Gateway) -> Result<()> {
    let home = guard_host::home().unwrap_or("/".into());
    let chosen = guard_host::choose(options.policy.as_deref(), &home);
    let document = Document::load(&chosen, &home)?;
    let (stamps, rails) = (stamps(&document), rails_of(&document, &home)?);
    let (records, waiting) = mpsc::sync_channel(WAITING_RECORDS);
    let host = Arc::new(Service {
        socket: layout.socket(),
        timeout: options.ask_timeout,
        records,
        lost: 0.into(),
    });
    let settings = settings(options)?;
    let remote = Remote::new(&options.upstream, &settings).map_err(|it| anyhow!(it))?;
    let gateway = Gateway::new(settings, rails.clone(), host.clone());
    // Each stream takes two descriptors.
    guard_sys::process::raise_file_limit()?;

    let (done, printed) = mpsc::channel();
    thread::spawn({
        let host = host.clone();
        move || {
            print(&waiting, &host.lost);
            done.send(())
        }
    });
    thread::spawn(move || watch(&chosen, &home, stamps, &rails));
    let runtime =
        tokio::runtime::Builder::new_multi_thread().thread_name("gateway").enable_all().build()?;
    runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let listener = listen(&options.listen).with_context(|| format!("cannot listen at {}", options.listen))?;
        let address = listener.local_addr()?;
        say!("listening at http://{address}");
        if !address.ip().is_loopback() && options.jwt_key.is_none() {
            say!("whoever can reach this counts as the same user, and shares its masks. See --jwt-key");
        }
        let stop = async {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        };
        anyhow::Ok(gateway.serve(listener, remote, stop).await?)
    })?;
    runtime.shutdown_background();
    // Standard output may be a pipe that nobody reads.
    if host.records.try_send(None).is_ok() {
        let _ = printed.recv_timeout(Duration::from_secs(3));
    }
    Ok(())
}

/// The policy's rails, which know the secrets of this process's environment.
fn rails_of(document: &Document, home: &Path) -> Result<Arc<Rails>> {
    if document.rails().is_empty() {
        say!(
            "the policy has no rails, so the gateway changes nothing. `extends: [default]` masks secrets"
        );
    }
    let secrets = Secrets::new().knowing(guard_host::secrets::for_rails()).unwrap_or_default();
    Ok(Rails::new(rails::load(document)?, guard_host::user_state::mask_key(home)?, secrets.into())
        .into())
}

/// A port alone is on loopback.
fn listen(address: &str) -> io::Result<TcpListener> {
    let listener = match address.trim_start_matches(':').parse() {
        Ok(port) => TcpListener::bind(("127.0.0.1", port)),
        Err(_) => TcpListener::bind(address),
    }?;
    nix::sys::socket::listen(&listener, nix::sys::socket::Backlog::MAXCONN)?;
    Ok(listener)
}

fn settings(options: &cli::Gateway) -> Result<Settings> {
    let jwt = |file: &PathBuf| {
        let key = guard_text::saved::read(file)
            .map_err(|it| it.to_string())
            .and_then(|key| Jwt::new(key.as_bytes(), &options.jwt_header));
        let mut jwt = key.map_err(|cause| anyhow!("--jwt-key {}: {cause}", file.display()))?;
        (jwt.issuer, jwt.audience, jwt.roles) =
            (options.jwt_issuer.clone(), options.jwt_audience.clone(), options.jwt_roles.clone());
        anyhow::Ok(Arc::new(jwt))
    };
    let usual = Settings::default();
    Ok(Settings {
        max_body: options.max_body.map_or(usual.max_body, |it| it.min(1 << 30) as usize),
        max_memory: options.max_memory.map_or(usual.max_memory, |it| it.min(1 << 40) as usize),
        timeout: options.upstream_timeout.unwrap_or(usual.timeout),
        file_tools: options.file_tool.clone(),
        jwt: options.jwt_key.as_ref().map(jwt).transpose()?,
        ..usual
    })
}

type Stamps = Vec<(PathBuf, Option<(SystemTime, u64, PathBuf)>)>;

/// By path, since editors and Kubernetes replace a file instead of changing it.
fn stamp(files: impl Iterator<Item = PathBuf>) -> Stamps {
    let of = |file: &Path| {
        file.metadata().and_then(|it| Ok((it.modified()?, it.len(), file.canonicalize()?))).ok()
    };
    files.map(|file| (file.clone(), of(&file))).collect()
}

fn stamps(document: &Document) -> Stamps {
    stamp(document.files().iter().cloned().chain(rails::check(document).unwrap_or_default()))
}

fn watch(chosen: &Path, home: &Path, mut loaded: Stamps, rails: &Rails) {
    let (mut seen, mut is_unread) = (loaded.clone(), false);
    loop {
        thread::sleep(WATCHING);
        let now = stamp(loaded.iter().map(|it| it.0.clone()));
        // Half of a file that is being written can be a valid policy with fewer rails.
        if std::mem::replace(&mut seen, now) != seen {
            continue;
        }
        // A policy that could not be read may lack a file that is not watched yet.
        if seen == loaded && !(is_unread && Document::load(chosen, home).is_ok()) {
            continue;
        }
        loaded.clone_from(&seen);
        let document = Document::load(chosen, home);
        is_unread = document.is_err();
        let reloaded = document.and_then(|document| {
            let known =
                stamps(&document).into_iter().filter(|new| seen.iter().all(|it| it.0 != new.0));
            loaded.extend(known);
            rails::load(&document)
        });
        match reloaded.map(|new| rails.replace(new)) {
            Ok(()) => say!("reloaded the policy"),
            Err(error) => say!("the old policy stays in force:\n{error}"),
        }
    }
}

/// Until it is sent `None`.
fn print(records: &Receiver<Option<Value>>, lost: &AtomicU64) {
    for record in records.iter().map_while(|it| it) {
        let count = lost.swap(0, Relaxed);
        let lost =
            (count > 0).then(|| json!({ "time": record["time"], "kind": "lost", "count": count }));
        for line in lost.iter().chain([&record]) {
            let _ = writeln!(io::stdout(), "{}", json_line(line));
        }
    }
}

struct Service {
    socket: PathBuf,
    timeout: Option<Duration>,
    records: SyncSender<Option<Value>>,
    lost: AtomicU64,
}

impl Host for Service {
    fn record(&self, Record { rail, point, tool, context }: &Record) {
        let mut texts = [
            guard_run::rails::place(*point, *tool),
            rail.reason.clone(),
            clip(context.path.as_deref().unwrap_or_default().as_bytes(), 256),
        ];
        texts.iter_mut().for_each(redact::text);
        let ([target, reason, path], time) = (texts, format!("{:.3}", jiff::Timestamp::now()));
        let level =
            if let Decision::Alert(level) = rail.decision { Some(level.name()) } else { None };
        let record = json!({ "time": time, "kind": "rail", "decision": rail.decision.name(), "rule": rail.rail, "target": target,
            "reason": reason, "level": level, "asked": rail.asked, "user": context.user, "path": path });
        if self.records.try_send(Some(record)).is_err() {
            self.lost.fetch_add(1, Relaxed);
        }
    }

    /// With no daemon, there is nobody to ask.
    fn ask(&self, asked: &guard_rail::Question, is_wanted: &dyn Fn() -> bool) -> Answer {
        let daemon = || Client::connect(&self.socket);
        if daemon()
            .and_then(|it| it.ask(&Request::Recall { key: asked.key.to_owned() }))
            .unwrap_or(false)
        {
            return Answer::Once;
        }
        let question = Question {
            id: String::new(),
            run: String::new(),
            kind: Kind::Rail,
            target: clip(guard_run::rails::subject(asked).as_bytes(), 4096),
            argv: asked.context.user.iter().map(|it| clip(it.as_bytes(), 256)).collect(),
            rule: asked.rail.to_owned(),
            reason: Some(clip(asked.reason.as_bytes(), 1024)),
            operation: None,
            folder: String::new(),
            parents: Vec::new(),
            workspace: String::new(),
            key: asked.key.to_owned(),
            run_id: None,
            deadline: None,
        };
        let (masked, deadline) = (
            guard_run::masked(&question).into(),
            Instant::now() + self.timeout.unwrap_or(USUAL_TIMEOUT),
        );
        let question = question.open_for(deadline.saturating_duration_since(Instant::now()), None);
        let request =
            Request::Ask { run: None, question, masked, is_patient: self.timeout.is_some() };
        match daemon()
            .and_then(|it| it.ask_while(&request, || is_wanted() && Instant::now() < deadline))
        {
            Ok(Some(Some(guard_protocol::Answer::No)) | Some(None) | None) | Err(_) => Answer::No,
            Ok(Some(Some(_))) => Answer::Once,
        }
    }
}
