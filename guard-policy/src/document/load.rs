//! Follows `extends`, and folds the files into one list of rules.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use guard_common::address::MAX_ENTRIES;
use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Fields, Keys};
use super::environment::Environment;
use super::source::{Origin, Source};
use super::{
    Credential, Defaults, Document, Layers, Limits, Outline, Rail, Replacement, Rule, VERSION,
    built_in, condition, yaml,
};
use crate::Action;
use crate::error::{Error, Flaw};
use crate::limits::{Budget, FILES, SOURCE_BYTES};

pub const POLICY: Keys = Keys {
    of: "a policy",
    known: &[
        "version",
        "extends",
        "disable",
        "default",
        "limits",
        "env",
        "credentials",
        "rules",
        "rails",
    ],
};
pub const DEFAULT: Keys =
    Keys { of: "`default`", known: &["read", "write", "files", "exec", "connect"] };

/// The ids that a file defines or inherits, whether or not they are disabled.
type Ids = BTreeSet<String>;

/// Applies each file once, after all that it extends.
#[derive(Default)]
pub struct Loader {
    pub home: PathBuf,
    pub budget: Budget,
    bytes_read: usize,
    /// Every file met so far. The ids are `None` while it is still being read.
    pub met: Vec<(Origin, Option<Ids>)>,
    pub files: Vec<PathBuf>,
    pub defaults: Defaults,
    pub limits: Limits,
    pub environment: Environment,
    /// The profile that is to follow `default`, and then the one that has.
    profile: [Option<String>; 2],
    pub ignored: Vec<String>,
    replacements: Vec<Replacement>,
    /// The files that have been applied, by their position in `met`.
    pub sources: FxHashMap<usize, Source>,
    /// A disabled rule leaves a gap, so that the positions in `by_id` stay true. Each rule from a
    /// file has that one's position in `met`.
    pub rules: Vec<Option<(Rule, Option<usize>)>>,
    pub by_id: FxHashMap<String, usize>,
    pub rails: Vec<Rail>,
    pub credentials: Vec<Credential>,
    address_entries: usize,
}

/// Loads the policy `name` and all that it extends.
pub fn load(name: &Path, home: &Path, layers: &Layers) -> Result<Document, Error> {
    let profile = [layers.profile.map(str::to_owned), None];
    let mut loader = Loader { home: home.to_owned(), profile, ..Loader::default() };
    let (origin, path) = match layers.draft {
        Some(_) => (Origin::File(name.canonicalize().unwrap_or(name.into())), name.into()),
        None => Origin::find(name, Path::new(""), home)?,
    };
    let bytes = layers.draft.map_or_else(|| loader.read(&origin), |text| Ok(text.into()))?;
    loader.apply(origin, &path, &bytes)?;
    loader.add_layers(layers)?;
    let Loader { files, defaults, limits, environment, ignored, sources, rules, rails, .. } =
        loader;
    let (rules, origins): (Vec<Rule>, Vec<_>) = rules.into_iter().flatten().unzip();
    condition::check_all(&rules, |rule, span, flaw| match origins[rule] {
        Some(file) => sources[&file].error(span, flaw),
        None => flaw.into(),
    })?;
    let ([_, profile], credentials) = (loader.profile, loader.credentials);
    Ok(Document {
        files,
        limits,
        environment,
        profile,
        ignored,
        replacements: loader.replacements,
        defaults,
        rules: rules.into(),
        rails,
        credentials,
    })
}

impl Loader {
    pub fn read(&mut self, origin: &Origin) -> Result<Vec<u8>, Flaw> {
        if self.met.len() == FILES {
            return Err(Flaw::new(format!("a policy may be made of at most {FILES} files")));
        }
        let bytes = origin.read(SOURCE_BYTES.saturating_sub(self.bytes_read))?;
        self.bytes_read += bytes.len();
        Ok(bytes)
    }

    fn apply(&mut self, origin: Origin, path: &Path, bytes: &[u8]) -> Result<Ids, Error> {
        let source = Source::decode(path, bytes)?;
        let tree = built_in::tree(&source.text).map_or_else(|| yaml::parse(&source), Ok)?;
        let top = Cursor::new(&source, &tree);
        if top.is_null() {
            let flaw = Flaw::new(format!("the policy `{}` is empty", source.name));
            return Err(flaw.help("start it with `version: 1` and `extends: [default]`").into());
        }
        let fields = top.fields(&POLICY)?;
        check_version(fields.require("version", "1")?)?;

        let index = self.met.len();
        self.files.extend(origin.absolute(path));
        self.met.push((origin.clone(), None));
        let mut ids = Ids::new();
        for parent in fields.items("extends") {
            ids.append(&mut self.extend(parent, origin.folder())?);
        }
        let mut in_force = ids.clone();
        for id in fields.items("disable") {
            self.disable(id, &ids)?;
            in_force.remove(id.text()?);
        }
        if !matches!(origin, Origin::BuiltIn(_)) {
            self.note_replacements(&fields, &in_force, &source.name);
        }
        if let Some(defaults) = fields.get("default") {
            self.set_defaults(&defaults.fields(&DEFAULT)?)?;
        }
        if let Some(limits) = fields.get("limits") {
            self.limits.apply(limits)?;
        }
        if let Some(env) = fields.get("env") {
            self.environment.apply(env, true, &mut self.budget)?;
        }
        let mut lent = Ids::new();
        for at in fields.items("credentials") {
            let credential = Credential::parse(at, &mut self.budget)?;
            let id = credential.id();
            if !lent.insert(id.to_owned()) {
                return Err(at.error(Flaw::new(format!("two credentials have the id `{id}`"))));
            }
            self.credentials.retain(|earlier| earlier.id() != id);
            self.credentials.push(credential);
        }
        ids.append(&mut lent);
        let name: Arc<str> = source.name.as_str().into();
        for (mut rule, at) in self.parse_rules(&fields.items("rules"))? {
            let id = rule.written.id.clone();
            rule.file = Some(name.clone());
            self.put(&id, Some((rule, Some(index))));
            self.check_addresses().map_err(|flaw| at.error(flaw))?;
            ids.insert(id);
        }
        for rail in self.parse_rails(&fields.items("rails"), &source, origin.folder().to_owned())? {
            ids.insert(rail.id.clone());
            match self.rails.iter_mut().find(|earlier| earlier.id == rail.id) {
                Some(earlier) => *earlier = rail,
                None => self.rails.push(rail),
            }
        }
        self.sources.insert(index, source);
        let is_default = path == Path::new(built_in::DEFAULT);
        if is_default {
            ids.extend(built_in::ids_in_profiles().map(str::to_owned));
        }
        self.met[index].1 = Some(ids.clone());
        if is_default {
            self.apply_profile()?;
        }
        Ok(ids)
    }

    /// Notes the rules and rails of a file that have the id of one which it inherits.
    fn note_replacements(&mut self, fields: &Fields, inherited: &Ids, file: &str) {
        for item in [fields.items("rules"), fields.items("rails")].concat() {
            let Some(at) = item.entry("id").map(|it| it.1) else { continue };
            let Some(id) = at.text().ok().filter(|it| inherited.contains(*it)) else { continue };
            let former = match self.by_id.get(id).map(|it| &self.rules[*it]) {
                Some(None) => continue,
                Some(Some((rule, _))) => Some(Outline::of(rule)),
                None => None,
            };
            let is_rail = self.rails.iter().any(|it| it.id == id);
            let (id, file) = (id.to_owned(), file.to_owned());
            self.replacements.push(Replacement { id, file, line: at.line(), former, is_rail });
        }
    }

    fn apply_profile(&mut self) -> Result<(), Error> {
        let Some(name) = self.profile[0].take() else { return Ok(()) };
        let (origin, path) = Origin::find(Path::new(&name), Path::new(""), &self.home)?;
        self.profile[1] = Some(name);
        if self.met.iter().all(|(known, _)| *known != origin) {
            let bytes = self.read(&origin)?;
            self.apply(origin, &path, &bytes)?;
        }
        Ok(())
    }

    fn extend(&mut self, at: Cursor, folder: &Path) -> Result<Ids, Error> {
        let name = at.text()?;
        let found = Origin::find(Path::new(name), folder, &self.home);
        let (origin, path) = found.map_err(|flaw| at.error(flaw))?;
        match self.met.iter().find(|(known, _)| *known == origin) {
            Some((_, Some(ids))) => {
                self.files.extend(origin.absolute(&path).filter(|p| !self.files.contains(p)));
                Ok(ids.clone())
            }
            Some((_, None)) => {
                let flaw = Flaw::new(format!("`{name}` extends itself, in a cycle through here"));
                Err(at.error(flaw.help("move what the files share to one that extends neither")))
            }
            None if matches!(origin, Origin::Stream(_)) => {
                Err(at.error(Flaw::new(format!("`{name}` is not a regular file"))))
            }
            None => {
                let bytes = self.read(&origin).map_err(|flaw| at.error(flaw))?;
                self.apply(origin, &path, &bytes)
            }
        }
    }

    fn disable(&mut self, at: Cursor, inherited: &Ids) -> Result<(), Error> {
        let id = at.text()?;
        if !inherited.contains(id) {
            let flaw = Flaw::new(format!("no inherited rule has the id `{id}`"))
                .help("`disable` drops rules of the policies that `extends` names");
            return Err(at.error(flaw.suggest(id, inherited.iter().map(String::as_str))));
        }
        self.put(id, None);
        self.rails.retain(|rail| rail.id != id);
        self.credentials.retain(|credential| credential.id() != id);
        Ok(())
    }

    pub fn set_defaults(&mut self, fields: &Fields) -> Result<(), Error> {
        let action = |key| match fields.get(key).map(Cursor::action).transpose()? {
            Some(Action::Redact) => {
                let flaw = Flaw::new("`redact` cannot be a default");
                Err(fields.error(key, flaw.help("write a rule that names the files")))
            }
            other => Ok(other),
        };
        let (files, inherited) = (action("files")?, self.defaults);
        self.defaults = Defaults {
            read: action("read")?.or(files).unwrap_or(inherited.read),
            write: action("write")?.or(files).unwrap_or(inherited.write),
            exec: action("exec")?.unwrap_or(inherited.exec),
            connect: action("connect")?.unwrap_or(inherited.connect),
        };
        Ok(())
    }

    /// Reads the rules of one file, each with the place of its id.
    pub fn parse_rules<'a>(
        &mut self,
        items: &[Cursor<'a>],
    ) -> Result<Vec<(Rule, Cursor<'a>)>, Error> {
        let mut places: FxHashMap<&str, Cursor> = FxHashMap::default();
        let parse = |item: &Cursor<'a>| {
            let (rule, at) = Rule::parse(*item, &mut self.budget)?;
            let id = at.text()?;
            if let Some(first) = places.insert(id, at) {
                let help =
                    format!("rename this rule, or join it to the one on line {}", first.line());
                return Err(at.error(Flaw::new(format!("two rules have the id `{id}`")).help(help)));
            }
            Ok((rule, at))
        };
        items.iter().map(parse).collect()
    }

    /// Adds a rule that replaces none, whatever its id.
    pub fn append(&mut self, rule: Rule, file: Option<usize>) -> Result<(), Flaw> {
        self.address_entries += rule.address_entries();
        self.rules.push(Some((rule, file)));
        self.check_addresses()
    }

    fn check_addresses(&self) -> Result<(), Flaw> {
        // The default takes the last entry.
        if self.address_entries >= MAX_ENTRIES {
            let message = format!("a policy may hold at most {} addresses", MAX_ENTRIES - 1);
            return Err(Flaw::new(message).help("join neighbours into ranges"));
        }
        Ok(())
    }

    /// Sets the rule with this id, in the position of any earlier one.
    pub fn put(&mut self, id: &str, rule: Option<(Rule, Option<usize>)>) {
        let entries = |rule: &Option<(Rule, Option<usize>)>| {
            rule.as_ref().map_or(0, |(rule, _)| rule.address_entries())
        };
        let position = *self.by_id.entry(id.to_owned()).or_insert_with(|| {
            self.rules.push(None);
            self.rules.len() - 1
        });
        self.address_entries -= entries(&self.rules[position]);
        self.address_entries += entries(&rule);
        self.rules[position] = rule;
    }
}

pub fn check_version(at: Cursor) -> Result<(), Error> {
    match at.text()? {
        version if version.parse() == Ok(VERSION) => Ok(()),
        version => {
            let flaw = Flaw::unsupported(format_args!("policy version `{version}`"));
            Err(at.error(flaw.help(format!("write `version: {VERSION}`"))))
        }
    }
}
