//! A policy's rules as a person is shown them, and as they can be tried.

use serde::Serialize;
use serde_json::Value;

use super::wire::Pattern;
use super::{Rule, Use};
use crate::Action;
use crate::pattern::expand_braces;

/// A rule in force.
#[derive(Clone, Debug, Serialize)]
pub struct Outline {
    /// Its id.
    pub id: String,
    /// Its action.
    pub action: Action,
    /// The name of the policy that it is written in.
    pub file: String,
    /// All its keys, as they were written.
    pub written: Value,
    /// Whether it applies only under a condition, or only where undo is off.
    pub is_conditional: bool,
    /// Its exceptions with their braces expanded, unless some are regular expressions.
    #[serde(skip)]
    pub exceptions: Option<Vec<String>>,
    /// Whether it sets a label.
    pub has_label: bool,
    /// Its patterns with their braces expanded, unless some are regular expressions or settings.
    #[serde(skip)]
    pub patterns: Option<Vec<(Use, String)>>,
}

/// A rule or a rail that takes the place of an inherited one, by having its id.
#[derive(Clone, Debug, Serialize)]
pub struct Replacement {
    /// That id.
    pub id: String,
    /// The name of the file that has the new one.
    pub file: String,
    /// Its line there.
    pub line: usize,
    /// The rule that is gone. There is none for a rail, or for a rule of a profile that is not in use.
    pub former: Option<Outline>,
    /// Whether it is a rail that is gone.
    pub is_rail: bool,
}

impl Outline {
    pub(super) fn of(rule @ Rule { written, .. }: &Rule) -> Self {
        let lists = [
            (Use::Read, &written.read),
            (Use::Read, &written.files),
            (Use::Write, &written.write),
            (Use::Write, &written.files),
            (Use::Exec, &written.exec),
            (Use::Connect, &written.connect),
            (Use::Http, &written.http),
        ];
        let all = lists.into_iter().flat_map(|(kind, list)| list.iter().map(move |it| (kind, it)));
        let expand = |pattern: &Pattern| match pattern {
            Pattern::Text(text) => expand_braces(text).ok(),
            Pattern::Regex { .. } => None,
        };
        let expanded = all.map(|(kind, pattern)| {
            Some(Vec::from_iter(expand(pattern)?.into_iter().map(|it| (kind, it))))
        });
        let exceptions = written.except.iter().map(expand).collect::<Option<Vec<_>>>();
        let patterns = expanded.collect::<Option<Vec<_>>>().filter(|_| written.settings.is_empty());
        Self {
            id: written.id.clone(),
            action: written.action,
            file: rule.file.as_deref().unwrap_or_default().into(),
            written: serde_json::json!(written),
            is_conditional: written.when.is_some() || written.unless.is_some() || written.undoable,
            exceptions: exceptions.map(|it| it.concat()),
            has_label: written.label.is_some(),
            patterns: patterns.map(|it| it.concat()),
        }
    }
}
