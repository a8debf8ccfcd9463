//! The requests of any tool, by the names and shapes of its arguments.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use guard_policy::Access::{Read, Write};
use guard_text::{is_listed, words_of};
use serde_json::{Map, Value};

use super::requests::{Request, Scope};

/// A tool with a word that starts so, in its name or its action, changes the files that it is given.
const CHANGES: &str = "write edit create move rename delete remove append save replace insert \
    patch mkdir download screenshot update modif put overwrite truncate touch chmod unlink erase";
/// A tool with such a word in its name gives its `command` to a shell.
const RUNS: &str = "shell bash terminal process exec execute ssh command cmd run";
/// A path under a name with such a word is written.
const OUTPUTS: &str = "out output dest destination dst save";
const WEB: &str = "http https ws wss file";
/// The fields that say where the relative paths beside them start.
const BASES: &str = "cwd workdir workingdir workingdirectory root rootdir basedir localdir dir \
    directory folder";
/// How long such a folder may be, since each path gets a copy of it.
const MAX_BASE: usize = 1024;
const MAX_REQUESTS: usize = 10_000;

/// What a field holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Path,
    Output,
    Glob,
    Command,
    Url,
    /// A URL or a host, or else a name that only its server knows.
    Resource,
    Prose,
    Unknown,
}

/// A name's last word says what it holds.
fn role(key: &str) -> Role {
    let words = words_of(key);
    let mut singular = words.iter().rev().map(|it| it.strip_suffix('s').unwrap_or(it));
    let path =
        if words.iter().any(|it| is_listed(OUTPUTS, it)) { Role::Output } else { Role::Path };
    match (singular.next().unwrap_or_default(), singular.next()) {
        ("path" | "file" | "filepath" | "filename" | "attachment", _)
        | ("dir" | "directory" | "directorie" | "folder" | "root" | "cwd" | "workdir", _)
        | ("name", Some("file"))
        | ("source" | "src" | "destination" | "dest" | "dst", None) => path,
        ("glob", None | Some("file" | "include")) => Role::Glob,
        ("command" | "cmd" | "argv", _) | ("line", Some("command")) => Role::Command,
        ("url", _) => Role::Url,
        ("uri" | "href" | "link" | "endpoint" | "host" | "hostname", _) => Role::Resource,
        ("text" | "content" | "body" | "message" | "prompt" | "description" | "title", _)
        | ("query" | "pattern" | "regex" | "string" | "str" | "summary" | "caption", _) => {
            Role::Prose
        }
        _ => Role::Unknown,
    }
}

/// A list of words as a shell's command line.
pub fn quoted(list: &Value) -> Option<String> {
    let words: Vec<_> = list.as_array()?.iter().filter_map(Value::as_str).collect();
    Some(guard_text::quote_all(&words))
}

pub struct Tool {
    scope: Scope,
    changes: bool,
    runs: bool,
    inert: &'static [&'static str],
    found: Vec<(Request, Scope)>,
}

impl Tool {
    /// Fields with a name that is `inert` are passed over.
    pub fn new(name: &str, input: &Value, scope: Scope, inert: &'static [&'static str]) -> Self {
        // An MCP tool's name comes after its server's.
        let mut verbs = words_of(name.rsplit("__").next().unwrap_or(name));
        let runs = scope == Scope::Local || verbs.iter().any(|it| is_listed(RUNS, it));
        // What the agents' own tools do by their action is done on the provider's servers.
        if scope != Scope::Local {
            let actions = ["action", "command", "method", "operation"].map(|key| &input[key]);
            let actions = actions.into_iter().filter_map(Value::as_str);
            verbs.extend(
                actions.filter(|it| it.len() <= 32 && !it.contains(' ')).flat_map(words_of),
            );
        }
        let changes = verbs.iter().any(|verb| CHANGES.split(' ').any(|it| verb.starts_with(it)))
            || (scope != Scope::Local && input["path"].is_string() && input["content"].is_string());
        Self { scope, changes, runs, inert, found: Vec::new() }
    }

    pub fn requests(mut self, input: &Value) -> Result<Vec<(Request, Scope)>> {
        self.value(Role::Unknown, input, Path::new(""))?;
        Ok(self.found)
    }

    fn value(&mut self, role: Role, value: &Value, base: &Path) -> Result<()> {
        ensure!(
            self.found.len() <= MAX_REQUESTS,
            "the call names too many files, commands and URLs to judge. Split it up"
        );
        match value {
            Value::String(text) if !text.is_empty() => self.text(role, text, base),
            Value::Array(items) => {
                for item in items {
                    self.value(if item.is_object() { Role::Unknown } else { role }, item, base)?;
                }
            }
            Value::Object(fields) => self.object(role, fields, base)?,
            _ => {}
        }
        Ok(())
    }

    fn object(
        &mut self,
        outer: Role,
        fields: &Map<String, Value>,
        outer_base: &Path,
    ) -> Result<()> {
        let joined = |base: &Path, folder: Option<&str>| {
            let path = folder.map_or(base.into(), |it| base.join(it));
            let is_short = path.as_os_str().len() <= MAX_BASE;
            ensure!(
                is_short,
                "the call names a folder of over {MAX_BASE} bytes. Use a shorter path"
            );
            Ok(path)
        };
        let is_base = |key: &str| is_listed(BASES, &words_of(key).concat());
        let base = fields.iter().find_map(|(key, it)| it.as_str().filter(|_| is_base(key)));
        let base = &joined(outer_base, base)?;
        // A map of files is keyed by their names, which say nothing of what a field holds.
        let is_map = matches!(outer, Role::Path | Role::Output);
        for (key, value) in fields.iter().filter(|it| !self.inert.contains(&it.0.as_str())) {
            let is_filter = key == "include" && fields.contains_key("pattern");
            match if is_filter { Role::Glob } else { role(key) } {
                own if is_map && (own == Role::Unknown || key.contains(['.', '/'])) => {
                    self.value(outer, value, base)?
                }
                Role::Command if value.is_array() && !key.ends_with('s') => {
                    self.text(Role::Command, &quoted(value).unwrap_or_default(), base)
                }
                Role::Command if value.is_string() && ["command", "cmd"].contains(&&**key) => {
                    let rest = fields.get("args").and_then(quoted).unwrap_or_default();
                    let line = format!("{} {rest}", value.as_str().unwrap_or_default());
                    self.text(Role::Command, line.trim_end(), base)
                }
                // It may be in any language, so only the rules that name something count.
                Role::Unknown
                    if ["code", "script"].contains(&&**key)
                        && self.runs
                        && self.scope != Scope::Local =>
                {
                    let command =
                        |text: &str| (Request::Shell(text.into(), base.clone()), Scope::Guess);
                    self.found.extend(value.as_str().map(command));
                }
                Role::Glob => {
                    let start = joined(base, fields.get("path").and_then(Value::as_str))?;
                    self.value(Role::Glob, value, &start)?
                }
                own => self.value(own, value, if is_base(key) { outer_base } else { base })?,
            }
        }
        Ok(())
    }

    fn text(&mut self, role: Role, text: &str, base: &Path) {
        let is_word = !text.contains(char::is_whitespace);
        let is_url = is_word && url::Url::parse(text).is_ok_and(|it| it.has_authority());
        let scope = self.scope;
        let mut add = |request, scope| self.found.push((request, scope));
        match role {
            Role::Url => add(Request::Url(text.into()), scope),
            Role::Command => {
                let scope = if self.runs { scope } else { Scope::Guess };
                add(Request::Shell(text.into(), base.into()), scope)
            }
            Role::Glob => add(Request::Search(base.into(), text.into()), scope),
            Role::Path | Role::Output => {
                let path = url::Url::parse(text).ok().filter(|it| it.scheme() == "file");
                let path = path.and_then(|it| it.to_file_path().ok());
                if is_url && path.is_none() {
                    add(Request::Url(text.into()), Scope::Guess);
                }
                let path = path.unwrap_or_else(|| PathBuf::from(text));
                // The tool may not take the folder beside it for a start.
                let moved = Some(base.join(&path)).filter(|it| *it != path);
                for path in moved.into_iter().chain([path]) {
                    if role == Role::Output || self.changes {
                        add(Request::File(Write, path.clone()), scope);
                    }
                    if role == Role::Path {
                        add(Request::File(Read, path), scope);
                    }
                }
            }
            Role::Resource
                if text
                    .split_once(':')
                    .is_some_and(|it| is_listed(WEB, &it.0.to_ascii_lowercase())) =>
            {
                add(Request::Url(text.into()), scope)
            }
            Role::Resource => add(Request::Url(text.into()), Scope::Guess),
            Role::Unknown if is_url => add(Request::Url(text.into()), Scope::Guess),
            Role::Unknown if is_word && (text.starts_with('/') || text.starts_with("~/")) => {
                add(Request::File(Read, text.into()), Scope::Guess)
            }
            Role::Unknown | Role::Prose => {}
        }
    }
}
