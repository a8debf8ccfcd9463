//! Questions for a person: at the run's terminal, or by way of the daemon.

pub mod habits;
mod question;
mod screen;
mod terminal;

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant, SystemTime};

use guard_audit::Operation::{Chmod, Chown, RenameFrom, RenameTo, SetTimes, Setxattr};
use guard_audit::{Kind, Process};
use guard_protocol::{Answer, Client, Question, Request};
use guard_undo::About;

pub use self::question::masked;
use crate::containment::Contained;
use crate::note::{Consent, Note};

pub const USUAL_TIMEOUT: Duration = Duration::from_secs(120);
/// Where a package manager's question is shown, and its answer kept.
const EVERYWHERE: &str = "every workspace";
const JUST_NOW: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(50);
/// More than a person can read is a way to wear them down.
const MAX_PENDING: usize = 16;
const MAX_A_MINUTE: usize = 60;

pub struct Questions {
    run_id: String,
    workspace: PathBuf,
    socket: PathBuf,
    run: Arc<Contained>,
    /// If it is given, a question waits even with nobody there.
    timeout: Option<Duration>,
    state: Mutex<State>,
    /// One question has the terminal at a time.
    terminal: Mutex<()>,
}

#[derive(Default)]
struct State {
    pending: HashMap<String, Arc<Pending>>,
    for_the_run: HashSet<String>,
    recent: VecDeque<Instant>,
    last: Option<Ended>,
    /// When a question last ran out of time, unless a person has acted since.
    unanswered: Option<SystemTime>,
}

/// The latest question to end.
#[derive(Clone)]
struct Ended {
    process: Process,
    note: Note,
    at: Instant,
    consent: Consent,
}

impl Ended {
    /// What its answer means for a request that is only the next step of the same deed.
    fn covers(&self, process: &Process, note: &Note) -> Option<Consent> {
        (self.process.pid == process.pid
            && self.note.rule == note.rule
            && self.at.elapsed() < JUST_NOW)
            .then_some(())?;
        let [earlier, this] = [&self.note, note].map(|it| guard_host::files::path_of(&it.target));
        let [earlier_name, name] =
            [earlier, this].map(|it| it.file_name().unwrap_or_default().to_string_lossy());
        match (self.consent, note.operation) {
            // An editor that has saved a file goes on to set its mode and times, and to rename it into place.
            (Consent::Given, Some(Chmod | Chown | Setxattr | SetTimes | RenameFrom))
                if earlier == this =>
            {
                Some(Consent::Remembered)
            }
            (Consent::Given, Some(RenameTo))
                if earlier != this
                    && earlier.parent() == this.parent()
                    && earlier_name.trim_start_matches('.').starts_with(&format!("{name}.")) =>
            {
                Some(Consent::Remembered)
            }
            // A shell that is refused a command tries it again from the next folder on its PATH.
            (refusal, _)
                if !refusal.permits()
                    && note.kind == Kind::Exec
                    && self.process.argv.get(1..) == process.argv.get(1..) =>
            {
                Some(refusal)
            }
            _ => None,
        }
    }
}

/// Identical questions share one of these. It is withdrawn once no call holds it.
#[derive(Default)]
struct Pending {
    outcome: Mutex<Option<Result<Answer, Consent>>>,
    is_settled: Condvar,
    waiters: Mutex<usize>,
}

impl Pending {
    fn settle(&self, outcome: Result<Answer, Consent>) {
        self.outcome.lock().unwrap().get_or_insert(outcome);
        self.is_settled.notify_all();
    }

    fn is_open(&self) -> bool {
        self.outcome.lock().unwrap().is_none()
    }

    fn wait(&self) -> Option<Result<Answer, Consent>> {
        *self
            .is_settled
            .wait_timeout_while(self.outcome.lock().unwrap(), TICK, |it| it.is_none())
            .unwrap()
            .0
    }
}

fn key_in(workspace: &Path, note: &Note, exact: &[u8]) -> String {
    let (mut hasher, workspace) = (blake3::Hasher::new(), workspace.as_os_str().as_encoded_bytes());
    for part in
        [workspace, note.rule.as_bytes(), note.kind.as_str().as_bytes(), &note.target, exact]
    {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    hasher.finalize().to_string()
}

impl Questions {
    pub fn new(
        about: &About,
        socket: PathBuf,
        timeout: Option<Duration>,
        run: Arc<Contained>,
    ) -> Self {
        let (run_id, workspace) = (about.id.clone(), about.workspace.clone());
        Self {
            run_id,
            workspace,
            socket,
            run,
            timeout,
            state: Mutex::default(),
            terminal: Mutex::default(),
        }
    }

    /// What an answer is remembered by. `exact` is what the note's target leaves out.
    pub fn key(&self, note: &Note, exact: &[u8]) -> String {
        key_in(&self.workspace, note, exact)
    }

    pub fn is_allowed_for_the_run(&self, key: &str) -> bool {
        self.state.lock().unwrap().for_the_run.contains(key)
    }

    /// Waits for an answer, for as long as `is_wanted`.
    pub fn ask(
        self: &Arc<Self>,
        key: &str,
        process: &Process,
        note: &Note,
        is_wanted: impl Fn() -> bool,
    ) -> Consent {
        let workspace = if habits::is_for_packages(process, note) {
            EVERYWHERE.as_ref()
        } else {
            &*self.workspace
        };
        let stored_key =
            if workspace == self.workspace { key.into() } else { key_in(workspace, note, &[]) };
        let is_recalled =
            |key: &str| self.ask_daemon(&Request::Recall { key: key.into() }).unwrap_or(false);
        let last = self.state.lock().unwrap().last.clone();
        if let Some(consent) = last.and_then(|it| it.covers(process, note)) {
            return consent;
        } else if self.is_allowed_for_the_run(key)
            || is_recalled(key)
            || stored_key != key && is_recalled(&stored_key)
        {
            return Consent::Remembered;
        } else if note.rule == guard_policy::DEFAULT_RULE && habits::is_background(process, note) {
            return Consent::Nobody;
        } else if self.is_away() {
            return Consent::Away;
        }
        let Some(pending) =
            self.join(key, || question::new(&self.run, workspace, &stored_key, process, note))
        else {
            return Consent::TooMany;
        };
        let outcome = std::iter::repeat_with(|| pending.wait())
            .take_while(|it| it.is_some() || is_wanted())
            .flatten()
            .next();
        let mut state = self.state.lock().unwrap();
        let mut waiters = pending.waiters.lock().unwrap();
        *waiters -= 1;
        if (*waiters == 0 || outcome.is_some())
            && state.pending.get(key).is_some_and(|it| Arc::ptr_eq(it, &pending))
        {
            state.pending.remove(key);
            pending.settle(Err(Consent::TooLate));
        }
        let consent = match outcome.unwrap_or(Err(Consent::TooLate)) {
            Ok(Answer::No) => Consent::Refused,
            // The daemon holds an "always", so that `guard forget` reaches live runs too.
            Ok(Answer::Once | Answer::Always) => Consent::Given,
            Ok(Answer::Run) => {
                state.for_the_run.insert(key.to_owned());
                Consent::Given
            }
            Err(consent) => consent,
        };
        state.last = Some(Ended {
            process: process.clone(),
            note: note.clone(),
            at: Instant::now(),
            consent,
        });
        consent
    }

    fn ask_daemon<T: serde::de::DeserializeOwned>(&self, request: &Request) -> Option<T> {
        Client::connect(&self.socket).and_then(|daemon| daemon.ask(request)).ok()
    }

    /// Whether a question has run out of time, and nobody has typed or turned to guard since.
    fn is_away(&self) -> bool {
        let Some(since) = self.state.lock().unwrap().unanswered else { return false };
        let acts = [terminal::last_input(), self.ask_daemon(&Request::LastAct).flatten()];
        let is_back = acts.into_iter().flatten().any(|it| it > since);
        self.state.lock().unwrap().unanswered.take_if(|_| is_back);
        !is_back
    }

    fn join(
        self: &Arc<Self>,
        key: &str,
        question: impl FnOnce() -> Question,
    ) -> Option<Arc<Pending>> {
        let state = &mut *self.state.lock().unwrap();
        if !state.pending.contains_key(key) {
            state.recent.retain(|asked| asked.elapsed() < Duration::from_secs(60));
            if state.pending.len() >= MAX_PENDING || state.recent.len() >= MAX_A_MINUTE {
                return None;
            }
            let (pending, question) = (Arc::<Pending>::default(), question());
            let (this, shared) = (self.clone(), pending.clone());
            std::thread::Builder::new()
                .name("question".into())
                .spawn(move || this.put(&question, &shared))
                .ok()?;
            state.recent.push_back(Instant::now());
            state.pending.insert(key.to_owned(), pending);
        }
        let pending = state.pending.get(key)?.clone();
        *pending.waiters.lock().unwrap() += 1;
        Some(pending)
    }

    /// Puts a question in both places. The first answer counts.
    fn put(&self, question: &Question, pending: &Pending) {
        let run = &*self.run;
        let deadline = Instant::now() + self.timeout.unwrap_or(USUAL_TIMEOUT);
        let is_open = || pending.is_open() && Instant::now() < deadline;
        let terminal = terminal::Terminal::open(run);
        let has_terminal = &AtomicBool::new(terminal.is_some());
        let is_patient_now = || has_terminal.load(SeqCst) || self.timeout.is_some();
        std::thread::scope(|scope| {
            if let Some(terminal) = terminal {
                let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
                    let _turn = self.terminal.lock().unwrap();
                    if let Some(answer) =
                        is_open().then(|| terminal.ask(run, question, is_open)).flatten()
                    {
                        pending.settle(Ok(self.remember(question, answer)));
                    }
                    has_terminal.store(false, SeqCst);
                });
            }
            while is_open() {
                let is_patient = is_patient_now();
                let request = Request::Ask {
                    run: Some(self.run_id.clone()),
                    question: question.open_for(
                        deadline.saturating_duration_since(Instant::now()),
                        Some(&self.run_id),
                    ),
                    masked: masked(question).into(),
                    is_patient,
                };
                let still_holds = || is_open() && is_patient == is_patient_now();
                match Client::connect(&self.socket)
                    .and_then(|daemon| daemon.ask_while(&request, still_holds))
                {
                    Ok(Some(Some(answer))) => pending.settle(Ok(answer)),
                    Ok(Some(None)) | Err(_) if !is_patient => pending.settle(Err(Consent::Nobody)),
                    // The daemon may come back.
                    _ => std::thread::sleep(TICK),
                }
            }
            if pending.is_open() {
                self.state.lock().unwrap().unanswered = Some(SystemTime::now());
            }
            pending.settle(Err(Consent::TooLate));
        });
    }

    /// Has the daemon store an "always" from the terminal. Returns what the answer comes to.
    fn remember(&self, question: &Question, answer: Answer) -> Answer {
        let request = Request::Remember { run: self.run_id.clone(), question: masked(question) };
        if answer == Answer::Always
            && let Err(error) =
                Client::connect(&self.socket).and_then(|daemon| daemon.ask::<()>(&request))
        {
            guard_text::say!("that answer holds for this run only: {error:#}");
            return Answer::Run;
        }
        answer
    }

    /// Waits until no question has the terminal, which is then as the run left it.
    pub fn leave_the_terminal(&self) {
        self.state
            .lock()
            .unwrap()
            .pending
            .values()
            .for_each(|pending| pending.settle(Err(Consent::TooLate)));
        drop(self.terminal.lock().unwrap());
    }
}
