//! Daemons that die, hang, come back, or live for one run.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::sys::signal::Signal;

use crate::harness::{Case, Daemon, Process, SECRET, User, case, machine, until};

/// What a daemon holds in the kernel for a live run.
struct Traces {
    dir: PathBuf,
    cgroup: PathBuf,
}

impl Traces {
    /// The run has copied `/proc/self/cgroup` to `cgroup`.
    fn of(user: &User, dir: &Path) -> Self {
        let text = fs::read_to_string(user.path("cgroup")).unwrap();
        let own = Path::new(text.lines().find_map(|line| line.strip_prefix("0::/")).unwrap());
        let trees = ["/sys/fs/cgroup/unified", "/sys/fs/cgroup"].map(Path::new);
        let tree = trees.into_iter().find(|tree| tree.join(own).exists()).unwrap();
        let traces = Self { dir: dir.to_owned(), cgroup: tree.join(own) };
        assert_eq!(traces.left().len(), 2, "the cgroup and the pins");
        traces
    }

    fn left(&self) -> Vec<PathBuf> {
        let mounts = fs::read_to_string("/proc/self/mounts").unwrap();
        let mounts = mounts.lines().filter_map(|line| line.split(' ').nth(1)).map(PathBuf::from);
        let cgroup = self.cgroup.exists().then(|| self.cgroup.clone());
        mounts.filter(|place| place.starts_with(&self.dir)).chain(cgroup).collect()
    }

    #[track_caller]
    fn assert_gone(&self) {
        assert_eq!(self.left(), [] as [PathBuf; 0]);
    }
}

fn start_traced(user: &User, dir: &Path, script: &str) -> (Process, Traces) {
    let run = user.start(&format!("cat /proc/self/cgroup > cgroup; echo set; read -r; {script}"));
    run.expect("set\n");
    (run, Traces::of(user, dir))
}

fn root_without_daemon() -> (User, PathBuf) {
    let (mut root, dir) = (User::root(), machine::folder("guard"));
    root.set("GUARD_DIR", &dir);
    (root, dir)
}

fn refusals_by(user: &User, rule: &str) -> u64 {
    user.denials().iter().filter(|record| record.rule == rule).map(|record| record.count).sum()
}

fn outage(name: &str, end: fn(&mut Daemon)) -> Case {
    case(name, move || {
        let mut daemon = Daemon::private();
        let user = daemon.user();
        user.write("../.pgpass", SECRET);
        user.rules(&["id: held, action: deny, exec: date, connect: '127.0.0.1:9'"]);
        let work =
            "cat ../.pgpass; date; : > /dev/udp/127.0.0.1/9 && echo sent; touch made; ls made";
        let (mut run, traces) = start_traced(&user, &daemon.dir, &format!("{work}; read -r"));
        end(&mut daemon);
        run.proceed();
        assert_eq!(run.expect("made\n"), "set\nmade\n");

        daemon.restart();
        assert_eq!(user.live_runs(), [&*user.run_name]);
        until("the records", || refusals_by(&user, "held") == 2);
        user.guard(&["stop", &user.run_name]).exits(0);
        run.wait().dies_of(Signal::SIGKILL);
        assert_eq!((refusals_by(&user, "tokens"), refusals_by(&user, "held")), (1, 2));
        daemon.root.guard(&["audit", "verify"]).exits(0);
        daemon.stop();
        traces.assert_gone();
    })
}

fn run_ends_during_an_outage() {
    let mut daemon = Daemon::private();
    let user = daemon.user();
    user.write("../.pgpass", SECRET);
    let (run, traces) = start_traced(&user, &daemon.dir, "cat ../.pgpass; exit 6");
    daemon.kill();
    run.finish().exits(6).prints("set\n");
    daemon.restart();
    until("the records", || refusals_by(&user, "tokens") == 1 && user.live_runs().is_empty());
    daemon.stop();
    traces.assert_gone();
}

fn a_stopped_daemon_holds_nobody_up() {
    let daemon = Daemon::private();
    let (user, other) = (daemon.user(), daemon.user());
    let (mut finishing, endless) = (user.start_paused("exit 6"), other.start_paused("read -r"));
    daemon.signal(Signal::SIGSTOP);
    let asking = [&["ps"][..], &["audit"], &["doctor"], &["run", "true"]]
        .map(|words| user.spawn(&[&["guard"], words].concat()));
    finishing.proceed();
    let stopping = other.spawn(&["guard", "stop", &other.run_name]);
    let (asked, finished) = (asking.map(Process::finish), finishing.finish());
    let (stopped, ended) = (stopping.finish(), endless.wait());
    daemon.signal(Signal::SIGCONT);
    asked.into_iter().for_each(|done| drop(done.fails().mentions("the daemon is stopped")));
    finished.exits(6);
    stopped.exits(0);
    ended.dies_of(Signal::SIGKILL);
    // Else the daemon may be told to leave before it has removed their cgroups.
    until("the runs to be cleared away", || daemon.root.live_runs().is_empty());
}

fn a_run_ends_with_both_its_keepers() {
    let mut daemon = Daemon::private();
    let user = daemon.user();
    let run = user.start("setsid sleep 9999 & echo set; wait");
    run.expect("set\n");
    daemon.kill();
    run.signal(Signal::SIGKILL);
    // This waits for all that holds its output.
    run.wait().dies_of(Signal::SIGKILL);
}

fn a_live_run_holds_its_pins() {
    let mut daemon = Daemon::private();
    let user = daemon.user();
    user.write("../.pgpass", SECRET);
    let (run, traces) = start_traced(&user, &daemon.dir, "cat ../.pgpass; echo on");
    daemon.stop();
    let pins = &traces.left()[0];
    assert_eq!(nix::mount::umount(pins), Err(nix::errno::Errno::EBUSY));
    run.finish().prints("set\non\n");
    daemon.restart();
    until("the run to be cleared away", || !traces.cgroup.exists());
    daemon.stop();
    traces.assert_gone();
}

fn second_daemon_is_turned_away() {
    User::root().guard(&["daemon"]).fails().mentions("already");
    User::new().run("echo served").exits(0).prints("served\n");
}

fn daemon_needs_root() {
    User::new().guard(&["daemon"]).fails().mentions("root");
}

fn folder_that_a_user_owns_is_refused() {
    let (mut root, owner) = (User::root(), User::new());
    root.set("GUARD_DIR", owner.path("guard"));
    root.run("echo ran").exits(125).prints("").mentions("GUARD_DIR");
}

fn embedded_for_root() {
    let (root, dir) = root_without_daemon();
    root.write("../.pgpass", SECRET);
    let script = "cat ../.pgpass; id -u; grep -cE '^Cap(Inh|Prm|Eff|Amb):.0+$' /proc/self/status";
    let (run, traces) = start_traced(&root, &dir, script);
    assert_eq!(root.live_runs(), [&*root.run_name]);
    run.finish().exits(0).prints("set\n0\n4\n");
    traces.assert_gone();
    assert_eq!(refusals_by(&root, "tokens"), 1);
}

fn embedded_under_sudo() {
    let (caller, (mut root, dir)) = (User::new(), root_without_daemon());
    let id = caller.uid.to_string();
    root.set("SUDO_UID", &id).set("SUDO_GID", &id).set("HOME", &caller.home);
    root.project = caller.project.clone();
    caller.write("../.pgpass", SECRET);
    let (run, traces) = start_traced(&root, &dir, "cat ../.pgpass; id -u; id -G; : > made");
    run.finish().exits(0).prints(&format!("set\n{id}\n{id}\n"));
    traces.assert_gone();
    assert_eq!(caller.path("made").metadata().unwrap().uid(), caller.uid);
    assert!(root.denials().iter().any(|r| r.rule == "tokens" && r.uid == caller.uid));
}

fn sudo_lends_no_access_to_a_policy() {
    let (caller, (mut root, _)) = (User::new(), root_without_daemon());
    root.bare("chmod 600 ../rules/policy.yaml").exits(0);
    root.set("SUDO_UID", caller.uid.to_string()).set("SUDO_GID", caller.uid.to_string());
    root.run("echo ran").exits(125).prints("").mentions("policy.yaml");
}

fn embedded_outlives_a_killed_supervisor() {
    let (root, dir) = root_without_daemon();
    let (run, traces) = start_traced(&root, &dir, "echo survived");
    run.signal(Signal::SIGKILL);
    run.wait().prints("set\n");
    until("the daemon to clear up", || traces.left().is_empty());
}

fn embedded_side_by_side() {
    let ((first, dir), mut second) = (root_without_daemon(), User::root());
    second.set("GUARD_DIR", &dir).write("../.pgpass", SECRET);
    let (early, _) = start_traced(&first, &dir, "true");
    let (late, traces) = start_traced(&second, &dir, "cat ../.pgpass; /bin/echo still guarded");
    early.finish().exits(0);
    late.finish().exits(0).prints("set\nstill guarded\n");
    traces.assert_gone();
    first.guard(&["audit", "verify"]).exits(0);
}

pub fn cases() -> Vec<Case> {
    vec![
        outage("killed_and_restarted", Daemon::kill),
        outage("stopped_and_restarted", Daemon::stop),
        case("run_ends_during_an_outage", run_ends_during_an_outage),
        case("a_stopped_daemon_holds_nobody_up", a_stopped_daemon_holds_nobody_up),
        case("a_run_ends_with_both_its_keepers", a_run_ends_with_both_its_keepers),
        case("a_live_run_holds_its_pins", a_live_run_holds_its_pins),
        case("second_daemon_is_turned_away", second_daemon_is_turned_away),
        case("daemon_needs_root", daemon_needs_root),
        case("folder_that_a_user_owns_is_refused", folder_that_a_user_owns_is_refused),
        case("embedded_for_root", embedded_for_root),
        case("embedded_under_sudo", embedded_under_sudo),
        case("sudo_lends_no_access_to_a_policy", sudo_lends_no_access_to_a_policy),
        case("embedded_outlives_a_killed_supervisor", embedded_outlives_a_killed_supervisor),
        case("embedded_side_by_side", embedded_side_by_side),
    ]
}
