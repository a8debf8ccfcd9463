//! Judges all that a shell command would do, as far as its text tells.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use guard_audit::Kind;
use guard_policy::{Access, Action, Command, DEFAULT_RULE, Verdict};
use guard_shell::{Effect, SOME, ShellStep, UNKNOWN, Usage};

use crate::explain::Asker;
use crate::judge::{kind_of, reach};
use crate::{Judge, Ruling, secrets};

/// The id reported for what could not be judged.
pub const UNCLEAR_RULE: &str = "unclear";

const MAX_TIME: Duration = Duration::from_secs(1);
/// How many names of a folder that is removed or moved are judged, from the top down.
const MAX_NAMES: usize = 2000;
const SPELL_IT_OUT: &str = "is known only once the command runs. Write it out.";

/// A secret stays unknown, so that no refusal shows it.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(if secrets::is_in(name, &value) { SOME.into() } else { value })
}

fn shown(text: &str) -> String {
    text.replace("\0\0", "\0").replace(UNKNOWN, &SOME.to_string())
}

fn unclear(kind: Kind, target: &str, reason: String) -> Ruling {
    let (target, rule) = (shown(target), UNCLEAR_RULE.into());
    Ruling { kind, target, action: Action::Ask, rule, reason: Some(reason), labels: 0 }
}

impl Judge {
    /// The strictest ruling on the programs, files and sites of a bash command, with the labels of
    /// them all. What cannot be followed is a question.
    pub fn shell(&self, command: &str, folder: &Path) -> Result<Ruling> {
        self.shell_among(command, folder, |_| true)
    }

    /// The same, of the rulings that count.
    pub fn shell_among(
        &self,
        command: &str,
        folder: &Path,
        counts: impl Fn(&Ruling) -> bool,
    ) -> Result<Ruling> {
        let (start, folder) = (Instant::now(), std::path::absolute(folder.join("."))?);
        let too_hard = |why: String| {
            unclear(
                Kind::Exec,
                command,
                format!("This cannot be judged: {why}. Write it more simply."),
            )
        };
        let steps = match guard_shell::foresee(command, &folder, &variable) {
            Ok(steps) => steps,
            Err(error) => return Ok(too_hard(error.to_string())),
        };
        let unopposed =
            Verdict { action: Action::Allow, rule: DEFAULT_RULE, reason: None, labels: 0 };
        let mut strictest = Ruling::new(Kind::Exec, (command.into(), unopposed));
        for step in &steps {
            let is_late = start.elapsed() > MAX_TIME;
            let judged = || {
                ensure!(!is_late, "it takes too long");
                self.step(step, strictest.labels)
            };
            let ruling = judged().unwrap_or_else(|error| too_hard(error.to_string()));
            if (!step.is_guess || is_late || ruling.names_a_rule()) && counts(&ruling) {
                strictest = strictest.or(ruling);
            }
            if is_late {
                break;
            }
        }
        Ok(strictest)
    }

    /// `labels` are those that the steps before it set.
    fn step(&self, ShellStep { effect, folder, .. }: &ShellStep, labels: u64) -> Result<Ruling> {
        let asker = |program: Option<&Path>| {
            let asker = self.asker(folder, program);
            Asker { facts: asker.facts | labels, ..asker }
        };
        match effect {
            Effect::Exec(words) => exec(asker(None), words),
            Effect::File { path, usage, program } => {
                let program = program.as_ref().filter(|_| self.policy.has_program_conditions());
                let program = program.and_then(|name| asker(None).program(name.as_ref()));
                file(asker(program.as_deref()), path, *usage)
            }
            Effect::Connect(url) => connect(asker(None), url),
            Effect::Hidden(text) => {
                Ok(unclear(Kind::Exec, text, format!("What the shell is to run {SPELL_IT_OUT}")))
            }
        }
    }
}

fn exec(asker: Asker, words: &[String]) -> Result<Ruling> {
    let written =
        Ruling::new(Kind::Exec, asker.exec(words.iter().map(|it| shown(it).into()).collect())?);
    if words[0].rsplit('/').next().is_some_and(|name| name.contains([UNKNOWN, SOME])) {
        let reason = format!("The program {SPELL_IT_OUT}");
        return Ok(written.or(unclear(Kind::Exec, &words.join(" "), reason)));
    }
    // A word with a known start, such as `--name=` or `src/`, is judged as it stands.
    let is_open = |word: &String| word.trim_start_matches(['-', '/']).starts_with(UNKNOWN);
    if !words[1..].iter().any(is_open) {
        return Ok(written);
    }
    let open = |word: &String| match is_open(word) {
        true => {
            vec![OsString::from_vec(Command::UNKNOWN.into()); word.matches(UNKNOWN).count().min(2)]
        }
        false => vec![shown(word).into()],
    };
    let words = [shown(&words[0]).into()].into_iter().chain(words[1..].iter().flat_map(open));
    let worst = Ruling::new(Kind::Exec, asker.exec(words.collect())?);
    if worst.action.permits() {
        return Ok(written);
    }
    let reason = format!("The rule {} may apply, but an argument {SPELL_IT_OUT}", worst.rule);
    Ok(written.clone().or(unclear(Kind::Exec, &written.target, reason)))
}

fn connect(asker: Asker, url: &str) -> Result<Ruling> {
    if url.starts_with("file:") || url.starts_with("unix:") {
        return reach(asker, &shown(url));
    }
    // Only the host and the port count. One that is not known is taken for a port that no rule names.
    let site: String = url.split_inclusive('/').take(3).collect();
    let (scheme, rest) = site.split_once("://").unwrap_or(("tcp", &site));
    let host =
        rest.rsplit('@').next().unwrap_or(rest).split(['/', '?', '#']).next().unwrap_or_default();
    let is_open = |text: &str| text.contains([UNKNOWN, SOME]);
    let host = host
        .rsplit_once(':')
        .filter(|it| is_open(it.1))
        .map_or(host.into(), |it| format!("{}:1", it.0));
    match is_open(&host) || is_open(scheme) {
        true => Ok(unclear(Kind::Connect, &host, format!("The host {SPELL_IT_OUT}"))),
        false => reach(asker, &format!("{scheme}://{host}")),
    }
}

fn file(asker: Asker, path: &str, usage: Usage) -> Result<Ruling> {
    let access = if usage == Usage::Read { Access::Read } else { Access::Write };
    // The shell has expanded any `~` that means the home folder.
    let (kind, given) = (kind_of(access), asker.folder.join(shown(path)));
    let mut ruling = super::file(asker, access, &given)?;
    if path.starts_with(UNKNOWN) {
        let doubt = unclear(kind, path, format!("The file {SPELL_IT_OUT}"));
        return Ok(if ruling.rule == DEFAULT_RULE { doubt } else { ruling.or(doubt) });
    }
    let is_tree = usage == Usage::WriteTree && !given.is_symlink();
    let (mut folders, mut left) =
        (VecDeque::from_iter(is_tree.then_some(asker.real(&given)?)), MAX_NAMES);
    while let Some(folder) =
        folders.pop_front().filter(|_| left > 0 && ruling.action < Action::Deny)
    {
        for entry in folder.read_dir().into_iter().flatten().flatten().take(left) {
            let is_dir = entry.file_type().is_ok_and(|it| it.is_dir());
            ruling = ruling.or(Ruling::new(kind, asker.place(access, &entry.path(), is_dir)));
            if asker.place(Access::Read, &entry.path(), is_dir).1.action == Action::Redact {
                ruling = ruling.or(super::file(asker, access, &entry.path())?);
            }
            folders.extend(is_dir.then(|| entry.path()));
            left -= 1;
        }
    }
    Ok(ruling)
}
