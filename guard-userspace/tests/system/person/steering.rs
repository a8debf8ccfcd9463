//! Reload and limits.

use std::fs;

use nix::sys::signal::Signal;

use crate::harness::needs::CONTROLLERS;
use crate::harness::network::{Echo, FAR};
use crate::harness::{Case, User, case, py};
use crate::names::{Fixture, fixture};

fn limited(limits: &str) -> User {
    let user = User::new();
    user.write(
        &user.policy,
        format!("{}limits: {{ {limits} }}\n", fs::read_to_string(&user.policy).unwrap()),
    );
    user
}

fn reload_swaps_every_kind_of_rule_or_none() {
    let (user, echo) = (User::new(), Echo::start());
    user.write("note", "text\n");
    let attempt = format!(
        "cat note || echo unread; head -1 < /dev/tcp/{FAR}/{} || echo unreached; echo round $n",
        echo.port
    );
    let mut run = user.start(&format!("for n in 1 2 3; do {attempt}; read; done"));
    run.expect("round 1\n");
    user.rules(&[
        "id: a, action: deny, read: '**/note'",
        &format!("id: b, action: allow, connect: {FAR}"),
    ]);
    User::new().guard(&["reload", &user.run_name]).fails();
    user.guard(&["reload", &user.run_name]).exits(0);
    run.proceed();
    run.expect("round 2\n");
    user.rules(&["id: a, action: deny, raed: /x"]);
    user.guard(&["reload", &user.run_name]).fails().mentions("raed");
    run.proceed();
    run.finish()
        .prints("text\nunreached\nround 1\nunread\nhello\nround 2\nunread\nhello\nround 3\n");
}

fn reload_judges_a_connections_program_again() {
    let Fixture { user, allow, site, echo: _echo, .. } = fixture();
    let script = "exec 3<> /dev/tcp/$SITE/$PORT; head -1 <&3; read; timeout 2 cat <&3 2> /dev/null; [ $? = 124 ] && echo open || echo closed";
    let only = |program: &str| {
        let deny = format!("id: d, action: deny, connect: {site}");
        user.rules(&[&allow, &format!("{deny}, unless: {{ program: /usr/bin/{program} }}")]);
    };
    for (program, expected) in [("bash", "hello\nopen\n"), ("curl", "hello\nclosed\n")] {
        only("bash");
        let mut run = user.start(script);
        run.expect("hello\n");
        only(program);
        user.guard(&["reload", &user.run_name]).exits(0);
        run.proceed();
        run.finish().prints(expected);
    }
}

fn time_runs_out() {
    limited("time: 1s").run("sleep 600").dies_of(Signal::SIGKILL).mentions("all its time");
}

fn new_bytes_run_out() {
    let script = "for n in $(seq 100); do printf %10000s > $n; done; echo under; printf %2000000s > big; : > after";
    User::new().run(script).exits(0);
    let user = limited("new_bytes: 2MB");
    user.run(script).dies_of(Signal::SIGKILL).prints("under\n");
    assert!(!user.path("after").exists());
}

fn new_bytes_count_in_a_handed_file() {
    let write = |user: User| {
        let prefix = user.prefix().join(" ");
        user.bare(&format!("{prefix} bash -c 'printf %2000000s; : > after' > log; ls after"))
    };
    write(User::new()).exits(0);
    write(limited("new_bytes: 1MB")).fails().mentions("as much as it may");
}

fn connections_run_out() {
    let echo = Echo::start();
    let script =
        format!("for n in 1 2 3; do : < /dev/tcp/127.0.0.1/{} && echo $n; done", echo.port);
    User::new().run(&script).prints("1\n2\n3\n");
    limited("connections_per_minute: 2").run(&script).prints("1\n2\n");
}

fn a_limit_holds_or_nothing_starts() {
    let script = py(
        "n = 0\ntry:\n while n < 30: os.fork() or (time.sleep(60), os._exit(0)); n += 1\nexcept OSError: pass\nprint(n < 10)",
    );
    User::new().run(&script).prints("False\n");
    let done = limited("processes: 10").run(&script);
    if CONTROLLERS.is_met() {
        done.prints("True\n")
    } else {
        done.exits(125).prints("").mentions("processes")
    };
}

fn memory_and_cpus_are_limited() {
    let script = format!(
        "cat /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/cpu.max; {}",
        py("print(len(b'x' * 100_000_000))")
    );
    User::new().run(&script).mentions("100000000");
    limited("memory: 48MiB, cpus: 0.9")
        .run(&script)
        .dies_of(Signal::SIGKILL)
        .prints("90000 100000\n");
}

pub fn cases() -> Vec<Case> {
    vec![
        case("reload_swaps_every_kind_of_rule_or_none", reload_swaps_every_kind_of_rule_or_none),
        case(
            "reload_judges_a_connections_program_again",
            reload_judges_a_connections_program_again,
        ),
        case("time_runs_out", time_runs_out),
        case("new_bytes_run_out", new_bytes_run_out),
        case("new_bytes_count_in_a_handed_file", new_bytes_count_in_a_handed_file),
        case("connections_run_out", connections_run_out),
        case("a_limit_holds_or_nothing_starts", a_limit_holds_or_nothing_starts),
        case("memory_and_cpus_are_limited", memory_and_cpus_are_limited).needs(&CONTROLLERS),
    ]
}
