//! What is likely a mistake in a valid policy: a rule that replaces another, or can never take effect.

use std::collections::BTreeSet;
use std::path::Path;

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
            None if it.is_rail => "the inherited rail of that id".into(),
            None => "the rule of that id in an agent's profile".into(),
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

fn why_idle(trial: &Trial, rule: &Outline, all: &[Outline]) -> Option<String> {
    let patterns = rule.patterns.as_ref()?;
    let idle = Vec::from_iter(
        patterns.iter().filter_map(|it| Some((it, overridden(trial, rule, all, it)?))),
    );
    let (kind, pattern) = idle.first()?.0;
    let part = match idle.len() {
        count if count == patterns.len() => String::new(),
        1 => format!(" on `{} {pattern}`", kind.name()),
        count => format!(" on `{} {pattern}` and {} more", kind.name(), count - 1),
    };
    let winners = BTreeSet::from_iter(idle.iter().flat_map(|it| &it.1));
    let names = Vec::from_iter(winners.iter().map(|it| format!("`{it}`"))).join(" and ");
    let why = match winners.first() {
        None => "its own `except` leaves that out.".into(),
        Some(only) if *only == BUILTIN_RULE && winners.len() == 1 => {
            "guard protects its own files whatever a policy says.".into()
        }
        Some(_) => format!(
            "the stricter {names} matches the same. Make an exception to that with `guard allow`, or disable it."
        ),
    };
    Some(format!("can never take effect{part}: {why}"))
}

/// If a pattern never decides, the rule that always does instead. There is none where its own rule
/// excepts it. The pattern is tried as a request that only it, or a wider one, would match.
fn overridden(
    trial: &Trial,
    rule: &Outline,
    all: &[Outline],
    (kind, pattern): &(Use, String),
) -> Option<Option<String>> {
    let request = example(*kind, pattern)?;
    let Ruling { action, rule: winner, target, .. } = trial.line(kind.name(), &request).ok()?;
    let other = all.iter().find(|it| it.id == winner);
    let always_wins = action > rule.action
        && (!rule.has_label || action >= Action::Deny)
        && (winner == BUILTIN_RULE || other.is_some_and(|it| !it.is_conditional));
    if !always_wins {
        let is_excepted = !rule.is_conditional
            && winner != rule.id
            && (other.is_none() || action < rule.action)
            && rule.exceptions.as_ref()?.contains(pattern);
        return is_excepted.then_some(None);
    }
    let may_be_folder = matches!(kind, Use::Read | Use::Write) && !Path::new(&target).is_file();
    let decides_at = |exception: &String| {
        let inside = exception.strip_prefix("**/").filter(|_| may_be_folder);
        let exception = inside.map_or(exception.clone(), |it| format!("{target}/{it}"));
        let ruling = example(*kind, &exception).and_then(|it| trial.line(kind.name(), &it).ok());
        ruling.is_some_and(|it| it.rule == rule.id)
    };
    let exceptions = other.map_or(Some(&[][..]), |it| it.exceptions.as_deref())?;
    (!exceptions.iter().any(decides_at)).then_some(Some(winner))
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
