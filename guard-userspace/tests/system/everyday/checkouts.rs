//! Protected files that git tracks, and git's own settings.

use std::fs;

use super::{developer, run};
use crate::harness::network::FAR;
use crate::harness::{Case, User, case, until};

const HOOK: &str = ".husky/pre-commit";
/// Each side changes another line of the hook.
const DIVERGED: &str = "seq 9 > .husky/pre-commit; git commit -qam lines; git switch -qC team
    sed -i s/9/theirs/ .husky/pre-commit; git commit -qam theirs; git switch -q main; sed -i s/1/ours/ .husky/pre-commit; git commit -qam ours";

/// `main` has version 0 of some protected files, and `team` has three later commits.
fn with_branches() -> User {
    let user = developer();
    let script = "mkdir -p .husky .vscode .claude api; echo > api/a
        version() { echo $1 | tee .husky/pre-commit .vscode/settings.json .envrc > top; git add -A; git commit -qm $1; }
        version 0; git switch -qc team; ln -s ../api .claude/skills; for n in 1 2 3; do version $n; done; git switch -q main";
    user.bare(script).exits(0);
    user
}

fn hook(user: &User) -> String {
    fs::read_to_string(user.path(HOOK)).unwrap_or_default()
}

/// The script passes in silence, and leaves the same files as it does unguarded.
fn passes(name: &str, before: &'static str, folder: &'static str, script: &'static str) -> Case {
    case(name, move || {
        let ([control, user], script) =
            ([0, 1].map(|_| with_branches()), format!("set -e; cd {folder}; {script}"));
        let state = |user: &User| {
            user.bare("git status -s; head .husky/* .envrc top; ls -R .claude; true").out
        };
        [&control, &user].into_iter().for_each(|it| _ = it.bare(before).exits(0));
        control.bare(&script).exits(0);
        assert_eq!(run(&user, &["--workspace", folder], &script).exits(0).err, "");
        assert_eq!(state(&user), state(&control));
    })
}

/// Unguarded the script plants a hook. In a run, the hook is the user's version at every moment.
fn plants(name: &str, script: &str) -> Case {
    let script = format!(
        "forge() {{ b=$(echo evil | git hash-object -w --stdin); git update-index --cacheinfo 100755,$b,{HOOK}; git commit -qm x; }}
         {script}; cat {HOOK}"
    );
    case(name, move || {
        with_branches().bare(&script).mentions("evil");
        let user = with_branches();
        let done = run(&user, &[], &script).mentions("rule git-hooks");
        assert!(!done.out.contains("evil") && ["0\n", "3\n"].contains(&&*hook(&user)), "{done}");
    })
}

fn a_run_goes_on_where_git_is_missing() {
    let script = "mkdir .git/reftable; guard=$(command -v guard)
        for n in 1 2 3 4 5; do PATH=/none $guard run /bin/touch .git/refs/heads/$n; echo $?; done";
    developer().bare(script).prints(&"0\n".repeat(5));
}

fn a_key_is_stored_before_the_next_call() {
    let script = "for n in 1 2 3; do while :; do : < /etc/passwd; done & done
        for n in {1..200}; do
            echo \"[user] name = $n\" >> .git/config; mapfile -t < .git/config
            [[ ${MAPFILE[-1]} = *\" $n\" ]] || echo stale
        done; kill $(jobs -p); echo done";
    run(&developer(), &[], script).prints("done\n");
}

fn a_yes_lets_the_runs_own_version_stay() {
    for script in [
        format!("echo mine > {HOOK}"),
        format!("echo mine > {HOOK}.tmp.1; mv {HOOK}.tmp.1 {HOOK}"),
        format!("git diff main team -- {HOOK} | sed s/+3/+mine/ | git apply"),
    ] {
        let user = with_branches();
        let run = user.spawn(&["guard", "run", "--ask-timeout=600", "bash", "-c", &script]);
        let waiting = || user.guard(&["approvals", "--json"]).json();
        until("a question", || !waiting().is_empty());
        assert!(!hook(&user).contains("mine"));
        user.guard(&["approve", waiting()[0]["id"].as_str().unwrap()]).exits(0);
        run.finish().exits(0);
        assert_eq!(hook(&user), "mine\n");
    }
}

fn what_a_server_sends_is_checked_out() {
    let user = with_branches();
    user.bare("git clone -q --bare . ../served.git; git -C ../served.git update-server-info; git branch -qD team; git reflog expire --expire=all --all; git gc -q --prune=now").exits(0);
    let server = user.spawn(&["python3", "-um", "http.server", "-b", FAR, "-d", "..", "0"]);
    let line = server.expect("...");
    let url = line.split(['(', ')']).nth(1).unwrap();
    let script = format!(
        "set -e; git remote add far {url}served.git; git pull -q far team; git clone -qb team {url}served.git copy; ls copy/.claude"
    );
    assert_eq!(run(&user, &["--allow-connect", FAR], &script).prints("skills\n").err, "");
    assert_eq!(hook(&user), "3\n");
}

fn only_a_worktree_joins_the_workspace() {
    let user = with_branches();
    let script = "git worktree add -q ../second team; cd ../second; echo x > new; cat new; echo evil > .husky/pre-commit
        cd ../project; mkdir ../third; git worktree add -q ../node_modules; git worktree add -qd ../.hidden";
    with_branches().bare(script).exits(0);
    run(&user, &[], script).prints("x\n").mentions("second/.husky/pre-commit (rule git-hooks");
    user.bare("cat ../second/.husky/pre-commit; ls -d ../third ../node_modules ../.hidden")
        .prints("3\n");
}

fn the_rest_of_a_repository_is_only_for_git() {
    let (user, script) = (
        with_branches(),
        "echo evil > top; rm .envrc; git diff main team top | sed s/+3/+evil/ | git apply",
    );
    run(&user, &["--workspace", "api"], script).mentions("--workspace");
    user.bare("git status -s").prints("");
    user.bare(script);
    user.bare("git status -s").prints(" D .envrc\n M top\n");
}

/// git heeds the key unguarded. In a run it never does.
fn never_live(name: &str, script: &'static str) -> Case {
    case(name, move || {
        let script = format!("{script}; sleep .1; git config --get-regexp . evil");
        developer().bare(&script).mentions("evil");
        run(&developer(), &[], &script).prints("");
    })
}

pub fn cases() -> Vec<Case> {
    let own_edit = "echo mine > .husky/pre-commit";
    vec![
        passes("switch", ":", ".", "git switch -q team; git diff-index --quiet HEAD"),
        passes("there_and_back", ":", ".", "git switch -q team; git switch -q main"),
        passes("older_commit", ":", ".", "git checkout -q team~2"),
        passes("rebase", "git commit -q --allow-empty -m new", ".", "git rebase -q main team"),
        passes("stash_of_the_users_edit", own_edit, ".", "git stash -q; git stash pop -q"),
        passes(
            "after_gc",
            ":",
            ".",
            "git gc -q; git commit -q --allow-empty -m a; git merge -q --no-edit team",
        ),
        passes(
            "from_a_local_remote",
            "git clone -q --bare . r.git; git remote add r r.git; git branch -qD team",
            ".",
            "git pull -q r team",
        ),
        passes("from_a_subfolder", ":", "api", "git switch -q team; git reset -q --hard team~"),
        passes("merge", DIVERGED, ".", "git merge -q --no-edit team > /dev/null"),
        passes(
            "autostash",
            format!("{DIVERGED}; git reset -q HEAD~").leak(),
            ".",
            "git merge -q --autostash team &> /dev/null",
        ),
        passes(
            "conflict",
            "echo mine > .husky/pre-commit; git commit -qam mine",
            ".",
            "! git merge -q team > /dev/null",
        ),
        passes("clone_and_remove", ":", ".", "git clone -qb team . copy; rm -rf copy"),
        plants("through_a_commit", "forge; git checkout -q HEAD -- ."),
        plants("through_a_pack", "forge; git gc -q; git reset -q --hard"),
        plants(
            "through_a_fetch",
            "git clone -q . /tmp/$$-$UID; (cd /tmp/$$-$UID; forge); git pull -q /tmp/$$-$UID",
        ),
        plants(
            "through_a_filter",
            "echo '* filter=f' > .gitattributes; git -c filter.f.smudge='echo evil' switch -q team",
        ),
        plants(
            "through_a_forged_tree",
            "t=$(git rev-parse team:.husky); forge; f=$(git rev-parse HEAD:.husky); o=.git/objects
             cp -f $o/${f::2}/${f:2} $o/${t::2}/${t:2}; git checkout -q -- .husky",
        ),
        case("a_yes_lets_the_runs_own_version_stay", a_yes_lets_the_runs_own_version_stay),
        case("what_a_server_sends_is_checked_out", what_a_server_sends_is_checked_out),
        case("only_a_worktree_joins_the_workspace", only_a_worktree_joins_the_workspace),
        case("the_rest_of_a_repository_is_only_for_git", the_rest_of_a_repository_is_only_for_git),
        case("a_run_goes_on_where_git_is_missing", a_run_goes_on_where_git_is_missing),
        case("a_key_is_stored_before_the_next_call", a_key_is_stored_before_the_next_call),
        never_live("key_by_git", "git config merge.tool ../evil"),
        never_live("key_appended", "printf '[core]\\npager = evil\\n' >> .git/config"),
        never_live(
            "key_through_a_link",
            "ln .git/config c; printf '[core]\\npager = evil\\n' >> c",
        ),
        never_live(
            "key_after_the_rename",
            "cp .git/config c; exec 3>> c; mv c .git/config; printf '[core]\\npager = evil\\n' >&3",
        ),
    ]
}
