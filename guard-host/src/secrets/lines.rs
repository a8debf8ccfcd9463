//! Settings that are written a line each: `.env`, shells, INI, TOML and plain YAML.

use std::collections::HashMap;

use super::fields::Field;
use super::providers::{Binding, Scope};

/// The longest value in quotes that goes on over several lines.
const MAX_QUOTED: usize = 32 << 10;
const MAX_HEADER: usize = 256;
/// The keys with which a section names the registry that its login is for.
const REGISTRIES: [&str; 3] = ["repository", "registry", "npmRegistryServer"];

/// Where a part of a text starts in it.
pub fn offset(text: &str, part: &str) -> usize {
    part.as_ptr() as usize - text.as_ptr() as usize
}

pub fn is_in_name(it: char) -> bool {
    it.is_ascii_alphanumeric() || "_-.".contains(it)
}

pub fn fields(text: &str) -> Vec<Field> {
    let (mut fields, mut sections, mut registries) = (Vec::new(), Vec::new(), HashMap::new());
    // The latest header, and the latest key of YAML that is a host, with its margin.
    let (mut header, mut block, mut done) = ("", None::<(usize, Binding)>, 0);
    for whole in text.split(['\n', '\r']) {
        let line =
            whole.trim_start_matches(|it: char| it.is_whitespace() || "#;".contains(it)).trim_end();
        let margin = whole.len() - whole.trim_start().len();
        if offset(text, whole) < done || line.is_empty() {
            continue;
        }
        block = block.filter(|it| it.0 < margin);
        if let Some(name) = line.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            header = &name[..name.floor_char_boundary(MAX_HEADER)];
        } else if let Some(key) =
            line.strip_suffix(':').filter(|it| it.contains('.') && !it.contains([' ', '=']))
        {
            let scope = if key.contains("//") { Scope::Registry } else { Scope::Code };
            block = Binding::parse(key.trim_matches(['"', '\'']), scope)
                .map(|it| (margin, it))
                .or(block);
        } else if let Some((name, rest, host)) = assignment(line) {
            let is_comment = offset(whole, line) > margin;
            let value = value(if is_comment { rest } else { &text[offset(text, rest)..] }, rest);
            let start = offset(text, value);
            done = start + value.len();
            if REGISTRIES.contains(&name) && value.starts_with("https://") && !is_comment {
                registries.extend(Binding::parse(value, Scope::Registry).map(|it| (header, it)));
            }
            // As in git's `[http "https://example.com/"]`.
            let of_header = header
                .split('"')
                .nth(1)
                .filter(|it| it.starts_with("https://") && name == "extraheader");
            let host = host
                .or(block.clone().map(|it| it.1))
                .or_else(|| Binding::parse(of_header?, Scope::Code));
            let name = match header.strip_prefix("registries.") {
                Some(registry) => {
                    format!("CARGO_REGISTRIES_{registry}_{name}").to_uppercase().replace('-', "_")
                }
                None => name.into(),
            };
            let bindings =
                host.filter(|_| !is_comment).map(Binding::with_family).unwrap_or_default();
            sections.push((header, is_comment));
            fields.push(Field { name, span: start..done, bindings, ..Field::default() });
        }
    }
    for (field, (header, is_comment)) in fields.iter_mut().zip(sections) {
        let is_login = ["_authToken", "_auth", "_password", "npmAuthToken"].contains(&&*field.name)
            || field.name == "password" && !header.is_empty();
        if is_login && !is_comment && field.bindings.is_empty() {
            field.bindings.extend(registries.get(header).cloned());
        }
    }
    fields
}

/// The name, what follows its operator, and the registry that npm puts before a name.
fn assignment(line: &str) -> Option<(&str, &str, Option<Binding>)> {
    let (line, registry) = match line.strip_prefix("//").and_then(|it| it.split_once(":_")) {
        Some((place, _)) => {
            (&line["//".len() + place.len() + 1..], Binding::parse(place, Scope::Registry))
        }
        None => (line, None),
    };
    let (first, after) = line.split_once([' ', '\t']).unwrap_or(("", ""));
    let is_spoken = ["set", "setenv"].contains(&first);
    let mut line = match is_spoken
        || ["export", "declare", "typeset", "local", "readonly", "-", "ENV"].contains(&first)
    {
        true => after.trim_start(),
        false => line,
    };
    while let Some((_, rest)) = line.split_once(' ').filter(|it| it.0.starts_with('-')) {
        line = rest.trim_start();
    }
    let (name, rest) = line.split_at(line.find(|it| !is_in_name(it))?);
    let operand = rest
        .trim_start()
        .strip_prefix('=')
        .or_else(|| rest.strip_prefix(':').filter(|it| it.starts_with([' ', '\t'])));
    let operand = operand.or(rest.strip_prefix(' ').filter(|_| is_spoken))?;
    (!name.is_empty()).then(|| (name, operand.trim_start(), registry))
}

/// `onward` starts where `line` does, and has the later lines too.
fn value<'a>(onward: &'a str, line: &'a str) -> &'a str {
    if let Some(quote @ ('"' | '\'')) = line.chars().next() {
        let inner = &onward[1..onward.floor_char_boundary(MAX_QUOTED.max(line.len()))];
        let is_escaped = |at: usize| {
            quote == '"' && inner[..at].bytes().rev().take_while(|it| *it == b'\\').count() % 2 == 1
        };
        let end = inner.match_indices(quote).map(|it| it.0).find(|at| !is_escaped(*at));
        return end.map_or(&line[1..], |end| &inner[..end]);
    }
    let ends = |(at, _): &(usize, &str)| {
        let next = line[at + 1..].split([' ', '\t']).next().unwrap_or_default();
        let is_assignment = next.split_once('=').is_some_and(|it| {
            !it.0.is_empty() && it.0.chars().all(is_in_name) && !it.1.trim_matches('=').is_empty()
        });
        next.starts_with('#')
            || ["&&", "||", ";"].contains(&next)
            || line[..*at].ends_with(';')
            || is_assignment
    };
    let value =
        line[..line.match_indices([' ', '\t']).find(ends).map_or(line.len(), |it| it.0)].trim_end();
    if value.starts_with("# ") { &value[..0] } else { value.strip_suffix(';').unwrap_or(value) }
}
