//! Verdicts over time, by rule and by run, from counts that are read once and then kept up.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use guard_audit::{Count, Decision, Kind, Run};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Console, in_a_turn};

const MINUTE: i64 = 60_000;
const LONGEST_MINUTES: i64 = 30 * 24 * 60;
const BARS: i64 = 60;
const MOST_RULES: usize = 8;
const MOST_RUNS: usize = 200;
/// What one more rule with each decision adds to a run's risk.
const WEIGHTS: [f64; 5] = [0.0, 1.0, 2.0, 5.0, 25.0];

/// A number for each decision, in the order of [`Decision::ALL`].
#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts([u64; 5]);

impl Counts {
    pub fn add(&mut self, decision: Decision, count: u64) {
        self.0[decision as usize] = self.0[decision as usize].saturating_add(count);
    }

    pub fn include(&mut self, other: &Self) {
        Decision::ALL.iter().for_each(|it| self.add(*it, other.0[*it as usize]));
    }

    /// Adds a record, unless it is no verdict. That a run was ended is one, and its start is not.
    pub fn add_verdict(&mut self, kind: Kind, decision: Decision, count: u64) {
        self.add(
            decision,
            if kind == Kind::Run && decision == Decision::Allow { 0 } else { count },
        );
    }

    /// All but those that were simply allowed.
    pub fn notable(&self) -> u64 {
        self.0[1..].iter().fold(0, |sum, it| sum.saturating_add(*it))
    }

    pub fn total(&self) -> u64 {
        self.notable().saturating_add(self.0[0])
    }
}

#[derive(Default)]
pub struct Overview {
    after: u64,
    runs: HashMap<String, Run>,
    /// By run, minute, rule, and whether it is of lost records.
    counts: HashMap<(String, i64, String, bool), (i64, Counts)>,
}

#[derive(Deserialize)]
pub struct Span {
    minutes: Option<i64>,
}

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    run: &'a Run,
    time: i64,
    counts: Counts,
    risk: u64,
    live: bool,
    #[serde(skip)]
    rules: HashMap<&'a str, Counts>,
}

impl Overview {
    /// Returns how much of the store it has read, from 0 to 1.
    fn catch_up(&mut self, console: &Console, now: i64) -> Result<f64> {
        let mut newest = 0;
        in_a_turn(|| {
            let tally = console.records().tally(self.after)?;
            newest = tally.newest;
            if newest < self.after {
                // The store has been replaced.
                *self = Self::default();
                return Ok(false);
            }
            for Count { run, time, kind, decision, rule, count } in tally.counts {
                let Some(run) =
                    tally.runs.get(run).filter(|_| time > now - LONGEST_MINUTES * MINUTE)
                else {
                    continue;
                };
                self.runs.entry(run.id.clone()).or_insert_with(|| run.clone());
                let key = (run.id.clone(), time / MINUTE, rule, kind == Kind::Lost);
                let entry = self.counts.entry(key).or_insert((time, Counts::default()));
                entry.1.add_verdict(kind, decision, count);
            }
            self.after = tally.next;
            Ok(self.after >= newest)
        })?;
        Ok(if self.after >= newest { 1.0 } else { self.after as f64 / newest as f64 })
    }
}

pub fn show(console: &Console, Span { minutes }: Span) -> Result<Value> {
    let now = jiff::Timestamp::now().as_millisecond();
    let overview = &mut *console.overview.lock().unwrap();
    let progress = overview.catch_up(console, now)?;
    let live = console.live_runs();

    let step = minutes.unwrap_or(24 * 60).clamp(BARS, LONGEST_MINUTES) / BARS;
    let first = (now / MINUTE / step - BARS + 1) * step;
    let (mut bars, mut total, mut lost) =
        (vec![Counts::default(); BARS as usize], Counts::default(), 0u64);
    let (mut rules, mut runs) = (HashMap::<&str, Counts>::new(), HashMap::new());
    for ((id, minute, rule, is_lost), (time, counts)) in
        overview.counts.iter().filter(|it| it.0.1 >= first)
    {
        if *is_lost {
            lost = lost.saturating_add(counts.total());
            continue;
        }
        runs.entry(id).or_insert_with(|| Summary {
            run: &overview.runs[id],
            time: *time,
            counts: Counts::default(),
            risk: 0,
            live: live.iter().any(|it| it.id == *id),
            rules: HashMap::new(),
        });
        let bar = &mut bars[((minute - first) / step).min(BARS - 1) as usize];
        [bar, &mut total, rules.entry(rule).or_default()]
            .into_iter()
            .for_each(|it| it.include(counts));
    }
    // A run's own row is of all of it, as its page is.
    for ((id, _, rule, _), (time, counts)) in overview.counts.iter().filter(|it| !it.0.3) {
        if let Some(run) = runs.get_mut(id) {
            run.time = run.time.min(*time);
            run.counts.include(counts);
            run.rules.entry(rule).or_default().include(counts);
        }
    }

    let mut runs: Vec<Summary> = runs.into_values().collect();
    for run in &mut runs {
        // Many different rules say more than one rule many times.
        let each =
            run.rules.values().flat_map(|it| it.0.iter().zip(WEIGHTS)).filter(|it| *it.0 > 0);
        run.risk = each
            .map(|(count, weight)| weight * (1.0 + (*count as f64).log10()))
            .sum::<f64>()
            .round() as u64;
    }
    runs.sort_by_key(|it| (Reverse((it.risk, it.time)), &it.run.id));
    let riskiest = json!(runs.iter().filter(|it| it.risk > 0).take(MOST_RULES).collect::<Vec<_>>());
    runs.sort_by_key(|it| (Reverse((it.live, it.time)), &it.run.id));
    let mut rules: Vec<_> = rules.into_iter().filter(|it| it.1.total() > 0).collect();
    rules.sort_by_key(|(rule, counts)| (Reverse((counts.notable(), counts.total())), *rule));
    rules.truncate(MOST_RULES);
    Ok(json!({
        "progress": progress, "start": first * MINUTE, "step": step * MINUTE, "bars": bars, "total": total, "lost": lost,
        "rules": rules, "riskiest": riskiest, "runs": runs[..runs.len().min(MOST_RUNS)], "run_count": runs.len(),
        "live": live.len(),
    }))
}
