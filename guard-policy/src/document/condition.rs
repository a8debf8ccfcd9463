//! Labels, and the `when` and `unless` of a rule.

use std::collections::BTreeSet;
use std::ops::Range;

use super::cursor::{Cursor, Fields, Keys};
use super::rule::{check_single, check_text};
use super::{Rule, wire};
use crate::error::{Error, Flaw};
use crate::limits::{Budget, ID_LENGTH, LABELS, PROGRAM_CONDITIONS};
use crate::pattern::CommandPattern;
use crate::{Action, Change};

const CONDITION: Keys = Keys { of: "a condition", known: &["program", "label", "change"] };

/// A `when` or an `unless`.
#[derive(Clone, Debug)]
pub struct Clause {
    pub written: wire::Condition,
    pub programs: Vec<CommandPattern>,
    /// `None` if it is not about the program.
    pub key: Option<ProgramKey>,
    /// Each with its place in the rule's file.
    pub labels: Vec<(String, Range<usize>)>,
}

/// Conditions on the program share a fact if they have the same key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProgramKey {
    patterns: BTreeSet<String>,
    /// Whether a program gains by meeting it.
    pub loosens: bool,
}

impl Clause {
    /// Reads what a rule has under `key`.
    pub fn parse(
        rule: &Fields,
        key: &str,
        loosens: bool,
        budget: &mut Budget,
    ) -> Result<Option<Self>, Error> {
        let Some(at) = rule.get(key) else { return Ok(None) };
        let fields = at.fields(&CONDITION)?;
        let is_blank = |name: &&&str| fields.get(name).is_some() && fields.items(name).is_empty();
        if let Some(name) = CONDITION.known.iter().find(is_blank) {
            let flaw = Flaw::new(format!("`{name}` is empty, so it can never hold"));
            return Err(fields.error(name, flaw.help("add a value, or remove the key")));
        }
        let (mut written, mut programs, mut labels) =
            (wire::Condition::default(), Vec::new(), Vec::new());
        for item in fields.items("program") {
            let text = item.text()?;
            programs.extend(parse_program(text, budget).map_err(|flaw| item.error(flaw))?);
            written.program.push(text.to_owned());
        }
        for item in fields.items("label") {
            let name = parse_name(item)?;
            written.label.push(name.clone());
            labels.push((name, item.span()));
        }
        for item in fields.items("change") {
            let name = item.text()?;
            let known = Change::NAMES.into_iter().find(|it| it.0 == name).ok_or_else(|| {
                let flaw = Flaw::new(format!("`{name}` is not a sort of change"));
                item.error(flaw.help("write `harmless`, `own` or `scratch`"))
            });
            written.change.push(known?.1);
        }
        if programs.is_empty() && labels.is_empty() && written.change.is_empty() {
            let flaw = Flaw::new(format!("`{key}` holds no condition"));
            return Err(rule.error(key, flaw.help("add `program` or `label`, or remove the key")));
        }
        let patterns = written.program.iter().cloned().collect();
        let key = (!programs.is_empty()).then_some(ProgramKey { patterns, loosens });
        Ok(Some(Self { written, programs, key, labels }))
    }
}

fn parse_program(text: &str, budget: &mut Budget) -> Result<Vec<CommandPattern>, Flaw> {
    check_text(text)?;
    check_single(text)?;
    let patterns = CommandPattern::parse_program(text)?;
    budget.patterns(patterns.len(), text.len())?;
    Ok(patterns)
}

/// Reads the label that a rule sets.
pub fn parse_label(rule: &Fields, action: Action) -> Result<Option<String>, Error> {
    let Some(at) = rule.get("label") else { return Ok(None) };
    if action >= Action::Deny {
        let flaw =
            Flaw::new(format!("a `{action}` rule lets nothing through, so it sets no label"))
                .help("to make the rule depend on a label, write `when: {label: NAME}`");
        return Err(rule.error("label", flaw));
    }
    parse_name(at).map(Some)
}

fn parse_name(at: Cursor) -> Result<String, Error> {
    let name = at.text()?;
    let is_allowed = |c: char| c.is_alphanumeric() || "-_.:".contains(c);
    if name.is_empty() || name.chars().count() > ID_LENGTH || !name.chars().all(is_allowed) {
        let message = format!("a label is 1 to {ID_LENGTH} letters, digits, `-`, `_`, `.` or `:`");
        return Err(at.error(Flaw::new(message).help("use one word, such as `private`")));
    }
    Ok(name.to_owned())
}

/// Checks what can be known only of the rules in force as a whole. `error` places a flaw in the
/// file of the rule at an index.
pub fn check_all(
    rules: &[Rule],
    error: impl Fn(usize, Range<usize>, Flaw) -> Error,
) -> Result<(), Error> {
    let (mut labels, mut keys) = (BTreeSet::new(), BTreeSet::new());
    for (index, rule) in rules.iter().enumerate() {
        labels.extend(rule.written.label.as_deref());
        keys.extend(rule.clauses().filter_map(|clause| clause.key.as_ref()));
        let flaw = if labels.len() > LABELS {
            Flaw::new(format!("a policy may set at most {LABELS} labels"))
                .help("give one label to all data that is treated alike")
        } else if keys.len() > PROGRAM_CONDITIONS {
            Flaw::new(format!(
                "a policy may hold at most {PROGRAM_CONDITIONS} different conditions on programs"
            ))
            .help("rules that list the same programs to the same effect share one")
        } else {
            continue;
        };
        return Err(error(index, rule.id_span.clone(), flaw));
    }
    for (index, rule) in rules.iter().enumerate() {
        let mut tested = rule.clauses().flat_map(|clause| &clause.labels);
        if let Some((name, span)) = tested.find(|(name, _)| !labels.contains(&**name)) {
            let flaw = Flaw::new(format!("no rule sets the label `{name}`"))
                .help(format!("add `label: {name}` to an `allow`, `alert` or `ask` rule"));
            return Err(error(index, span.clone(), flaw.suggest(name, labels.iter().copied())));
        }
    }
    Ok(())
}
