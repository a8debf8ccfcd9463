//! Development tasks: `cargo xtask --help`.

mod bench;
mod check;
mod dist;
mod ebpf;
mod guest;
mod shell;
mod tasks;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

/// Sets up, tests and measures guard.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build guard and run a command under it, with no root and no daemon
    Run {
        /// What `guard run` takes: its flags, then the command
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Run every test; those of the real binary run as root, through sudo
    Test {
        #[command(flatten)]
        selection: tasks::Selection,
        #[command(flatten)]
        guest: guest::Choice,
        /// In a guest, the engine that every run must get [default: lsm]
        #[arg(long, requires = "kernel")]
        engine: Option<String>,
    },
    /// Run a command as root in QEMU, under another kernel
    Guest {
        #[command(flatten)]
        guest: guest::Choice,
        #[arg(required = true, trailing_var_arg = true, requires = "kernel")]
        command: Vec<String>,
    },
    /// Install the pinned eBPF tools and rebuild the committed object
    Ebpf {
        /// Change nothing: run clippy, and fail if the committed object differs from a fresh build
        #[arg(long)]
        check: bool,
    },
    /// Check what runs as root, and that no crate's modules form a cycle
    Structure,
    /// Check that each test that a log shows as skipped has also passed in it
    Skips { log: std::path::PathBuf },
    /// Time ordinary work unguarded, under bubblewrap and under guard
    Bench(bench::Options),
    /// Build the .deb, the tarball and the wheel in target/dist; with --kernel, try the first two under systemd in QEMU
    Dist(guest::Choice),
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
        Task::Test { selection, guest, engine } => match guest.kernel {
            None => tasks::test(&selection),
            Some(kernel) => tasks::test_in_guest(
                &selection,
                &kernel,
                &guest.boot,
                engine.as_deref().unwrap_or("lsm"),
            ),
        },
        Task::Guest { guest, command } => guest::run(
            &guest.kernel.unwrap_or_default(),
            &guest.boot,
            guest::Clock::Real,
            &[command],
        ),
        Task::Ebpf { check } => ebpf::build(check),
        Task::Structure => check::structure(),
        Task::Skips { log } => check::skips(&log),
        Task::Bench(options) => bench::run(&options),
        Task::Dist(guest) => dist::run(&guest),
    }
}
