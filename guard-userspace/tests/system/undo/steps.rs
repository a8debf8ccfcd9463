//! How a run is divided into steps, and how they are told.

use serde_json::{Value, json};

use crate::everyday::{developer, run};
use crate::harness::{Case, SECRET, User, case};

/// Each step's command, and the paths that it changed.
fn steps(user: &User) -> Value {
    let steps = user.guard(&["log", "--json"]).exits(0).json();
    steps.iter().map(|step| json!([step["command"], step["changed"]])).collect()
}

fn each_command_is_a_step_with_all_beneath_it() {
    let user = User::new();
    let script =
        "sh -c '(mkdir d; touch d/a) & wait'; : > own; : > own2; cat own > copy; exec rm own";
    run(&user, &[], script).exits(0);
    let expected = json!([
        ["(mkdir d; touch d/a) & wait", ["d", "d/a"]],
        ["(edits by bash)", ["own", "own2"]],
        ["cat own", ["copy"]],
        ["rm own", ["own"]],
    ]);
    assert_eq!(steps(&user), expected);
    user.guard(&["diff", "--step", "3"]).exits(0).mentions("added    copy");
    user.guard(&["undo", "--to", "3"]).exits(0);
    user.bare("ls").prints("d\nown\nown2\n");
}

fn a_background_job_stays_in_its_step() {
    let user = User::new();
    let script = "mkfifo /tmp/go$$; sh -c '(read x < $0; : > late) &' /tmp/go$$
        sh -c 'echo > $0; until [ -e late ]; do :; done' /tmp/go$$; rm /tmp/go$$";
    run(&user, &[], script).exits(0);
    assert_eq!(steps(&user)[1], json!(["(read x < $0; : > late) &", ["late"]]));
}

fn an_agents_internal_calls_and_wrapping_are_folded_away() {
    let user = User::new();
    let agent = r#"
import os, shlex, subprocess
def tool(command):
    subprocess.run(['git', '--version'])
    subprocess.run(['bash', '-c', f'source /dev/null && eval {shlex.quote(command)} < /dev/null && pwd -P >| /dev/null'])
subprocess.run(['bash', '-c', '-l', 'SNAPSHOT_FILE=~/.claude/shell-snapshots; : > $SNAPSHOT_FILE'])
tool("echo 'a b' > one")
open('two', 'w').close(); open(os.path.expanduser('~/.claude/.credentials.json'), 'w').write('refreshed')
tool('rm ~/.claude/history.jsonl')
"#;
    user.write("../.claude/.credentials.json", "expired");
    let history = user.write(user.home.join(".claude/history.jsonl"), "precious");
    user.write("agent.py", agent);
    user.bare("ln -s /usr/bin/python3 claude").exits(0);
    user.guard(&["run", "--", "./claude", "agent.py"]).exits(0);
    let expected = json!([
        ["echo 'a b' > one", ["one"]],
        ["(edits by claude)", ["two"]],
        ["rm ~/.claude/history.jsonl", [history]],
    ]);
    assert_eq!(steps(&user), expected);
    user.guard(&["undo", "claude"]).exits(0);
    user.bare("cat ../.claude/{.credentials.json,history.jsonl}").prints("refreshedprecious");
}

fn the_timeline_fits_a_screen_and_says_what_needs_a_look() {
    let mut user = developer();
    user.write("../.ssh/id_rsa", SECRET);
    user.set("DEPLOY_TOKEN", SECRET);
    let script = format!(
        "sh -c 'echo {{}} > package.json; git add .; git commit -qm manifest'; cat ~/.ssh/id_rsa
         sh -c ': {SECRET} \x1b[2J; mkdir out; cd out; seq 300 | xargs touch; rm ../file'
         for i in $(seq 60); do touch $i; done; :"
    );
    run(&user, &[], &script).exits(0);
    let timeline = user.guard(&["log"]).exits(0).out;
    for part in [
        "manifest  (main)",
        "id_rsa (rule",
        "out/ (300 files)",
        "package.json  (package manifest, step 1)",
    ] {
        assert!(timeline.contains(part), "{part} is not in\n{timeline}");
    }
    assert!(
        timeline.lines().count() <= 40 && !timeline.contains(SECRET) && !timeline.contains('\x1b'),
        "{timeline}"
    );
    assert!(user.guard(&["log", "--all"]).exits(0).out.lines().count() > 120);
}

pub fn cases() -> Vec<Case> {
    vec![
        case("a_background_job_stays_in_its_step", a_background_job_stays_in_its_step),
        case(
            "each_command_is_a_step_with_all_beneath_it",
            each_command_is_a_step_with_all_beneath_it,
        ),
        case(
            "an_agents_internal_calls_and_wrapping_are_folded_away",
            an_agents_internal_calls_and_wrapping_are_folded_away,
        ),
        case(
            "the_timeline_fits_a_screen_and_says_what_needs_a_look",
            the_timeline_fits_a_screen_and_says_what_needs_a_look,
        ),
    ]
}
