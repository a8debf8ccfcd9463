//! One rule: validated, with its patterns parsed.

use std::borrow::Cow;
use std::ops::Range;

use super::condition::{Clause, parse_label};
use super::cursor::{Cursor, Fields, Keys};
use super::wire;
use crate::error::{Error, Flaw, is_control};
use crate::limits::{Budget, ID_LENGTH, PATTERN_BYTES, REASON_LENGTH, VARIABLE_HOSTS};
use crate::pattern::{
    CommandPattern, Destination, Glob, HostPattern, HttpPattern, Network, PathPattern, Program,
    Root, Segment, SettingPattern,
};
use crate::{Access, Action, BUILTIN_RULE, DEFAULT_RULE, Machine, Variable};

const RULE: Keys = Keys {
    of: "a rule",
    known: &[
        "id", "action", "read", "write", "files", "exec", "connect", "http", "settings", "except",
        "label", "when", "unless", "undoable", "quiet", "reason",
    ],
};
const REGEX: Keys = Keys { of: "a command", known: &["regex"] };

/// A rule of a document.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The rule as its author wrote it.
    pub written: wire::Rule,
    /// What it applies to.
    pub targets: Patterns,
    /// What it leaves out of that.
    pub except: Patterns,
    pub when: Option<Clause>,
    pub unless: Option<Clause>,
    /// Where its file has its id.
    pub id_span: Range<usize>,
    /// The folder of the project's file that it is from. Such a rule counts only
    /// where it makes a verdict stricter.
    pub project: Option<std::path::PathBuf>,
    /// The name of the policy that it is written in. A flag's has none.
    pub file: Option<std::sync::Arc<str>>,
}

/// Patterns, sorted by the kind of request that they can match.
#[derive(Clone, Debug, Default)]
pub struct Patterns {
    pub paths: Vec<(&'static [Access], PathPattern)>,
    pub commands: Vec<CommandPattern>,
    pub networks: Vec<Network>,
    pub hosts: Vec<HostPattern>,
    pub abstract_names: Vec<Glob>,
    /// Those that stand for destinations.
    pub variables: Vec<Variable>,
    pub requests: Vec<HttpPattern>,
    pub settings: Vec<SettingPattern>,
}

/// The language that a list of patterns is in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Paths(&'static [Access]),
    Commands,
    Destinations,
    Requests,
    Settings,
}

const FILES: Kind = Kind::Paths(&[Access::Read, Access::Write]);

impl Rule {
    /// Reads a rule. It also gives the place of the id, for errors that concern the whole rule.
    pub fn parse<'a>(at: Cursor<'a>, budget: &mut Budget) -> Result<(Self, Cursor<'a>), Error> {
        budget.rule().map_err(|flaw| at.error(flaw))?;
        let fields = at.fields(&RULE)?;
        let id = fields.require("id", "my-rule")?;
        let mut targets = Patterns::default();
        let mut add = |key, kind| {
            if fields.get(key).is_some_and(|list| list.items().is_empty()) {
                let flaw = Flaw::new(format!("`{key}` has no patterns, so it can never match"));
                return Err(fields.error(key, flaw.help("add a pattern, or remove the key")));
            }
            targets.add_all(&fields.items(key), kind, budget)
        };
        let named = wire::Rule::new(parse_id(id)?, fields.require("action", "deny")?.action()?);
        let mut written = wire::Rule {
            read: add("read", Kind::Paths(&[Access::Read]))?,
            write: add("write", Kind::Paths(&[Access::Write]))?,
            files: add("files", FILES)?,
            exec: add("exec", Kind::Commands)?,
            connect: add("connect", Kind::Destinations)?,
            http: add("http", Kind::Requests)?,
            settings: add("settings", Kind::Settings)?,
            reason: fields.get("reason").map(parse_reason).transpose()?.flatten(),
            ..named
        };
        let mut except = Patterns::default();
        let kind = kind_of_exceptions(&fields)?;
        written.except = except.add_all(&fields.items("except"), kind, budget)?;
        let permits = written.action.permits();
        let when = Clause::parse(&fields, "when", permits, budget)?;
        let unless = Clause::parse(&fields, "unless", !permits, budget)?;
        written.label = parse_label(&fields, written.action)?;
        [written.when, written.unless] =
            [&when, &unless].map(|it| it.as_ref().map(|it| it.written.clone()));
        written.undoable = fields.get("undoable").map(Cursor::boolean).transpose()? == Some(true);
        if written.undoable && written.action == Action::Allow {
            let flaw =
                Flaw::new("an `undoable` rule applies only where undo is off, so it must restrict");
            return Err(fields.error("undoable", flaw.help("remove this key")));
        }
        written.quiet = fields.get("quiet").map(Cursor::boolean).transpose()? == Some(true);
        if written.quiet && written.action != Action::Deny {
            let flaw = Flaw::new("only a `deny` rule can be `quiet`");
            return Err(fields.error("quiet", flaw.help("remove this key")));
        }
        if when.iter().chain(&unless).any(|it| !it.written.change.is_empty())
            && let Some(key) =
                ["read", "files", "connect", "http"].into_iter().find(|it| fields.get(it).is_some())
        {
            let flaw = Flaw::new("a `change` condition applies only to `write` and `exec`");
            return Err(fields.error(key, flaw.help("give these patterns a rule of their own")));
        }
        let is_plain = [Action::Alert, Action::Deny].contains(&written.action)
            && when.is_none()
            && unless.is_none()
            && written.label.is_none();
        if !targets.settings.is_empty() && !is_plain {
            let flaw = Flaw::new("a key is judged by itself, whoever has set it")
                .help("give the rule the action `deny` or `alert`, and no condition or label");
            return Err(fields.error("settings", flaw));
        }
        let mut others = ["write", "files", "exec", "connect", "http"].into_iter();
        if written.action == Action::Redact
            && let Some(key) = others.find(|key| fields.get(key).is_some())
        {
            let flaw = Flaw::new("`redact` applies only to reads");
            return Err(fields.error(key, flaw.help("name the files under `read`")));
        }
        let id_span = id.span();
        Ok((
            Self { written, targets, except, when, unless, id_span, project: None, file: None },
            id,
        ))
    }

    /// A rule for the patterns of one key, which is `read`, `files`, `exec`, `http` or `connect`.
    pub fn of_flag(
        (id, action): (&str, Action),
        key: &str,
        patterns: &[String],
        budget: &mut Budget,
    ) -> Result<Self, Flaw> {
        let mut written = wire::Rule::new(id.to_owned(), action);
        let (list, kind) = match key {
            "read" => (&mut written.read, Kind::Paths(&[Access::Read])),
            "files" => (&mut written.files, FILES),
            "exec" => (&mut written.exec, Kind::Commands),
            "http" => (&mut written.http, Kind::Requests),
            _ => (&mut written.connect, Kind::Destinations),
        };
        list.extend(patterns.iter().cloned().map(wire::Pattern::Text));
        let (mut targets, except) = (Patterns::default(), Patterns::default());
        patterns.iter().try_for_each(|text| targets.add(text, kind, budget))?;
        let (when, unless) = (None, None);
        Ok(Self {
            written,
            targets,
            except,
            when,
            unless,
            id_span: 0..0,
            project: None,
            file: None,
        })
    }

    /// Adds an exception in the language of the rule's own patterns. Where it has several, the text decides.
    pub fn add_exception(&mut self, text: &str, budget: &mut Budget) -> Result<(), Flaw> {
        let wire::Rule { read, write, files, exec, connect, http, settings, .. } = &self.written;
        let is_path = ["/", "~", "**/", "$"].iter().any(|it| text.starts_with(it));
        let has_paths = [read, write, files].iter().any(|it| !it.is_empty());
        let kinds = [
            (has_paths && is_path, FILES),
            (!connect.is_empty() && !text.contains(' '), Kind::Destinations),
            (!exec.is_empty(), Kind::Commands),
            (!http.is_empty(), Kind::Requests),
            (!settings.is_empty(), Kind::Settings),
            (!connect.is_empty(), Kind::Destinations),
        ];
        self.except.add(
            text,
            kinds.into_iter().find(|it| it.0).map_or(FILES, |it| it.1),
            budget,
        )?;
        self.written.except.push(wire::Pattern::Text(text.into()));
        Ok(())
    }

    /// The rule with the destinations that its variables stand for.
    pub fn on(&self, machine: &dyn Machine) -> Cow<'_, Self> {
        if self.targets.variables.is_empty() && self.except.variables.is_empty() {
            return Cow::Borrowed(self);
        }
        let mut rule = self.clone();
        for patterns in [&mut rule.targets, &mut rule.except] {
            for variable in std::mem::take(&mut patterns.variables) {
                let values = machine.hosts(&variable);
                let found = values.iter().flat_map(|value| Destination::of_value(value));
                found.take(VARIABLE_HOSTS).for_each(|it| patterns.add_destination(it));
            }
        }
        Cow::Owned(rule)
    }

    pub fn clauses(&self) -> impl Iterator<Item = &Clause> {
        self.when.iter().chain(&self.unless)
    }

    /// The programs that its commands and conditions name by path.
    pub fn program_paths(&self) -> impl Iterator<Item = &PathPattern> {
        let commands = self.targets.commands.iter().chain(&self.except.commands);
        commands.chain(self.clauses().flat_map(|it| &it.programs)).filter_map(|command| {
            match command {
                CommandPattern::Words(Program::Path(path), _) => Some(path),
                _ => None,
            }
        })
    }

    /// The most entries that it takes in the kernel's list of addresses.
    pub fn address_entries(&self) -> usize {
        let when = self.when.as_ref().map_or(1, |it| it.labels.len().max(1));
        let has_both = |it: &Clause| it.key.is_some() && !it.labels.is_empty();
        let unless = 1 + usize::from(self.unless.as_ref().is_some_and(has_both));
        let count = |it: &Patterns| it.networks.len() + it.variables.len() * VARIABLE_HOSTS;
        match count(&self.targets) {
            0 => 0,
            targets => (targets + count(&self.except)) * when * unless,
        }
    }

    /// Whether it counts only where it makes a verdict stricter. A `redact` rule that names no
    /// place would otherwise open its files everywhere.
    pub fn only_tightens(&self) -> bool {
        let is_anywhere =
            |it: &PathPattern| it.root == Root::Top && it.steps.first() == Some(&Segment::Descend);
        self.project.is_some()
            || self.written.action == Action::Redact
                && self.targets.paths.iter().any(|it| is_anywhere(&it.1))
    }

    pub fn labels_reads(&self) -> bool {
        self.written.label.is_some() && self.has_paths_for(Access::Read)
    }

    pub fn judges_sockets_by_label(&self) -> bool {
        self.clauses().any(|clause| !clause.labels.is_empty())
            && (self.has_paths_for(Access::Connect) || !self.targets.abstract_names.is_empty())
    }

    fn has_paths_for(&self, access: Access) -> bool {
        self.targets.paths.iter().any(|(accesses, _)| accesses.contains(&access))
    }
}

/// Exceptions are in the language of the rule's own patterns, so there must be just one.
fn kind_of_exceptions(fields: &Fields) -> Result<Kind, Error> {
    let kinds = [
        (&["read", "write", "files"][..], FILES),
        (&["exec"], Kind::Commands),
        (&["connect"], Kind::Destinations),
        (&["http"], Kind::Requests),
        (&["settings"], Kind::Settings),
    ];
    let mut used =
        kinds.iter().filter(|(keys, _)| keys.iter().any(|key| fields.get(key).is_some()));
    let Some((_, kind)) = used.next() else {
        let flaw = Flaw::new("this rule applies to nothing");
        return Err(
            fields.error("id", flaw.help("add `read`, `write`, `files`, `exec` or `connect`"))
        );
    };
    if used.next().is_some() && !fields.items("except").is_empty() {
        let flaw = Flaw::new("`except` is ambiguous in a rule that mixes kinds of pattern")
            .help("split it into one rule each for paths, commands and destinations");
        return Err(fields.error("except", flaw));
    }
    Ok(*kind)
}

pub fn parse_id(at: Cursor) -> Result<String, Error> {
    let id = at.text()?;
    if [BUILTIN_RULE, DEFAULT_RULE].iter().any(|reserved| id.eq_ignore_ascii_case(reserved)) {
        return Err(
            at.error(Flaw::new(format!("the id `{id}` is reserved")).help("choose another"))
        );
    }
    if id.trim().is_empty() || id.chars().count() > ID_LENGTH || id.contains(is_control) {
        let flaw = Flaw::new(format!("an id is 1 to {ID_LENGTH} printable characters"));
        return Err(at.error(flaw.help("use a short name, such as `env-files`")));
    }
    Ok(id.to_owned())
}

/// A reason is printed within one line of a terminal, however it was wrapped in the file.
fn parse_reason(at: Cursor) -> Result<Option<String>, Error> {
    if at.is_null() {
        return Ok(None);
    }
    let reason = at.text()?.split_whitespace().collect::<Vec<_>>().join(" ");
    if reason.chars().count() > REASON_LENGTH || reason.contains(is_control) {
        let message = format!("a reason is at most {REASON_LENGTH} printable characters");
        return Err(at.error(Flaw::new(message)));
    }
    Ok(Some(reason).filter(|reason| !reason.is_empty()))
}

impl Patterns {
    /// Parses and adds the items of a list, and returns them as they were written.
    fn add_all(
        &mut self,
        items: &[Cursor],
        kind: Kind,
        budget: &mut Budget,
    ) -> Result<Vec<wire::Pattern>, Error> {
        let mut written = Vec::with_capacity(items.len());
        for &item in items {
            if kind == Kind::Commands && item.is_map() {
                let at = item.fields(&REGEX)?.require("regex", "'drop +table'")?;
                self.add_regex(at.text()?, budget).map_err(|flaw| at.error(flaw))?;
                written.push(wire::Pattern::Regex { regex: at.text()?.to_owned() });
            } else {
                self.add(item.text()?, kind, budget).map_err(|flaw| item.error(flaw))?;
                written.push(wire::Pattern::Text(item.text()?.to_owned()));
            }
        }
        Ok(written)
    }

    fn add_regex(&mut self, text: &str, budget: &mut Budget) -> Result<(), Flaw> {
        check_text(text)?;
        budget.regex()?;
        self.commands.push(CommandPattern::parse_regex(text)?);
        Ok(())
    }

    fn add(&mut self, text: &str, kind: Kind, budget: &mut Budget) -> Result<(), Flaw> {
        check_text(text)?;
        if ![Kind::Commands, Kind::Requests, Kind::Settings].contains(&kind) {
            check_single(text)?;
        }
        let before = self.len();
        match kind {
            Kind::Paths(accesses) => {
                self.paths.extend(PathPattern::parse(text)?.into_iter().map(|p| (accesses, p)));
            }
            Kind::Commands => self.commands.extend(CommandPattern::parse(text)?),
            Kind::Destinations => {
                Destination::parse(text)?.into_iter().for_each(|it| self.add_destination(it));
            }
            Kind::Requests => self.requests.extend(HttpPattern::parse(text)?),
            Kind::Settings => self.settings.extend(SettingPattern::parse(text)?),
        }
        budget.patterns(self.len() - before, text.len())
    }

    fn add_destination(&mut self, destination: Destination) {
        match destination {
            Destination::Network(network) => self.networks.push(network),
            Destination::Host(host) => self.hosts.push(host),
            Destination::Socket(path) => self.paths.push((&[Access::Connect], path)),
            Destination::Abstract(name) => self.abstract_names.push(name),
            Destination::Variable(variable) => self.variables.push(variable),
        }
    }

    fn len(&self) -> usize {
        self.paths.len()
            + self.commands.len()
            + self.networks.len()
            + self.hosts.len()
            + self.abstract_names.len()
            + self.variables.len()
            + self.requests.len()
            + self.settings.len()
    }
}

pub fn check_text(text: &str) -> Result<(), Flaw> {
    if text.trim().is_empty() {
        return Err(Flaw::new("this pattern is empty"));
    }
    if text.len() > PATTERN_BYTES {
        return Err(Flaw::new(format!("a pattern may be at most {PATTERN_BYTES} bytes long")));
    }
    if text.contains('\0') {
        return Err(Flaw::new("a pattern with a NUL character can never match"));
    }
    Ok(())
}

/// Catches slips that leave a valid path which nothing has, so that a deny would do nothing.
pub fn check_single(text: &str) -> Result<(), Flaw> {
    if text.ends_with(char::is_whitespace) {
        return Err(Flaw::new("this pattern ends in white space")
            .help("remove it, or write `[ ]` if the name does end in a space"));
    }
    let starts_another = |rest: &str| ["/", "~/", "**/", "${"].iter().any(|s| rest.starts_with(s));
    if text.split(char::is_whitespace).skip(1).any(starts_another) {
        return Err(Flaw::new("this looks like several patterns in one")
            .help("write a list, as in `[\"/a\", \"/b\"]`, or `[ ]` for a space in a name"));
    }
    Ok(())
}
