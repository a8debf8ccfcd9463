//! What one run puts on top of its policy: flags, and the project's own file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::cursor::{Cursor, Fields};
use super::load::{DEFAULT, Loader, POLICY, check_version};
use super::source::{Origin, Source};
use super::{Allowance, Credential, Limits, Rule, built_in, yaml};
use crate::Action;
use crate::error::{Error, Flaw};
use crate::limits::Budget;

/// What is added to a policy for one run.
#[derive(Clone, Debug, Default)]
pub struct Layers<'a> {
    /// One of the [`profiles`](crate::profiles). It follows the built-in `default`, so a policy
    /// that does not extend that one gets none.
    pub profile: Option<&'a str>,
    /// The ids of rules to drop.
    pub disable: &'a [String],
    /// Exceptions to add to rules, each as `RULE=PATTERN`.
    pub except: &'a [String],
    /// What `guard allow` has stored.
    pub allowances: &'a [Allowance],
    /// Path patterns to allow reading.
    pub allow_read: &'a [String],
    /// Path patterns to allow reading and writing.
    pub allow_write: &'a [String],
    /// Destination patterns to allow.
    pub allow_connect: &'a [String],
    /// Path patterns to allow reading, for the certificates that the run is told to trust.
    pub certificates: &'a [String],
    /// Credentials, each as `NAME=HOST`.
    pub lend: &'a [String],
    /// The names of environment variables to keep.
    pub keep_env: &'a [String],
    /// Whether what no rule matches goes ahead, flagged.
    pub learns: bool,
    /// The absolute paths of files that are applied last, and can only tighten. In each,
    /// `${workspace}` is the folder that holds it.
    pub projects: &'a [PathBuf],
    /// Text to read in place of the policy's file, which then need not exist.
    pub draft: Option<&'a str>,
}

/// Gives rules an allowance's exceptions, and returns its own rule.
pub(super) fn allow<'a>(
    rules: impl Iterator<Item = &'a mut Rule>,
    Allowance { kind, pattern, except }: &Allowance,
    budget: &mut Budget,
) -> Result<Rule, Flaw> {
    const ID: &str = "guard allow";
    let own = Rule::of_flag((ID, Action::Allow), kind.key(), std::slice::from_ref(pattern), budget);
    let own = own.map_err(|flaw| flaw.about(ID))?;
    for rule in rules.filter(|it| it.project.is_none() && except.contains(&it.written.id)) {
        rule.add_exception(pattern, budget).map_err(|flaw| flaw.about(ID))?;
    }
    Ok(own)
}

impl Loader {
    pub(super) fn add_layers(&mut self, layers: &Layers) -> Result<(), Error> {
        let has_project = !layers.projects.is_empty();
        for id in layers.disable {
            if self.rails.extract_if(.., |rail| rail.id == *id).count() == 0 {
                self.expect_rule("--disable", id, has_project)?;
            }
            self.put(id, None);
        }
        for flag in layers.except {
            let (id, pattern) =
                flag.split_once('=').ok_or_else(|| Flaw::new("--except takes RULE=PATTERN"))?;
            self.expect_rule("--except", id, has_project)?;
            for (rule, _) in self.rules.iter_mut().flatten().filter(|it| it.0.written.id == id) {
                rule.add_exception(pattern, &mut self.budget).map_err(|it| it.about("--except"))?;
            }
        }
        for allowance in layers.allowances {
            let rules = self.rules.iter_mut().flatten().map(|it| &mut it.0);
            let rule = allow(rules, allowance, &mut self.budget)?;
            self.append(rule, None)?;
        }
        for (flag, key, patterns) in [
            ("--allow-read", "read", layers.allow_read),
            ("--allow-write", "files", layers.allow_write),
            ("--allow-connect", "connect", layers.allow_connect),
            ("--certificates", "read", layers.certificates),
        ] {
            if !patterns.is_empty() {
                let rule = Rule::of_flag((flag, Action::Allow), key, patterns, &mut self.budget);
                self.append(rule.map_err(|flaw| flaw.about(flag))?, None)?;
            }
        }
        for flag in layers.lend {
            let credential = Credential::of_flag(flag, &mut self.budget);
            self.credentials.push(credential.map_err(|flaw| flaw.about("--lend"))?);
        }
        for name in layers.keep_env {
            self.environment.keep(name, &mut self.budget).map_err(|it| it.about("--keep-env"))?;
        }
        if layers.learns {
            self.defaults.each().into_iter().for_each(|it| *it = Action::Alert.min(*it));
        }
        layers.projects.iter().try_for_each(|path| self.tighten(path))
    }

    fn expect_rule(&self, flag: &str, id: &str, has_project: bool) -> Result<(), Flaw> {
        let mut ids: Vec<&str> = self.by_id.keys().map(String::as_str).collect();
        ids.sort_unstable();
        match ids.contains(&id) {
            true => Ok(()),
            false => {
                let apart = if has_project {
                    " that a flag can lift. A project's .guard.yaml always applies"
                } else {
                    ""
                };
                Err(Flaw::new(format!("{flag}: the policy has no rule `{id}`{apart}"))
                    .suggest(id, ids))
            }
        }
    }

    /// Applies all of a file that makes the policy stricter, and takes note of the rest.
    fn tighten(&mut self, path: &Path) -> Result<(), Error> {
        let folder = path.parent().unwrap_or(path).to_owned();
        let (origin, path) = Origin::find(path, Path::new(""), &self.home)?;
        if !matches!(origin, Origin::File(_)) {
            return Err(Flaw::new(format!("`{}` is not a regular file", path.display())).into());
        }
        if self.met.iter().any(|(known, _)| *known == origin) {
            return Ok(());
        }
        let source = Source::decode(&path, &self.read(&origin)?)?;
        let tree = yaml::parse(&source)?;
        let top = Cursor::new(&source, &tree);
        self.files.extend(origin.absolute(&path));
        if top.is_null() {
            return Ok(());
        }
        let fields = top.fields(&POLICY)?;
        check_version(fields.require("version", "1")?)?;
        for parent in fields.items("extends") {
            if parent.text()? != built_in::DEFAULT {
                let flaw = Flaw::new("a project's policy cannot extend another");
                return Err(parent.error(flaw.help("it goes on top of whichever policy is in use")));
            }
        }
        let mut ignored: Vec<_> = fields.items("disable");
        ignored.extend(fields.items("credentials"));
        ignored.extend(self.tighten_defaults(&fields)?);
        if let Some(at) = fields.get("limits") {
            let mut own = Limits::default();
            own.apply(at)?;
            self.limits = self.limits.lowest(own);
        }
        if let Some(at) = fields.get("env") {
            ignored.extend(self.environment.apply(at, false, &mut self.budget)?);
        }
        let index = self.met.len();
        self.met.push((origin, None));
        let clauses = self.rules.iter().flatten().flat_map(|(rule, _)| rule.clauses());
        let tested: Vec<String> = clauses.flat_map(|it| it.written.label.clone()).collect();
        for (mut rule, at) in self.parse_rules(&fields.items("rules"))? {
            if rule.written.label.as_ref().is_some_and(|label| tested.contains(label)) {
                let flaw = Flaw::new("the policy in use has conditions on this rule's label");
                return Err(at.error(flaw.help("give the project's label another name")));
            }
            if rule.written.action == Action::Allow && rule.written.label.is_none() {
                ignored.push(at);
                continue;
            }
            rule.project = Some(folder.clone());
            self.append(rule, Some(index)).map_err(|flaw| at.error(flaw))?;
        }
        let items = fields.items("rails");
        for (mut rail, at) in self.parse_rails(&items, &source, folder)?.into_iter().zip(items) {
            // Else it could rewrite a message before the user's rails see it, or a call after them.
            if let Some((key, _)) = at.entry("priority").or(at.entry("replacement")) {
                let flaw = Flaw::new("a project's rails run last, and write only masks");
                return Err(key.error(flaw.help("remove this key")));
            }
            rail.value["priority"] = i64::MIN.into();
            self.rails.push(rail);
        }
        let lines: BTreeSet<usize> = ignored.into_iter().map(Cursor::line).collect();
        self.ignored.extend(lines.iter().map(|line| format!("{}:{line}", source.name)));
        self.sources.insert(index, source);
        Ok(())
    }

    /// Returns the place of the defaults, if one of them would loosen.
    fn tighten_defaults<'a>(&mut self, fields: &Fields<'a>) -> Result<Option<Cursor<'a>>, Error> {
        let Some(at) = fields.get("default") else { return Ok(None) };
        let mut before = self.defaults;
        self.set_defaults(&at.fields(&DEFAULT)?)?;
        let mut loosens = false;
        for (new, old) in self.defaults.each().into_iter().zip(before.each()) {
            loosens |= *new < *old;
            *new = (*old).max(*new);
        }
        Ok(loosens.then_some(at))
    }
}
