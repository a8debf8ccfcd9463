//! `guard policy test`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use guard_host::{Rules, Ruling};
use guard_policy::Expectations;
use guard_run::trial::Trial;
use guard_text::escape_for_terminal;

/// Returns 1 if any verdict is not as expected.
pub fn run(rules: &Rules, files: &[PathBuf]) -> Result<u8> {
    let home = guard_host::home()?;
    let (mut passed, mut failed, mut out) = (0, 0, std::io::stdout());
    for file in files {
        let tests = Expectations::load(file, &home)?;
        let rules = Rules {
            policy: rules.policy.clone().or(tests.policy),
            profile: rules.profile.clone().or(tests.profile),
            ..rules.clone()
        };
        let mut trial = Trial::new(&rules, None, tests.undo)?;
        trial.folder = trial.workspace().into();
        for case in &tests.cases {
            let place = format!("{}:{}", file.display(), case.line);
            trial
                .suppose(case.program.as_deref().map(Path::new), &case.labels)
                .context(place.clone())?;
            let Ruling { action, rule, .. } =
                trial.line(case.kind, &case.target).context(place.clone())?;
            if action == case.action && case.rule.as_ref().is_none_or(|wanted| *wanted == rule) {
                passed += 1;
                continue;
            }
            failed += 1;
            let wanted = case.rule.as_ref().map_or(String::new(), |id| format!(" (rule {id})"));
            let line = format!(
                "{place}: {} {}: expected {}{wanted}, got {action} (rule {rule})",
                case.kind, case.target, case.action
            );
            writeln!(out, "{}", escape_for_terminal(&line))?;
        }
    }
    writeln!(out, "{passed} passed, {failed} failed.")?;
    Ok(u8::from(failed > 0))
}
