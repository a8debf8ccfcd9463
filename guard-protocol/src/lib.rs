//! What guard's processes say to each other: over the control socket, through a run's spool, and
//! between the daemon and its exporter.

#![forbid(unsafe_code)]

mod client;
pub mod console_port;
pub mod export;
mod latency;
mod layout;
mod question;
mod records;
mod request;

pub use client::{Client, HEARTBEAT, Silent};
use guard_audit::{Event, Process};
pub use latency::{BOUNDS, Latency};
pub use layout::{DAEMON_LOCK, Layout, PINS_LOCK, by_short_path, keeper_of};
pub use question::{Answer, Question};
pub use records::Records;
pub use request::{
    About, KernelFiles, Limits, LiveRun, MAX_REQUEST_BYTES, Request, Started, no_such_run, run_name,
};

/// How the daemon asks a supervisor to reload its policy. No process of a run can send it one.
pub const RELOAD_SIGNAL: i32 = 64;
/// Opened with `openat2` inside a run, this gives the latest refusals. It is nowhere else.
pub const WHY_FILE: &str = "/proc/guard/why";
/// In the same way, this gives a hook a socket to the run's supervisor.
pub const HOOK_CHANNEL: &str = "/proc/guard/hook";
/// The longest line of a spool.
pub const MAX_LINE_BYTES: usize = 1 << 20;

/// How much disk a spool keeps in hand for the record of its run's end.
pub const SPOOL_RESERVE: u64 = 16 << 10;

/// A line of a spool: a [`guard_audit::Batch`], which may also tell how long calls took.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Line {
    pub process: Process,
    pub events: Vec<Event>,
    pub latency: Option<Latency>,
}
