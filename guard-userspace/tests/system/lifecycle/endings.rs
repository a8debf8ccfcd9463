//! How a run ends, and what it says then.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use nix::sys::signal::Signal;

use crate::harness::needs::DAEMON;
use crate::harness::{Case, SECRET, User, case, machine, until};

/// Leaves a process that has left the group, ignores SIGTERM and holds none of the run's pipes.
const LEFTOVER: &str = "(trap '' TERM HUP; setsid sleep 9999 <&- >&- 2>&- & echo $! > leftover)";

fn leftover_is_gone(user: &User) -> bool {
    let pid = std::fs::read_to_string(user.path("leftover")).unwrap();
    let stat = std::fs::read_to_string(Path::new("/proc").join(pid.trim()).join("stat"));
    stat.map_or(true, |stat| stat.contains(") Z "))
}

fn status(name: &str, argv: &'static [&str], code: i32) -> Case {
    case(name, move || {
        let user = User::new();
        user.write("plain", "not a program");
        user.rules(&["id: no-dates, action: deny, exec: date"]);
        user.start_command(argv).finish().exits(code).prints("");
    })
}

fn by_signal(signal: Signal) -> Case {
    case(&format!("by_{signal}").to_lowercase(), move || {
        let done = User::new().run(&format!("ulimit -c 0; kill -{signal} $$; echo survived"));
        assert_eq!(done.status.signal(), Some(signal as i32), "{done}");
    })
}

fn forwarded(signal: Signal) -> Case {
    case(&format!("forwards_{signal}").to_lowercase(), move || {
        let script =
            format!("trap 'echo caught; exit 9' {signal}; echo set; while :; do sleep 0.05; done");
        let run = User::new().start(&script);
        run.expect("set\n");
        run.signal(signal);
        run.wait().exits(9).prints("set\ncaught\n");
    })
}

fn no_daemon() {
    let mut user = User::new();
    user.set("GUARD_DIR", machine::folder("guard"));
    user.run("echo ran").exits(125).prints("").mentions("guard daemon");
    user.guard(&["ps"]).fails();
    user.guard(&["stop", "any"]).fails();
    assert_eq!(user.guard(&["doctor", "--json"]).fails().json()[0]["ready"], false);
}

fn missing_workspace() {
    User::new().guard(&["run", "--workspace", "none", "--", "echo", "ran"]).exits(125).prints("");
}

fn summary_counts_refusals() {
    let user = User::new();
    user.write("plans", SECRET);
    user.rules(&["id: plans, action: deny, read: '**/plans', reason: Not yet public."]);
    let done = user.run("exec 2> log; for n in 1 2 3; do cat plans; done; true").exits(0);
    let target = user.path("plans").display().to_string();
    done.mentions(&target).mentions("3 times").mentions("Not yet public.");
}

fn summary_is_short() {
    let done = User::new().run("exec 2> log; for n in {1..200}; do : > ../out$n; done; true");
    assert!((1..25).contains(&done.err.lines().count()), "{done}");
}

fn quiet_without_refusals() {
    assert_eq!(User::new().run("echo only this").prints("only this\n").err, "");
}

fn control_characters_are_inert() {
    let user = User::new();
    let run = user.run(r"exec 2> log; : > $'../a\e[2J\r\a\xc2\x9b\xe2\x80\xaeb'");
    let [table, json] = [&["audit"][..], &["audit", "--json"]].map(|words| user.guard(words).out);
    for text in [run.err, table, json] {
        let is_live = |c: char| c == '\u{202e}' || (c.is_control() && c != '\n');
        assert!(text.contains("[2J") && !text.contains(is_live), "{text:?}");
    }
}

fn leftovers_are_killed() {
    let user = User::new();
    user.run(&format!("{LEFTOVER}; exit 4")).exits(4);
    assert!(leftover_is_gone(&user) && user.live_runs().is_empty());
}

fn supervisor_killed() {
    let user = User::new();
    let run = user.start(&format!("{LEFTOVER}; : > ../refused; echo set; read -r; echo survived"));
    run.expect("set\n");
    run.signal(Signal::SIGKILL);
    run.wait().prints("set\n");
    until("the run to end", || leftover_is_gone(&user) && user.live_runs().is_empty());
}

fn stop_by(key: &'static str) -> Case {
    case(&format!("stop_by_{key}"), move || {
        let user = User::new();
        let run = user.start(&format!("{LEFTOVER}; echo set; read -r; echo survived"));
        run.expect("set\n");
        let listed = user.guard(&["ps", "--json"]).exits(0).json();
        assert_eq!(listed[0]["pid"], run.pid().as_raw());
        user.guard(&["stop", listed[0][key].as_str().unwrap()]).exits(0);
        run.wait().dies_of(Signal::SIGKILL).prints("set\n");
        assert!(leftover_is_gone(&user) && user.live_runs().is_empty());
    })
}

fn users_see_only_their_own() {
    let (owner, stranger) = (User::new(), User::new());
    let mut run = owner.start_paused("echo unharmed");
    let id = owner.guard(&["ps", "--json"]).json()[0]["id"].as_str().unwrap().to_owned();
    assert!(stranger.live_runs().is_empty());
    assert!(User::root().live_runs().contains(&owner.run_name));
    stranger.guard(&["stop", &id]).fails();
    stranger.guard(&["stop", &owner.run_name]).fails();
    run.proceed();
    run.finish().exits(0).mentions("unharmed");
    assert!(!owner.audit(&["--run", &id]).is_empty());
    assert!(stranger.audit(&["--run", &id]).is_empty() && stranger.audit(&[]).is_empty());
}

fn simultaneous_runs_keep_their_own_rules() {
    let users = [0, 1, 2, 3].map(|number| {
        let user = User::new();
        user.rules(&[&format!("id: mine, action: deny, write: '**/file{number}'")]);
        user
    });
    let mut runs = users.each_ref().map(|user| user.start_paused("touch file{0..3}; ls | wc -l"));
    runs.iter_mut().for_each(|run| run.proceed());
    for (number, (user, run)) in users.iter().zip(runs).enumerate() {
        run.finish().prints("paused\n3\n");
        let (refused, denials) = (user.path(&format!("file{number}")), user.denials());
        let is_own = denials.iter().all(|record| Path::new(&record.target) == refused);
        assert!(!refused.exists() && !denials.is_empty() && is_own, "{denials:?}");
    }
}

fn doctor() {
    let user = User::new();
    let report = user.guard(&["doctor", "--json"]).exits(0).json().remove(0);
    let engine = report["engine"].as_str().unwrap();
    assert!(["lsm", "supervisor"].contains(&engine), "{report}");
    user.guard(&["doctor"]).exits(0).mentions(engine);
    user.write("../.config/guard/policy.yaml", "version: 1\nrulez: []\n");
    user.guard(&["doctor"]).fails().mentions("policy");
}

fn lsm_engine_works_or_starts_nothing() {
    let user = User::new();
    user.write("../.pgpass", SECRET);
    let done =
        user.guard(&["run", "--engine", "lsm", "--", "sh", "-c", "cat ../.pgpass; echo ran"]);
    match done.status.code() {
        Some(125) => done.prints("").mentions("LSM"),
        _ => done.exits(0).prints("ran\n"),
    };
}

pub fn cases() -> Vec<Case> {
    vec![
        status("status_of_the_command", &["sh", "-c", "exit 201"], 201),
        status("status_when_refused", &["date"], 126),
        status("status_when_not_executable", &["./plain"], 126),
        status("status_when_missing", &["./absent"], 127),
        by_signal(Signal::SIGTERM),
        by_signal(Signal::SIGKILL),
        by_signal(Signal::SIGPIPE),
        forwarded(Signal::SIGTERM),
        forwarded(Signal::SIGUSR1),
        stop_by("name"),
        stop_by("id"),
        case("no_daemon", no_daemon),
        case("missing_workspace", missing_workspace),
        case("summary_counts_refusals", summary_counts_refusals),
        case("summary_is_short", summary_is_short),
        case("quiet_without_refusals", quiet_without_refusals),
        case("control_characters_are_inert", control_characters_are_inert),
        case("leftovers_are_killed", leftovers_are_killed),
        case("supervisor_killed", supervisor_killed),
        case("users_see_only_their_own", users_see_only_their_own).needs(&DAEMON),
        case("simultaneous_runs_keep_their_own_rules", simultaneous_runs_keep_their_own_rules),
        case("doctor", doctor),
        case("lsm_engine_works_or_starts_nothing", lsm_engine_works_or_starts_nothing),
    ]
}
