//! What is kept, and what can and cannot cost the user a file.

use nix::sys::signal::Signal;

use crate::everyday::{developer, run};
use crate::harness::needs::DAEMON;
use crate::harness::{Case, User, case, machine, py, until};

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

fn all_but_scratch_space_and_caches_is_kept() {
    let user = User::new();
    let notes = user.write("../notes/todo", "precious");
    user.write("../.claude/history", "precious");
    user.write("../.cache/thing", "cached");
    let flags = ["--profile", "claude", "--allow-write", notes.parent().unwrap().to_str().unwrap()];
    run(&user, &flags, "rm ../notes/todo ../.claude/history ../.cache/thing; mktemp").exits(0);
    let diff = user.guard(&["diff"]).exits(0).mentions("notes/todo").out;
    assert!(!diff.contains(".cache") && !diff.contains("tmp."), "{diff}");
    user.guard(&["undo"]).exits(0);
    user.bare("cat ../notes/todo ../.claude/history; ls ../.cache").prints("preciousprecious");
}

fn a_run_is_found_only_in_its_own_workspace() {
    let (mut user, before) = furnished();
    user.run(HARM).exits(0);
    let (first, name) = (user.project.clone(), user.run_name.clone());
    user.project = user.write("../second/readme", "").with_file_name("");
    user.guard(&["undo", &name]).fails().mentions("The latest elsewhere");
    user.project = first.join("lib");
    user.guard(&["undo", "a", "--dry-run"]).exits(0).mentions(first.to_str().unwrap());
    user.project = first;
    // Neither a run that changed nothing nor one without undo lets the name fall on an earlier one.
    run(&user, &["--no-undo"], "true").exits(0);
    user.guard(&["undo", &name]).fails().mentions("--no-undo");
    user.run("true").exits(0);
    user.guard(&["undo", &name]).exits(0).mentions("Nothing to undo");
    let runs = user.guard(&["log", "--runs", "--json"]).exits(0).json();
    user.guard(&["undo", runs[2]["id"].as_str().unwrap()]).exits(0);
    user.bare(LISTING).prints(&before);
}

fn a_second_run_keeps_its_work_and_is_warned_of() {
    let mut user = User::new();
    let mut first = user.start("mkdir out; echo 1 > out/one; echo 1 > out/both; echo made; read");
    first.expect("made\n");
    let name = std::mem::replace(&mut user.run_name, "second".into());
    let second = user.start("echo 2 > out/two; echo 2 >> out/both; echo made; read");
    second.expect("made\n");
    first.proceed();
    first.wait().exits(0);
    user.guard(&["undo", &name]).fails().mentions("(second)").mentions("is live");
    user.bare("ls out; cat out/both").prints("both\ntwo\n1\n2\n");
}

/// Waits until the journal says what the run has left at a path.
pub fn settled(user: &User, path: &str) {
    let look = format!(r#"grep -q '"after":[^"]*"{path}"' ../.local/state/guard/undo/*/log"#);
    until("a settled path", || user.bare(&look).status.success());
}

fn an_edit_during_a_run_stays_and_a_late_write_of_its_own_goes() {
    let user = User::new();
    user.write("mapped", "old");
    let script = py("import mmap
with open('mapped', 'r+b') as f: m = mmap.mmap(f.fileno(), 0)
os.closerange(3, 99); held = open('held', 'w'); open('closed', 'w').close()
input('made'); m[:] = b'new'; held.write('late'); held.flush()");
    let mut run = user.start(&script);
    run.expect("made");
    settled(&user, "closed");
    user.write("closed", "mine");
    run.proceed();
    run.wait().exits(0);
    user.guard(&["undo"]).fails().mentions("left alone closed");
    user.bare("ls; cat closed mapped").prints("closed\nmapped\nmineold");
}

/// Other calls are counted while the slow one waits, so no clock is needed.
fn only_the_caller_waits_for_a_large_original() {
    for (fixture, slow) in [
        ("head -c 200M /dev/zero | tr '\\0' x > big", "os.close(os.open('big', os.O_WRONLY))"),
        ("mkdir many; cd many; seq 20000 | xargs touch", "os.rename('many', 'moved')"),
    ] {
        let user = User::new();
        user.bare(fixture).exits(0);
        let script = py(&format!(
            "import threading
slow = threading.Thread(target=lambda: {slow}); slow.start(); done = 0
while slow.is_alive(): open('a', 'w').close(); os.rename('a', 'b'); open('b').close(); done += 1
print(done)"
        ));
        let done: u32 = user.run(&script).exits(0).out.trim().parse().unwrap();
        assert!(done >= 10, "{done} rounds went by during {slow}");
        user.guard(&["undo"]).exits(0);
    }
}

fn a_full_disk_costs_no_setting_and_leaves_no_key() {
    let user = developer();
    let settings = user.bare("git remote add origin /srv/x.git; cat .git/config").exits(0).out;
    machine::mount_tmpfs(&user.project, &format!("size=1m,mode=755,uid={}", user.uid)).unwrap();
    user.bare("git init -q; git remote add origin /srv/x.git").exits(0);
    run(&user, &[], "git config core.pager less; cat /dev/zero > fill").mentions("core.pager");
    user.bare("cat .git/config").prints(&settings);
}

fn a_checkpoint_brings_back_no_key_that_runs_code() {
    let user = developer();
    user.bare("git config core.editor mine; install /bin/true .git/hooks/pre-push").exits(0);
    let script = "git config core.pager evil; git config user.name Kept; git config user.name Later; rm .git/HEAD; mv .git/refs .";
    run(&user, &["--disable", "git-config"], script).exits(0);
    user.guard(&["undo", "--to", "3"]).exits(0).mentions("core.pager");
    let keys = "git config core.editor; git config user.name; git config core.pager; ls .git/hooks/pre-push";
    user.bare(keys).prints("mine\nKept\n.git/hooks/pre-push\n");
}

pub fn cases() -> Vec<Case> {
    vec![
        case("undo_works_after_a_crash", undo_works_after_a_crash),
        case("undo_spares_a_later_edit_unless_forced", undo_spares_a_later_edit_unless_forced),
        case(
            "a_deleted_original_is_safe_from_its_descriptor",
            a_deleted_original_is_safe_from_its_descriptor,
        ),
        case("the_journal_is_out_of_reach", the_journal_is_out_of_reach),
        case(
            "a_change_whose_original_cannot_be_kept_is_refused",
            a_change_whose_original_cannot_be_kept_is_refused,
        )
        .needs(&DAEMON),
        case("all_but_scratch_space_and_caches_is_kept", all_but_scratch_space_and_caches_is_kept),
        case("a_run_is_found_only_in_its_own_workspace", a_run_is_found_only_in_its_own_workspace),
        case(
            "a_second_run_keeps_its_work_and_is_warned_of",
            a_second_run_keeps_its_work_and_is_warned_of,
        ),
        case(
            "an_edit_during_a_run_stays_and_a_late_write_of_its_own_goes",
            an_edit_during_a_run_stays_and_a_late_write_of_its_own_goes,
        ),
        case(
            "only_the_caller_waits_for_a_large_original",
            only_the_caller_waits_for_a_large_original,
        ),
        case(
            "a_full_disk_costs_no_setting_and_leaves_no_key",
            a_full_disk_costs_no_setting_and_leaves_no_key,
        ),
        case(
            "a_checkpoint_brings_back_no_key_that_runs_code",
            a_checkpoint_brings_back_no_key_that_runs_code,
        ),
    ]
}
