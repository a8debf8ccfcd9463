//! What a person is shown, and what they can answer.

use std::path::Path;

use clap::ValueEnum;
use guard_audit::{Kind, Process, inert};
use serde::{Deserialize, Serialize};

use crate::procfs;
use crate::record::{Note, clip, clip_argv, look_up, redact};
use crate::supervisor::Run;

const MAX_PARENTS: usize = 8;
/// How much is shown of who asks, so that it cannot push what is asked off the screen.
const BRIEF_CHARACTERS: usize = 200;
const CUT: &str = "This is too long to show whole. A yes also covers what is left out or masked.";

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    /// This once
    Once,
    /// Until this run ends
    Run,
    /// In every run in this workspace
    Always,
    #[value(skip)]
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
    pub operation: Option<String>,
    /// The working folder.
    pub folder: String,
    /// The commands above the one that asks, the nearest first.
    pub parents: Vec<String>,
    pub workspace: String,
    /// The digest of the workspace, the rule and the exact request.
    pub key: String,
}

impl Question {
    pub fn new(run: &Run, workspace: &Path, key: &str, process: &Process, note: &Note) -> Self {
        let path = |path: &Path| clip(path.as_os_str().as_encoded_bytes(), 512);
        let parent_of = |pid: &i32| procfs::parent(*pid as u32).map(|pid| pid as i32);
        let chain = std::iter::successors(parent_of(&(process.pid as i32)), parent_of);
        let chain = chain.take_while(|pid| run.contains(*pid) == Some(true)).take(MAX_PARENTS);
        Self {
            id: String::new(),
            run: String::new(),
            kind: note.kind,
            target: clip(&note.target, 1024),
            argv: clip_argv(&process.argv, 4096),
            rule: note.verdict.rule.to_owned(),
            reason: note.verdict.reason.map(str::to_owned),
            operation: note.operation.map(str::to_owned),
            folder: path(
                &std::fs::read_link(format!("/proc/{}/cwd", process.pid)).unwrap_or_default(),
            ),
            parents: chain.map(|pid| clip_argv(&look_up(pid, pid).argv, 100).join(" ")).collect(),
            workspace: path(workspace),
            key: key.to_owned(),
        }
    }

    /// As it is to be stored. While it waits, a person must see all that they would consent to.
    pub fn masked(&self) -> Self {
        let mut this = self.clone();
        redact::argv(&mut this.argv);
        this.parents.iter_mut().chain([&mut this.target, &mut this.folder]).for_each(redact::text);
        this
    }

    /// The command or the target, safe for a terminal.
    pub fn subject(&self) -> String {
        if self.kind == Kind::Exec { self.command() } else { inert(&self.target).into() }
    }

    fn command(&self) -> String {
        let is_plain = |word: &str| !word.is_empty() && !word.contains([' ', '\'', '"']);
        let quote = |word: &String| {
            if is_plain(word) { word.clone() } else { format!("'{}'", word.replace('\'', r"'\''")) }
        };
        inert(&self.argv.iter().map(quote).collect::<Vec<_>>().join(" ")).into()
    }

    /// All that a person needs to decide, safe for a terminal.
    pub fn lines(&self) -> Vec<String> {
        let operation =
            self.operation.as_ref().map_or(String::new(), |it| format!(" ({})", inert(it)));
        let who = if self.kind == Kind::Exec {
            ("program", inert(&self.target).into())
        } else {
            ("by", brief(&self.command()))
        };
        let reason = self.reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
        let is_cut = ["…", "[redacted:"].iter().any(|mark| self.subject().contains(mark));
        let details = [
            (self.kind.as_str(), self.subject() + &operation),
            who,
            ("in", inert(&self.folder).into()),
            ("under", brief(&inert(&self.parents.join(" < ")))),
            ("rule", inert(&format!("{}{reason}", self.rule)).into()),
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
