//! Judges the parts of one request and of its reply, whatever their protocol.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use guard_rail::{
    Answer, Chain, Content, Context, Decision, Masks, Message, Point, Question, Refusal, TextStream,
};
use serde_json::{Value, json};

use crate::history::History;
use crate::restore::{patched_files, restore};
use crate::search_blocks::SearchBlocks;

const MASKS: &str = "masks";
/// The arguments in which agents' tools take the file that they write.
const FILE_KEYS: [&str; 5] = ["file_path", "filePath", "path", "absolute_path", "notebook_path"];
const MAX_TARGETS: usize = 64;
const MAX_ANSWERS: usize = 100_000;

/// What one rail did. It holds nothing of the traffic but the name of a tool.
pub struct Record<'a> {
    /// The rail, its decision and its reason.
    pub rail: &'a guard_rail::Record,
    /// Where.
    pub point: Point,
    /// At which tool.
    pub tool: Option<&'a str>,
    /// For whom.
    pub context: &'a Context,
}

/// What a gateway needs of the program that runs it.
pub trait Host: Send + Sync {
    /// It must not block.
    fn record(&self, record: &Record);

    /// Asks a person. It should give up once the answer `is_wanted` no more.
    fn ask(&self, question: &Question, is_wanted: &dyn Fn() -> bool) -> Answer;

    /// The agent's files, if the gateway is part of its run. The agent then gets a call that fails
    /// in place of one that was refused, and so goes on. If not, the refusal is the reply's text.
    fn files(&self) -> Option<&dyn Files> {
        None
    }
}

/// An agent's files, in which a mask is restored whichever tool writes it.
pub trait Files {
    /// Whether a value may be written to a file, as it came from there or is redacted there.
    fn is_home_of(&self, file: &str, value: &str) -> bool;
}

/// What all the requests of a gateway share.
pub struct Shared {
    pub host: Arc<dyn Host>,
    /// The tools into whose arguments masks are restored.
    pub file_tools: Vec<String>,
    /// A conversation comes again at each turn. What was answered of its text is not asked again.
    pub answers: Mutex<HashMap<blake3::Hash, bool>>,
    pub history: History,
    /// The masks of values that the model has made up itself, such as a test's password.
    pub authored: Mutex<HashSet<String>>,
}

/// How a request stands, for whoever waits on it.
#[derive(Default)]
pub struct Status {
    pub has_asked: AtomicBool,
    pub is_abandoned: AtomicBool,
}

pub struct Judge {
    pub context: Context,
    /// Once a text is refused, the rest of the reply is withheld.
    pub withheld: Option<Refusal>,
    chain: Arc<Chain>,
    shared: Arc<Shared>,
    /// What looks like a mask in a tool's result, and so is really in some file.
    literal_masks: HashSet<String>,
    recorded: HashSet<(String, Point, Option<String>, String)>,
}

impl Judge {
    pub fn new(
        chain: Arc<Chain>,
        context: Context,
        shared: Arc<Shared>,
        status: Arc<Status>,
    ) -> Self {
        let own = shared.clone();
        let approver = move |question: &Question| own.ask(question, &status);
        let chain =
            if chain.may_wait() { Chain::clone(&chain).approver(approver).into() } else { chain };
        Self {
            context,
            withheld: None,
            chain,
            shared,
            literal_masks: HashSet::new(),
            recorded: HashSet::new(),
        }
    }

    /// Whether a check can take long.
    pub fn may_wait(&self) -> bool {
        self.chain.may_wait()
    }

    pub fn history(&self) -> &History {
        &self.shared.history
    }

    pub fn has_rails_at(&self, point: Point) -> bool {
        self.chain.has_rails_at(point)
    }

    pub fn check(&mut self, message: Message) -> Result<Value, Refusal> {
        let (point, tool) = (message.point, message.tool.clone());
        let outcome = self.chain.check(message, &self.context);
        outcome.records.iter().for_each(|record| self.record(record, point, &tool));
        outcome.content
    }

    pub fn check_in_place(
        &mut self,
        at: (Point, Option<&str>),
        content: &mut dyn Content,
    ) -> Result<(), Refusal> {
        let outcome = self.chain.check_in_place(at, content, &self.context);
        outcome.records.iter().for_each(|record| self.record(record, at.0, &at.1.map(Into::into)));
        outcome.content.map(drop)
    }

    /// The arguments of the call that the agent is to get in place of this one, if it is to get any.
    pub fn relay(&self, id: &str, call: &Value, refusal: &Refusal) -> Option<Value> {
        (self.shared.host.files().is_some() && self.withheld.is_none()).then_some(())?;
        if !id.is_empty() {
            self.shared.history.add_call(id, call, refusal.to_string());
        }
        Some(json!({ "reason": refusal.to_string() }))
    }

    /// Once for each request, however often its history repeats the cause.
    fn record(&mut self, rail: &guard_rail::Record, point: Point, tool: &Option<String>) {
        if self.recorded.insert((rail.rail.clone(), point, tool.clone(), rail.reason.clone())) {
            self.shared.host.record(&Record {
                rail,
                point,
                tool: tool.as_deref(),
                context: &self.context,
            });
        }
    }

    pub fn note_literal_masks(&mut self, text: &str) {
        self.literal_masks.extend(Masks::places(text).map(|place| text[place].to_owned()));
    }

    pub fn stream(&self) -> TextStream {
        self.chain.stream(Point::AfterModel, &self.context)
    }

    /// Takes more of a reply's text, or with `None` its end, and returns what may go on.
    pub fn feed(&mut self, stream: &mut TextStream, text: Option<&str>) -> Result<String, Refusal> {
        let settled = match text {
            Some(text) => stream.push(text),
            None => stream.finish(&self.context),
        };
        stream
            .take_records()
            .iter()
            .for_each(|record| self.record(record, Point::AfterModel, &None));
        settled
    }

    /// More of a reply's text, with the masks restored that an agent in a run must find in a file.
    pub fn restore_searched(
        &self,
        blocks: &mut SearchBlocks,
        text: String,
        is_last: bool,
    ) -> String {
        match self.shared.host.files().filter(|_| !self.chain.masks().is_empty()) {
            Some(files) => blocks.feed(&text, is_last, self.chain.masks(), &|file, value| {
                files.is_home_of(file, value)
            }),
            None => text,
        }
    }

    /// A tool's arguments as they are to reach the agent. `owner` is the server or namespace that
    /// has the tool, unless the agent itself does.
    pub fn call(
        &mut self,
        owner: Option<&str>,
        tool: &str,
        arguments: Value,
    ) -> Result<Value, Refusal> {
        let before = |refusal| Refusal { point: Point::BeforeTool, ..refusal };
        self.withheld.clone().map_or(Ok(()), Err)?;
        let written = self.shared.host.files().map(|_| arguments.to_string());
        let mut arguments = self.check(Message::reply(arguments)).map_err(before)?;
        let full = owner.map_or(tool.into(), |owner| format!("{owner}.{tool}"));
        let is_for_files = self.shared.file_tools.iter().any(|it| it.eq_ignore_ascii_case(&full));
        let restored = match self.shared.host.files().zip(written) {
            Some((files, written)) => {
                self.restore_in_run(&mut arguments, &written, files, is_for_files);
                Ok(())
            }
            None => each_text(&mut arguments, &mut |text| self.restore_text(text, is_for_files)),
        };
        restored.map_err(|it| self.refuse(MASKS, tool, it))?;
        self.check(Message::call(tool, arguments))
    }

    /// Refuses a call for a reason of the gateway's own, as if by a rail of this name.
    pub fn refuse(&mut self, rail: &str, tool: &str, reason: &str) -> Refusal {
        let (point, decision) = (Point::BeforeTool, Decision::Deny);
        let record =
            guard_rail::Record { rail: rail.into(), decision, reason: reason.into(), asked: false };
        self.record(&record, point, &Some(tool.to_owned()));
        Refusal { point, rail: record.rail, reason: record.reason }
    }

    /// A run restores a mask when its file is stored, so a command may have one. Only what must
    /// match a file is restored here, and what the model has made up. `written` is as the model wrote it.
    fn restore_in_run(
        &self,
        arguments: &mut Value,
        written: &str,
        files: &dyn Files,
        is_for_files: bool,
    ) {
        let (masks, authored) = (self.chain.masks(), &mut *self.shared.authored.lock().unwrap());
        let named = FILE_KEYS
            .iter()
            .filter_map(|key| arguments.get(key)?.as_str().filter(|_| is_for_files));
        let named = Vec::from_iter(named.map(str::to_owned));
        let _ = each_text(arguments, &mut |text| {
            let new = Masks::places(text).map(|it| &text[it]).filter(|it| !written.contains(it));
            let room = MAX_ANSWERS.saturating_sub(authored.len());
            authored.extend(new.take(room).map(str::to_owned));
            let targets = Vec::from_iter(
                named.iter().map(String::as_str).chain(patched_files(text)).take(MAX_TARGETS),
            );
            *text = restore(masks, text, &|mask, value| {
                // A patch may be within a program's quotes.
                let fits = is_for_files || !value.contains(['"', '\'', '`', '\\', '$', '\n']);
                authored.contains(mask)
                    || fits && targets.iter().any(|file| files.is_home_of(file, value))
            });
            Ok(())
        });
    }

    fn restore_text(&self, text: &mut String, is_for_files: bool) -> Result<(), &'static str> {
        let masks = self.chain.masks();
        for mask in Masks::places(text).map(|place| &text[place]) {
            match masks.reveal(mask) {
                None if self.literal_masks.contains(mask) => {}
                _ if !is_for_files => {
                    return Err(
                        "It holds a secret or its mask. A real value is put back only by a tool that writes files, \
                        never into a command or a request. Have the command read it from its file or variable.",
                    );
                }
                None => {
                    return Err(
                        "It holds a mask whose value is no longer known. Read the file again first.",
                    );
                }
                Some(_) => {}
            }
        }
        *text = restore(masks, text, &|_, _| true);
        Ok(())
    }
}

/// Visits each string and each key.
fn each_text(
    value: &mut Value,
    visit: &mut dyn FnMut(&mut String) -> Result<(), &'static str>,
) -> Result<(), &'static str> {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().try_for_each(|it| each_text(it, visit)),
        Value::Object(entries) => {
            for (mut key, mut value) in std::mem::take(entries) {
                visit(&mut key)?;
                each_text(&mut value, visit)?;
                entries.insert(key, value);
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

impl Shared {
    fn ask(&self, question: &Question, status: &Status) -> Answer {
        let is_text = question.message.point != Point::BeforeTool;
        let key = blake3::hash(format!("{}{}", question.key, question.message.content).as_bytes());
        let is_wanted = || !status.is_abandoned.load(Relaxed);
        let earlier = self.answers.lock().unwrap().get(&key).copied();
        let consents = earlier.unwrap_or_else(|| {
            status.has_asked.store(true, Relaxed);
            is_wanted() && self.host.ask(question, &is_wanted) != Answer::No
        });
        if is_text && is_wanted() {
            let mut answers = self.answers.lock().unwrap();
            if answers.len() >= MAX_ANSWERS {
                answers.clear();
            }
            answers.insert(key, consents);
        }
        if consents { Answer::Once } else { Answer::No }
    }
}
