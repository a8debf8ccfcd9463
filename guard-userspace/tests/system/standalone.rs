//! What is particular to runs with no daemon. Every other area is run that way too.

use std::io::Read;
use std::net::TcpStream;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::conditions::labelled;
use crate::harness::network::FAR;
use crate::harness::{Case, Process, SECRET, User, Way, case, machine, py, until};

fn alone(way: Way) -> User {
    let mut user = User::new();
    user.set_way(way).set("GUARD_ENGINE", "auto");
    user
}

fn number_in(process: &Process, before: &str) -> i32 {
    process.expect(before).split_whitespace().rev().nth(1).unwrap().parse().unwrap()
}

fn is_alive(pid: i32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
    stat.is_ok_and(|it| !it.contains(") Z "))
}

fn the_main_job_works(way: Way) {
    let mut user = alone(way);
    user.forget_daemons();
    user.write("notes", "precious\n");
    user.write(user.home.join(".ssh/id_ed25519"), SECRET);
    let pair = py("a, b = socketpair(); a.sendmsg([b'sent']); print(b.recv(9).decode())");
    let script =
        format!("rm notes; cat ~/.ssh/id_ed25519; umask 077; : > own; stat -c %a own; {pair}");
    user.run(&script).prints("600\nsent\n").mentions("guard: denied read");
    assert_eq!(user.denials().len(), 1);
    user.guard(&["why"]).mentions("id_ed25519");
    user.guard(&["undo"]).exits(0);
    user.bare("cat notes ~/.ssh/id_ed25519").prints(&format!("precious\n{SECRET}"));
    user.guard(&["audit", "verify"]).exits(0);
    assert!(user.live_runs().is_empty());
}

fn runs_share_a_store_that_none_can_reach() {
    let mut user = alone(Way::Standalone);
    user.allow_everything();
    let first = user.start_paused("echo done");
    let (name, store) =
        (std::mem::replace(&mut user.run_name, "second".into()), "~/.local/state/guard/standalone");
    let pid = user.guard(&["ps", "--json"]).json()[0]["pid"].to_string();
    let reach = format!(
        "ls {store} || mv ~/.local ~/moved || kill -0 {pid} || guard stop {name} || guard audit || echo refused"
    );
    user.run(&reach).prints("refused\n");
    user.bare(&format!("ls {store} && kill -0 {pid}")).exits(0);
    assert_eq!(user.live_runs(), [name.clone()]);
    user.guard(&["stop", &name]).exits(0);
    first.wait().dies_of(Signal::SIGKILL);
    for run in [&*name, "second"] {
        assert!(!user.audit(&["--run", run, "--kind", "run"]).is_empty());
    }
}

fn state_that_is_moved_by_a_link_stays_out_of_reach() {
    let user = alone(Way::Standalone);
    let link = |part| {
        format!("mkdir -m 700 {part}; echo kept > {part}/x; ln -s $PWD/{part} ~/.local/state/guard")
    };
    user.bare(&format!("mkdir -p ~/.local/state/guard; {}; {}", link("standalone"), link("undo")))
        .exits(0);
    let script =
        "for part in standalone undo; do cat $part/x || touch $part/y || echo refused; done";
    user.bare(script).prints("kept\nkept\n");
    user.run(script).prints("refused\nrefused\n");
    user.run("guard policy explain read /etc/passwd").exits(0).mentions("allow");

    user.bare("chmod u-r ~/.local/state/guard").exits(0);
    user.bare(script).prints("kept\nkept\n");
    user.run(script).exits(125).prints("").mentions("cannot list");
}

fn a_run_can_be_stopped_while_the_store_is_unusable() {
    let user = alone(Way::Standalone);
    let run = user.start_paused("echo done");
    user.bare("cd ~/.local/state/guard/standalone; chmod 0 audit.db; chmod a-w . runs").exits(0);
    user.guard(&["doctor"]).exits(1).mentions("Make room");
    user.guard(&["stop", &user.run_name]).exits(0).mentions("Stopped");
    run.wait().dies_of(Signal::SIGKILL);
}

fn a_process_that_hides_ends_with_the_run(supervisor_dies: bool) {
    let (user, script) = (alone(Way::Standalone), py("import hiding; hiding.shed_the_tag()"));
    let control = user.spawn(&["bash", "-c", &script]);
    let free = number_in(&control, "left");
    control.expect("True");
    control.signal(Signal::SIGKILL);
    assert!(is_alive(free));
    kill(Pid::from_raw(free), Signal::SIGKILL).unwrap();

    let run = user.start(&script);
    let hidden = number_in(&run, "left");
    run.expect("False");
    run.signal(if supervisor_dies { Signal::SIGKILL } else { Signal::SIGTERM });
    until("its end", || !is_alive(hidden));
}

fn a_label_refuses_who_connects_later() {
    let (mut user, script) =
        (labelled().user, py(&format!("import hiding; hiding.serve_after_the_label('{FAR}')")));
    user.set_way(Way::Standalone).set("GUARD_ENGINE", "auto");
    let hear = |server: Process| {
        let mut text = String::new();
        let port = number_in(&server, "listening") as u16;
        let _ = TcpStream::connect((FAR, port)).unwrap().read_to_string(&mut text);
        text
    };
    assert!(hear(user.spawn(&["bash", "-c", &script])).contains(SECRET));
    assert_eq!(hear(user.start(&script)), "");
}

fn what_needs_a_daemon_does_not_start() {
    let user = alone(Way::Standalone);
    user.guard(&["run", "--engine", "lsm", "--", "touch", "ran"]).exits(125).mentions("standalone");
    for limit in ["processes: 10", "memory: 1GiB", "cpus: 1"] {
        user.write(
            &user.policy,
            format!("version: 1\nextends: [default]\nlimits: {{ {limit} }}\n"),
        );
        user.run("touch ran").exits(125).mentions("needs a cgroup");
    }
    assert!(!user.path("ran").exists());
    user.guard(&["doctor"]).exits(0).mentions("A daemon (`sudo guard daemon`) would add");
}

fn a_daemon_that_is_set_up_is_not_done_without() {
    let mut user = alone(Way::Standalone);
    user.set("GUARD_DIR", machine::folder("silent"));
    user.run("true").exits(125).mentions("--standalone");
    user.guard(&["run", "--standalone", "--", "touch", "../x"]).fails().mentions("denied write");
    user.guard(&["audit", "--standalone", "--decision", "deny"]).exits(0).mentions("/x");
}

fn the_daemons_commands_reach_a_standalone_run() {
    let mut user = alone(Way::Daemon);
    let run = user.set("GUARD_STANDALONE", "1").start_paused("");
    assert_eq!(user.set("GUARD_STANDALONE", "0").live_runs(), [user.run_name.clone()]);
    user.guard(&["reload", &user.run_name]).exits(0);
    user.guard(&["stop", &user.run_name]).exits(0);
    run.wait().dies_of(Signal::SIGKILL);
}

fn root_in_a_container_gets_a_note() {
    let mut root = User::root();
    root.set_way(Way::Container).forget_daemons().set("GUARD_ENGINE", "auto");
    root.run("touch ../x").fails().mentions("so this run is standalone").mentions("denied write");
    assert_eq!(root.denials().len(), 1);
    let bare = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"];
    root.spawn(&[&bare[..], &root.prefix(), &["echo", "ran"]].concat()).finish().prints("ran\n");
}

fn a_taken_listener_is_named() {
    let (user, holder) = (alone(Way::Standalone), machine::tools().join("container.py"));
    let under = ["python3", holder.to_str().unwrap(), "--listener", "guard"];
    for (command, status) in [(&["run", "--", "true"][..], 125), (&["doctor"], 1)] {
        user.guard(command).exits(0);
        user.spawn(&[&under[..], command].concat())
            .finish()
            .exits(status)
            .mentions("networkingMode");
    }
}

fn a_label_waits_for_no_call_of_its_own() {
    let user = User::new();
    user.rules(&[
        "id: first, action: allow, connect: 'unix:${workspace}/a'",
        "id: second, action: allow, connect: 'unix:${workspace}/b', label: private",
        "id: sealed, action: deny, connect: 'unix:${workspace}/a', when: { label: private }",
    ]);
    let bind = "s = [udp(AF_UNIX), udp(AF_UNIX)]; s[0].bind('a'); s[1].bind('b'); print('bound'); sys.stdin.read()";
    let server = user.spawn(&["py", bind]);
    server.expect("bound");
    let send = "print(send_many(udp(AF_UNIX), *(struct.pack('H', AF_UNIX) + it for it in [b'a', b'b', b'a']))[0])";
    user.bare(&py(send)).prints("3\n");
    user.run(&py(send)).prints("2\n");
}

fn a_refused_connection_is_none_to_close() {
    let mut user = labelled().user;
    let script =
        format!("s = socket(); s.connect_ex(('{FAR}', 9)); open('private/list'); print('read')");
    user.set_way(Way::Container)
        .set("GUARD_ENGINE", "auto")
        .run(&py(&script))
        .exits(0)
        .prints("read\n");
}

fn a_daemon_that_could_not_start_is_not_set_up() {
    let mut root = User::root();
    root.set_way(Way::Standalone).forget_daemons().set("GUARD_ENGINE", "auto");
    let contained = format!("python3 {}/container.py guard", machine::tools().display());
    let script = format!(
        "mount -t tmpfs -o mode=755 none /run && mount -t tmpfs -o mode=755 none /var/lib && ! {contained} daemon && {contained} run -- echo ran"
    );
    root.spawn(&["unshare", "--mount", "sh", "-c", &script]).finish().prints("ran\n");
}

fn a_deep_home_works() {
    let mut user = alone(Way::Standalone);
    let home = user.write(user.home.join("h".repeat(200)).join("x"), "").with_file_name("");
    let run = user.set("HOME", home).start_paused("echo ran");
    assert_eq!(user.live_runs().len(), 1);
    drop(run);
}

pub fn cases() -> Vec<Case> {
    vec![
        case("the_main_job_works", || the_main_job_works(Way::Standalone)),
        case("the_main_job_works_in_a_container", || the_main_job_works(Way::Container)),
        case("runs_share_a_store_that_none_can_reach", runs_share_a_store_that_none_can_reach),
        case("a_process_that_hides_ends_with_the_run", || {
            a_process_that_hides_ends_with_the_run(false)
        }),
        case("a_process_that_hides_ends_with_its_supervisor", || {
            a_process_that_hides_ends_with_the_run(true)
        }),
        case("a_label_refuses_who_connects_later", a_label_refuses_who_connects_later),
        case("what_needs_a_daemon_does_not_start", what_needs_a_daemon_does_not_start),
        case(
            "a_daemon_that_is_set_up_is_not_done_without",
            a_daemon_that_is_set_up_is_not_done_without,
        ),
        case(
            "the_daemons_commands_reach_a_standalone_run",
            the_daemons_commands_reach_a_standalone_run,
        ),
        case("root_in_a_container_gets_a_note", root_in_a_container_gets_a_note),
        case("a_taken_listener_is_named", a_taken_listener_is_named),
        case("a_label_waits_for_no_call_of_its_own", a_label_waits_for_no_call_of_its_own),
        case("a_refused_connection_is_none_to_close", a_refused_connection_is_none_to_close),
        case(
            "a_daemon_that_could_not_start_is_not_set_up",
            a_daemon_that_could_not_start_is_not_set_up,
        ),
        case(
            "state_that_is_moved_by_a_link_stays_out_of_reach",
            state_that_is_moved_by_a_link_stays_out_of_reach,
        ),
        case(
            "a_run_can_be_stopped_while_the_store_is_unusable",
            a_run_can_be_stopped_while_the_store_is_unusable,
        ),
        case("a_deep_home_works", a_deep_home_works),
    ]
}
