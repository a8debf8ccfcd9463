//! What readers ask a store for, and what they get back.

use serde::{Deserialize, Serialize};

use crate::{Decision, Kind, Operation, Run, Start};

/// A stored event with its run and process: one line of `guard audit --json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// Its place in the store, counted from 1.
    pub seq: u64,
    /// When it happened, in milliseconds since the Unix epoch. JSON shows it as RFC 3339.
    #[serde(with = "rfc3339")]
    pub time: i64,
    /// The run's name.
    pub run: String,
    /// The run's id.
    pub run_id: String,
    /// What it is about.
    pub kind: Kind,
    /// What finally happened.
    pub decision: Decision,
    /// The id of the rule that decided.
    pub rule: String,
    /// A real path, or `host:port`.
    pub target: String,
    /// The real path of the process's program.
    pub program: String,
    /// The process's command line.
    pub argv: Vec<String>,
    /// The process's id.
    pub pid: u32,
    /// The user who started the run.
    pub uid: u32,
    /// How many times it happened.
    pub count: u64,
    /// The rule's explanation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The word of an [`Operation`]. Format 1 took any text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    /// The IP address behind a target that is a host name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// For an exec, the nearest process above it in the run that has started a program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<u32>,
    /// For an exec or a run's start, the working folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// For an exec, the program that asked for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    /// For a run's start, what settled its rules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<Box<Start>>,
    /// Whether the question went to a person.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asked: bool,
}

impl Record {
    /// Whether it has this operation.
    pub fn is(&self, operation: Operation) -> bool {
        self.operation.as_deref() == Some(operation.as_str())
    }
}

/// Which records to read. A record must meet every condition that is set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filter {
    /// Only this user's runs.
    pub uid: Option<u32>,
    /// Only runs with this name or id.
    pub run: Option<String>,
    /// Only this decision.
    pub decision: Option<Decision>,
    /// Only this kind.
    pub kind: Option<Kind>,
    /// Only from this time on, in milliseconds since the Unix epoch.
    pub since: Option<i64>,
    /// No condition: `argv` is left empty but for an exec or a run, which makes a page far smaller.
    #[serde(default)]
    pub is_brief: bool,
}

/// One bounded step through the store.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    /// The matches, in ascending order. There may be none even though `more` is set.
    pub records: Vec<Record>,
    /// Pass this as `after` to go on.
    pub next: u64,
    /// Whether the store holds records after `next` that have yet to be looked at.
    pub more: bool,
    /// Records that the filter could match have been pruned up to this seq.
    #[serde(default)]
    pub pruned_until: u64,
}

/// A search, which goes from the newest record back.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Query {
    /// What a record must meet.
    pub filter: Filter,
    /// Text in its target and operation, its rule, reason, run or program, or words in this order in
    /// its command. It may have the quotes and escapes of a display. The case of ASCII letters does not count.
    pub text: String,
    /// Whether a decision that is stricter than the filter's meets that too.
    #[serde(default)]
    pub or_stricter: bool,
    /// Only this rule.
    pub rule: Option<String>,
    /// Only seqs above this.
    pub after: u64,
    /// Only seqs below this.
    pub before: Option<u64>,
    /// The most records to return.
    pub limit: usize,
}

/// One bounded step of a search.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Found {
    /// The matches, from the newest on.
    pub records: Vec<Record>,
    /// The seq of the store's newest record.
    pub newest: u64,
    /// Pass this as `before` to go on. There is none once all has been looked at.
    pub before: Option<u64>,
}

/// The sums of one bounded step through the store.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// The runs that were met.
    pub runs: Vec<Run>,
    /// One for each run, minute, kind, decision and rule.
    pub counts: Vec<Count>,
    /// Pass this as `after` to go on.
    pub next: u64,
    /// The seq of the store's newest record.
    pub newest: u64,
}

/// How often one rule gave one decision in a minute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count {
    /// Its place in [`Tally::runs`].
    pub run: usize,
    /// That of the first such record, in milliseconds since the Unix epoch.
    pub time: i64,
    /// What they are about.
    pub kind: Kind,
    /// What finally happened.
    pub decision: Decision,
    /// The start of the rule's id.
    pub rule: String,
    /// The sum of their counts.
    pub count: u64,
}

mod rfc3339 {
    use jiff::Timestamp;
    use serde::{Deserialize, Deserializer, Serializer, de, ser};

    pub fn serialize<S: Serializer>(millis: &i64, to: S) -> Result<S::Ok, S::Error> {
        let time = Timestamp::from_millisecond(*millis).map_err(ser::Error::custom)?;
        to.collect_str(&format_args!("{time:.3}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<i64, D::Error> {
        let time: Timestamp = String::deserialize(from)?.parse().map_err(de::Error::custom)?;
        Ok(time.as_millisecond())
    }
}
