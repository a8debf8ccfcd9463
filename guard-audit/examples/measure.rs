//! Times the store: `cargo run --release -p guard-audit --example measure`.

use std::time::Instant;

use guard_audit::{Batch, Decision, Error, Event, Filter, Kind, Process, Run, Store};

fn batch(pid: u32, records: usize) -> Batch {
    let event = |index| Event {
        time: 1_798_718_400_000 + i64::from(pid),
        kind: Kind::Read,
        decision: Decision::Allow,
        rule: "system".into(),
        target: format!("/usr/include/x86_64-linux-gnu/bits/header-{index}.h"),
        count: 1,
        reason: None,
        operation: None,
        address: None,
        parent: None,
        folder: None,
        caller: None,
        start: None,
        asked: false,
        earlier: Vec::new(),
    };
    let argv = vec!["cc".into(), "-c".into(), format!("file-{pid}.c")];
    let process = Process { pid, program: "/usr/bin/cc".into(), argv };
    Batch { process, events: (0..records).map(event).collect() }
}

/// Does the work `times` times, and prints the mean time for each of the `units` in one go.
fn time<T>(
    what: &str,
    (times, units): (u32, u32),
    mut work: impl FnMut(u32) -> Result<T, Error>,
) -> Result<(), Error> {
    let start = Instant::now();
    (0..times).try_for_each(|round| work(round).map(drop))?;
    println!("{what:48}{:>10.1?}", start.elapsed() / (times * units));
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    let run = Run { id: "1".into(), name: "measure".into(), uid: 1000 };
    time("create and close", (1, 1), |_| Store::open(folder))?;
    time("open and close", (100, 1), |_| Store::open(folder))?;
    time("open, append and close", (100, 1), |_| Store::open(folder)?.append(&run, &[], 0))?;

    let mut store = Store::open(folder)?;
    let large = [batch(0, 1000)];
    time("append 1,000, a record", (1000, 1000), |_| store.append(&run, &large, 0))?;
    time("verify, a record", (1, 1_000_000), |_| store.verify())?;
    time("append 5", (2000, 1), |pid| store.append(&run, &[batch(pid, 5)], 0))?;
    let many = |round| (0..1000).map(|pid| batch(round * 1000 + pid, 1)).collect::<Vec<_>>();
    time("append 1,000 distinct commands, a record", (50, 1000), |n| {
        store.append(&run, &many(n), 0)
    })?;
    time("page of 2,000", (100, 1), |_| store.page(&Filter::default(), 0))?;
    time("lower the limit to 64 MiB", (1, 1), |_| store.set_size_limit(64 << 20))?;
    time("append 1,000 at the limit, a record", (1000, 1000), |_| store.append(&run, &large, 0))?;
    time("append 5 at the limit", (2000, 1), |pid| store.append(&run, &[batch(pid, 5)], 0))?;

    let files = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.metadata()?.len()));
    let bytes = files.sum::<std::io::Result<u64>>()?;
    println!("{:.1} MiB on disk; {}", bytes as f64 / f64::from(1 << 20), store.verify()?);
    let status = std::fs::read_to_string("/proc/self/status")?;
    println!("{}", status.lines().find(|line| line.starts_with("VmHWM")).unwrap_or_default());
    Ok(())
}
