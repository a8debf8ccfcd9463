//! The supervisor's side of the `lsm` engine: it gives the kernel the rules, and reads its verdicts.

use std::os::fd::OwnedFd;
use std::sync::RwLock;
use std::sync::atomic::Ordering::SeqCst;

use guard_audit::Kind;
use guard_common::reads::{HANDED, fact};
use guard_host::builtin::refusal as builtin;
use guard_policy::kernel::{Files, Override, ReadTables, Unfit};
use guard_policy::{Action, BUILTIN_RULE, Policy, Verdict};
use guard_run::Note;
use guard_sys::table::SharedReads;

use crate::inherited::Inherited;
use crate::reasons::{OTHER_PROCESS, OTHER_TERMINAL, PUBLIC_FILES, RAW_DEVICE};

/// Reopening what the run was handed is not judged, and not recorded.
const UNJUDGED: Verdict =
    Verdict { action: Action::Allow, rule: BUILTIN_RULE, reason: None, labels: 0 };

/// A policy's read rules and the builtin ones, ready for the kernel.
pub struct ReadRules {
    tables: ReadTables,
    handed: [u64; HANDED],
    has_conditions: bool,
    /// The facts of a program that is not known.
    unknown_program: u64,
}

impl ReadRules {
    pub fn compile(policy: &Policy, inherited: &Inherited) -> Result<Self, Unfit> {
        let mut files: Vec<(u64, &[u8])> = inherited.readable().collect();
        files.dedup();
        let mut handed = [0; HANDED];
        let mut overrides = Vec::new();
        for (place, (number, path)) in handed.iter_mut().zip(files) {
            *place = number;
            overrides.push(Override {
                facts: fact::HANDED,
                files: Files::Only(path),
                verdict: UNJUDGED,
            });
        }
        let refusals: [(_, &[&str], &[&str], _); 3] = [
            (fact::OTHER_PROCESS, &PUBLIC_FILES, &["[0-9]*", "task"], OTHER_PROCESS),
            (fact::RAW_DEVICE, &[], &[], RAW_DEVICE),
            (fact::OTHER_TERMINAL, &[], &[], OTHER_TERMINAL),
        ];
        for (facts, files, folders, reason) in refusals {
            overrides.push(Override {
                facts,
                files: Files::AllBut { files, folders },
                verdict: builtin(reason),
            });
        }
        let has_conditions = policy.has_program_conditions() || !policy.all_labels().is_empty();
        let unknown_program = policy.program_facts(None, true);
        Ok(Self {
            tables: policy.read_tables(&overrides)?,
            handed,
            has_conditions,
            unknown_program,
        })
    }
}

/// A run whose reads the kernel judges.
pub struct KernelReads {
    pub shared: SharedReads,
    /// Every set of rules that has been in force, as a verdict may still be on its way.
    generations: RwLock<Vec<ReadTables>>,
}

impl KernelReads {
    /// With no rules, the kernel is told to leave the run's reads alone.
    pub fn new(map: OwnedFd, rules: Option<ReadRules>) -> anyhow::Result<Option<Self>> {
        let handed = rules.as_ref().map(|it| it.handed).unwrap_or_default();
        let shared = SharedReads::map(map, [getrandom::u64()?, getrandom::u64()?], handed)?;
        let Some(rules) = rules else {
            shared.switch_off();
            return Ok(None);
        };
        let this = Self { shared, generations: RwLock::default() };
        this.put_in_force(rules, 0);
        Ok(Some(this))
    }

    /// Replaces the rules. Each read is judged wholly by the old ones or by the new. Programs that
    /// started before the approval `first_command` meet no condition that would favour them.
    pub fn put_in_force(&self, rules: ReadRules, first_command: u64) {
        self.shared.set_conditions(rules.has_conditions, rules.unknown_program, first_command);
        let mut generations = self.generations.write().unwrap();
        self.shared.swap(|bank| rules.tables.write(bank));
        generations.push(rules.tables);
    }

    /// What the kernel means by a verdict, if that is to be recorded.
    pub fn note(&self, generation: u64, word: u32, path: Vec<u8>) -> Option<Note> {
        let generations = self.generations.read().unwrap();
        let known = generations
            .get((generation as usize).wrapping_sub(1))
            .and_then(|tables| tables.verdict(word));
        let failed = "The file's path could not be followed to the root, or keeps too many patterns in play.";
        let verdict = Some(known.unwrap_or(builtin(failed))).filter(|it| *it != UNJUDGED)?;
        let note = Note::new(Kind::Read, verdict, path);
        let untraced = "Under a debugger, the kernel cannot pass this read on to be redacted. Use --engine supervisor.";
        Some(if note.action == Action::Redact { note.refused(untraced) } else { note })
    }

    /// The rule, if a verdict simply allows a read that is to be recorded.
    pub fn allowing_rule(&self, generation: u64, word: u32) -> Option<String> {
        let generations = self.generations.read().unwrap();
        let verdict = generations.get((generation as usize).wrapping_sub(1))?.verdict(word)?;
        (verdict.action == Action::Allow && verdict != UNJUDGED).then(|| verdict.rule.to_owned())
    }

    /// Whether a `kill` rule has matched.
    pub fn has_killed(&self) -> bool {
        self.shared.killed().load(SeqCst) != 0
    }

    /// Runs a rename, and has the kernel distrust any path that it walks meanwhile. One at a time.
    pub fn while_renaming<T>(&self, rename: impl FnOnce() -> T) -> T {
        self.shared.renames().fetch_add(1, SeqCst);
        let result = rename();
        self.shared.renames().fetch_add(1, SeqCst);
        result
    }
}
