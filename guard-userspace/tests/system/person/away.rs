//! A person who has walked away, and `guard allow` for when they are back.

use crate::everyday::{developer, run};
use crate::harness::{Case, SECRET, User, case, py, until};

fn asking() -> User {
    let user = developer();
    user.write(
        "../.config/guard/policy.yaml",
        "version: 1\nextends: default\nrules: [{ id: q, action: ask, exec: touch }]\n",
    );
    user
}

fn questions_wait_again_once_somebody_acts() {
    let user = asking();
    let mut run = user.spawn(&[
        "guard",
        "run",
        "--ask-timeout=1",
        "bash",
        "-c",
        "touch a; touch b; echo tried; read; touch c",
    ]);
    run.expect("tried\n");
    user.guard(&["approvals"]).exits(0);
    run.proceed();
    let told = run.finish().err;
    let remarks = told.lines().filter_map(|it| it.strip_prefix("guard: denied exec touch"));
    assert_eq!(
        Vec::from_iter(remarks.map(|it| it.contains("earlier question"))),
        [false, true, false],
        "{told}"
    );
    let log = user.guard(&["log"]).mentions("Nobody answered").out;
    user.bare(log.lines().find(|it| it.contains("guard allow") && it.contains(" b'")).unwrap())
        .exits(0);
    crate::everyday::run(&user, &[], "touch a; touch b; ls").prints("b\nfile\n");
}

fn an_idle_terminal_is_nobody() {
    let script = py("import pty, time
pid, near = pty.fork()
if not pid: os.utime(0, (time.time() - 3600,) * 2); os.execlp('guard', 'guard', 'run', 'touch', 'a')
print(os.read(near, 999).decode())");
    asking().bare(&script).mentions("nobody is there");
}

fn one_no_holds_along_the_path() {
    let user = asking();
    user.bare("mkdir bin; cp /bin/touch bin").exits(0);
    let run = user.spawn(&[
        "guard",
        "run",
        "--ask-timeout=600",
        "bash",
        "-c",
        &format!("PATH=$PWD/bin:$PATH {}", py("os.execlp('touch', 'touch', 'a')")),
    ]);
    let waiting = || user.guard(&["approvals", "--json"]).json();
    until("a question", || !waiting().is_empty());
    user.guard(&["reject", waiting()[0]["id"].as_str().unwrap()]).exits(0);
    run.finish().fails();
}

fn an_allowance_holds_here_until_it_is_removed() {
    let (user, script) = (developer(), "cat ~/data/a");
    user.write("../data/a", "a");
    let mut live = user.spawn(&["guard", "run", "bash", "-c", &format!("echo up; read; {script}")]);
    live.expect("up\n");
    user.guard(&["allow", "read", "../data"]).exits(0).mentions("has taken this in");
    live.proceed();
    live.finish().prints("up\na");
    run(&user, &["--workspace", ".git"], script).prints("");
    run(&user, &[], "guard allow read ~/more").fails();
    assert_eq!(user.guard(&["allow", "--list", "--json"]).json().len(), 1);
    user.guard(&["allow", "--remove", "read", "../data"]).exits(0);
    run(&user, &[], script).prints("");
    user.guard(&["allow", "--everywhere", "read", "~/data"]).exits(0);
    run(&user, &["--workspace", ".git"], script).prints("a");
}

fn a_stricter_rule_says_that_it_wins() {
    let user = developer();
    ["a", "b"].into_iter().for_each(|name| _ = user.write(format!("../.ssh/{name}"), SECRET));
    run(&user, &["--allow-read", "~/.ssh/a"], "true").mentions("the rule keys still refuses it");
    let said = user.guard(&["allow", "read", "~/.ssh/a"]).exits(1).err;
    run(&user, &[], "cat ~/.ssh/a").prints("");
    user.bare(said.split_once("If you mean it: ").unwrap().1).exits(0);
    run(&user, &[], "cat ~/.ssh/a ~/.ssh/b").prints(SECRET);
}

fn home_is_a_workspace_only_by_name() {
    let user = developer();
    user.bare("cd; guard run true").exits(125).mentions("--workspace");
    user.bare("cd; guard run --workspace . true").exits(0);
}

pub fn cases() -> Vec<Case> {
    vec![
        case("questions_wait_again_once_somebody_acts", questions_wait_again_once_somebody_acts),
        case("an_idle_terminal_is_nobody", an_idle_terminal_is_nobody),
        case("one_no_holds_along_the_path", one_no_holds_along_the_path),
        case(
            "an_allowance_holds_here_until_it_is_removed",
            an_allowance_holds_here_until_it_is_removed,
        ),
        case("a_stricter_rule_says_that_it_wins", a_stricter_rule_says_that_it_wins),
        case("home_is_a_workspace_only_by_name", home_is_a_workspace_only_by_name),
    ]
}
