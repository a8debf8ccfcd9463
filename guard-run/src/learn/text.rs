//! A learned policy as a person will read it. All that a run chose is quoted or escaped.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result};
use guard_host::{Links, Source};
use guard_policy::{Document, escape};
use guard_text::{escape_for_terminal, json_line, text};

use super::paths::{Folding, Pattern};
use super::{Lessons, Programs};

pub const HEADING: &str =
    "# Learned by `guard run --learn`, which replaces a file that starts with this line.\n";
pub const NAMED_PROGRAMS: usize = 3;

/// What the new policy is to extend.
pub fn parent(source: &Source) -> Result<String> {
    let is_built_in = source.policy.to_str().is_some_and(guard_policy::is_built_in);
    let file = source.policy.canonicalize().ok().filter(|file| file.is_file());
    let file = file.map(|it| {
        it.strip_prefix(source.home()).map_or(it.clone(), |rest| Path::new("~").join(rest))
    });
    let name = if is_built_in { Some(source.policy.clone()) } else { file };
    (name.and_then(|name| name.into_os_string().into_string().ok())).context(
        "--learn: the policy in use must be a built-in one, or a file that can be extended",
    )
}

/// The text, and how many patterns it has.
pub fn policy(lessons: &Lessons, source: &Source, document: &Document) -> Result<(String, usize)> {
    let home = Links::default().real(source.home());
    let folding = Folding { home: &home, workspace: source.workspace(), made: &lessons.made };
    let (mut reads, writes) = (folding.fold(&lessons.reads), folding.fold(&lessons.writes));
    let (both, writes): (BTreeMap<_, _>, _) = writes.into_iter().partition(|(written, _)| {
        let count = reads.len();
        reads.retain(|read, _| read != written && !read.starts_with(&format!("{written}/")));
        reads.len() < count
    });
    let programs = lessons.programs.keys().map(|path| {
        let path = escape(path.as_os_str().as_encoded_bytes());
        (path.replace(' ', "\\ ").replace('\'', "\\'").replace('"', "\\\""), Pattern::default())
    });
    let rules = [
        ("reads", "read", reads),
        ("files", "files", both),
        ("writes", "write", writes),
        ("programs", "exec", programs.collect()),
        ("connections", "connect", destinations(lessons)),
        (
            "requests",
            "http",
            lessons.requests.iter().map(|it| (escape(it.0), Pattern::by(it.1))).collect(),
        ),
    ];

    let mut out = format!(
        "{HEADING}# It allows what one run did, wise or not. Take out what the work does not need.\n\
         version: 1\nextends: [{}]\nrules:\n",
        json_line(&parent(source)?)
    );
    for (name, key, patterns) in rules.iter().filter(|rule| !rule.2.is_empty()) {
        let numbered = (2..).map(|number| format!("learned-{name}-{number}"));
        let mut ids = [format!("learned-{name}")].into_iter().chain(numbered);
        let id = ids.find(|id| !document.has_rule(id)).expect("the numbers do not end");
        writeln!(out, "  - id: {id}\n    action: allow\n    {key}:")?;
        for (pattern, about) in patterns {
            writeln!(out, "      - {}{}", json_line(pattern), comment(about))?;
        }
        writeln!(out, "    reason: An earlier run needed this.")?;
    }
    if !lessons.unlent.is_empty() {
        writeln!(
            out,
            "# The run had placeholders for these. Lend each only if that is its own host.\n#credentials:"
        )?;
    }
    for (name, site) in lessons.unlent.iter().map(|it| (json_line(&it.0), json_line(&it.1))) {
        writeln!(out, "#  - {{ id: {name}, from: {{ env: {name} }}, hosts: {site} }}")?;
    }
    Ok((out, rules.iter().map(|rule| rule.2.len()).sum()))
}

fn comment(pattern: &Pattern) -> String {
    let names: Vec<&str> = pattern.programs.iter().take(NAMED_PROGRAMS).map(|it| &**it).collect();
    match (pattern.count, escape_for_terminal(&names.join(", "))) {
        (_, names) if names.is_empty() => String::new(),
        (0 | 1, names) => format!("  # by {names}"),
        (count, names) => format!("  # {count} paths, by {names}"),
    }
}

/// A name that was only looked up is left out: allowing that would open every port.
fn destinations(lessons: &Lessons) -> BTreeMap<String, Pattern> {
    let spell = |(target, programs): (&Vec<u8>, &Programs)| {
        let pattern = match text(target).parse::<SocketAddr>() {
            Ok(address) if address.ip().is_loopback() => format!("localhost:{}", address.port()),
            Ok(address) => address.to_string(),
            Err(_) => escape(target),
        };
        (pattern, Pattern::by(programs))
    };
    lessons.destinations.iter().filter(|it| !it.0.ends_with(b":0")).map(spell).collect()
}
