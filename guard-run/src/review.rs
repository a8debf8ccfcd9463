//! What is likely a mistake in a valid policy: a rule that replaces another, or can never take effect.

use std::collections::BTreeSet;

use guard_host::Ruling;
use guard_policy::{Action, BUILTIN_RULE, Outline, Use, is_built_in};
use serde::Serialize;

use crate::trial::Trial;

/// What stands in for a wildcard. No other pattern is likely to name it.
const ANY: &str = "qz7x";
const ANY_PORT: u16 = 49_151;

#[derive(Serialize)]
pub struct Finding {
    pub id: String,
    /// The name of the file that has the rule.
    pub file: String,
    /// Whether it replaces an inherited one. Otherwise it has no effect.
    pub replaces: bool,
    /// What follows the words "The rule ID".
    pub text: String,
}

pub fn findings(trial: &Trial) -> Vec<Finding> {
    let replaced = trial.document().replacements().iter().map(|it| {
        let former = match &it.former {
            Some(rule) => format!("the `{}` rule of that id in `{}`", rule.action, rule.file),
            None => "the inherited rule or rail of that id".into(),
        };
        let text = format!(
            "replaces {former}, which no longer applies. To keep both, give it another id."
        );
        Finding { id: it.id.clone(), file: it.file.clone(), replaces: true, text }
    });
    let all = trial.document().outlines();
    let idle = all.iter().filter(|it| !is_built_in(&it.file)).filter_map(|rule| {
        let text = why_idle(trial, rule, &all)?;
        Some(Finding { id: rule.id.clone(), file: rule.file.clone(), replaces: false, text })
    });
    replaced.chain(idle).collect()
}

/// Each pattern is tried as a request that only it, or a wider one, would match.
fn why_idle(trial: &Trial, rule: &Outline, all: &[Outline]) -> Option<String> {
    let mut winners = BTreeSet::new();
    for (kind, pattern) in rule.patterns.as_ref()? {
        let Ruling { action, rule: winner, .. } =
            trial.line(kind.name(), &example(*kind, pattern)?).ok()?;
        let other = all.iter().find(|it| it.id == winner);
        let always_wins = action > rule.action
            && (!rule.has_label || action >= Action::Deny)
            && (winner == BUILTIN_RULE || other.is_some_and(|it| !it.is_conditional));
        let is_excepted = rule.has_exceptions
            && !rule.is_conditional
            && winner != rule.id
            && (other.is_none() || action < rule.action)
            && rule.written["except"]
                .as_array()
                .is_some_and(|it| it.iter().any(|it| it == pattern));
        (always_wins || is_excepted).then_some(())?;
        winners.extend(always_wins.then(|| (winner, other.is_some_and(|it| it.has_exceptions))));
    }
    let names = Vec::from_iter(winners.iter().map(|it| format!("`{}`", it.0))).join(" and ");
    let apart = if winners.iter().any(|it| it.1) { ", but for its exceptions" } else { "" };
    Some(match winners.first() {
        None => "can never take effect: its own `except` leaves out all that it names.".into(),
        Some((only, _)) if only == BUILTIN_RULE && winners.len() == 1 => {
            "can never take effect: guard protects its own files whatever a policy says.".into()
        }
        Some(_) => format!(
            "can never take effect: the stricter {names} matches the same{apart}. Make an exception to that with `guard allow`, or disable it."
        ),
    })
}

fn example(kind: Use, pattern: &str) -> Option<String> {
    // A class, or a variable's values, could be anything.
    (!pattern.contains(['[', '\\']) && !pattern.replace("${workspace}", "").contains('$'))
        .then_some(())?;
    let anchored = pattern.strip_prefix("**/").map_or(pattern.into(), |it| format!("/{ANY}/{it}"));
    let plain = anchored.replace("**", "*").replace('*', ANY).replace('?', "q");
    Some(match kind {
        Use::Exec => plain.replace(" ^", " "),
        Use::Connect if !plain.contains(':') => format!("{plain}:{ANY_PORT}"),
        Use::Read | Use::Write => {
            plain.strip_suffix("/.").map_or(plain.clone(), |it| format!("{it}/"))
        }
        Use::Connect | Use::Http => plain,
    })
}
