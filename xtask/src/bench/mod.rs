//! `cargo xtask bench`: the same work unguarded and under guard, side by side.

mod agent;
mod console;
mod counted;
mod everyday;
mod fixture;
mod gateway;
mod hooks;
mod network;
mod peers;
mod tls;
mod undo;

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use self::fixture::{Fixture, MANY_RULES};
use crate::shell;

#[derive(clap::Args)]
pub struct Options {
    /// Only work whose name contains this
    filter: Option<String>,
    /// How often each command is timed
    #[arg(long, default_value_t = 15)]
    rounds: usize,
    #[command(flatten)]
    guest: crate::guest::Choice,
    /// What the guest is told: to count the instructions of this binary
    #[arg(long, hide = true)]
    counted: Option<std::path::PathBuf>,
    /// What the new network namespace is told: to time the broker of this binary
    #[arg(long, hide = true)]
    network: Option<std::path::PathBuf>,
    /// What that tells its client
    #[arg(long, hide = true)]
    client: bool,
}

impl Options {
    fn wants(&self, name: &str) -> bool {
        self.filter.as_ref().is_none_or(|part| name.contains(part))
    }
}

const GREP: &str = "grep -rc zzzz /usr/include; [ $? -lt 2 ]";

const OPENS: &str = "for i in $(seq 20000); do read line < a/b/c/file; done; echo $line";

pub fn run(options: &Options) -> Result<()> {
    if let Some(guard) = &options.counted {
        return counted::measure(guard.clone());
    } else if let Some(guard) = &options.network {
        return network::measure(guard.clone());
    } else if options.client {
        return network::be_the_client();
    } else if let Some(kernel) = &options.guest.kernel {
        return counted::in_guest(kernel, &options.guest.boot);
    }
    let fixture = Fixture::new(shell::guard()?)?;
    let is_wanted = |name: &str| options.wants(name);
    println!(
        "Medians of {} rounds. Each time is the whole command's, start-up included.",
        options.rounds
    );
    peers::measure(&fixture, options)?;
    if is_wanted("tools") {
        everyday::tools(&fixture, options.rounds)?;
    }
    if is_wanted("commands") {
        everyday::commands(&fixture)?;
    }
    if is_wanted("python") {
        everyday::python(&fixture)?;
    }
    if is_wanted("rules") {
        let ways = [("default", "echo"), (MANY_RULES, "echo")]
            .map(|(policy, script)| fixture.guarded(policy, script));
        let [few, many] = medians(ways, options.rounds)?;
        let ways = ["default", MANY_RULES].map(|policy| fixture.guarded(policy, OPENS));
        let [few_opens, many_opens] = medians(ways, options.rounds)?;
        let ratio = (many_opens - many) / (few_opens - few);
        println!(
            "\n1,000 more rules add {:.1} ms to start-up, and make an open {ratio:.2}× as slow.",
            many - few
        );
    }
    if is_wanted("undo") {
        undo::measure(&fixture, options.rounds)?;
    }
    if is_wanted("console") {
        console::measure(&Fixture::new(shell::guard()?)?)?;
    }
    if is_wanted("hooks") {
        hooks::measure(&fixture)?;
    }
    if is_wanted("gateway") {
        gateway::measure(&shell::guard()?)?;
    }
    if is_wanted("network") {
        network::in_a_namespace(&shell::guard()?)?;
    }
    if is_wanted("memory") {
        let [supervisor, daemon] = peak_memory(&fixture)?;
        println!(
            "\nPeak memory over a million operations: supervisor {supervisor:.0} MB, daemon {daemon:.0} MB."
        );
    }
    Ok(())
}

fn medians<const N: usize>(mut commands: [Command; N], rounds: usize) -> Result<[f64; N]> {
    medians_of(&mut commands, rounds).map(|times| std::array::from_fn(|index| times[index]))
}

/// Times commands in turn, in milliseconds. Each must succeed and print what the first printed.
/// One that times itself says `took MILLISECONDS` on standard error.
fn medians_of(commands: &mut [Command], rounds: usize) -> Result<Vec<f64>> {
    let expected = commands[0].output()?.stdout;
    ensure!(!expected.is_empty(), "{:?} printed nothing", commands[0]);
    let mut times = vec![Vec::new(); commands.len()];
    for round in 0..rounds.max(1) {
        for which in
            (round..round + commands.len()).map(|turn| turn % times.len()).collect::<Vec<_>>()
        {
            // Whatever the last command left to clear up must not count against this one.
            std::thread::sleep(std::time::Duration::from_millis(100));
            let began = Instant::now();
            let done = commands[which].output()?;
            let took = began.elapsed().as_secs_f64() * 1e3;
            let own = String::from_utf8_lossy(&done.stderr).strip_prefix("took ").map(str::parse);
            let is_quiet = done.stderr.is_empty() || own.is_some();
            times[which].push(own.unwrap_or(Ok(took))?);
            let is_right = done.status.success() && done.stdout == expected && is_quiet;
            ensure!(
                is_right,
                "{:?} went wrong: {}",
                commands[which],
                String::from_utf8_lossy(&done.stderr)
            );
        }
    }
    Ok(times.into_iter().map(median).collect())
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// Half a million creations and as many deletions, all of different files so that none are folded.
fn peak_memory(fixture: &Fixture) -> Result<[f64; 2]> {
    let script = "for d in $(seq 100); do mkdir $d; for i in $(seq 5000); do : > $d/$i; done; rm -r $d; done; echo $d; read end";
    let mut run =
        fixture.guarded("default", script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut line = String::new();
    BufReader::new(run.stdout.take().context("no pipe")?).read_line(&mut line)?;
    ensure!(line == "100\n", "the million operations went wrong");
    let peaks = [peak_megabytes(run.id())?, peak_megabytes(fixture.daemon_pid)?];
    run.wait()?;
    Ok(peaks)
}

fn peak_megabytes(pid: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let field = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(field.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
}
