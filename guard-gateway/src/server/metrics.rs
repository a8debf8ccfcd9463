//! Counters for Prometheus. No label comes from a client, so there are only so many.

use std::sync::Arc;
use std::time::Duration;

use guard_rail::{Answer, Question};
use hyper::StatusCode;
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::protocol::Protocol;
use crate::{Files, Host, Record};

pub const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const BUCKETS: [f64; 7] = [0.005, 0.05, 0.25, 1.0, 5.0, 20.0, 60.0];

type Counters = Family<Vec<(&'static str, String)>, Counter>;

/// A host that counts what it passes on to another.
pub struct Metrics {
    host: Arc<dyn Host>,
    all: Registry,
    requests: Counters,
    verdicts: Counters,
    replies: Histogram,
}

impl Metrics {
    pub fn new(host: Arc<dyn Host>) -> Self {
        let (requests, verdicts) = (Counters::default(), Counters::default());
        let (mut all, replies) = (Registry::with_prefix("guard"), Histogram::new(BUCKETS));
        all.register("requests", "Requests that were answered", requests.clone());
        all.register("verdicts", "What rails have done", verdicts.clone());
        all.register("reply_seconds", "The time until a reply began", replies.clone());
        Self { host, all, requests, verdicts, replies }
    }

    pub fn count(&self, protocol: Protocol, status: StatusCode, time: Duration) {
        let name = ["chat", "responses", "messages", "gemini", "other"][protocol as usize];
        let labels = vec![("protocol", name.into()), ("status", status.as_str().into())];
        self.requests.get_or_create(&labels).inc();
        self.replies.observe(time.as_secs_f64());
    }

    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut out = String::new();
        text::encode(&mut out, &self.all).map(|()| out)
    }
}

impl Host for Metrics {
    fn record(&self, record: &Record) {
        let Record { rail, point, .. } = record;
        let labels =
            [("rail", &*rail.rail), ("point", point.name()), ("decision", rail.decision.name())];
        self.verdicts.get_or_create(&labels.map(|it| (it.0, it.1.into())).into()).inc();
        self.host.record(record);
    }

    fn ask(&self, question: &Question, is_wanted: &dyn Fn() -> bool) -> Answer {
        self.host.ask(question, is_wanted)
    }

    fn files(&self) -> Option<&dyn Files> {
        self.host.files()
    }
}
