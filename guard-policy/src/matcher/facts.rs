//! Gives labels and conditions on programs their bits, and tests rules' conditions on those.

use guard_common::reads::fact;

use crate::Change;
use crate::context::Label;
use crate::document::{Clause, ProgramKey, Rule};
use crate::error::Flaw;
use crate::limits::LABELS;
use crate::matcher::Programs;
use crate::speller::Speller;

/// What each bit of [`fact::LABELS`] and [`fact::PROGRAMS`] stands for, lowest first.
#[derive(Debug)]
pub struct Facts {
    pub labels: Vec<Label>,
    programs: Vec<(ProgramKey, Programs)>,
}

/// When a rule applies, and the label that it then sets.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    when: Option<Test>,
    unless: Option<Test>,
    /// Its bit, or 0.
    pub label: u64,
    /// Whether it counts only where it is stricter than all other rules and the default.
    pub only_tightens: bool,
}

/// A `when` or an `unless`. A part that is 0 was not written.
#[derive(Clone, Copy, Debug, Default)]
struct Test {
    program: u64,
    any_label: u64,
    any_change: u64,
}

fn bit(range: u64, index: usize) -> u64 {
    1 << (range.trailing_zeros() as usize + index)
}

impl Facts {
    /// Numbers the labels: those that are `kept`, and then the others that the rules set.
    pub fn new(kept: &[Label], rules: &[Rule]) -> Result<Self, Flaw> {
        let mut labels = kept.to_vec();
        for label in rules.iter().filter_map(|rule| rule.written.label.clone().map(Label)) {
            if !labels.contains(&label) {
                labels.push(label);
            }
        }
        if labels.len() > LABELS {
            let message = format!("a run may know at most {LABELS} labels, earlier ones included");
            return Err(Flaw::new(message).help("reuse the earlier names, or start a new run"));
        }
        Ok(Self { labels, programs: Vec::new() })
    }

    /// Compiles a rule's conditions and label.
    pub fn terms(&mut self, rule: &Rule, speller: &mut Speller) -> Terms {
        Terms {
            when: rule.when.as_ref().map(|clause| self.test(clause, speller)),
            unless: rule.unless.as_ref().map(|clause| self.test(clause, speller)),
            label: self.label_bits(rule.written.label.iter()),
            only_tightens: rule.only_tightens(),
        }
    }

    fn test(&mut self, clause: &Clause, speller: &mut Speller) -> Test {
        let program = clause.key.as_ref().map_or(0, |key| {
            let known = self.programs.iter().position(|(known, _)| known == key);
            let index = known.unwrap_or_else(|| {
                self.programs.push((key.clone(), Programs::new(&clause.programs, speller)));
                self.programs.len() - 1
            });
            bit(fact::PROGRAMS, index)
        });
        let any_change = clause.written.change.iter().fold(0, |all, it| all | it.fact());
        Test {
            program,
            any_change,
            any_label: self.label_bits(clause.labels.iter().map(|(name, _)| name)),
        }
    }

    fn label_bits<'a>(&self, names: impl Iterator<Item = &'a String>) -> u64 {
        let indices =
            names.filter_map(|name| self.labels.iter().position(|known| known.0 == *name));
        indices.fold(0, |bits, index| bits | bit(fact::LABELS, index))
    }

    pub fn label_names(&self, bits: u64) -> Vec<&str> {
        let all = self.labels.iter().enumerate();
        all.filter(|(index, _)| bits & bit(fact::LABELS, *index) != 0)
            .map(|it| it.1.name())
            .collect()
    }

    pub fn has_programs(&self) -> bool {
        !self.programs.is_empty()
    }

    pub fn of_program(&self, program: Option<&[u8]>, is_tampered: bool) -> u64 {
        let mut facts = 0;
        for (index, (key, patterns)) in self.programs.iter().enumerate() {
            let holds = match program {
                Some(path) => !(key.loosens && is_tampered) && patterns.contain(path),
                None => !key.loosens,
            };
            if holds {
                facts |= bit(fact::PROGRAMS, index);
            }
        }
        facts
    }
}

impl Test {
    fn passes(self, facts: u64) -> bool {
        facts & self.program == self.program
            && [self.any_label, self.any_change].iter().all(|any| *any == 0 || facts & any != 0)
    }
}

impl Terms {
    pub fn is_conditional(&self) -> bool {
        self.when.is_some() || self.unless.is_some()
    }

    pub fn test(&self, change: Change) -> bool {
        self.when.iter().chain(&self.unless).any(|it| it.any_change & change.fact() != 0)
    }

    pub fn hold(&self, facts: u64) -> bool {
        self.when.is_none_or(|test| test.passes(facts))
            && !self.unless.is_some_and(|test| test.passes(facts))
    }

    /// The conditions as the kernel takes them: pairs of a mask and the value that the facts must
    /// have under it, of which any one suffices.
    pub fn alternatives(&self) -> Vec<[u64; 2]> {
        let Test { program, any_label, .. } = self.when.unwrap_or_default();
        let labels = (0..LABELS).map(|index| bit(fact::LABELS, index));
        let all_true: Vec<u64> = match any_label {
            0 => vec![program],
            _ => labels.filter(|bit| any_label & bit != 0).map(|bit| bit | program).collect(),
        };
        let all_false: Vec<u64> = match self.unless {
            None => vec![0],
            Some(test) => {
                [test.program, test.any_label].into_iter().filter(|it| *it != 0).collect()
            }
        };
        let pairs = all_true.iter().flat_map(|set| all_false.iter().map(move |clear| (set, clear)));
        pairs
            .filter(|(set, clear)| *set & *clear == 0)
            .map(|(set, clear)| [set | clear, *set])
            .collect()
    }
}
