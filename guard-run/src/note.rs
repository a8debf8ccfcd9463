//! A request and its verdict, on their way to the records.

use std::net::IpAddr;

use guard_audit::{Decision, Kind, Operation, Process};
use guard_policy::{Action, BUILTIN_RULE, DEFAULT_RULE, Verdict};
use guard_text::{escape_for_terminal, text};

use crate::redact::{self, clip, clip_argv};

const SUBJECT_BYTES: usize = 400;

#[derive(Clone)]
pub struct Note {
    pub kind: Kind,
    pub action: Action,
    pub rule: String,
    pub reason: Option<String>,
    /// The labels that it sets, as facts.
    pub labels: u64,
    pub target: Vec<u8>,
    pub operation: Option<Operation>,
    /// Where a host's name led.
    pub address: Option<IpAddr>,
    pub origin: Option<Box<Origin>>,
    /// How the question ended, if the rule asks.
    pub consent: Option<Consent>,
}

/// Where a command was started from.
#[derive(Clone, PartialEq)]
pub struct Origin {
    /// The nearest process above that has started a program.
    pub parent: Option<u32>,
    pub folder: Vec<u8>,
    /// The program that asked.
    pub caller: Vec<u8>,
}

impl Note {
    pub fn new(kind: Kind, verdict: Verdict, target: impl Into<Vec<u8>>) -> Self {
        let Verdict { action, labels, .. } = verdict;
        let reason = verdict.reason.filter(|_| action != Action::Allow).map(str::to_owned);
        let rule = verdict.rule.to_owned();
        let (target, (operation, address, origin, consent)) = (target.into(), Default::default());
        Self { kind, action, rule, reason, labels, target, operation, address, origin, consent }
    }

    /// A refusal that no policy can lift.
    pub fn builtin(kind: Kind, reason: &str, target: impl Into<Vec<u8>>) -> Self {
        Self::new(kind, guard_host::builtin::refusal(reason), target)
    }

    /// What a rule that asks comes to, given the answer.
    pub fn with(self, consent: Consent) -> Self {
        let action = if consent.permits() { Action::Allow } else { Action::Deny };
        Self { action, consent: Some(consent), ..self }
    }

    /// What a rule that redacts comes to once the file has been given, with placeholders or as it is.
    pub fn given(self, has_placeholders: bool) -> Self {
        match has_placeholders {
            true => Self { action: Action::Alert, operation: Some(Operation::Redact), ..self },
            false => Self { action: Action::Allow, ..self },
        }
    }

    /// What it comes to where placeholders cannot be given.
    pub fn refused(self, reason: &str) -> Self {
        Self { action: Action::Deny, reason: Some(reason.into()), labels: 0, ..self }
    }

    /// The request in a few words, safe for a terminal.
    pub fn subject(&self, process: &Process) -> String {
        let target = match self.kind {
            Kind::Exec if process.program.as_bytes() == self.target && !process.argv.is_empty() => {
                clip_argv(&process.argv, SUBJECT_BYTES).join(" ")
            }
            _ => clip(&self.target, SUBJECT_BYTES),
        };
        self.kind.before(&escape_for_terminal(&text(&redact::bytes(target.as_bytes()))))
    }

    /// The rule's reason, and what came of asking.
    pub fn why(&self) -> Option<String> {
        let by_default =
            (self.rule == DEFAULT_RULE && self.consent.is_none() && !self.action.permits())
                .then_some("No rule allows it.");
        let parts: Vec<&str> =
            [self.reason.as_deref().or(by_default), self.consent.and_then(Consent::remark)]
                .into_iter()
                .flatten()
                .collect();
        (!parts.is_empty()).then(|| escape_for_terminal(&parts.join(" ")).into())
    }

    /// The line that tells a process that it was refused this.
    pub fn refusal(&self, process: &Process) -> String {
        let why = self.why().map_or(String::new(), |why| format!(": {why}"));
        format!("guard: denied {} (rule {}){why}", self.subject(process), self.rule)
    }

    /// Whether this is more than allowed work.
    pub fn is_notable(&self) -> bool {
        self.action != Action::Allow || self.consent.is_some()
    }

    /// Whether this is an allowed read, with nothing more to it.
    pub fn is_plain_read(&self) -> bool {
        self.kind == Kind::Read && !self.is_notable() && self.operation.is_none()
    }

    /// Whether this is Python saving a compiled module beside its source. It tries that for each
    /// one that it imports, and does without. The record is all that anybody needs of it.
    pub fn is_bytecode(&self) -> bool {
        let mut names = self.target.rsplit(|byte| *byte == b'/').take(2);
        self.kind == Kind::Write
            && matches!(self.action, Action::Alert | Action::Deny)
            && names.any(|name| name == b"__pycache__")
    }

    /// Whether this is `ps` being refused a file of another process, as it expects to be.
    pub fn is_listing_of_processes(&self) -> bool {
        self.rule == BUILTIN_RULE
            && self.target.starts_with(b"/proc/")
            && self.target.ends_with(b"/environ")
    }

    /// What finally happened. An `ask` that was put to nobody has refused.
    pub fn decision(&self) -> Decision {
        match self.action {
            Action::Allow => Decision::Allow,
            Action::Alert if self.operation == Some(Operation::Redact) => Decision::Redact,
            Action::Alert => Decision::Alert,
            Action::Redact | Action::Ask | Action::Deny => Decision::Deny,
            Action::Kill => Decision::Kill,
        }
    }
}

/// How a question ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    Given,
    /// Given earlier, for the run or for always.
    Remembered,
    Refused,
    /// In any of these ways, of which a rail tells in its own reason.
    Withheld,
    Nobody,
    TooLate,
    TooMany,
    /// It was not put, since an earlier question got no answer.
    Away,
}

impl Consent {
    pub fn permits(self) -> bool {
        matches!(self, Self::Given | Self::Remembered)
    }

    pub fn is_unanswered(self) -> bool {
        matches!(self, Self::Nobody | Self::TooLate | Self::TooMany | Self::Away)
    }

    pub fn went_to_a_person(self) -> bool {
        matches!(self, Self::Given | Self::Refused | Self::Withheld | Self::TooLate)
    }

    /// Whether a record's reason tells of a question that did not go to a person.
    pub fn is_told_in(reason: &str) -> bool {
        let all = [Self::Remembered, Self::Nobody, Self::Away, Self::TooMany];
        all.into_iter().filter_map(Self::remark).any(|it| reason.ends_with(it))
    }

    pub fn remark(self) -> Option<&'static str> {
        match self {
            Self::Given | Self::Withheld => None,
            Self::Remembered => Some("A person allowed this earlier."),
            Self::Refused => Some("A person said no."),
            Self::Nobody => Some("This needs a person's consent, and nobody is there to ask."),
            Self::TooLate => Some("This needs a person's consent, and no answer came in time."),
            Self::Away => {
                Some("This needs a person's consent, and an earlier question went unanswered.")
            }
            Self::TooMany => Some("This needs a person's consent, and the run has asked too much."),
        }
    }
}
