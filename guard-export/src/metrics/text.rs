//! Prometheus's text format.

use std::fmt::{self, Write};
use std::sync::atomic::Ordering::Relaxed;

use super::{Counts, Tally};
use crate::Status;
use crate::latency::BOUNDS;

fn family(out: &mut String, name: &str, help: &str) -> fmt::Result {
    let shape = match name.rsplit('_').next() {
        Some("total") => "counter",
        Some("seconds") => "histogram",
        _ => "gauge",
    };
    writeln!(out, "# HELP guard_{name} {help}\n# TYPE guard_{name} {shape}")
}

pub(super) fn render(counts: &Counts, status: &Status, newest: u64) -> Result<String, fmt::Error> {
    let mut out = String::new();
    family(&mut out, "verdicts_total", "Verdicts of all runs.")?;
    for ((kind, decision, rule), count) in &counts.verdicts {
        let rule = rule.replace('\\', r"\\").replace('"', "\\\"");
        let labels = format!(r#"kind="{kind}",decision="{decision}",rule="{rule}""#);
        writeln!(out, "guard_verdicts_total{{{labels}}} {count}")?;
    }
    for (name, help, value) in [
        ("live_runs", "Runs that have processes.", status.live_runs as u64),
        ("runs_total", "Runs that have started.", counts.runs),
        ("lost_verdicts_total", "Verdicts that could not be recorded.", counts.lost),
        ("uncounted_records_total", "Records pruned before they were counted.", counts.uncounted),
    ] {
        family(&mut out, name, help)?;
        writeln!(out, "guard_{name} {value}")?;
    }

    family(&mut out, "verdict_seconds", "The supervisor's time over a sample of trapped calls.")?;
    let bounds = BOUNDS.iter().map(|micros| (*micros as f64 / 1e6).to_string());
    let mut total = 0u64;
    for (bound, count) in bounds.chain(["+Inf".into()]).zip(status.latency.counts) {
        total = total.saturating_add(count);
        writeln!(out, "guard_verdict_seconds_bucket{{le=\"{bound}\"}} {total}")?;
    }
    let sum = status.latency.nanos as f64 / 1e9;
    writeln!(out, "guard_verdict_seconds_sum {sum}\nguard_verdict_seconds_count {total}")?;

    let values = |it: &Tally| {
        let [sent, failures, held, lost, seq] =
            [&it.sent, &it.failures, &it.held, &it.lost, &it.seq].map(|it| it.load(Relaxed));
        [sent, failures, held, lost, newest.saturating_sub(seq)]
    };
    let families = [
        ("export_sent_total", "Messages or records that a receiver has taken."),
        ("export_failures_total", "Attempts that have failed."),
        ("export_held_back_total", "Alerts that were only counted."),
        ("export_lost_records_total", "Records that a receiver will never see."),
        ("export_backlog_records", "Records that have yet to be dealt with."),
    ];
    for (index, (name, help)) in families.into_iter().enumerate() {
        family(&mut out, name, help)?;
        for (receiver, tally) in &counts.receivers {
            writeln!(out, "guard_{name}{{receiver=\"{receiver}\"}} {}", values(tally)[index])?;
        }
    }
    Ok(out)
}

#[cfg(test)]
mod tests {
    use guard_audit::{Kind, Record};

    use super::*;
    use crate::alerts::tests::refusal;
    use crate::metrics::MAX_RULES;

    #[test]
    fn labels_are_escaped_and_bounded() {
        let mut counts = Counts::default();
        let rules = [r#"a"\"#.into(), "x".repeat(65), "a\nb".into()];
        for rule in rules.into_iter().chain((0..1000).map(|n| n.to_string())) {
            counts.add(Record { rule, count: 2, ..refusal(0) });
        }
        counts.add(Record { kind: Kind::Lost, count: 7, ..refusal(0) });
        let text = render(&counts, &Status::default(), 0).unwrap();
        assert_eq!(text.matches("guard_verdicts_total{").count(), MAX_RULES + 1);
        for line in [r#"rule="a\"\\"} 2"#, r#"rule="(other)"} 1606"#, "guard_lost_verdicts_total 7"]
        {
            assert!(text.lines().any(|it| it.ends_with(line)), "no {line} in {text}");
        }
    }
}
