//! What would happen to a request in a run, without making it.
//!
//! `guard policy explain`, `guard policy test` and the console all ask here.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use guard_audit::Kind;
use guard_host::authority::destination;
use guard_host::explain::{self, Asker};
use guard_host::{Judge, NO_PLACEHOLDERS, Rules, Ruling, Source};
use guard_policy::{Access, Action, Change, Document, Request, Settings, Verdict};

/// Where it is in the home folder. No run starts in that folder itself unless it is told to.
const SOME_PROJECT: &str = "some-project";

/// The refusal, if a console listens there.
pub fn console_refusal<'a>(address: SocketAddr) -> Option<Verdict<'a>> {
    let refusal = guard_host::builtin::refusal("A run may not reach the guard's console.");
    guard_protocol::console_port::may_be_at(address).then_some(refusal)
}

/// Tells whether two policies have the same rules.
pub fn digest(document: &Document) -> String {
    let mut text = Vec::with_capacity(64 << 10);
    document.write_rules(&mut text).expect("rules are plain data");
    blake3::hash(&text).to_hex()[..16].to_owned()
}

/// A policy that is ready to be asked.
pub struct Trial {
    source: Source,
    judge: Judge,
    /// Where relative paths start.
    pub folder: PathBuf,
    /// Whether the workspace is made up, as the current folder could not be one.
    pub is_workspace_made_up: bool,
    facts: u64,
}

impl Trial {
    /// `draft` stands in for the text of the policy's file.
    pub fn new(rules: &Rules, draft: Option<&str>, has_undo: bool) -> Result<Self> {
        let home = guard_host::home()?;
        let mut source = Source::new(rules, &home, None)?;
        let folder = source.workspace().to_owned();
        let is_workspace_made_up = rules.workspace.is_none() && source.machine.holds_home(&folder);
        if is_workspace_made_up {
            source = Source::in_workspace(rules, &home, None, home.join(SOME_PROJECT))?;
        }
        (source.draft, source.has_undo) = (draft.map(Into::into), has_undo);
        let judge = Judge::of(&source)?;
        let facts = explain::facts(judge.policy(), None, &[])?;
        Ok(Self { source, judge, folder, is_workspace_made_up, facts })
    }

    pub fn workspace(&self) -> &Path {
        self.source.workspace()
    }

    pub fn document(&self) -> &Document {
        self.judge.document()
    }

    /// From now on this program asks, in a run with these labels.
    pub fn suppose(&mut self, program: Option<&Path>, labels: &[String]) -> Result<()> {
        let program = program.map(|it| self.folder.join(self.expand(it.into())));
        self.facts = explain::facts(self.judge.policy(), program.as_deref(), labels)?;
        labels.iter().for_each(|it| self.judge.set_label(it));
        Ok(())
    }

    /// A request as one line of text. `kind` is a word of `guard policy explain`, or `settings`.
    pub fn line(&self, kind: &str, text: &str) -> Result<Ruling> {
        if kind != "exec" {
            return self.words(kind, vec![text.into()]);
        }
        let is_shell = |word: &str| ["&&", "||", "|", ";", ">"].contains(&word);
        let mut unquoted = text.split_whitespace().take_while(|it| !it.contains(['\'', '"']));
        ensure!(
            !text.split_whitespace().take(1).any(|it| it.contains('=')) && !unquoted.any(is_shell),
            "programs are judged one at a time, with no shell: write one command and its arguments"
        );
        let words = shlex::split(text).filter(|words| !words.is_empty());
        let words = words.context("this is no command: is a quote left open?")?;
        self.words(kind, words.into_iter().map(Into::into).collect())
    }

    /// The same where a shell has split it already.
    pub fn words(&self, kind: &str, words: Vec<OsString>) -> Result<Ruling> {
        let asker = Asker { policy: self.judge.policy(), facts: self.facts, folder: &self.folder };
        let text = words.join(" ".as_ref());
        let words = Vec::from_iter(words.into_iter().map(|it| self.expand(it)));
        let (first, text) = (words.first().context("name what to judge")?, text.to_string_lossy());
        ensure!(
            kind == "shell" || !first.as_bytes().starts_with(b"$"),
            "only `~`, `$HOME` and `${{workspace}}` are expanded here"
        );
        Ok(match kind {
            "read" => Ruling::new(Kind::Read, asker.file(Access::Read, first.as_ref())?),
            "write" => Ruling::new(Kind::Write, asker.file(Access::Write, first.as_ref())?),
            "exec" => Ruling::new(Kind::Exec, asker.exec(words)?),
            "http" => Ruling::new(Kind::Http, asker.http(&text)?),
            "shell" => self.shell(&text)?,
            "connect" => {
                let site = match text.strip_prefix("unix:") {
                    Some(path) => format!("unix:{}", self.expand(path.into()).to_string_lossy()),
                    None if text.contains("://") => {
                        destination(&text).context("that URL names no host")?
                    }
                    None => text.into(),
                };
                let (target, verdict) = asker.connect(&site)?;
                let verdict = target.parse().ok().and_then(console_refusal).unwrap_or(verdict);
                Ruling::new(Kind::Connect, (target, verdict))
            }
            "settings" => {
                let parts =
                    Settings::split(&text).and_then(|it| Some((it.0, it.1.split_once('=')?)));
                let (file, (key, value)) =
                    parts.context("write `git:KEY=VALUE` or `claude:KEY=VALUE`")?;
                let request =
                    Request::Setting { file, key: key.as_bytes(), value: value.as_bytes() };
                Ruling::new(Kind::Write, (text.to_string(), asker.policy.decide(&request, 0)))
            }
            _ => bail!("choose read, write, exec, shell, connect or http"),
        })
    }

    /// What a run would make of a refusal that depends on more than the request tells.
    pub fn remark(&self, ruling: &Ruling) -> Option<&'static str> {
        let heeds =
            |change| self.judge.policy().heeds(&ruling.rule, change) && !ruling.action.permits();
        let is_checked_out = self.source.machine.is_in_working_tree(ruling.target.as_ref());
        if heeds(Change::Harmless) && ruling.kind == Kind::Write && is_checked_out {
            return Some(
                "A run asks you about this instead, and lets git check out somebody else's version.",
            );
        }
        (heeds(Change::Own) || heeds(Change::Scratch))
            .then_some("A run allows this for what it has made itself.")
    }

    /// A hook must refuse a file with secrets, where a run gives placeholders.
    fn shell(&self, line: &str) -> Result<Ruling> {
        let line =
            line.replace("${workspace}", &guard_text::quote(&self.workspace().to_string_lossy()));
        let is_for_secrets = |it: &Ruling| it.reason.as_deref() == Some(NO_PLACEHOLDERS);
        let rest = self.judge.shell_among(&line, &self.folder, |it| !is_for_secrets(it))?;
        let secrets = self.judge.shell_among(&line, &self.folder, is_for_secrets)?;
        Ok(match is_for_secrets(&secrets) {
            true => rest.or(Ruling { action: Action::Redact, reason: None, ..secrets }),
            false => rest,
        })
    }

    /// A word that starts with the home folder or the workspace, in any usual spelling.
    fn expand(&self, word: OsString) -> OsString {
        let (home, workspace) = (self.source.home(), self.workspace());
        let starts = [("~", home), ("$HOME", home), ("${HOME}", home), ("${workspace}", workspace)];
        let expanded = starts.into_iter().find_map(|(start, folder)| {
            let rest = word.as_bytes().strip_prefix(start.as_bytes())?;
            matches!(rest, [] | [b'/', ..]).then(|| [folder.as_os_str().as_bytes(), rest].concat())
        });
        match expanded.map(OsString::from_vec).unwrap_or(word).into_string() {
            Ok(text) => text.replace("${workspace}", &workspace.to_string_lossy()).into(),
            Err(word) => word,
        }
    }
}
