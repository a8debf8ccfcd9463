//! What a person is shown, and what they can answer.

use guard_audit::{Kind, Operation};
use guard_text::escape_for_terminal;
use serde::{Deserialize, Serialize};

/// How much is shown of who asks, so that it cannot push what is asked off the screen.
const BRIEF_CHARACTERS: usize = 200;
const CUT: &str = "This is too long to show whole. A yes also covers what is left out or masked.";

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    /// This once
    Once,
    /// Until this run ends
    Run,
    /// In every run in this workspace
    Always,
    No,
}

impl Answer {
    pub const CHOICES: &str = "y = once, r = for this run, a = always, n = no, then Enter: ";

    pub fn from_typed(line: &[u8]) -> Option<Self> {
        match &line.trim_ascii().to_ascii_lowercase()[..] {
            b"y" | b"yes" => Some(Self::Once),
            b"r" | b"run" => Some(Self::Run),
            b"a" | b"always" => Some(Self::Always),
            b"n" | b"no" => Some(Self::No),
            _ => None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Question {
    /// The daemon fills in these two.
    pub id: String,
    pub run: String,
    pub kind: Kind,
    pub target: String,
    pub argv: Vec<String>,
    pub rule: String,
    pub reason: Option<String>,
    pub operation: Option<Operation>,
    /// The working folder.
    pub folder: String,
    /// The commands above the one that asks, the nearest first.
    pub parents: Vec<String>,
    pub workspace: String,
    /// The digest of the workspace, the rule and the exact request.
    pub key: String,
    /// While it waits: its run's id, and when it runs out, in milliseconds since the Unix epoch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<i64>,
}

impl Question {
    /// As it is put, for so long.
    pub fn open_for(&self, time: std::time::Duration, run_id: Option<&str>) -> Self {
        let deadline = Some(jiff::Timestamp::now().as_millisecond() + time.as_millis() as i64);
        Self { run_id: run_id.map(Into::into), deadline, ..self.clone() }
    }

    /// The command or the target, safe for a terminal.
    pub fn subject(&self) -> String {
        if self.kind == Kind::Exec {
            self.command()
        } else {
            escape_for_terminal(&self.target).into()
        }
    }

    fn command(&self) -> String {
        escape_for_terminal(&guard_text::quote_all(&self.argv)).into()
    }

    /// All that a person needs to decide, safe for a terminal.
    pub fn lines(&self) -> Vec<String> {
        let operation = self.operation.map_or(String::new(), |it| format!(" ({it})"));
        let who = if self.kind == Kind::Exec {
            ("program", escape_for_terminal(&self.target).into())
        } else {
            ("by", brief(&self.command()))
        };
        let reason = self.reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
        let is_cut = ["…", "[redacted:"].iter().any(|mark| self.subject().contains(mark));
        let details = [
            (self.kind.as_str(), self.subject() + &operation),
            who,
            ("in", escape_for_terminal(&self.folder).into()),
            ("under", brief(&escape_for_terminal(&self.parents.join(" < ")))),
            ("rule", escape_for_terminal(&format!("{}{reason}", self.rule)).into()),
            ("beware", if is_cut { CUT } else { "" }.to_owned()),
        ];
        details
            .into_iter()
            .filter(|it| !it.1.is_empty())
            .map(|(name, value)| format!("  {name:<8} {value}"))
            .collect()
    }
}

fn brief(text: &str) -> String {
    match text.char_indices().nth(BRIEF_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
