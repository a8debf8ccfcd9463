//! The meaning of a policy, written to be read: slow, and sharing no code with the crate.
//!
//! It knows the part of the language that `laws` generates.

use std::collections::BTreeSet;
use std::net::IpAddr;

use guard_policy::Action;
use ipnet::IpNet;

use crate::support::endpoint;

#[derive(Clone, Debug)]
pub struct Rule {
    pub id: String,
    pub action: Action,
    pub key: &'static str,
    pub patterns: Vec<String>,
    pub except: Vec<String>,
    /// A `deny` or `kill` rule is written without it.
    pub label: Option<&'static str>,
    pub when: Option<Condition>,
    pub unless: Option<Condition>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Condition {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub program: Vec<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub label: Vec<&'static str>,
}

/// Who asks, and the labels of its run.
#[derive(Clone, Debug)]
pub struct Caller {
    pub program: Option<&'static str>,
    pub is_tampered: bool,
    pub labels: Vec<&'static str>,
}

/// An action, a rule's id, and the labels that are set.
pub type Answer<'a> = (Action, &'a str, BTreeSet<&'a str>);

/// The answer to a request, which is written as for `support::judge`.
pub fn decide<'a>(
    rules: &'a [Rule],
    default: Action,
    request: &str,
    caller: &Caller,
) -> Answer<'a> {
    let (kind, target) = request.split_once(' ').unwrap();
    if kind == "lookup" {
        let on = |port| decide(rules, default, &format!("connect {target}:{port}"), caller);
        let order =
            |it: &Answer| (it.0, rules.iter().position(|r| r.id == it.1).unwrap_or(usize::MAX));
        let (action, id, _) = (1..4).map(on).min_by_key(order).unwrap();
        return (action, id, BTreeSet::new());
    }
    let of_kind = |r: &&Rule| r.key == kind || r.key == "files" && matches!(kind, "read" | "write");
    let in_force = || rules.iter().filter(of_kind).filter(|rule| rule.holds(caller));
    let matching = |wide| in_force().filter(move |r| r.applies(target, wide));
    let granted = default.permits() || matching(false).any(|rule| rule.action.permits());
    let counted = matching(true).filter(|rule| granted || rule.action != Action::Alert);
    let only_tightens = |rule: &&Rule| {
        rule.action == Action::Redact
            && rule.patterns.iter().any(|it| it.trim_start_matches('/').starts_with("**"))
    };
    let (tightening, others): (Vec<_>, Vec<_>) = counted.partition(only_tightens);
    let strictest = others.into_iter().rev().max_by_key(|rule| rule.action);
    let own = strictest.map_or((default, "default"), |rule| (rule.action, &rule.id));
    let (action, id) = tightening
        .first()
        .filter(|it| it.action > own.0)
        .map_or(own, |rule| (rule.action, &rule.id));
    let labels = matching(true).filter_map(|rule| rule.label).filter(|_| action < Action::Deny);
    (action, id, labels.collect())
}

impl Condition {
    fn holds(&self, caller: &Caller, loosens: bool) -> bool {
        let is_program = |pattern: &&str| match caller.program {
            None => !loosens,
            Some(_) if loosens && caller.is_tampered => false,
            Some(path) if pattern.contains('/') => whole(&names(pattern), &names(path)),
            Some(path) => glob(pattern, names(path).last().unwrap()),
        };
        (self.program.is_empty() || self.program.iter().any(is_program))
            && (self.label.is_empty() || self.label.iter().any(|it| caller.labels.contains(it)))
    }
}

impl Rule {
    fn holds(&self, caller: &Caller) -> bool {
        self.when.as_ref().is_none_or(|it| it.holds(caller, self.action.permits()))
            && !self.unless.as_ref().is_some_and(|it| it.holds(caller, !self.action.permits()))
    }

    fn applies(&self, target: &str, wide: bool) -> bool {
        if self.key == "connect" {
            let any =
                |list: &[String], grants| list.iter().any(|it| destination(it, target, grants));
            return any(&self.patterns, self.action < Action::Deny)
                && !any(&self.except, !self.action.permits());
        }
        let matches = |pattern: &str, wide| match self.key {
            "exec" => command(pattern, target, wide),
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

fn destination(pattern: &str, target: &str, grants: bool) -> bool {
    let (host, own_port) = pattern.rsplit_once(':').unwrap();
    let (name, address, port) = endpoint(target);
    let address = address.map(|address| match address.to_canonical() {
        IpAddr::V4(any) if any.is_unspecified() => "127.0.0.1".parse().unwrap(),
        IpAddr::V6(any) if any.is_unspecified() => "::1".parse().unwrap(),
        address => address,
    });
    let within = |range: &str| {
        let range: IpNet = range.trim_matches(['[', ']']).parse().unwrap();
        address.is_some_and(|address| range.contains(&address))
    };
    let is_local = within("127.0.0.0/8") || within("::1/128");
    let is_inward = is_local || within("169.254.0.0/16") || within("fe80::/10");
    (own_port == "*" || own_port == port.to_string())
        && match host {
            "*" => true,
            "localhost" => is_local,
            range if range.contains('/') => within(range),
            _ if grants && is_inward => false,
            _ => name.is_some_and(|name| glob(host.to_lowercase().trim_end_matches('.'), name)),
        }
}
