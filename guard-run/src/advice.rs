//! The flags with which a refused request would go ahead next time.

use std::collections::HashMap;
use std::net::SocketAddr;

use guard_audit::{Kind, Operation};
use guard_host::Source;
use guard_host::authority::split_authority;
use guard_host::explain::Asker;
use guard_policy::{Access, Action, BUILTIN_RULE, DEFAULT_RULE, Document, Policy, Request, escape};
use guard_text::escape_for_terminal;

use crate::learn;
use crate::note::Note;

/// Finds them by trying: the rule that refused may hide another.
pub struct Adviser<'a> {
    source: &'a Source,
    document: &'a Document,
    /// By the rules that each lacks. `None` where one of those cannot be dropped.
    tried: HashMap<Vec<String>, Option<Policy>>,
}

impl<'a> Adviser<'a> {
    pub fn new(source: &'a Source, document: &'a Document) -> Self {
        Self { source, document, tried: HashMap::new() }
    }

    /// What to say of a refusal, if anything would lift it.
    pub fn advise(&mut self, note: &Note) -> Option<String> {
        let (mut rule, mut dropped) = (note.rule.to_owned(), Vec::new());
        while rule != DEFAULT_RULE {
            if rule == BUILTIN_RULE || !self.document.has_rule(&rule) {
                return None;
            }
            dropped.push(rule.clone());
            let Some(policy) = self.without(&dropped) else {
                return Some(format!(
                    "take the rule {} out of .guard.yaml",
                    escape_for_terminal(&rule)
                ));
            };
            match judge(policy, note).filter(|verdict| verdict.action > Action::Redact) {
                Some(verdict) => rule = verdict.rule.to_owned(),
                None => break,
            }
        }
        let mut flags: Vec<_> =
            dropped.iter().map(|id| format!("--disable {}", shell_word(id))).collect();
        if rule == DEFAULT_RULE {
            flags.push(self.allowing(note)?);
        }
        Some(flags.join(" "))
    }

    fn without(&mut self, ids: &[String]) -> Option<&Policy> {
        let compile = || {
            let mut document = self.document.clone();
            let all_went = ids.iter().all(|id| document.disable(id));
            all_went.then(|| self.source.compile(&document, &[]).ok())?
        };
        self.tried.entry(ids.to_vec()).or_insert_with(compile).as_ref()
    }

    fn allowing(&self, note: &Note) -> Option<String> {
        let path = guard_host::files::path_of(&note.target);
        let top = self.source.repository().map(|it| &it.top).filter(|top| path.starts_with(top));
        let target = match note.kind {
            Kind::Read | Kind::Write => learn::pattern_for(path, self.source.home()),
            _ => escape(&note.target),
        };
        Some(match note.kind {
            Kind::Write if let Some(top) = top => {
                format!("--workspace {}", shell_word(&top.to_string_lossy()))
            }
            Kind::Read => format!("--allow-read {}", shell_word(&target)),
            Kind::Write => format!("--allow-write {}", shell_word(&target)),
            Kind::Connect if target.starts_with("unix:") => {
                format!("--allow-connect {}", shell_word(&target))
            }
            Kind::Connect | Kind::Dns => {
                format!("--allow-connect {}", shell_word(str::from_utf8(&note.target).ok()?))
            }
            Kind::Exec => {
                format!("add a rule with `action: allow` and `exec: {}`", shell_word(&target))
            }
            _ => return None,
        })
    }
}

/// A pattern for a shell, in which `?` stands for what a terminal could not show.
fn shell_word(word: &str) -> String {
    let word = word.replace(
        |c: char| escape_for_terminal(c.encode_utf8(&mut [0; 4])).chars().count() > 1,
        "?",
    );
    guard_text::quote(&word).into_owned()
}

/// The verdict of another policy on a note's request, where the note tells enough of that.
fn judge<'p>(policy: &'p Policy, note: &Note) -> Option<guard_policy::Verdict<'p>> {
    let decide = |request| Some(policy.decide(&request, 0));
    let file = |access, path| {
        let is_dir = guard_host::files::path_of(path).is_dir();
        decide(Request::File { access, path, is_dir })
    };
    let text = || str::from_utf8(&note.target).ok();
    match (note.kind, note.target.strip_prefix(b"unix:")) {
        _ if note.operation == Some(Operation::Revert) => None,
        (Kind::Read, _) => file(Access::Read, &note.target),
        (Kind::Write, _) => file(Access::Write, &note.target),
        (Kind::Connect, Some([b'@', name @ ..])) => decide(Request::Abstract(name)),
        (Kind::Connect, Some(path)) => file(Access::Connect, path),
        (Kind::Connect, None) => match text()?.parse::<SocketAddr>() {
            Ok(address) => decide(Request::Address(address)),
            Err(_) => {
                let (name, port) = split_authority(text()?)?;
                let request = Request::Host { name: &name, port: port?, address: note.address };
                Some(policy.decide(&request, 0))
            }
        },
        (Kind::Http, _) => {
            Some(Asker { policy, facts: 0, folder: "/".as_ref() }.http(text()?).ok()?.1)
        }
        (Kind::Dns, _) => decide(Request::Lookup(text()?)),
        _ => None,
    }
}
