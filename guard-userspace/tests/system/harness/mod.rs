//! What every area is written with. A failed expectation is a panic.

mod case;
mod daemon;
pub mod machine;
pub mod needs;
pub mod network;
mod process;
mod user;

use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, thread};

pub use case::{Case, case};
pub use daemon::Daemon;
pub use process::{Done, Process};
pub use user::{Record, User};

/// What protected files hold, and what a probe prints once it has got through.
pub const SECRET: &str = "marmalade-7731";

/// The longest that any one wait may take. It has to suit an emulated machine.
pub static TIMEOUT: LazyLock<Duration> = LazyLock::new(|| {
    let seconds = env::var("GUARD_TEST_TIMEOUT").map(|text| text.parse().expect("seconds"));
    Duration::from_secs(seconds.unwrap_or(300))
});

/// How the runs of a [`User::new`] are guarded.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Daemon,
    Standalone,
    /// Standalone, and under a filter that refuses what Docker's default one does.
    Container,
}

pub static WAY: LazyLock<Way> = LazyLock::new(|| match env::var("GUARD_TEST_WAY").as_deref() {
    Err(_) | Ok("daemon") => Way::Daemon,
    Ok("standalone") => Way::Standalone,
    Ok("container") => Way::Container,
    Ok(other) => panic!("{other} is not daemon, standalone or container"),
});

/// Whether a condition comes true before the deadline.
pub fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !condition() {
        if began.elapsed() > *TIMEOUT {
            return false;
        }
        thread::sleep(
            (began.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(50)),
        );
    }
    true
}

#[track_caller]
pub fn until(what: &str, condition: impl FnMut() -> bool) {
    assert!(eventually(condition), "gave up waiting for {what}");
}

/// A shell command that runs a line of Python with the names of `probes/kit.py`.
pub fn py(code: &str) -> String {
    format!("py '{}'", code.replace('\'', r"'\''"))
}

/// A shell command that calls a function in one of `probes/*.py`.
pub fn probe(module: &str, function: &str) -> String {
    py(&format!("import {module}; {module}.{function}()"))
}
