//! The shape of a policy file, from which both the schema and the flattened text are made.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Action, Change};

/// The JSON Schema of a policy file, for editors.
pub fn schema() -> String {
    format!("{:#}", schemars::schema_for!(File).as_value())
}

/// What a run may read, write, start and reach. The strictest matching rule decides.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "guard policy", deny_unknown_fields)]
pub struct File {
    /// The version of the policy language.
    #[schemars(range(min = 1, max = 1))]
    pub version: u8,
    /// Policies to inherit from: built-in names, or files relative to this one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany<String>")]
    pub extends: Vec<String>,
    /// The ids of inherited rules to drop.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany<String>")]
    pub disable: Vec<String>,
    /// The action for what no rule matches. It is deny unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Defaults>,
    /// How much a run may use. Each key overrides the one inherited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<Limits>,
    /// Which environment variables the command gets. Both lists add to those inherited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<Environment>,
    /// Secrets that a run may use, and never holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<Credential>,
    /// The rules. Their order does not change what is allowed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
    /// What judges the text that goes to and from a model and its tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rails: Vec<serde_json::Value>,
}

/// An action for each kind of request.
#[derive(Serialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Defaults {
    /// For opening and listing.
    pub read: Option<Action>,
    /// For every change to a file.
    pub write: Option<Action>,
    /// For whichever of `read` and `write` is not given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Action>,
    /// For starting programs.
    pub exec: Option<Action>,
    /// For addresses and unix sockets.
    pub connect: Option<Action>,
}

/// An action, and the requests that it applies to.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Rule {
    /// The name that verdicts report. It replaces an inherited rule of the same id.
    pub id: String,
    /// What happens to a request that matches.
    pub action: Action,
    /// Paths that are opened or listed. They start with `/`, `~/`, `**/` or `${workspace}`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany<String>")]
    pub read: Vec<Pattern>,
    /// Paths that are changed in any way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany<String>")]
    pub write: Vec<Pattern>,
    /// Paths for both `read` and `write`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany<String>")]
    pub files: Vec<Pattern>,
    /// Commands, such as `git push --force`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany<Pattern>")]
    pub exec: Vec<Pattern>,
    /// A host name, address, range or `*`, with an optional port; `unix:PATH`; `unix:@NAME`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany<String>")]
    pub connect: Vec<Pattern>,
    /// Requests, as `METHOD HOST[:PORT]/PATH`. One that no rule matches passes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany<String>")]
    pub http: Vec<Pattern>,
    /// Keys that a run sets, as `git:KEY[=VALUE]` or `claude:KEY[=VALUE]`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany<String>")]
    pub settings: Vec<Pattern>,
    /// Patterns of the same kind that this rule leaves to the others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany<Pattern>")]
    pub except: Vec<Pattern>,
    /// A name that marks the whole run once this rule lets something through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The rule applies only if this holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<Condition>,
    /// The rule does not apply if this holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unless: Option<Condition>,
    /// What it matches can be undone, so it applies only where undo is off.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undoable: bool,
    /// Its refusals are recorded, and not printed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub quiet: bool,
    /// Shown to the agent when it is refused, and kept in the record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Rule {
    /// One with nothing else in it yet.
    pub fn new(id: String, action: Action) -> Self {
        let [read, write, files, exec, connect, http, settings, except] = Default::default();
        let (label, when, unless, undoable, quiet, reason) = Default::default();
        Self {
            id,
            action,
            read,
            write,
            files,
            exec,
            connect,
            http,
            settings,
            except,
            label,
            when,
            unless,
            undoable,
            quiet,
            reason,
        }
    }
}

/// A secret that the run gets a placeholder for, and that its own hosts get in its place.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Credential {
    /// Its name. It replaces an inherited credential of the same id.
    pub id: String,
    /// Where its value comes from.
    pub from: SecretSource,
    /// Host names, each with a port or else 443.
    #[schemars(with = "OneOrMany<String>")]
    pub hosts: Vec<String>,
    /// The environment variable that holds the placeholder: else that of `from`, or the id in capitals.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
}

/// Where a secret is had, when a run starts.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SecretSource {
    /// An environment variable.
    Env(String),
    /// A file that holds nothing else.
    File(String),
    /// A command that prints it, which runs outside the run.
    Command(#[schemars(with = "OneOrMany<String>")] Vec<String>),
}

/// Environment variables, by their names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Environment {
    /// Those to leave out. With `${secrets}`, all that look like secrets get placeholders.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany<String>")]
    pub hide: Vec<String>,
    /// Those to pass on all the same.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany<String>")]
    pub keep: Vec<String>,
}

/// Something about the caller or its run. If several keys are given, all must hold.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Condition {
    /// The caller's real file has one of these paths or names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany<String>")]
    pub program: Vec<String>,
    /// The run has one of these labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany<String>")]
    pub label: Vec<String>,
    /// The write or the command is of one of these sorts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany<Change>")]
    pub change: Vec<Change>,
}

/// How much a run may use.
#[derive(Serialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Limits {
    /// How long it may last, such as `90s` or `1h30m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// How many processes it may have at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub processes: Option<u64>,
    /// Its memory, such as `8GiB`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Size>")]
    pub memory: Option<String>,
    /// How many processors' worth of time it gets.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.01))]
    pub cpus: Option<f64>,
    /// How much it may add to files, such as `10GiB`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Size>")]
    pub new_bytes: Option<String>,
    /// How many connections it may open in a minute.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub connections_per_minute: Option<u64>,
}

/// A number of bytes, with or without a unit.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "it only describes the schema")]
enum Size {
    WithUnit(String),
    Bytes(u64),
}

/// A pattern as it is written.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum Pattern {
    /// A path, a command or a destination.
    Text(String),
    /// A command, by regular expression.
    Regex {
        /// Searched for in the program's name and arguments, joined by spaces.
        regex: String,
    },
}

/// One value, or a list of them.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "it only describes the schema")]
enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}
