//! The real values behind a run's placeholders. They stay in the supervisor's memory.

mod displaced;
mod environment;
mod files;
mod hints;
mod moved;
mod storage;
mod survey;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, Once, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use guard_host::secrets::{Binding, Endpoints, Finder, Found, Scope, is_distinct, is_model_api};
use guard_host::{Source, user_state};
use guard_policy::{Credential, Document, SecretSource};
use guard_rail::{Detector, Detectors, Finding, Masks, Secrets};
use guard_text::say;

pub use self::environment::Variables;
pub(crate) use self::storage::open_real;
pub use self::storage::{read_held, read_real, replace_file};

/// The id of the questions on what a login that was found is lent for.
pub const LENDING_RULE: &str = "lent-logins";

/// One value, as a file or a variable has it.
#[derive(Clone)]
pub struct Secret {
    /// Those that it has gone by.
    pub names: Vec<String>,
    pub real: String,
    pub placeholder: String,
    /// The same two as a program sends them, once it has undone a file's escapes.
    pub real_login: String,
    pub placeholder_login: String,
    pub bindings: Vec<Binding>,
    /// Those of the policy that it is the value of.
    credentials: Vec<Credential>,
    is_variable: bool,
    /// Whether the run has got the placeholder.
    was_given: bool,
}

impl Secret {
    /// Whether a host may be sent it.
    pub fn is_for(&self, host: &str, port: u16) -> bool {
        self.limits(host, port).is_none_or(|it| !it.is_empty())
    }

    /// What it is lent for on a host. `None` if the policy lends it there, which sets no limit.
    pub fn limits(&self, host: &str, port: u16) -> Option<Vec<Scope>> {
        let scopes = self.bindings.iter().filter(|it| it.holds(host, port)).map(|it| it.scope);
        (!self.credentials.iter().any(|it| it.is_for(host, port))).then(|| scopes.collect())
    }

    fn is_lent(&self) -> bool {
        !self.bindings.is_empty() || !self.credentials.is_empty()
    }
}

pub struct Vault {
    finder: Finder,
    home: PathBuf,
    workspace: PathBuf,
    credentials: Vec<Credential>,
    masks: OnceLock<Masks>,
    displaced: OnceLock<Vec<displaced::Original>>,
    /// The files in which logins are looked for before the first connection.
    login_files: Vec<PathBuf>,
    surveyed: Once,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    secrets: Vec<Arc<Secret>>,
    by_real: HashMap<String, usize>,
    placeholders: HashSet<String>,
    /// By real path, the secrets that have been in each file.
    origins: HashMap<PathBuf, BTreeSet<usize>>,
    /// Those of these files that the run has set out to change.
    changed: HashSet<PathBuf>,
    /// By real path, the values that a gateway has masked.
    masked: HashMap<PathBuf, HashSet<Vec<u8>>>,
    /// The values that the run has written itself, and so gets as they are.
    own: HashSet<String>,
    /// The user's secrets that the run gets as they are, each with its name.
    kept: HashMap<String, String>,
    /// What git has staged for a file with these contents.
    staged: HashMap<blake3::Hash, Arc<[u8]>>,
    /// What finds the secrets, and what finds the kept ones too. They are made again after a change.
    detectors: [Option<Arc<Secrets>>; 2],
    hints: hints::Told,
}

impl State {
    fn keep(&mut self, name: &str, value: &str) {
        if !self.kept.contains_key(value) {
            self.kept.insert(value.into(), name.into());
            self.detectors[1] = None;
        }
    }

    fn detector(&mut self, for_models: bool) -> Arc<Secrets> {
        let Self { detectors, secrets, kept, .. } = self;
        let make = || {
            let hidden = secrets
                .iter()
                .flat_map(|it| [(&it.real, &it.names[0]), (&it.real_login, &it.names[0])]);
            let all =
                hidden.chain(kept.iter().filter(|_| for_models)).filter(|it| is_distinct(it.0));
            // In a file, a kind says whose a token is.
            let named =
                all.map(|(value, name)| (if for_models { &**name } else { "secret" }, &**value));
            Arc::new(Secrets::new().knowing(named).unwrap_or_default())
        };
        detectors[usize::from(for_models)].get_or_insert_with(make).clone()
    }
}

impl Vault {
    pub fn new(source: &Source, document: &Document, endpoints: Endpoints) -> Self {
        let named = source.machine.registries.of_cargo().collect();
        Self {
            finder: Finder { document: Some(document.clone()), endpoints, named },
            home: source.home().into(),
            workspace: source.workspace().into(),
            credentials: document.credentials().into(),
            masks: OnceLock::new(),
            displaced: OnceLock::new(),
            login_files: survey::login_files(source),
            surveyed: Once::new(),
            state: Mutex::default(),
        }
    }

    /// What makes the placeholders, and the gateway's masks.
    pub fn masks(&self) -> &Masks {
        self.masks.get_or_init(|| {
            let masks = user_state::mask_key(&self.home).map(|key| Masks::with_key(&key));
            let for_now = |error| {
                say!("placeholders and masks will differ in the next run: {error:#}");
                Masks::random()
            };
            masks.unwrap_or_else(for_now).reversible()
        })
    }

    pub fn endpoints(&self) -> &Endpoints {
        &self.finder.endpoints
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Those that a host may be sent.
    pub fn lent_to(&self, host: &str, port: u16) -> Vec<Arc<Secret>> {
        self.state().secrets.iter().filter(|it| it.is_for(host, port)).cloned().collect()
    }

    /// Whether a host has a credential, even one whose value is missing.
    pub fn has_credential(&self, host: &str, port: u16) -> bool {
        self.credentials.iter().any(|it| it.is_for(host, port))
            || self.state().secrets.iter().any(|it| it.is_for(host, port))
    }

    /// Whether a secret that was found is for this host, or it is a model API, on any port.
    pub fn names(&self, host: &str) -> bool {
        is_model_api(host) || self.has_site(|it| it.names(host))
    }

    /// Whether it is a well-known one, or one that the user has named.
    pub fn is_model_api(&self, host: &str, port: u16) -> bool {
        port == 443 && is_model_api(host)
            || self.has_site(|it| it.scope == Scope::Model && it.holds(host, port))
    }

    fn has_site(&self, fits: impl Fn(&Binding) -> bool) -> bool {
        self.endpoints().sites().any(&fits)
            || self.state().secrets.iter().flat_map(|it| &it.bindings).any(&fits)
    }

    /// Whether this is a login of the user's own that the run was given as it is.
    pub fn is_kept(&self, login: &str) -> bool {
        self.state().kept.keys().any(|it| it == login || is_distinct(login) && it.contains(login))
    }

    /// What `detect: secrets` means in this run: the exact values too, and no placeholder.
    pub fn detectors(self: &Arc<Self>) -> Detectors {
        ForModels(self.clone()).into()
    }

    fn is_placeholder(&self, state: &State, value: &str) -> bool {
        state.placeholders.contains(value)
            || self.masks().is_placeholder(value.as_bytes())
            || self.displaced().iter().any(|it| it.placeholder == value)
    }

    /// Returns its index. `form` is what its placeholder is modelled on.
    /// A short one is chosen so that it stands for nothing else, in the text `around` it either.
    fn add(
        &self,
        state: &mut State,
        (real, form): (&str, &str),
        found: &Found,
        around: &str,
    ) -> usize {
        let index = state.by_real.get(real).copied().unwrap_or_else(|| {
            let mut secret = self.make((real, form), found);
            let is_taken =
                |it: &str| it.len() < 8 && (state.placeholders.contains(it) || around.contains(it));
            for attempt in 0..100 {
                if is_taken(&secret.placeholder) {
                    secret = self.make((real, &format!("{form}{attempt}")), found);
                }
            }
            state
                .placeholders
                .extend([secret.placeholder.clone(), secret.placeholder_login.clone()]);
            state.by_real.insert(real.into(), state.secrets.len());
            state.secrets.push(secret.into());
            state.detectors = Default::default();
            state.secrets.len() - 1
        });
        let secret = Arc::make_mut(&mut state.secrets[index]);
        let is_source = |it: &&Credential| matches!(it.source(), SecretSource::Env(name) if *name == found.name);
        add_new(&mut secret.names, [&found.name]);
        add_new(&mut secret.bindings, &found.bindings);
        add_new(&mut secret.credentials, self.credentials.iter().filter(is_source));
        index
    }

    fn make(&self, (real, form): (&str, &str), found: &Found) -> Secret {
        let placeholder_of =
            |value: &str| guard_text::text(&self.masks().placeholder(value.as_bytes()));
        // npm decodes this one before it sends it.
        let decoded = (found.name == "_password")
            .then(|| String::from_utf8(BASE64_STANDARD.decode(real).ok()?).ok())
            .flatten();
        let placeholder_login = placeholder_of(decoded.as_deref().unwrap_or(form));
        Secret {
            names: Vec::new(),
            real: real.into(),
            placeholder: if decoded.is_some() {
                BASE64_STANDARD.encode(&placeholder_login)
            } else {
                placeholder_login.clone()
            },
            real_login: decoded.or(found.unescaped.clone()).unwrap_or(real.into()),
            placeholder_login,
            bindings: Vec::new(),
            credentials: Vec::new(),
            is_variable: false,
            was_given: false,
        }
    }
}

fn add_new<'a, T: Clone + PartialEq + 'a>(
    list: &mut Vec<T>,
    items: impl IntoIterator<Item = &'a T>,
) {
    for item in items {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}

/// A text with others in some places, which are in order and do not overlap.
fn spliced<'a>(text: &str, changes: impl IntoIterator<Item = (Range<usize>, &'a str)>) -> String {
    let (mut out, mut done) = (String::with_capacity(text.len()), 0);
    for (span, new) in changes {
        out.extend([&text[done..span.start], new]);
        done = span.end;
    }
    out + &text[done..]
}

/// Finds what is known at the moment of each search.
struct ForModels(Arc<Vault>);

impl ForModels {
    fn now(&self) -> Arc<Secrets> {
        self.0.state().detector(true)
    }
}

impl Detector for ForModels {
    fn find(&self, text: &[u8], starts: Range<usize>, found: &mut Vec<Finding>) -> usize {
        let before = found.len();
        let next = self.now().find(text, starts, found);
        let is_placeholder = |it: &mut Finding| {
            let (value, state) =
                (String::from_utf8_lossy(&text[it.span.clone()]), &mut *self.0.state());
            state.hints.exposed.extend(state.by_real.get(&*value));
            self.0.is_placeholder(state, &value)
        };
        found.extract_if(before.., is_placeholder).for_each(drop);
        next
    }

    fn open_from(&self, text: &[u8], from: usize) -> usize {
        self.now().open_from(text, from)
    }

    fn kind_by_name(&self, name: &str, value: &[u8]) -> Option<&'static str> {
        let kind = Secrets::new().kind_by_name(name, value)?;
        (!self.0.is_placeholder(&self.0.state(), &String::from_utf8_lossy(value))).then_some(kind)
    }
}
