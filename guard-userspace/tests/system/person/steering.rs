//! Reload, limits and undo.

use std::fs;

use nix::sys::signal::Signal;

use crate::harness::needs::CONTROLLERS;
use crate::harness::network::{Echo, FAR};
use crate::harness::{Case, User, case, py};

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

const LISTING: &str =
    "find . -printf '%p %y %m %l\\n' | sort; find . -type f -exec cksum {} + | sort";
const HARM: &str = "rm -r src/old empty; echo more >> src/a; mv src lib; chmod 700 tool; ln -sfn tool link; mkdir -p new/deep; : > data";

fn furnished() -> (User, String) {
    let user = User::new();
    ["src/a", "src/old/b", "tool", "data"]
        .into_iter()
        .for_each(|path| drop(user.write(path, path)));
    user.bare("mkdir empty; ln -s data link").exits(0);
    let before = user.bare(LISTING).out;
    (user, before)
}

fn undo_works_after_a_crash() {
    let (user, before) = furnished();
    let run = user.start(&format!("{HARM}; echo done; read"));
    run.expect("done\n");
    run.signal(Signal::SIGKILL);
    run.wait();
    assert_ne!(user.bare(LISTING).out, before);
    user.guard(&["diff", &user.run_name, "--patch"]).exits(0).mentions("data");
    user.guard(&["undo", &user.run_name]).exits(0);
    user.bare(LISTING).prints(&before);
}

fn undo_spares_a_later_edit_unless_forced() {
    let (user, before) = furnished();
    user.run(HARM).exits(0);
    user.write("data", "mine");
    user.guard(&["undo", &user.run_name]).fails();
    user.bare("cat data src/a").prints("minesrc/a");
    user.guard(&["undo", &user.run_name, "data", "--force"]).exits(0);
    user.bare(LISTING).prints(&before);
    user.bare("grep -rlx mine ../.local/state/guard").exits(0);
}

fn a_deleted_original_is_safe_from_its_descriptor() {
    let (user, before) = furnished();
    let script = "exec 3< data 4< tool; rm data tool; echo x > /dev/fd/3; touch /dev/fd/4; cat <&3";
    user.run(script).prints("x\n");
    user.guard(&["undo", &user.run_name]).exits(0);
    user.bare(LISTING).prints(&before);
}

fn the_journal_is_out_of_reach() {
    let (user, _) = furnished();
    user.allow_everything();
    let look = "ls ../.local/state/guard/undo";
    user.run(&format!("rm data; {look}")).fails();
    user.bare(look).exits(0);
}

fn a_change_whose_original_cannot_be_kept_is_refused() {
    let (user, before) = furnished();
    user.bare("mkdir -p ../.local/state; chmod 500 ../.local/state").exits(0);
    user.run("rm data").fails().mentions("--no-undo");
    user.bare(LISTING).prints(&before);
    user.guard(&["run", "--no-undo", "rm", "data"]).exits(0);
}

pub fn cases() -> Vec<Case> {
    vec![
        case("reload_swaps_every_kind_of_rule_or_none", reload_swaps_every_kind_of_rule_or_none),
        case("time_runs_out", time_runs_out),
        case("new_bytes_run_out", new_bytes_run_out),
        case("new_bytes_count_in_a_handed_file", new_bytes_count_in_a_handed_file),
        case(
            "a_deleted_original_is_safe_from_its_descriptor",
            a_deleted_original_is_safe_from_its_descriptor,
        ),
        case("connections_run_out", connections_run_out),
        case("a_limit_holds_or_nothing_starts", a_limit_holds_or_nothing_starts),
        case("memory_and_cpus_are_limited", memory_and_cpus_are_limited).needs(&CONTROLLERS),
        case("undo_works_after_a_crash", undo_works_after_a_crash),
        case("undo_spares_a_later_edit_unless_forced", undo_spares_a_later_edit_unless_forced),
        case("the_journal_is_out_of_reach", the_journal_is_out_of_reach),
        case(
            "a_change_whose_original_cannot_be_kept_is_refused",
            a_change_whose_original_cannot_be_kept_is_refused,
        ),
    ]
}
