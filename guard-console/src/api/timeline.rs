//! What one run did: its processes, files, hosts, rails' findings and refusals, each with its time.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use anyhow::{Context, Result};
use guard_audit::{Decision, Filter, Kind, Record};
use guard_run::redact::clip_argv;
use serde::Serialize;
use serde_json::{Value, json};

use super::overview::Counts;
use super::processes::Processes;
use super::{Console, in_a_turn};

/// How many of each list are kept. As many again are kept of those that were not simply allowed.
const MOST_KEPT: usize = 5000;
const MOST_SHOWN: usize = 500;
const COMMAND_BYTES: usize = 800;
const SLOTS: i64 = 120;

#[derive(Default)]
pub struct Timeline {
    id: String,
    after: u64,
    first: Option<Record>,
    /// The records of the run itself, such as its start and end.
    milestones: Vec<Record>,
    /// The first that ended the run.
    kill: Option<Record>,
    last: i64,
    total: Counts,
    processes: Processes,
    lists: HashMap<&'static str, List>,
    /// By track and time, which is rounded more once the run is long.
    moments: HashMap<&'static str, HashMap<i64, Counts>>,
    hasher: RandomState,
}

#[derive(Default)]
struct List {
    /// By whether it was simply allowed, and then by kind, target, decision and rule.
    things: [HashMap<(Kind, String, Decision, String), Thing>; 2],
    /// The hash of each target, kept or not.
    targets: HashSet<u64>,
    /// Whether something is not kept.
    is_cut: bool,
}

#[derive(Serialize)]
struct Thing {
    kind: Kind,
    target: String,
    decision: Decision,
    rule: String,
    reason: Option<String>,
    operation: Option<String>,
    program: String,
    start: i64,
    end: i64,
    count: u64,
}

const TRACKS: [&str; 5] = ["writes", "reads", "hosts", "rails", "processes"];
const LISTS: [&str; 5] = ["writes", "reads", "hosts", "rails", "refusals"];

/// Whether writing there changes no file.
fn is_device(path: &str) -> bool {
    path.starts_with("/proc/") || path.starts_with("/dev/") && !path.starts_with("/dev/shm/")
}

impl Timeline {
    fn add(&mut self, record: Record) {
        let Record { kind, decision, time, count, .. } = record;
        self.last = self.last.max(time);
        self.first.get_or_insert_with(|| record.clone());
        if decision == Decision::Kill {
            self.kill.get_or_insert_with(|| record.clone());
        }
        let track = match kind {
            Kind::Write => Some("writes"),
            Kind::Read => Some("reads"),
            Kind::Connect | Kind::Dns | Kind::Http => Some("hosts"),
            Kind::Rail => Some("rails"),
            Kind::Exec | Kind::Syscall => Some("processes"),
            Kind::Run | Kind::Lost => None,
        };
        if kind != Kind::Lost {
            self.total.add_verdict(kind, decision, count);
        }
        if let Some(track) = track {
            let moments = self.moments.entry(track).or_default();
            let grain = if moments.len() < 2000 { 10 } else { 1000 };
            moments.entry(time / grain * grain).or_default().add(decision, count);
            self.processes.add(&record);
        } else if self.milestones.len() < MOST_SHOWN || decision == Decision::Kill {
            self.milestones.push(record.clone());
        }
        let is_refused = decision >= Decision::Deny;
        let is_listed = match kind {
            Kind::Rail => true,
            Kind::Exec | Kind::Syscall => false,
            _ => !(is_refused || kind == Kind::Write && is_device(&record.target)),
        };
        for list in track.filter(|_| is_listed).into_iter().chain(is_refused.then_some("refusals"))
        {
            self.lists.entry(list).or_default().add(&record, &self.hasher);
        }
    }
}

impl List {
    fn add(&mut self, record: &Record, hasher: &RandomState) {
        let &Record { kind, decision, time, count, ref rule, .. } = record;
        let target = match kind {
            Kind::Exec if !record.argv.is_empty() => {
                guard_text::quote_all(&clip_argv(&record.argv, COMMAND_BYTES))
            }
            _ => record.target.clone(),
        };
        self.targets.insert(hasher.hash_one(&target));
        let things = &mut self.things[usize::from(decision == Decision::Allow)];
        let key = (kind, target.clone(), decision, rule.clone());
        if things.len() >= MOST_KEPT && !things.contains_key(&key) {
            self.is_cut = true;
            return;
        }
        let thing = things.entry(key).or_insert_with(|| Thing {
            kind,
            target,
            decision,
            rule: rule.clone(),
            reason: record.reason.clone(),
            operation: None,
            program: record.program.clone(),
            start: time,
            end: time,
            count: 0,
        });
        (thing.end, thing.count) = (thing.end.max(time), thing.count.saturating_add(count));
        thing.operation.clone_from(&record.operation);
    }

    fn show(&self) -> Value {
        let mut all: Vec<&Thing> = self.things.iter().flat_map(HashMap::values).collect();
        all.sort_by_key(|it| (Reverse(it.decision), it.start, &it.target, &it.rule));
        let is_cut = self.is_cut || all.len() > MOST_SHOWN;
        json!({ "count": self.targets.len(), "items": all[..all.len().min(MOST_SHOWN)], "cut": is_cut })
    }
}

pub fn show(console: &Console, id: &str) -> Result<Value> {
    let timeline = &mut *console.timeline.lock().unwrap();
    if timeline.id != id {
        *timeline = Timeline { id: id.into(), ..Timeline::default() };
    }
    let is_live = console.live_runs().iter().any(|it| it.id == id);
    let filter = Filter { run: Some(id.into()), is_brief: true, ..Filter::default() };
    let is_whole = in_a_turn(|| {
        let page = console.records().page(&filter, timeline.after)?;
        timeline.after = page.next;
        page.records
            .into_iter()
            .filter(|it| it.run_id == id)
            .for_each(|record| timeline.add(record));
        Ok(!page.more)
    })?;
    let first =
        timeline.first.as_ref().context("the audit store has no run of yours with that id")?;

    let now = if is_live { jiff::Timestamp::now().as_millisecond() } else { 0 };
    let (start, end) = (first.time, timeline.last.max(first.time + 1).max(now));
    let mut reply = json!({
        "id": id, "name": first.run, "uid": first.uid, "start": start, "end": end, "last": timeline.last,
        "total": timeline.total, "milestones": timeline.milestones, "kill": timeline.kill,
        "journal": super::changes::find(console, id).ok().flatten().map(|it| it.version()),
        "processes": timeline.processes, "whole": is_whole, "live": is_live, "timeline": {},
    });
    for name in TRACKS {
        let mut slots = vec![Counts::default(); SLOTS as usize];
        for (time, counts) in timeline.moments.get(name).into_iter().flatten() {
            slots[((time - start) * SLOTS / (end - start)).clamp(0, SLOTS - 1) as usize]
                .include(counts);
        }
        reply["timeline"][name] = json!(slots);
    }
    for name in LISTS {
        reply[name] = timeline.lists.entry(name).or_default().show();
    }
    Ok(reply)
}
