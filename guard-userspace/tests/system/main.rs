//! Black-box tests of the real binary. Run them with `cargo xtask test [FILTER]`.
//!
//! An area is a module with a `cases` function, listed in [`AREAS`]. Programs that cases run are
//! in `probes/`. `GUARD_BINARY` tests another build, `GUARD_ENGINE` is handed to every run, and
//! `GUARD_TEST_TIMEOUT` is how many seconds any one wait may take. `GUARD_TEST_SHARE=1/3` picks
//! every third case, from the second on. `GUARD_TEST_WAY` is `daemon`, `standalone` or `container`.

mod bad_input;
mod conditions;
mod console;
mod engines;
mod everyday;
mod export;
mod gateway;
mod harness;
mod hooks;
mod lifecycle;
mod logins;
mod manual;
mod names;
mod person;
mod refusals;
mod requests;
mod sameness;
mod scanning;
mod secrets;
mod standalone;
mod trials;
mod undo;

use std::process::ExitCode;

use harness::{Case, Daemon, machine};
use libtest_mimic::Arguments;

type Area = (&'static str, fn() -> Vec<Case>);

const AREAS: &[Area] = &[
    ("reads", refusals::reads::cases),
    ("writes", refusals::writes::cases),
    ("commands", refusals::commands::cases),
    ("connections", refusals::connections::cases),
    ("outsiders", refusals::outsiders::cases),
    ("builtin", refusals::builtin::cases),
    ("same_files", sameness::files::cases),
    ("same_processes", sameness::processes::cases),
    ("same_signals", sameness::signals::cases),
    ("same_sockets", sameness::sockets::cases),
    ("engines", engines::cases),
    ("questions", person::questions::cases),
    ("explaining", person::explaining::cases),
    ("steering", person::steering::cases),
    ("undo_files", undo::files::cases),
    ("undo_git", undo::git::cases),
    ("undo_steps", undo::steps::cases),
    ("names", names::cases),
    ("requests", requests::cases),
    ("logins", logins::cases),
    ("secrets", secrets::cases),
    ("conditions", conditions::cases),
    ("work", everyday::work::cases),
    ("checkouts", everyday::checkouts::cases),
    ("tools", everyday::tools::cases),
    ("away", person::away::cases),
    ("leftovers", everyday::leftovers::cases),
    ("environment", everyday::environment::cases),
    ("adjusting", everyday::adjusting::cases),
    ("scanning", scanning::cases),
    ("gateway", gateway::cases),
    ("export", export::cases),
    ("hooks", hooks::cases),
    ("console", console::cases),
    ("trials", trials::cases),
    ("manual", manual::cases),
    ("endings", lifecycle::endings::cases),
    ("daemons", lifecycle::daemons::cases),
    ("standalone", standalone::cases),
    ("policies", bad_input::policies::cases),
    ("control", bad_input::control::cases),
    ("audit", bad_input::audit::cases),
];

/// Sets of cases, by how their names start. `GUARD_TEST_SET` picks one, which includes those before it.
const SETS: [(&str, &[&str]); 3] = [
    // What a kernel's boot settings can change.
    (
        "boot",
        &[
            "engines::",
            "explaining::",
            "outsiders::",
            "reads::open",
            "same_processes::",
            "same_signals::",
            "standalone::",
        ],
    ),
    // What depends most on its version.
    (
        "version",
        &[
            "names::",
            "hooks::in_a_run",
            "checkouts::a_key_is_stored",
            "secrets::read",
            "secrets::a_copy",
            "secrets::signals",
            "secrets::under",
            "steering::",
            "undo_steps::",
            "conditions::",
            "commands::",
            "connections::",
            "daemons::",
        ],
    ),
    // All that the engine has a part in.
    (
        "engine",
        &[
            "reads::",
            "writes::",
            "builtin::",
            "secrets::",
            "same_",
            "questions::",
            "undo_files::",
            "work::",
            "checkouts::only_a_worktree",
            "checkouts::switch",
            "tools::ssh",
            "environment::",
            "endings::",
            "audit::",
        ],
    ),
];

fn is_picked(name: &str) -> bool {
    let Ok(wanted) = std::env::var("GUARD_TEST_SET") else { return true };
    let last = SETS.iter().position(|set| set.0 == wanted).expect("boot, version or engine");
    SETS[..=last].iter().flat_map(|set| set.1).any(|start| name.starts_with(start))
}

fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    let (share, shares) = std::env::var("GUARD_TEST_SHARE").map_or((0, 1), |text| {
        let (share, shares) = text.split_once('/').expect("such as 0/2");
        (share.parse().unwrap(), shares.parse().unwrap())
    });
    let trials = AREAS
        .iter()
        .flat_map(|(area, cases)| cases().into_iter().map(|case| case.into_trial(area)))
        .filter(|trial| is_picked(trial.name()))
        .skip(share)
        .step_by(shares)
        .collect();
    if arguments.list {
        return libtest_mimic::run(&arguments, trials).exit_code();
    }
    if let Err(error) = machine::prepare() {
        eprintln!("cannot run the system tests: {error:#}\nUse `cargo xtask test`.");
        return ExitCode::FAILURE;
    }
    harness::network::serve_names();
    let mut daemon = Daemon::start(machine::shared_guard_dir());
    let conclusion = libtest_mimic::run(&arguments, trials);
    daemon.stop();
    conclusion.exit_code()
}
