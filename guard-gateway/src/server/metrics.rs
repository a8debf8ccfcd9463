//! Counters for Prometheus. No label comes from a client, so there are only so many.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use guard_rail::{Answer, Question};
use hyper::StatusCode;

use crate::protocol::Protocol;
use crate::{Host, Record};

const BUCKETS: [f64; 8] = [0.005, 0.05, 0.25, 1.0, 5.0, 20.0, 60.0, f64::INFINITY];

/// A host that counts what it passes on to another.
pub struct Metrics {
    host: Arc<dyn Host>,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    requests: BTreeMap<(&'static str, u16), u64>,
    verdicts: BTreeMap<(String, &'static str, &'static str), u64>,
    within: [u64; BUCKETS.len()],
    seconds: f64,
}

impl Metrics {
    pub fn new(host: Arc<dyn Host>) -> Self {
        Self { host, counts: Mutex::default() }
    }

    pub fn count(&self, protocol: Protocol, status: StatusCode, time: Duration) {
        let (counts, seconds) = (&mut *self.counts.lock().unwrap(), time.as_secs_f64());
        let name = ["chat", "responses", "messages", "other"][protocol as usize];
        *counts.requests.entry((name, status.as_u16())).or_default() += 1;
        counts
            .within
            .iter_mut()
            .zip(BUCKETS)
            .for_each(|(count, bound)| *count += u64::from(seconds <= bound));
        counts.seconds += seconds;
    }

    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let (Counts { requests, verdicts, within, seconds }, mut text) =
            (&*self.counts.lock().unwrap(), String::new());
        writeln!(text, "# TYPE guard_requests_total counter")?;
        for ((protocol, status), count) in requests {
            writeln!(
                text,
                "guard_requests_total{{protocol=\"{protocol}\",status=\"{status}\"}} {count}"
            )?;
        }
        writeln!(text, "# TYPE guard_verdicts_total counter")?;
        for ((rail, point, decision), count) in verdicts {
            let rail = rail.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            writeln!(
                text,
                "guard_verdicts_total{{rail=\"{rail}\",point=\"{point}\",decision=\"{decision}\"}} {count}"
            )?;
        }
        writeln!(text, "# TYPE guard_reply_seconds histogram")?;
        for (count, bound) in within.iter().zip(BUCKETS) {
            writeln!(
                text,
                "guard_reply_seconds_bucket{{le=\"{}\"}} {count}",
                bound.to_string().replace("inf", "+Inf")
            )?;
        }
        writeln!(
            text,
            "guard_reply_seconds_sum {seconds}\nguard_reply_seconds_count {}",
            within[BUCKETS.len() - 1]
        )?;
        Ok(text)
    }
}

impl Host for Metrics {
    fn record(&self, record: &Record) {
        let key = (record.rail.rail.clone(), record.point.name(), record.rail.decision.name());
        *self.counts.lock().unwrap().verdicts.entry(key).or_default() += 1;
        self.host.record(record);
    }

    fn ask(&self, question: &Question, is_wanted: &dyn Fn() -> bool) -> Answer {
        self.host.ask(question, is_wanted)
    }

    fn objection(&self) -> Option<String> {
        self.host.objection()
    }
}
