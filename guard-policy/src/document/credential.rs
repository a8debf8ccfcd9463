//! The `credentials` of a policy: secrets that a run may use and never holds.

use super::cursor::{Cursor, Keys};
use super::rule::{check_text, parse_id};
use super::wire;
use crate::error::{Error, Flaw};
use crate::limits::Budget;
use crate::pattern::{HostPattern, named_hosts};

const CREDENTIAL: Keys = Keys { of: "a credential", known: &["id", "from", "hosts", "variable"] };
const FROM: Keys = Keys { of: "`from`", known: &["env", "file", "command"] };
const HTTPS: u16 = 443;

/// A secret, and the hosts that may be sent it.
#[derive(Clone, Debug)]
pub struct Credential {
    pub(crate) written: wire::Credential,
    pub(crate) hosts: Vec<HostPattern>,
}

impl PartialEq for Credential {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl Credential {
    pub(crate) fn parse(at: Cursor, budget: &mut Budget) -> Result<Self, Error> {
        let fields = at.fields(&CREDENTIAL)?;
        let mut written = wire::Credential {
            id: parse_id(fields.require("id", "tracker")?)?,
            from: parse_source(fields.require("from", "{ env: TRACKER_TOKEN }")?)?,
            hosts: Vec::new(),
            variable: fields.get("variable").map(parse_variable).transpose()?,
        };
        let mut hosts = Vec::new();
        for item in fields.require("hosts", "tracker.example.com")?.items() {
            let text = item.text()?;
            let own = parse_hosts(text, budget).map_err(|flaw| item.error(flaw))?;
            hosts.extend(own);
            written.hosts.push(text.to_owned());
        }
        if hosts.is_empty() {
            return Err(fields.error("hosts", Flaw::new("a credential needs a host")));
        }
        Ok(Self { written, hosts })
    }

    /// From `NAME=HOST`.
    pub(crate) fn of_flag(text: &str, budget: &mut Budget) -> Result<Self, Flaw> {
        let (name, host) =
            (text.split_once('=').filter(|it| is_variable(it.0))).ok_or_else(|| {
                Flaw::new(
                    "write a variable's name and a host, as in `TRACKER_TOKEN=tracker.example.com`",
                )
            })?;
        let from = wire::SecretSource::Env(name.into());
        let written =
            wire::Credential { id: name.into(), from, hosts: vec![host.into()], variable: None };
        Ok(Self { written, hosts: parse_hosts(host, budget)? })
    }

    /// Its name.
    pub fn id(&self) -> &str {
        &self.written.id
    }

    /// Where its value comes from.
    pub fn source(&self) -> &wire::SecretSource {
        &self.written.from
    }

    /// The environment variable in which the run gets its placeholder.
    pub fn variable(&self) -> String {
        match (&self.written.variable, self.source()) {
            (Some(name), _) | (None, wire::SecretSource::Env(name)) => name.clone(),
            _ => self.id().to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"),
        }
    }

    /// Whether this is one of its hosts. The name is in lower case, with no final dot.
    pub fn is_for(&self, name: &str, port: u16) -> bool {
        self.hosts.iter().any(|host| host.holds(name, port))
    }
}

fn parse_hosts(text: &str, budget: &mut Budget) -> Result<Vec<HostPattern>, Flaw> {
    check_text(text)?;
    let mut hosts = named_hosts(text)?;
    if hosts.iter().any(|host| !host.ending.contains('.') && !host.fits(&host.ending)) {
        return Err(Flaw::new("this would send the secret to hosts of any owner")
            .help("name its own hosts, as in `api.example.com` or `*.example.com`"));
    }
    hosts.iter_mut().for_each(|host| host.port = host.port.or(Some(HTTPS)));
    budget.patterns(hosts.len(), text.len())?;
    Ok(hosts)
}

fn parse_source(at: Cursor) -> Result<wire::SecretSource, Error> {
    let fields = at.fields(&FROM)?;
    match FROM.known.iter().map(|key| fields.get(key)).collect::<Vec<_>>()[..] {
        [Some(name), None, None] => parse_variable(name).map(wire::SecretSource::Env),
        [None, Some(path), None] => match path.text()? {
            text if text.starts_with('/') || text.starts_with("~/") => {
                Ok(wire::SecretSource::File(text.into()))
            }
            _ => Err(path.error(Flaw::new("this path must start with `/` or `~/`"))),
        },
        [None, None, Some(command)] => {
            let words = command.items().into_iter().map(|word| word.text().map(str::to_owned));
            match words.collect::<Result<Vec<_>, _>>()? {
                words
                    if words.first().is_some_and(|it| {
                        !it.is_empty() && (words.len() > 1 || !it.contains(' '))
                    }) =>
                {
                    Ok(wire::SecretSource::Command(words))
                }
                _ => Err(command.error(
                    Flaw::new("a command is a list of words, and no shell reads it")
                        .help("write one such as `[pass, show, tracker]`"),
                )),
            }
        }
        _ => Err(at.error(Flaw::new("give just one of `env`, `file` and `command`"))),
    }
}

fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn parse_variable(at: Cursor) -> Result<String, Error> {
    match at.text()? {
        name if is_variable(name) => Ok(name.into()),
        _ => Err(at.error(
            Flaw::new("this is not the name of an environment variable")
                .help("write one name, with no `$` and no value, as in `API_KEY`"),
        )),
    }
}
