//! Judges requests that a program reports of itself, before it makes them.

mod shell;

use std::ffi::OsString;
use std::fmt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use guard_audit::Kind;
use guard_policy::{Access, Action, DEFAULT_RULE, Document, Layers, Policy};
use guard_text::escape_for_terminal;

use self::shell::UNCLEAR_RULE;
use crate::authority::destination;
use crate::explain::{self, Answer, Asker};
use crate::{Links, Rules, Source, secrets};

/// Why a file that a run would get with placeholders is refused.
pub const NO_PLACEHOLDERS: &str =
    "It holds secrets, and only `guard run` can put placeholders in their place.";

/// How much of a target a refusal shows.
const SHOWN: usize = 300;

/// A verdict, with what it is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ruling {
    /// `read`, `write`, `exec` or `connect`.
    pub kind: Kind,
    /// A real path, a command or `host:port`.
    pub target: String,
    /// What is to happen.
    pub action: Action,
    /// The rule's id.
    pub rule: String,
    /// Why.
    pub reason: Option<String>,
    /// The labels that it sets if it goes ahead.
    pub labels: u64,
}

impl Ruling {
    /// Whether a rule has matched, and it is not a default or a doubt that decides.
    pub fn names_a_rule(&self) -> bool {
        ![DEFAULT_RULE, UNCLEAR_RULE].contains(&&*self.rule)
    }

    /// The stricter of two, with the labels of both. Of equals it is the first that names a rule.
    pub fn or(self, other: Self) -> Self {
        let labels = self.labels | other.labels;
        let rank = |it: &Self| (it.action, it.names_a_rule());
        Self { labels, ..if rank(&other) > rank(&self) { other } else { self } }
    }

    /// Of an answer to a request of this kind.
    pub fn new(kind: Kind, (target, verdict): Answer) -> Self {
        let unmatched = (verdict.rule == DEFAULT_RULE && !verdict.action.permits())
            .then_some("No rule matches.");
        Self {
            kind,
            target,
            action: verdict.action,
            rule: verdict.rule.into(),
            reason: verdict.reason.or(unmatched).map(Into::into),
            labels: verdict.labels,
        }
    }
}

/// One line that is safe on a terminal.
impl fmt::Display for Ruling {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let what = match self.action {
            Action::Allow => "allowed",
            Action::Alert => "flagged",
            Action::Ask => "consent is needed to",
            Action::Redact | Action::Deny | Action::Kill => "denied",
        };
        let target = guard_rail::Redactor::new(
            guard_rail::Detectors::secrets(),
            guard_rail::Masks::random(),
        )
        .redact(&self.target);
        let shown = &target[..target.floor_char_boundary(SHOWN)];
        let more = if shown.len() < target.len() { "…" } else { "" };
        write!(
            f,
            "guard: {what} {} {}{more} (rule {})",
            self.kind,
            escape_for_terminal(shown),
            self.rule
        )?;
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}

/// A policy, with the labels that requests have set so far.
///
/// Relative paths start from `folder`. No `program` condition holds, but in a shell's commands.
pub struct Judge {
    document: Document,
    pub(crate) policy: Policy,
    labels: AtomicU64,
}

impl Judge {
    /// With the policy that a run would have.
    pub fn new(rules: &Rules) -> Result<Self> {
        Self::of(&Source::new(rules, &crate::home()?, None)?)
    }

    /// With the policy of a source.
    pub fn of(source: &Source) -> Result<Self> {
        let document = source.document()?;
        Ok(Self { policy: source.compile(&document, &[])?, document, labels: 0.into() })
    }

    /// For use inside a run, which may refuse a look at the user's settings. No variable but `~`
    /// and `${workspace}` has a value.
    pub fn without_settings(rules: &Rules) -> Result<Self> {
        let home = crate::home()?;
        let layers = Layers {
            profile: rules.profile.as_deref(),
            disable: &rules.disable,
            except: &rules.except,
            ..Layers::default()
        };
        let document =
            Document::load_with(&crate::choose(rules.policy.as_deref(), &home), &home, &layers)?;
        let links = Links::default();
        let context = guard_policy::Context {
            home: &home,
            workspace: &std::path::absolute(rules.workspace.as_deref().unwrap_or(".".as_ref()))?,
            protected: &[],
            labels: &[],
            spellings: &|path| links.spellings(path),
            machine: &(),
        };
        Ok(Self { policy: Policy::compile(&document, &context)?, document, labels: 0.into() })
    }

    /// The policy as written.
    pub fn document(&self) -> &Document {
        &self.document
    }

    /// The policy as compiled.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The names of the labels that are set.
    pub fn labels(&self) -> Vec<&str> {
        self.policy.label_names(self.labels.load(Relaxed))
    }

    /// Sets a label, if the policy has it.
    pub fn set_label(&self, name: &str) {
        let with = |labels: &[String]| explain::facts(&self.policy, None, labels).unwrap_or(0);
        self.labels.fetch_or(with(&[name.into()]) & !with(&[]), Relaxed);
    }

    /// Notes that a request goes ahead, which sets its labels.
    pub fn proceed(&self, ruling: &Ruling) {
        self.labels.fetch_or(ruling.labels, Relaxed);
    }

    pub(crate) fn asker<'a>(&self, folder: &'a Path, program: Option<&Path>) -> Asker<'a, '_> {
        let facts = explain::facts(&self.policy, program, &[]).unwrap_or(0);
        Asker { policy: &self.policy, facts: facts | self.labels.load(Relaxed), folder }
    }

    /// Reading or changing a file or folder.
    pub fn file(&self, access: Access, path: &Path, folder: &Path) -> Result<Ruling> {
        file(self.asker(folder, None), access, path)
    }

    /// Starting one program.
    pub fn exec(&self, command: Vec<OsString>, folder: &Path) -> Result<Ruling> {
        Ok(Ruling::new(Kind::Exec, self.asker(folder, None).exec(command)?))
    }

    /// Reaching `HOST[:PORT]`, `unix:PATH`, `unix:@NAME` or a URL.
    pub fn connect(&self, address: &str, folder: &Path) -> Result<Ruling> {
        reach(self.asker(folder, None), address)
    }
}

/// With no supervisor, nothing can give a file with placeholders, nor keep its real values when
/// it is written. So a file that `redact` would change is refused either way.
pub(crate) fn file(asker: Asker, access: Access, path: &Path) -> Result<Ruling> {
    let ruling = Ruling::new(kind_of(access), asker.file(access, path)?);
    let (_, read) = asker.file(Access::Read, path)?;
    if read.action != Action::Redact || ruling.action >= Action::Deny {
        return Ok(ruling);
    } else if !secrets::are_in_file(&asker.real(path)?) {
        return Ok(Ruling {
            action: if access == Access::Read { Action::Allow } else { ruling.action },
            ..ruling
        });
    }
    Ok(Ruling {
        action: Action::Deny,
        rule: read.rule.into(),
        reason: Some(NO_PLACEHOLDERS.into()),
        labels: 0,
        ..ruling
    })
}

pub(crate) fn reach(asker: Asker, address: &str) -> Result<Ruling> {
    if let Some(url) = url::Url::parse(address).ok().filter(|it| it.scheme() == "file") {
        let path = url.to_file_path().ok().context("that URL names no file here")?;
        return file(asker, Access::Read, &path);
    }
    let site = match address.contains("://") {
        true => destination(address).context("that URL names no host and port")?,
        false => address.into(),
    };
    Ok(Ruling::new(Kind::Connect, asker.connect(&site)?))
}

pub(crate) fn kind_of(access: Access) -> Kind {
    match access {
        Access::Read => Kind::Read,
        Access::Write => Kind::Write,
        Access::Connect => Kind::Connect,
    }
}
