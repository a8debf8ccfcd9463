//! `guard audit`.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use guard_audit::{Decision, Filter, Record, Store, View};
use guard_protocol::{Layout, Records};
use guard_text::{json_line, say};
use nix::unistd::geteuid;

use crate::cli::{Audit, AuditCommand};

/// How many records `--follow` starts with.
pub const LATEST: usize = 20;
const POLL: Duration = Duration::from_millis(100);

pub fn run(layout: &Layout, options: &Audit) -> Result<()> {
    if let Some(AuditCommand::Verify) = options.command {
        ensure!(
            layout.is_standalone || geteuid().is_root(),
            "only root can read the chain's key: run `sudo guard audit verify`"
        );
        let store = Store::read(&layout.state)?;
        let store = store
            .with_context(|| format!("there is no audit store in {}", layout.state.display()))?;
        return Ok(writeln!(std::io::stdout(), "{}", store.verify()?)?);
    }
    let Audit { decision, kind, since, .. } = *options;
    let (source, filter) = (
        Records(layout),
        Filter { uid: None, run: options.run.clone(), decision, kind, since, is_brief: false },
    );
    let mut after =
        if options.follow && since.is_none() { source.tail_start(&filter, LATEST)? } else { 0 };
    let (mut out, mut view) = (anstream::stdout().lock(), View::new());
    let (mut has_shown, mut is_cut_off) = (false, false);
    let (mut has_begun, mut pruned_until) = (false, 0);
    loop {
        let page = match source.page(&filter, after) {
            Ok(page) => page,
            // A restarted daemon goes on from the same place.
            Err(error) if options.follow => {
                if !std::mem::replace(&mut is_cut_off, true) {
                    say!("waiting: {error:#}");
                }
                std::thread::sleep(POLL * 5);
                continue;
            }
            Err(error) => return Err(error),
        };
        if options.follow && has_begun && page.pruned_until > after.max(pruned_until) {
            say!(
                "records up to {} were pruned before they could be shown. A larger --audit-size for the daemon keeps more",
                page.pruned_until
            );
        }
        (has_begun, pruned_until) = (true, pruned_until.max(page.pruned_until));
        let mut text = String::new();
        for record in &page.records {
            if !std::mem::replace(&mut has_shown, true) && !options.json {
                text += &(view.header() + "\n");
            }
            text += &if options.json { json_line(record) } else { view.line(record) };
            text.push('\n');
        }
        out.write_all(text.as_bytes())?;
        (after, is_cut_off) = (page.next, false);
        if !page.more && !options.follow {
            if !has_shown && !options.json {
                say!("no records match");
            }
            return Ok(());
        } else if !page.more {
            std::thread::sleep(POLL);
        }
    }
}

/// The latest records with one decision.
pub fn latest(layout: &Layout, decision: Decision) -> Result<Vec<Record>> {
    let (source, filter) =
        (Records(layout), Filter { decision: Some(decision), ..Filter::default() });
    let (mut records, mut after) = (Vec::new(), Some(source.tail_start(&filter, LATEST)?));
    while let Some(page) = after.map(|after| source.page(&filter, after)).transpose()? {
        after = page.more.then_some(page.next);
        records.extend(page.records);
    }
    Ok(records)
}
