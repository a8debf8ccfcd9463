//! `guard policy`.

use std::io::Write;

use anyhow::{Context, Result};
use guard_audit::{inert, json_line};
use guard_common::reads::fact;
use guard_policy::{DEFAULT_RULE, Document};

use crate::cli::Policy;
use crate::layout::Layout;
use crate::policy;

pub fn run(layout: &Layout, command: Policy) -> Result<()> {
    let text = match command {
        Policy::Schema => guard_policy::schema(),
        Policy::Show { policy: named } => {
            let home = policy::home()?;
            Document::load(&policy::choose(named.as_deref(), &home), &home)?.to_yaml()
        }
        Policy::Check { policy: named } => {
            let home = policy::home()?;
            let chosen = policy::choose(named.as_deref(), &home);
            let count = Document::load(&chosen, &home)?.rule_count();
            format!(
                "{} is valid: {count} rule{}.",
                chosen.display(),
                if count == 1 { "" } else { "s" }
            )
        }
        Policy::Explain { rules, json, program, label, question } => {
            let (policy, _) = policy::load(&rules, &policy::home()?, layout, &[])?;
            let program = program.map(|path| path.canonicalize().unwrap_or(path));
            let mut facts = policy.program_facts(
                Some(program.unwrap_or_default().as_os_str().as_encoded_bytes()),
                false,
            );
            for name in label {
                let index = policy.all_labels().iter().position(|known| *known == name);
                let index =
                    index.with_context(|| format!("no rule sets the label `{}`", inert(&name)))?;
                facts |= 1 << (fact::LABELS.trailing_zeros() as usize + index);
            }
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
    Ok(writeln!(std::io::stdout(), "{}", text.trim_end())?)
}
