//! The meaning of a policy, written to be read: slow, and sharing no code with the crate.
//!
//! It knows the part of the language that `laws` generates.

use std::net::{IpAddr, SocketAddr};

use guard_policy::Action;
use ipnet::IpNet;

#[derive(Clone, Debug)]
pub struct Rule {
    pub id: String,
    pub action: Action,
    pub key: &'static str,
    pub patterns: Vec<String>,
    pub except: Vec<String>,
}

/// The action and rule id for a request, which is written as for `support::judge`.
pub fn decide<'a>(rules: &'a [Rule], default: Action, request: &str) -> (Action, &'a str) {
    let (kind, target) = request.split_once(' ').unwrap();
    let of_kind = |r: &&Rule| r.key == kind || r.key == "files" && matches!(kind, "read" | "write");
    let matching = |wide| rules.iter().filter(of_kind).filter(move |r| r.applies(target, wide));
    let granted = default.permits() || matching(false).any(|rule| rule.action.permits());
    let counted = matching(true).filter(|rule| granted || rule.action != Action::Alert);
    let strictest = counted.rev().max_by_key(|rule| rule.action);
    strictest.map_or((default, "default"), |rule| (rule.action, &rule.id))
}

impl Rule {
    fn applies(&self, target: &str, wide: bool) -> bool {
        let matches = |pattern: &str, wide| match self.key {
            "exec" => command(pattern, target, wide),
            "connect" => destination(pattern, target.parse().unwrap()),
            _ => covers(&names(pattern), &names(target), pattern.ends_with('/'), target),
        };
        let spares = |exception: &str, pattern: &str| {
            !self.action.permits()
                && !pattern.ends_with("**")
                && exception.strip_suffix('/') == Some(pattern)
        };
        let hit = |pattern: &String| match self.except.iter().any(|e| spares(e, pattern)) {
            true => !target.ends_with('/') && whole(&names(pattern), &names(target)),
            false => matches(pattern, wide && self.action != Action::Allow),
        };
        let lifts = |e: &String| !self.patterns.iter().any(|p| spares(e, p)) && matches(e, false);
        self.patterns.iter().any(hit) && !self.except.iter().any(lifts)
    }
}

fn names(path: &str) -> Vec<&str> {
    path.split('/').filter(|name| !name.is_empty()).collect()
}

/// Whether the pattern matches the path or a folder above it.
fn covers(pattern: &[&str], path: &[&str], folders_only: bool, target: &str) -> bool {
    (0..path.len()).any(|above| whole(pattern, &path[..above]))
        || (whole(pattern, path) && (target.ends_with('/') || !folders_only))
}

fn whole(pattern: &[&str], path: &[&str]) -> bool {
    match (pattern, path) {
        (["**", rest @ ..], _) => (0..=path.len()).any(|skip| whole(rest, &path[skip..])),
        ([first, rest @ ..], [name, below @ ..]) => glob(first, name) && whole(rest, below),
        _ => pattern.is_empty() && path.is_empty(),
    }
}

fn glob(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_at_checked(1) else { return text.is_empty() };
    match first {
        "*" => (0..=text.len()).any(|skip| glob(rest, &text[skip..])),
        "?" => !text.is_empty() && glob(rest, &text[1..]),
        "[" => {
            let (set, rest) = rest.split_once(']').unwrap();
            text.starts_with(|c| set.contains(c)) && glob(rest, &text[1..])
        }
        _ => text.starts_with(first) && glob(rest, &text[1..]),
    }
}

fn command(pattern: &str, line: &str, wide: bool) -> bool {
    let (words, argv): (Vec<_>, Vec<_>) = (pattern.split(' ').collect(), line.split(' ').collect());
    if wide && line.strip_prefix("sh ").is_some_and(|script| command(pattern, script, wide)) {
        return true;
    }
    let has = |flag: &str| {
        argv[1..].iter().take_while(|arg| **arg != "--").any(|arg| match arg.strip_prefix("--") {
            Some(_) => *arg == flag || (wide && flag.starts_with(arg)),
            None => *arg == flag || (wide && arg.starts_with('-') && arg.contains(&flag[1..])),
        })
    };
    let (flags, operands): (Vec<&str>, Vec<&str>) =
        words[1..].iter().partition(|w| w.starts_with('-'));
    let spaced: Vec<&str> = operands.iter().flat_map(|word| ["**", word]).chain(["**"]).collect();
    glob(words[0], argv[0]) && flags.into_iter().all(has) && whole(&spaced, &argv[1..])
}

fn destination(pattern: &str, target: SocketAddr) -> bool {
    let (host, port) = pattern.rsplit_once(':').unwrap();
    let address = match target.ip().to_canonical() {
        IpAddr::V4(any) if any.is_unspecified() => "127.0.0.1".parse().unwrap(),
        IpAddr::V6(any) if any.is_unspecified() => "::1".parse().unwrap(),
        address => address,
    };
    (port == "*" || port == target.port().to_string())
        && match host {
            "*" => true,
            "localhost" => address.is_loopback(),
            range => range.trim_matches(['[', ']']).parse::<IpNet>().unwrap().contains(&address),
        }
}
