//! Words in a pattern that stand for whatever a machine has when a run starts.

use std::path::PathBuf;

use crate::error::Flaw;

/// A `${name}` at the start of a path or in place of a destination. It has any number of values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Variable {
    /// The home folder, unless it is a system folder that an account only borrows.
    OwnHome,
    /// The folders above the workspace.
    Parents,
    /// The folders on the `PATH`.
    Path,
    /// The run's command, the folders on the `PATH`, and the libraries beside them.
    Installations,
    /// The working tree that holds the workspace.
    Repository,
    /// Where git keeps that working tree's history.
    GitFolder,
    /// Where git looks for its hooks.
    GitHooks,
    /// The user's own settings for git, and the files that those name.
    GitSettings,
    /// The files that the repository's settings include.
    GitIncludes,
    /// Those of git's files of settings that hold a login.
    GitLogins,
    /// The files in which the user's package managers look for a registry.
    RegistrySettings,
    /// Those of them that hold a password or a token.
    RegistryLogins,
    /// The hosts that those files and the environment name.
    Registries,
    /// Where the run's agent keeps its sessions of this project.
    OwnSessions,
    /// The programs, and the hosts, of the MCP servers in the user's settings for that agent.
    McpServers,
    /// The path or the URL in an environment variable.
    Env(Box<str>),
}

const PATHS: [(&str, Variable); 14] = [
    ("own_home", Variable::OwnHome),
    ("parents", Variable::Parents),
    ("path", Variable::Path),
    ("installations", Variable::Installations),
    ("repository", Variable::Repository),
    ("git_folder", Variable::GitFolder),
    ("git_hooks", Variable::GitHooks),
    ("git_settings", Variable::GitSettings),
    ("git_includes", Variable::GitIncludes),
    ("git_logins", Variable::GitLogins),
    ("registry_settings", Variable::RegistrySettings),
    ("registry_logins", Variable::RegistryLogins),
    ("own_sessions", Variable::OwnSessions),
    ("mcp_servers", Variable::McpServers),
];
const HOSTS: [(&str, Variable); 2] =
    [("registries", Variable::Registries), ("mcp_servers", Variable::McpServers)];

/// Gives variables their values.
pub trait Machine {
    /// Absolute paths, taken literally.
    fn paths(&self, variable: &Variable) -> Vec<PathBuf>;

    /// Destinations, each `HOST:PORT`. One with a wildcard or a range is left out.
    fn hosts(&self, variable: &Variable) -> Vec<String>;

    /// The folders that have joined the workspace, and that `${workspace}` stands for too.
    fn worktrees(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// A machine on which no variable has a value.
impl Machine for () {
    fn paths(&self, _: &Variable) -> Vec<PathBuf> {
        Vec::new()
    }

    fn hosts(&self, _: &Variable) -> Vec<String> {
        Vec::new()
    }
}

impl Variable {
    /// The variable with which a path starts, and the rest of the path.
    pub(crate) fn in_path(text: &str) -> Result<(Self, &str), Flaw> {
        match Self::split(text, &PATHS)? {
            (_, rest) if !rest.is_empty() && !rest.starts_with('/') => {
                Err(Flaw::new("a variable must be followed by `/`"))
            }
            found => Ok(found),
        }
    }

    /// The variable that is a whole destination.
    pub(crate) fn in_destination(text: &str) -> Result<Self, Flaw> {
        match Self::split(text, &HOSTS) {
            Ok((variable, "")) => Ok(variable),
            Err(flaw) if !text.contains('/') => Err(flaw),
            _ => Err(Flaw::new("a variable stands for a whole destination, with its port")
                .help(format!("for a socket, write `unix:{text}`"))),
        }
    }

    fn split<'a>(text: &'a str, known: &[(&str, Self)]) -> Result<(Self, &'a str), Flaw> {
        let (name, rest) = (text.strip_prefix("${").and_then(|text| text.split_once('}')))
            .ok_or_else(unknown_variable)?;
        let is_name = |name: &&str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if let Some(name) = name.strip_prefix("env:").filter(is_name) {
            return Ok((Self::Env(name.into()), rest));
        }
        match known.iter().find(|it| it.0 == name) {
            Some((_, variable)) => Ok((variable.clone(), rest)),
            None if name.contains(char::is_uppercase) => Err(unknown_variable()),
            None => Err(Flaw::new(format!("there is no variable `{name}` here"))
                .suggest(name, known.iter().map(|it| it.0).chain(["workspace", "env:NAME"]))),
        }
    }
}

/// The flaw of `$HOME`, `${PWD}` and the like.
pub fn unknown_variable() -> Flaw {
    Flaw::new("environment variables are not expanded in a pattern").help(
        "write `~` for the home folder, `${workspace}` for the workspace, `${env:NAME}` at the \
         start of a path, or `\\$` for a `$`",
    )
}
