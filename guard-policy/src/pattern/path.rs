//! Path patterns, as a root and one step for each name.

use super::glob::{WORKSPACE, starts_with_variable};
use super::{Glob, braces};
use crate::Variable;
use crate::error::Flaw;
use crate::variable::unknown_variable;

/// The folder that a pattern starts from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// `/`, which is also where a leading `**/` starts.
    Top,
    /// `~`
    Home,
    /// `${workspace}`
    Workspace,
    /// Any other `${name}`.
    Variable(Variable),
}

/// What stands between two slashes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Segment {
    /// Exactly this name.
    Name(Box<[u8]>),
    /// One name that fits.
    Wild(Glob),
    /// `**`: any number of names, or none. It never follows another.
    Descend,
}

/// A path pattern with no braces left in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PathPattern {
    pub root: Root,
    pub steps: Vec<Segment>,
    /// Whether it ended in `/`.
    pub folders_only: bool,
    /// Whether it ended in `/.`, and so matches a folder and nothing in it.
    pub is_alone: bool,
}

/// Links whose target depends on who follows them, and what they may lead to.
const PER_PROCESS: [(&str, &str); 2] =
    [("/proc/self", "/proc/[0-9]*"), ("/proc/thread-self", "/proc/[0-9]*/task/[0-9]*")];

impl PathPattern {
    /// Parses a pattern into one for each alternative of its braces.
    pub fn parse(text: &str) -> Result<Vec<Self>, Flaw> {
        braces::expand(text)?.iter().map(|text| Self::parse_expanded(text)).collect()
    }

    /// Parses text whose braces have been expanded.
    pub fn parse_expanded(text: &str) -> Result<Self, Flaw> {
        for (link, target) in PER_PROCESS {
            if let Some(rest) = beneath(text, link) {
                return Self::parse_expanded(&format!("{target}{rest}"));
            }
        }
        let (root, rest) = if let Some(rest) = beneath(text, "~") {
            (Root::Home, rest)
        } else if let Some(rest) = beneath(text, WORKSPACE) {
            (Root::Workspace, rest)
        } else if text.starts_with('/') || beneath(text, "**").is_some() {
            (Root::Top, text)
        } else if text.starts_with("${") && !text.starts_with(WORKSPACE) {
            Variable::in_path(text).map(|(variable, rest)| (Root::Variable(variable), rest))?
        } else {
            return Err(rootless(text));
        };
        let is_alone = rest.ends_with("/.");
        let rest = if is_alone { &rest[..rest.len() - 1] } else { rest };
        let names = rest.split('/').filter(|name| !name.is_empty());
        let mut steps = names.map(step).collect::<Result<Vec<_>, _>>()?;
        steps.dedup_by(|a, b| *a == Segment::Descend && *b == Segment::Descend);
        if is_alone && steps.last() == Some(&Segment::Descend) {
            return Err(
                Flaw::new("`/.` must follow a name").help("write `**/*/.` for every folder")
            );
        }
        Ok(Self { root, steps, folders_only: is_alone || text.ends_with('/'), is_alone })
    }
}

/// What follows `folder` in `text`, if `text` is that folder or lies in it.
fn beneath<'a>(text: &'a str, folder: &str) -> Option<&'a str> {
    text.strip_prefix(folder).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn rootless(text: &str) -> Flaw {
    if text.starts_with(WORKSPACE) {
        return Flaw::new("`${workspace}` must be followed by `/`");
    }
    if text.starts_with('$') {
        return unknown_variable();
    }
    let flaw = Flaw::new(format!(
        "the path `{text}` does not start with `/`, `~/`, `**/` or `{WORKSPACE}`"
    ));
    match text.strip_prefix("./").unwrap_or(text) {
        "" | "." => flaw.help(format!("write `{WORKSPACE}` for the workspace")),
        _ if text.starts_with(char::is_whitespace) => flaw.help("remove the space before it"),
        _ if text.starts_with('~') || beneath(text, "..").is_some() => {
            flaw.help("write the folder's full path")
        }
        rest => flaw.help(format!(
            "write `{WORKSPACE}/{rest}` for the one in the workspace, or `**/{rest}` for any"
        )),
    }
}

fn step(name: &str) -> Result<Segment, Flaw> {
    if name == "**" {
        return Ok(Segment::Descend);
    }
    // Most names are plain, and a policy has thousands.
    if !name.bytes().any(|it| b"$*?[\\".contains(&it)) && name != "." && name != ".." {
        return Ok(Segment::Name(name.as_bytes().into()));
    }
    if name.match_indices("**").any(|(at, _)| !name[..at].ends_with('\\')) {
        return Err(Flaw::new(format!("`**` must be a whole name, but is part of `{name}`"))
            .help(format!("write `**/{}` to cross folders", name.replace("**", "*"))));
    }
    if starts_with_variable(name) {
        return Err(unknown_variable());
    }
    let glob = Glob::parse(name)?;
    if glob.names_a_folder() {
        return Err(Flaw::new("`${workspace}` can stand only at the start of a path"));
    }
    match glob.literal() {
        Some(b"." | b"..") => Err(Flaw::new(format!("a path with `{name}` in it can never match"))
            .help(format!("files are judged by their real paths: write it without `{name}`"))),
        Some(literal) => Ok(Segment::Name(literal.into())),
        None => Ok(Segment::Wild(glob)),
    }
}
