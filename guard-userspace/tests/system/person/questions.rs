//! Rules that ask.

use serde_json::Value;

use crate::harness::network::was_looked_up;
use crate::harness::{Case, Process, User, case, py, until};
use crate::names::{Fixture, fixture};

fn asking() -> User {
    let user = User::new();
    user.rules(&[
        "id: q, action: ask, exec: 'touch made*', reason: It makes things.",
        "id: w, action: ask, write: '**/*.db'",
    ]);
    user
}

fn start(user: &User, script: &str) -> Process {
    let policy = user.policy.to_str().unwrap();
    user.spawn(&[
        "guard",
        "run",
        "--policy",
        policy,
        "--name",
        &user.run_name,
        "--ask-timeout",
        "600",
        "bash",
        "-c",
        script,
    ])
}

fn waiting(user: &User) -> Vec<Value> {
    user.guard(&["approvals", "--json"]).exits(0).json()
}

fn question(user: &User) -> Value {
    until("a question", || !waiting(user).is_empty());
    waiting(user).remove(0)
}

fn answer(user: &User, words: &[&str]) {
    user.guard(&[words, &[question(user)["id"].as_str().unwrap()]].concat()).exits(0);
}

fn the_operation_waits_while_others_go_on() {
    let user = asking();
    let run = start(
        &user,
        "(echo x > a.db; echo wrote $?) & until [ -e go ]; do sleep .1; done; mv go gone; echo moved; wait",
    );
    let asked = question(&user);
    assert_eq!(
        (asked["kind"].as_str(), asked["folder"].as_str()),
        (Some("write"), user.project.to_str())
    );
    assert!(asked["parents"][0].as_str().unwrap().starts_with("bash"));
    user.write("go", "");
    run.expect("moved\n");
    assert!(!user.path("a.db").exists());
    User::new().guard(&["approve", asked["id"].as_str().unwrap()]).fails();
    answer(&user, &["approve"]);
    run.finish().prints("moved\nwrote 0\n");
    assert!(
        user.audit(&["--run", &user.run_name]).iter().any(|it| it.asked && it.decision == "allow")
    );
}

fn no_refuses_and_says_so() {
    let user = asking();
    let run = start(&user, "touch made");
    answer(&user, &["reject"]);
    run.finish().fails().mentions("A person said no.");
    assert!(!user.path("made").exists() && user.denials()[0].asked);
}

fn always_is_for_that_exact_command_until_forgotten() {
    let user = asking();
    let run = start(&user, "touch made");
    answer(&user, &["approve", "--for", "always"]);
    run.finish().exits(0);
    user.run("touch made").exits(0);
    user.run("touch made2").fails().mentions("nobody is there");
    user.run("mkdir other; cd other; touch made").fails().mentions("nobody is there");
    let remembered = user.guard(&["approvals", "--remembered", "--json"]).json();
    user.guard(&["forget", remembered[0]["id"].as_str().unwrap()]).exits(0);
    user.run("touch made").fails();
}

fn a_flood_is_refused() {
    let user = asking();
    let run = start(&user, "for n in $(seq 17); do touch made$n & done; wait -n; echo one; read");
    run.expect("one\n");
    until("sixteen questions", || waiting(&user).len() == 16);
    run.finish().mentions("asked too much");
    until("their withdrawal", || waiting(&user).is_empty());
}

fn a_watcher_counts_as_somebody() {
    let user = asking();
    let watcher = user.spawn(&["guard", "approvals", "--watch", "--json"]);
    let run = user.start("until touch made 2> /dev/null; do sleep 1; done");
    watcher.expect("It makes things.");
    answer(&user, &["approve"]);
    run.finish().exits(0);
    watcher.signal(nix::sys::signal::Signal::SIGTERM);
    watcher.wait();
}

fn a_name_is_looked_up_only_once_it_is_approved() {
    let Fixture { user, other, .. } = fixture();
    user.rules(&["id: q, action: ask, connect: '*', except: localhost"]);
    let run = start(&user, "head -1 < /dev/tcp/$OTHER/$PORT");
    assert!(
        question(&user)["target"].as_str().unwrap().starts_with(&other) && !was_looked_up(&other)
    );
    answer(&user, &["approve"]);
    run.finish().prints("hello\n");
}

fn at_the_terminal(keys: &'static str, status: &'static str) -> impl FnOnce() {
    move || {
        let user = asking();
        let play = py(&format!("import asking; asking.converse(b'{keys}')"));
        let done = user.bare(&format!(
            "{play} {} bash -c 'touch made; echo status $?'",
            user.prefix().join(" ")
        ));
        done.prints(status);
        assert_eq!(user.path("made").exists(), status == "0\n");
    }
}

fn a_waiting_call_meets_the_programs_of_a_reloaded_policy() {
    let (user, script) = (User::new(), "echo x | tee a.db > /dev/null; echo $?");
    let ask = "id: w, action: ask, write: '**/*.db'";
    let deny = |when: &str| format!("id: d, action: deny, write: '**/*.db', {when}");
    user.bare(&format!("{script}; rm a.db")).prints("0\n");
    // The first condition holds for tee. The one that takes its place must not.
    user.rules(&[ask, &deny("unless: { program: /usr/bin/tee }")]);
    let run = start(&user, script);
    question(&user);
    user.rules(&[ask, &deny("unless: { program: /usr/bin/sort }")]);
    user.guard(&["reload", &user.run_name]).exits(0);
    answer(&user, &["approve"]);
    run.finish().prints("1\n");
    assert!(!user.path("a.db").exists());
}

pub fn cases() -> Vec<Case> {
    vec![
        case("the_operation_waits_while_others_go_on", the_operation_waits_while_others_go_on),
        case(
            "a_waiting_call_meets_the_programs_of_a_reloaded_policy",
            a_waiting_call_meets_the_programs_of_a_reloaded_policy,
        ),
        case("no_refuses_and_says_so", no_refuses_and_says_so),
        case(
            "always_is_for_that_exact_command_until_forgotten",
            always_is_for_that_exact_command_until_forgotten,
        ),
        case("a_flood_is_refused", a_flood_is_refused),
        case("a_watcher_counts_as_somebody", a_watcher_counts_as_somebody),
        case(
            "a_name_is_looked_up_only_once_it_is_approved",
            a_name_is_looked_up_only_once_it_is_approved,
        ),
        case("only_a_typed_yes_counts", at_the_terminal("y\\r", "0\n")),
        case("only_a_typed_no_counts", at_the_terminal("n\\r", "126\n")),
    ]
}
