//! The narrowest allowance with which a refused request would go ahead next time.

use std::net::SocketAddr;
use std::path::Path;

use guard_audit::{Kind, Operation, Process};
use guard_host::Source;
use guard_host::authority::split_authority;
use guard_host::explain::Asker;
use guard_host::files::path_of;
use guard_policy::{
    Access, Action, Allowance, BUILTIN_RULE, DEFAULT_RULE, Document, Policy, Request, Use, Verdict,
    escape,
};
use guard_text::{escape_for_terminal, quote, text};

use crate::learn;
use crate::note::Note;

/// How many rules may stand behind the one that refused.
const MAX_RULES: usize = 4;

/// One that covers a note's request and lifts its rule. Another rule may still be in the way.
pub fn allowance(process: &Process, note: &Note, home: &Path) -> Option<Allowance> {
    let (kind, pattern) = match note.kind {
        _ if note.rule == BUILTIN_RULE || note.operation == Some(Operation::Revert) => return None,
        Kind::Read => {
            (Use::Read, learn::pattern_for(path_of(&note.target), home, note.rule != DEFAULT_RULE))
        }
        Kind::Write => {
            (Use::Write, learn::pattern_for(path_of(&note.target), home, note.rule != DEFAULT_RULE))
        }
        Kind::Connect if note.target.starts_with(b"unix:") => (Use::Connect, escape(&note.target)),
        Kind::Connect | Kind::Dns => (Use::Connect, text(&note.target)),
        Kind::Http => (Use::Http, escape(&note.target)),
        Kind::Exec => {
            // An exception does not look into a group of short flags.
            let is_group =
                |it: &&String| it.len() > 2 && it.starts_with('-') && !it.starts_with("--");
            let words = [text(&note.target)]
                .into_iter()
                .chain(process.argv.iter().skip(1).filter(|it| !is_group(it)).cloned());
            (Use::Exec, Vec::from_iter(words.map(|it| quote(&it).into_owned())).join(" "))
        }
        _ => return None,
    };
    let is_a_rule = ![DEFAULT_RULE, crate::vault::LENDING_RULE].contains(&&*note.rule);
    Some(Allowance { kind, pattern, except: Vec::from_iter(is_a_rule.then(|| note.rule.clone())) })
}

/// The command that stores it.
pub fn command(Allowance { kind, pattern, except }: &Allowance) -> String {
    let rules = except.iter().map(|it| format!(" --except {}", shell_word(it)));
    let mut command =
        format!("guard allow {} {}{}", kind.name(), shell_word(pattern), String::from_iter(rules));
    crate::redact::text(&mut command);
    command
}

/// Finds one by trying, since the rule that refused may hide another.
pub struct Adviser<'a> {
    pub source: &'a Source,
    pub document: &'a Document,
}

impl Adviser<'_> {
    /// What to say of a refusal: how to allow it for one run, and how for good.
    pub fn advise(&self, process: &Process, note: &Note) -> Option<(String, Option<String>)> {
        let is_known = note.rule == DEFAULT_RULE || self.document.has_rule(&note.rule);
        let last_resort =
            || is_known.then(|| (format!("--disable {}", shell_word(&note.rule)), None));
        let Some(mut allowance) = allowance(process, note, self.source.home()) else {
            let except =
                |key| format!("--except {}", shell_word(&format!("{}=git:{key}", note.rule)));
            let flags =
                Vec::from_iter(crate::settings::refused_git_keys(note).map(except)).join(" ");
            return if flags.is_empty() { last_resort() } else { Some((flags, None)) };
        };
        let top = self
            .source
            .repository()
            .map(|it| &it.top)
            .filter(|it| path_of(&note.target).starts_with(it));
        if let Some(top) = top.filter(|_| note.kind == Kind::Write && note.rule == DEFAULT_RULE) {
            return Some((format!("--workspace {}", shell_word(&top.to_string_lossy())), None));
        }
        for _ in 0..MAX_RULES {
            if let Some(rule) = allowance.except.iter().find(|it| self.document.is_the_projects(it))
            {
                return Some((
                    format!("take the rule {} out of .guard.yaml", escape_for_terminal(rule)),
                    None,
                ));
            }
            let mut document = self.document.clone();
            let policy = document
                .allow(&allowance)
                .ok()
                .and_then(|()| self.source.compile(&document, &[]).ok());
            let Some(policy) = policy else { break };
            match judge(&policy, process, note)
                .filter(|it| it.action > Action::Redact)
                .map(|it| it.rule)
            {
                None if is_known || note.kind == Kind::Http => return Some(ways(&allowance)),
                Some(rule)
                    if self.document.has_rule(rule)
                        && !allowance.except.iter().any(|it| it == rule) =>
                {
                    allowance.except.push(rule.into())
                }
                Some(BUILTIN_RULE) | None => return None,
                Some(_) => break,
            }
        }
        last_resort().filter(|_| note.rule != DEFAULT_RULE)
    }
}

/// As flags, if there are flags for it, and as a command.
fn ways(allowance @ Allowance { kind, pattern, except }: &Allowance) -> (String, Option<String>) {
    let excepted =
        except.iter().map(|rule| format!("--except {}", shell_word(&format!("{rule}={pattern}"))));
    let allowed = (![Use::Exec, Use::Http].contains(kind))
        .then(|| format!("--allow-{} {}", kind.name(), shell_word(pattern)));
    let mut flags = Vec::from_iter(excepted.chain(allowed)).join(" ");
    crate::redact::text(&mut flags);
    if flags.is_empty() { (command(allowance), None) } else { (flags, Some(command(allowance))) }
}

/// A pattern for a shell, in which `?` stands for what a terminal could not show.
fn shell_word(word: &str) -> String {
    let word = word.replace(
        |c: char| escape_for_terminal(c.encode_utf8(&mut [0; 4])).chars().count() > 1,
        "?",
    );
    quote(&word).into_owned()
}

/// The verdict of another policy on a note's request, where the note tells enough of that.
fn judge<'p>(policy: &'p Policy, process: &Process, note: &Note) -> Option<Verdict<'p>> {
    let (decide, folder) = (
        |request| Some(policy.decide(&request, 0)),
        note.origin.as_ref().map(|it| path_of(&it.folder)),
    );
    let asker = Asker { policy, facts: 0, folder: folder.unwrap_or("/".as_ref()) };
    let file =
        |access, path| decide(Request::File { access, path, is_dir: path_of(path).is_dir() });
    let text = || str::from_utf8(&note.target).ok();
    match (note.kind, note.target.strip_prefix(b"unix:")) {
        (Kind::Read, _) => file(Access::Read, &note.target),
        (Kind::Write, _) => file(Access::Write, &note.target),
        (Kind::Exec, _) => Some(
            asker
                .started(path_of(&note.target), process.argv.iter().map(Into::into).collect())
                .ok()?
                .1,
        ),
        (Kind::Connect, Some([b'@', name @ ..])) => decide(Request::Abstract(name)),
        (Kind::Connect, Some(path)) => file(Access::Connect, path),
        (Kind::Connect, None) => {
            match text()?.parse::<SocketAddr>() {
                Ok(address) => decide(Request::Address(address)),
                Err(_) => {
                    let (name, port) = split_authority(text()?)?;
                    Some(policy.decide(
                        &Request::Host { name: &name, port: port?, address: note.address },
                        0,
                    ))
                }
            }
        }
        (Kind::Http, _) => Some(asker.http(text()?).ok()?.1),
        (Kind::Dns, _) => decide(Request::Lookup(text()?)),
        _ => None,
    }
}
