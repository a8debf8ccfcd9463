//! The benchmark for a guest whose clock counts instructions, those of the kernel and of every
//! other process included.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::fixture::{Fixture, MANY_RULES, TEN_RULES};
use crate::guest::{self, Clock};
use crate::shell::{self, output};

/// Paths of six names: on the guest's overlay root, across two mounts, and there each opened once.
const FILES: [(&str, &str); 3] = [
    ("overlayfs", "/var/tmp/project/src/parser/lexer.rs"),
    ("tmpfs", "/dev/shm/project/src/parser/lexer.rs"),
    ("tmpfs, each file once", "/dev/shm/project/src/parser/unit once"),
];

/// Builds what the guest needs, and has it run [`measure`].
pub fn in_guest(kernel: &str, boot: &str) -> Result<()> {
    let guard = shell::guard()?;
    let opens = guard.with_file_name("opens");
    shell::run(
        Command::new("cc")
            .args(["-O2", "-o"])
            .arg(&opens)
            .arg(shell::root().join("xtask/src/bench/opens.c")),
    )?;
    // Searched where it is, it would measure little but the way to the host's files.
    let headers = guard.with_file_name("headers.tar");
    shell::run(Command::new("tar").args(["-C", "/usr", "-cf"]).arg(headers).arg("include"))?;
    let words = [std::env::current_exe()?, "bench".into(), "--counted".into(), guard];
    let words = words.map(|word| word.display().to_string()).to_vec();
    guest::run(kernel, boot, Clock::Instructions, &[words])
}

pub fn measure(guard: PathBuf) -> Result<()> {
    fs::copy(guard.with_file_name("opens"), "/usr/bin/opens")?;
    shell::run(
        Command::new("tar")
            .args(["-C", "/dev/shm", "-xf"])
            .arg(guard.with_file_name("headers.tar")),
    )?;
    for (_, file) in FILES {
        fs::create_dir_all(Path::new(file).with_file_name(""))
            .and_then(|()| fs::write(file, ""))?;
    }
    (0..10_000).try_for_each(|n| fs::write(format!("/dev/shm/project/src/parser/unit{n}"), ""))?;
    let counts = |way: &dyn Fn(&str) -> Command| -> Result<Vec<f64>> {
        FILES
            .iter()
            .map(|(_, file)| Ok(output(&mut way(&format!("opens {file}")))?.parse()?))
            .collect()
    };
    let unguarded = |script: &str| {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    };
    // Before any daemon has attached a program.
    let (bare, (found, bare_search)) = (counts(&unguarded)?, search(&unguarded)?);
    let fixture = Fixture::new(guard)?;
    let guarded = |engine: &'static str, policy: &'static str| {
        let fixture = &fixture;
        move |script: &str| {
            let mut command = fixture.guarded(policy, script);
            command.env("GUARD_ENGINE", engine);
            command
        }
    };
    println!(
        "| instructions for one open and close | {} |\n| --- | --- | --- | --- |",
        FILES.map(|it| it.0).join(" | ")
    );
    let row = |name: &str, counts: &[f64]| {
        let cells: Vec<String> = counts
            .iter()
            .zip(&bare)
            .map(|(it, bare)| format!("{it} ({:.3}×)", it / bare))
            .collect();
        println!("| {name} | {} |", cells.join(" | "));
    };
    row("unguarded", &bare);
    row("outside any run", &counts(&unguarded)?);
    row("`lsm`, 10 rules", &counts(&guarded("lsm", TEN_RULES))?);
    row("`lsm`, the default policy", &counts(&guarded("lsm", "default"))?);
    row("`lsm`, 1,000 more rules", &counts(&guarded("lsm", MANY_RULES))?);
    row("`supervisor`, the default policy", &counts(&guarded("supervisor", "default"))?);

    println!(
        "\n`grep -rc zzzz` on a copy of /usr/include takes {:.0} million instructions unguarded.",
        bare_search / 1e6
    );
    for engine in ["lsm", "supervisor"] {
        let (printed, count) = search(&guarded(engine, "default"))?;
        ensure!(printed == found, "grep printed something else under {engine}");
        println!(
            "Under `{engine}`, start-up and storing its records included: {:.2}×.",
            count / bare_search
        );
    }
    Ok(())
}

/// The clock also runs while the CPU is idle, as it is while the host reads a file for the guest.
fn search(way: &dyn Fn(&str) -> Command) -> Result<(String, f64)> {
    const ROUNDS: usize = 3;
    let busy = || -> Result<f64> {
        let seconds = fs::read_to_string("/proc/uptime")?;
        let (up, idle) = seconds.trim().split_once(' ').unwrap_or_default();
        Ok((up.parse::<f64>()? - idle.parse::<f64>()?) * 1e9)
    };
    let (began, mut printed) = (busy()?, String::new());
    for _ in 0..ROUNDS {
        printed = output(&mut way(&super::GREP.replace("/usr", "/dev/shm")))?;
    }
    Ok((printed, (busy()? - began) / ROUNDS as f64))
}
