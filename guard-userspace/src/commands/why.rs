//! `guard why`.

use std::fs::File;
use std::io::{Read, Write, stdout};

use anyhow::Result;
use guard_audit::{Decision, Kind};
use guard_protocol::{Layout, WHY_FILE};
use guard_text::escape_for_terminal;
use nix::fcntl::{AT_FDCWD, OpenHow, openat2};

/// Inside a run its supervisor answers. Outside, the audit store does, for all the user's runs.
pub fn run(layout: &Layout) -> Result<()> {
    let mut text = String::new();
    if let Ok(latest) = openat2(AT_FDCWD, WHY_FILE, OpenHow::new()) {
        File::from(latest).read_to_string(&mut text)?;
    } else {
        let mut records = [
            super::audit::latest(layout, Decision::Deny)?,
            super::audit::latest(layout, Decision::Kill)?,
        ]
        .concat();
        records.sort_by_key(|record| record.seq);
        for it in &records[records.len().saturating_sub(super::audit::LATEST)..] {
            let target = if it.kind == Kind::Exec { it.argv.join(" ") } else { it.target.clone() };
            let verb = if it.kind == Kind::Run { "ended" } else { "denied" };
            let reason = it.reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
            text += &escape_for_terminal(&format!(
                "{}: {verb} {} (rule {}){reason}",
                it.run,
                it.kind.before(&target),
                it.rule
            ));
            text.push('\n');
        }
    }
    Ok(write!(stdout(), "{}", if text.is_empty() { "Nothing has been refused.\n" } else { &text })?)
}
