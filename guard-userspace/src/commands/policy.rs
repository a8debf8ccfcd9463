//! `guard policy`.

use std::io::Write;

use anyhow::Result;
use guard_audit::{inert, json_line};
use guard_policy::{DEFAULT_RULE, Document};

use crate::cli::Policy;
use crate::layout::Layout;
use crate::policy::{self, Source, rails};

pub fn run(layout: &Layout, command: Policy) -> Result<u8> {
    let text = match command {
        Policy::Test { rules, files } => return super::expect::run(layout, &rules, &files),
        Policy::Schema => rails::schema()?,
        Policy::Show { policy: named } => {
            let home = policy::home()?;
            let document = Document::load(&policy::choose(named.as_deref(), &home), &home)?;
            rails::check(&document).map(|_| document.to_yaml())?
        }
        Policy::Check { policy: named } => {
            let home = policy::home()?;
            let chosen = policy::choose(named.as_deref(), &home);
            let document = Document::load(&chosen, &home)?;
            let rails = match rails::load(&document)?.len() {
                0 => String::new(),
                rails => format!(", {}", crate::count(rails as u64, "rail")),
            };
            let rules = crate::count(document.rule_count() as u64, "rule");
            format!("{} is valid: {rules}{rails}.", chosen.display())
        }
        Policy::Explain { rules, json, program, label, question } => {
            let source = Source::new(&rules, &policy::home()?, layout, None)?;
            let policy = source.compile(&source.document()?, &[])?;
            let facts = super::explain::facts(&policy, program.as_deref(), &label)?;
            let (target, verdict) = super::explain::answer(&policy, facts, question)?;
            let reason =
                verdict.reason.or((verdict.rule == DEFAULT_RULE).then_some("No rule matches."));
            if json {
                let (decision, rule) = (verdict.action, verdict.rule);
                json_line(
                    &serde_json::json!({ "decision": decision, "rule": rule, "reason": reason, "target": target }),
                )
            } else {
                let reason = reason.map_or(String::new(), |reason| format!(": {}", inert(reason)));
                format!(
                    "{} {} (rule {}){reason}",
                    verdict.action,
                    inert(&target),
                    inert(verdict.rule)
                )
            }
        }
    };
    writeln!(std::io::stdout(), "{}", text.trim_end())?;
    Ok(0)
}
