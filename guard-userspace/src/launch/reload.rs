//! Swaps a live run's policy for what its files say now.

use std::sync::atomic::Ordering::SeqCst;

use anyhow::{Context, Result, ensure};
use guard_host::Source;

use crate::gateway::in_run::Loaded;
use crate::supervisor::lsm::ReadRules;
use crate::supervisor::{Supervisor, put_addresses};

/// How the daemon says that a reload is wanted. No process of a run can send the supervisor a signal.
pub const SIGNAL: i32 = 64;

/// Changes nothing if it fails.
pub fn reload(source: &Source, supervisor: &Supervisor, gateways: Option<&Loaded>) -> Result<()> {
    let (run, document) = (supervisor.run, source.document()?);
    let policy = source.compile(&document, run.policy().all_labels())?;
    ensure!(document.limits() == run.meter.limits, "`limits` cannot change during a run");
    // Verdicts on their way to the records refer to the old one, so no policy is ever freed.
    let policy = &*Box::leak(Box::new(policy));
    let rules = run.reads.as_ref().map(|_| ReadRules::compile(policy, &run.inherited)).transpose();
    let rules =
        rules.context("the kernel judges this run's reads, and cannot with the new policy")?;
    let swap_rails =
        gateways.map(|it| it.prepare(source, &document, policy.all_labels())).transpose()?;
    // Frozen, the run cannot meet one half of each.
    let _frozen = run.freeze();
    supervisor.between_calls(|| {
        let keeps_facts =
            !policy.has_program_conditions() && !run.policy().has_program_conditions();
        *run.policy.write().unwrap() = policy;
        put_addresses(run.table, policy);
        swap_rails.into_iter().for_each(|swap| swap());
        if let Some((reads, rules)) = run.reads.as_ref().zip(rules) {
            reads.put_in_force(
                rules,
                if keeps_facts { 0 } else { run.table.approved.load(SeqCst) + 1 },
            );
        }
        // Has the workers forget what they know of their callers.
        run.table.started.fetch_add(1, SeqCst);
    });
    run.hooks.replace(document.clone());
    run.changes.send_replace(());
    Ok(())
}
