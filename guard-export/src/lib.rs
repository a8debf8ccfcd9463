//! Sends the audit stream elsewhere: alerts to webhooks, records over OTLP, counts to Prometheus.
//!
//! The work is split between two processes, joined by a socket. The daemon reads the [`Config`]
//! and keeps a [`Feed`], which reads the store and remembers how far each receiver has come. The
//! exporter has no privileges and no files: it runs [`export`], and is alone in using the network.
//! The store is the only queue, so a receiver that is slow or dead holds up nothing but itself.

#![forbid(unsafe_code)]

mod alerts;
mod config;
mod cursor;
mod exporter;
mod feed;
mod http;
mod latency;
mod link;
mod metrics;
mod otlp;

pub use config::Config;
pub use exporter::{export, test};
pub use feed::Feed;
pub use latency::Latency;
pub use link::Status;

/// Tells the administrator something. It is never given a URL, a header or a reply's text.
pub type Log = fn(&str);

fn now_millis() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
