//! `guard policy`.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use guard_host::{PROJECT_FILE, Rules, Ruling, rails};
use guard_policy::{DEFAULT_RULE, Document};
use guard_run::review::{self, Finding};
use guard_run::trial::Trial;
use guard_text::{escape_for_terminal, json_line, say};

use crate::cli::{Policy, Question};

pub fn run(command: Policy) -> Result<u8> {
    let text = match command {
        Policy::Test { rules, files } => return super::expect::run(&rules.into(), &files),
        Policy::Schema => rails::schema()?,
        Policy::Show { policy: named } => {
            let home = guard_host::home()?;
            let document = Document::load(&guard_host::choose(named.as_deref(), &home), &home)?;
            rails::check(&document).map(|_| document.to_yaml())?
        }
        Policy::Check { policy: named } => {
            let home = guard_host::home()?;
            let chosen = guard_host::choose(named.as_deref(), &home);
            let document = Document::load(&chosen, &home)?;
            let rails = match rails::load(&document)?.len() {
                0 => String::new(),
                rails => format!(", {}", guard_text::count(rails as u64, "rail")),
            };
            let rules = guard_text::count(document.rule_count() as u64, "rule");
            format!("{} is valid: {rules}{rails}.\n{}", chosen.display(), doubts(&chosen)?)
        }
        Policy::Explain { rules, json, program, label, no_undo, question } => {
            let mut trial = Trial::new(&rules.into(), None, !no_undo)?;
            trial.folder = std::env::current_dir()?;
            trial.suppose(program.as_deref(), &label)?;
            explain(&trial, question, json)?
        }
    };
    writeln!(std::io::stdout(), "{}", text.trim_end())?;
    Ok(0)
}

/// A line for each rule that replaces an inherited one, or can never take effect.
fn doubts(policy: &Path) -> Result<String> {
    let line = |text: String| format!("warning: {}\n", escape_for_terminal(&text));
    if policy.ends_with(PROJECT_FILE) {
        let workspace = Some(std::path::absolute(policy)?.with_file_name(""));
        let trial = Trial::new(&Rules { workspace, ..Rules::default() }, None, false)?;
        let loosens = |place| {
            line(format!("{place}: a project's file can only tighten, so this has no effect."))
        };
        return Ok(trial.document().ignored().iter().map(loosens).collect());
    } else if !policy.is_file() {
        // A pipe cannot be read again, and a built-in policy needs no review.
        return Ok(String::new());
    }
    let trial =
        Trial::new(&Rules { policy: Some(policy.into()), ..Rules::default() }, None, false)?;
    let told = |Finding { id, file, text, .. }| line(format!("{file}: the rule `{id}` {text}"));
    Ok(review::findings(&trial).into_iter().map(told).collect())
}

fn explain(trial: &Trial, question: Question, json: bool) -> Result<String> {
    let ruling = match question {
        Question::Read { path } => trial.words("read", vec![path.into()]),
        Question::Write { path } => trial.words("write", vec![path.into()]),
        Question::Exec { command } => trial.words("exec", command),
        Question::Shell { line } => trial.line("shell", &line),
        Question::Connect { destination } => trial.line("connect", &destination),
        Question::Http { request } => trial.line("http", &request.join(" ")),
    }?;
    if trial.is_workspace_made_up {
        let workspace = trial.workspace().to_string_lossy();
        say!(
            "no run starts in this folder, so this is as if in {}",
            escape_for_terminal(&workspace)
        );
    }
    let Ruling { action, rule, target, reason, .. } = &ruling;
    let reason = reason.as_deref().or((rule == DEFAULT_RULE).then_some("No rule matches."));
    if json {
        let answer = serde_json::json!({ "decision": action, "rule": rule, "reason": reason, "target": target });
        return Ok(json_line(&answer));
    }
    let reason = reason.map_or(String::new(), |reason| format!(": {reason}"));
    let line = format!("{action} {target} (rule {rule}){reason}");
    Ok(format!("{}\n{}", escape_for_terminal(&line), trial.remark(&ruling).unwrap_or_default()))
}
