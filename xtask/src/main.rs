//! Development tasks: `cargo xtask --help`.

mod bench;
mod ebpf;
mod shell;
mod tasks;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

/// Sets up, tests and measures guard.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build guard and run a command under it, with no daemon to start
    Run {
        /// What `guard run` takes: its flags, then the command
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Run every test; those of the real binary run as root, through sudo
    Test {
        /// Only tests whose names contain this
        filter: Option<String>,
    },
    /// Install the pinned eBPF tools and rebuild the committed object
    Ebpf {
        /// Change nothing: run clippy, and fail if the committed object differs from a fresh build
        #[arg(long)]
        check: bool,
    },
    /// Time ordinary work unguarded, under bubblewrap and under guard
    Bench(bench::Options),
}

fn main() -> ExitCode {
    let done =
        if std::env::var_os(ebpf::AS_RUSTC).is_some() { ebpf::run_rustc() } else { perform() };
    done.inspect_err(|error| eprintln!("xtask: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn perform() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Run { arguments } => tasks::run(&arguments),
        Task::Test { filter } => tasks::test(filter.as_deref()),
        Task::Ebpf { check } => ebpf::build(check),
        Task::Bench(options) => bench::run(&options),
    }
}
