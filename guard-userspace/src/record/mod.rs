//! A run's records, on their way from the supervisor to the spool.

mod commands;
mod passwords;
mod recorder;
pub mod redact;
mod start;
mod summary;

use std::sync::Mutex;

use guard_audit::{Decision, Event, Kind, Process, inert, text};
pub use guard_host::state::builtin;
use guard_policy::{Action, DEFAULT_RULE, Verdict};

pub use self::commands::{Commands, look_up};
pub use self::recorder::Recorder;
pub use self::start::Start;
use crate::ask::Consent;

/// The longest line of a spool. The limits below keep a supervisor's lines under it.
pub const MAX_LINE_BYTES: usize = 1 << 20;
/// How much of a command is kept in the record of its start, and in the records of its work.
pub const STARTED_ARGV_BYTES: usize = 64 << 10;
pub const WORKING_ARGV_BYTES: usize = 2 << 10;
pub const TEXT_BYTES: usize = 8 << 10;

/// The operation of taking back a run's change to settings.
pub const REVERT: &str = "revert";

/// That of a rail which masks.
pub const REDACT: &str = "redact";

const SUBJECT_BYTES: usize = 400;

/// A line of a spool: a [`guard_audit::Batch`], which may also tell how long calls took.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Line {
    pub process: Process,
    pub events: Vec<Event>,
    pub latency: Option<guard_export::Latency>,
}

/// A request and its verdict.
#[derive(Clone)]
pub struct Note {
    pub kind: Kind,
    pub verdict: Verdict<'static>,
    pub target: Vec<u8>,
    /// What was done, where the kind does not say it all.
    pub operation: Option<&'static str>,
    /// Where a host's name led.
    pub address: Option<std::net::IpAddr>,
    /// For an exec, the process above it.
    pub parent: Option<u32>,
    /// How the question ended, if the rule asks.
    pub consent: Option<Consent>,
}

impl Note {
    pub fn new(kind: Kind, verdict: Verdict<'static>, target: impl Into<Vec<u8>>) -> Self {
        Self {
            kind,
            verdict,
            target: target.into(),
            operation: None,
            address: None,
            parent: None,
            consent: None,
        }
    }

    /// What a rule that asks comes to, given the answer.
    pub fn with(self, consent: Consent) -> Self {
        let action = if consent.permits() { Action::Allow } else { Action::Deny };
        Self { verdict: Verdict { action, ..self.verdict }, consent: Some(consent), ..self }
    }

    /// The request in a few words, safe for a terminal.
    pub fn subject(&self, process: &Process) -> String {
        let target = match self.kind {
            Kind::Exec if process.program.as_bytes() == self.target && !process.argv.is_empty() => {
                clip_argv(&process.argv, SUBJECT_BYTES).join(" ")
            }
            _ => clip(&self.target, SUBJECT_BYTES),
        };
        let is_call = self.kind == Kind::Write && !target.starts_with('/');
        let kind = if is_call || self.kind == Kind::Run {
            String::new()
        } else {
            format!("{} ", self.kind)
        };
        kind + &inert(&text(&redact::bytes(target.as_bytes())))
    }

    /// The rule's reason, and what came of asking.
    pub fn why(&self) -> Option<String> {
        let by_default = (self.verdict.rule == DEFAULT_RULE
            && self.consent.is_none()
            && !self.verdict.action.permits())
        .then_some("No rule allows it.");
        let parts: Vec<&str> =
            [self.verdict.reason.or(by_default), self.consent.and_then(Consent::remark)]
                .into_iter()
                .flatten()
                .collect();
        (!parts.is_empty()).then(|| parts.join(" "))
    }

    /// Whether this is more than allowed work.
    pub fn is_notable(&self) -> bool {
        self.verdict.action != Action::Allow || self.consent.is_some()
    }

    /// Whether this is Python saving a compiled module beside its source. It tries that for each
    /// one that it imports, and does without. The record is all that anybody needs of it.
    pub fn is_bytecode(&self) -> bool {
        let mut names = self.target.rsplit(|byte| *byte == b'/').take(2);
        self.kind == Kind::Write
            && matches!(self.verdict.action, Action::Alert | Action::Deny)
            && names.any(|name| name == b"__pycache__")
    }

    /// What finally happened. An `ask` that was put to nobody has refused.
    pub fn decision(&self) -> Decision {
        match self.verdict.action {
            Action::Allow => Decision::Allow,
            Action::Alert if self.operation == Some(REDACT) => Decision::Redact,
            Action::Alert => Decision::Alert,
            Action::Ask | Action::Deny => Decision::Deny,
            Action::Kill => Decision::Kill,
        }
    }
}

/// A reason that is made up while a run goes on. Each is kept once, and only so many are.
pub fn keep_text(text: &str) -> &'static str {
    static KEPT: Mutex<Vec<&'static str>> = Mutex::new(Vec::new());
    let (text, mut kept) = (inert(text), KEPT.lock().unwrap());
    if kept.len() < 256 && !kept.contains(&&*text) {
        kept.push(text.to_string().leak());
    }
    kept.iter().find(|it| **it == text).unwrap_or(&"See the earlier refusals under this rule.")
}

/// An event that has just happened once.
pub fn event(kind: Kind, decision: Decision, rule: &str, target: String) -> Event {
    let (time, rule) = (jiff::Timestamp::now().as_millisecond(), rule.to_owned());
    Event {
        time,
        kind,
        decision,
        rule,
        target,
        count: 1,
        reason: None,
        operation: None,
        address: None,
        parent: None,
        asked: false,
    }
}

/// Whether this is the last record that a supervisor writes.
pub fn is_end(event: &Event) -> bool {
    event.kind == Kind::Run && event.operation.as_deref() == Some("end")
}

/// Bytes as text, with the middle left out if there are more than `limit`. Half a secret would
/// not be known for one later, so what is to be cut is masked first.
pub fn clip(bytes: &[u8], limit: usize) -> String {
    let bytes = if bytes.len() > limit { redact::bytes(bytes) } else { bytes.into() };
    match bytes.len() <= limit {
        true => text(&bytes),
        false => {
            format!("{}…{}", text(&bytes[..limit / 2]), text(&bytes[bytes.len() - limit / 2..]))
        }
    }
}

/// Arguments as text, with those in the middle left out if all take more than `limit` bytes. As
/// with [`clip`], they are then masked.
pub fn clip_argv(argv: &[impl AsRef<[u8]>], limit: usize) -> Vec<String> {
    let sizes = argv.iter().map(|word| word.as_ref().len() + 4);
    let may_be_cut = sizes.clone().sum::<usize>() > limit || sizes.max() > Some(limit / 4 + 4);
    may_be_cut
        .then(|| redact::words(argv))
        .flatten()
        .map_or_else(|| cut(argv, limit), |it| cut(&it, limit))
}

fn cut(argv: &[impl AsRef<[u8]>], limit: usize) -> Vec<String> {
    let size = |word: &[u8]| word.len().min(limit / 4) + 4;
    let fitting = |words: &mut dyn Iterator<Item = &[u8]>| {
        let mut left = limit / 2;
        words
            .take_while(|word| left.checked_sub(size(word)).map(|rest| left = rest).is_some())
            .count()
    };
    let words = || argv.iter().map(AsRef::as_ref);
    let head = fitting(&mut words());
    let tail = fitting(&mut words().skip(head).rev());
    let mut kept: Vec<String> = words().take(head).map(|word| clip(word, limit / 4)).collect();
    if head + tail < argv.len() {
        kept.push(format!("…{} more…", argv.len() - head - tail));
    }
    kept.extend(words().skip(argv.len() - tail).map(|word| clip(word, limit / 4)));
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_command_keeps_both_its_ends() {
        assert_eq!(clip_argv(&["git", "push"], 100), ["git", "push"]);
        let argv: Vec<String> = (0..10_000).map(|n| n.to_string()).collect();
        assert_eq!(clip_argv(&argv, 32), ["0", "1", "2", "…9995 more…", "9998", "9999"]);
        assert_eq!(clip_argv(&["start-of-a-long-word-end"], 32), ["star…-end"]);
    }
}
