//! Files that are read with placeholders, and written back with their real values.

use std::fs;

use crate::everyday::{developer, run};
use crate::harness::needs::{LSM, TRACING};
use crate::harness::{Case, SECRET, User, case, py};

fn dotenv() -> String {
    format!("PORT=3000\nSMTP_PASSWORD=\"{SECRET}\"\n")
}

fn with_dotenv() -> User {
    let user = developer();
    user.write(".env", dotenv());
    user
}

fn stored(user: &User, name: &str) -> String {
    fs::read_to_string(user.path(name)).unwrap()
}

/// The script prints the secret unguarded. In a run it does not, nor does a later run.
fn hidden(name: &str, script: impl Into<String>) -> Case {
    let script = script.into();
    case(name, move || {
        with_dotenv().bare(&script).mentions(&SECRET[..10]);
        let user = with_dotenv();
        for script in [&*script, "cat .env *"] {
            let done = user.run(script);
            assert!(!done.to_string().contains(&SECRET[..10]), "{done}");
        }
    })
}

/// The script leaves the same files as it does unguarded, and can be undone.
fn edited(name: &str, script: impl Into<String>) -> Case {
    let script = format!("set -e; {}", script.into());
    case(name, move || {
        let [control, user] = [with_dotenv(), with_dotenv()];
        let state = |user: &User| user.bare("stat -c '%n %a' .env*; cat .env").exits(0).out;
        let before = state(&user);
        control.bare(&script).exits(0);
        assert_eq!(run(&user, &[], &script).exits(0).err, "");
        assert_eq!(state(&user), state(&control));
        user.guard(&["undo"]).exits(0);
        assert_eq!(state(&user), before);
    })
}

fn a_placeholder_is_like_its_secret_and_always_the_same() {
    let mut user = with_dotenv();
    user.write("../.bashrc", format!("export MAIL_PASSWORD={SECRET}\n"));
    user.write("deploy/prod.env", format!("A_TOKEN={SECRET}\r\n"));
    user.set("COPY", format!("x-{SECRET}")).set("APP_TOKEN", SECRET);
    let script = ". ./.env; . ~/.bashrc; echo $SMTP_PASSWORD $MAIL_PASSWORD $APP_TOKEN ${COPY#x-} $(cut -d= -f2 deploy/prod.env)";
    let [first, second] = [0, 1].map(|_| user.run(script).exits(0).out);
    let words = Vec::from_iter(first.split_whitespace());
    assert!(
        words.len() == 5 && words.iter().all(|it| *it == words[0]) && first == second,
        "{first}"
    );
    assert!(words[0].len() == SECRET.len() && words[0] != SECRET);
    let records = user.audit(&["--decision", "redact"]);
    assert!(
        ["env-files", "shell-secrets"].iter().all(|rule| records.iter().any(|it| it.rule == *rule))
    );
}

fn a_copy_keeps_its_placeholders() {
    let user = with_dotenv();
    user.run("cp .env notes; cp -p .env .env.local; cmp .env .env.local").exits(0);
    assert!(
        stored(&user, "notes") == stored(&user, ".env.local")
            && !stored(&user, "notes").contains(SECRET)
    );
}

fn what_the_run_wrote_it_reads_back() {
    let user = developer();
    user.run("echo A_SECRET=made-up-1 > .env; echo B_SECRET=made-up-2 > new; mv new .env.b; cat .env .env.b")
        .prints("A_SECRET=made-up-1\nB_SECRET=made-up-2\n");
    let mut run = user.start_paused("cat .env");
    user.write(".env", dotenv());
    run.proceed();
    assert!(!run.finish().mentions("PORT=3000").out.contains(SECRET));
}

fn what_git_holds_is_given_as_it_is() {
    let user = developer();
    user.write(".env.test", "API_KEY=for-tests-1\n");
    user.bare("git add .env.test; git commit -qm second; touch .env.test").exits(0);
    user.run("git clone -q . copy; git status -s .env.test; git -C copy status -s; cat .env.test copy/.env.test")
        .prints(&"API_KEY=for-tests-1\n".repeat(2));
    user.bare(&format!("echo B_TOKEN={SECRET} >> .env.test")).exits(0);
    assert!(
        !user.run("cat .env.test").mentions("API_KEY=for-tests-1\nB_TOKEN=").out.contains(SECRET)
    );
}

fn a_kept_name_is_real_in_files_too() {
    let user = with_dotenv();
    run(&user, &["--keep-env", "SMTP_*"], "cat .env").prints(&dotenv());
}

fn another_projects_file_stays_refused() {
    let user = User::new();
    user.write("../other/.env", dotenv());
    let script = "cat ~/other/.env";
    run(&user, &[], script).fails().prints("").mentions("--allow-read");
    for flags in [["--learn", "learned.yaml"], ["--policy", "learned.yaml"]] {
        assert!(!run(&user, &flags, script).mentions("PORT=3000").out.contains(SECRET));
    }
}

fn what_is_no_text_is_refused() {
    let user = with_dotenv();
    user.bare("gzip -k .env; yes | head -c 34M > big.env; iconv -t UTF-16 .env > wide.env; mkfifo pipe.env").exits(0);
    user.bare("zcat .env.gz").mentions(SECRET);
    user.run("zcat .env.gz").prints("").mentions("not text");
    user.run("cat big.env").prints("").mentions("over 32 MiB");
    user.run("cat pipe.env").mentions("regular file");
    assert!(!user.run("iconv -f UTF-16 wide.env").mentions("PORT=3000").out.contains(SECRET));
}

fn a_run_that_dies_while_writing_loses_nothing() {
    let user = with_dotenv();
    let run = user.start("exec 3> .env; echo half >&3; echo open; read");
    run.expect("open\n");
    run.signal(nix::sys::signal::Signal::SIGKILL);
    run.wait();
    assert_eq!(stored(&user, ".env"), dotenv());
}

fn the_users_own_change_meanwhile_stays() {
    let user = with_dotenv();
    let mut run = user.start("exec 3>> .env; echo open; read; echo A=1 >&3");
    run.expect("open\n");
    user.bare("echo NEW_TOKEN=typed-by-the-user >> .env").exits(0);
    run.proceed();
    run.finish().exits(0);
    assert_eq!(stored(&user, ".env"), dotenv() + "NEW_TOKEN=typed-by-the-user\nA=1\n");
}

fn a_later_run_puts_back_what_one_took_out() {
    for [first, second] in [
        ["git stash -qu", "git stash pop -q"],
        ["cp .env .env.bak; echo A=1 > .env", "mv .env.bak .env"],
    ] {
        let user = with_dotenv();
        user.run(first).exits(0);
        user.run(second).exits(0);
        assert_eq!(stored(&user, ".env"), dotenv());
    }
}

fn what_is_no_text_replaces_no_secret() {
    let user = with_dotenv();
    user.run("printf '\\0' >> .env").mentions("could not be stored");
    assert_eq!(stored(&user, ".env"), dotenv());
}

fn short_placeholders_stand_for_nothing_else() {
    let user = developer();
    let text =
        String::from_iter((100..160).map(|n| format!("A{n}_PASSWORD={n}\nN{n}={}\n", n + 400)));
    user.write(".env", &text);
    user.run("echo >> .env").exits(0);
    assert_eq!(stored(&user, ".env"), text + "\n");
}

fn signals_fail_no_read() {
    let user = with_dotenv();
    let script = "for n in $(seq 100); do true & read -r line < .env || exit 1; done";
    user.start_command(&["dash", "-c", script]).finish().exits(0);
}

fn under_a_debugger_the_kernel_refuses() {
    let user = with_dotenv();
    let script = py("import ctypes; pid = os.fork()
if not pid: ctypes.CDLL(None).ptrace(0, 0, 0, 0); print(open('.env').read())
else: os.wait()");
    user.bare(&script).mentions(SECRET);
    user.run(&script).prints("").mentions("--engine supervisor");
}

fn with_no_supervisor_it_is_refused() {
    let user = with_dotenv();
    user.write("plain.env", "PORT=1\n");
    let hook = |command: &str| {
        let event = serde_json::json!({ "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": { "command": command } });
        user.bare(&format!("echo '{event}' | guard hook claude-code"))
    };
    hook("cat .env").mentions("rule env-files");
    hook("echo > .env").mentions("rule env-files");
    hook("cat plain.env; echo > .env.new").prints("");
    user.guard(&["policy", "explain", "read", ".env"]).mentions("redact");
}

pub fn cases() -> Vec<Case> {
    vec![
        hidden("read", "cat .env"),
        hidden("read_and_written", "cat <> .env"),
        hidden(
            "reopened",
            py("print(open(f'/proc/self/fd/{os.open(\".env\", os.O_PATH)}').read())"),
        ),
        hidden("linked", "ln .env a; cat a"),
        hidden("moved", "mv .env a; cat a"),
        hidden(
            "moved_with_its_folder",
            "mkdir d; mv .env d; mv d node_modules; cat node_modules/.env",
        ),
        hidden("renamed_within", "sed -i s/SMTP_PASSWORD/COLOUR/ .env; cat .env"),
        hidden("overwritten_in_place", "printf PORT=3000-and-a-word- 1<> .env; cat .env"),
        hidden("made_local", "sed -i s/SMTP/DB/ .env; echo DB_HOST=localhost >> .env; cat .env"),
        hidden(
            "put_in_a_jwt",
            ". ./.env; echo A=eyJhbGciOiJIUzI1NiJ9.eyJ$SMTP_PASSWORD.c2lnbmF0dXJlLW9mLWl0 > .env; cat .env",
        ),
        hidden("held_open", "t=$(cat .env); : > .env; exec 3< .env; echo \"$t\" > .env; cat <&3"),
        hidden("linked_before", "cat .env > a; ln a b; mv b .env; cat a .env"),
        hidden(
            "started",
            ". ./.env; echo \"#!/bin/echo $SMTP_PASSWORD\" > .env; chmod +x .env; ./.env",
        ),
        hidden(
            "truncated",
            format!("sed -i s/SMTP_PASSWORD/A/ .env; {}; cat .env", py("os.truncate('.env', 25)")),
        ),
        edited("appended", "echo A=1 >> .env"),
        edited("through_a_temporary_file", "sed -i s/3000/4000/ .env"),
        edited("rewritten", "t=$(cat .env); echo \"${t/3000/4000}\" > .env; chmod 600 .env"),
        edited("removed_first", "cp .env a; rm .env; cp a .env; echo A=1 >> .env"),
        edited("with_a_backup", "mv .env .env.old; sed s/3000/1/ .env.old > .env"),
        edited("through_another_such_file", "sed s/3000/1/ .env > .env.new; mv .env.new .env"),
        edited(
            "in_place",
            py(
                "f = open('.env', 'r+'); t = f.read(); f.seek(0); f.write('# new\\n' + t); os.fchmod(f.fileno(), 0o640); f.close(); assert open('.env').read().startswith('# new')",
            ),
        ),
        edited("left_open", "exec 3>> .env; echo A=1 >&3; grep -q A=1 .env; echo B=2 >&3"),
        edited("stashed", "git stash -qu; git stash pop -q; echo A=1 >> .env"),
        case(
            "a_placeholder_is_like_its_secret_and_always_the_same",
            a_placeholder_is_like_its_secret_and_always_the_same,
        ),
        case("a_copy_keeps_its_placeholders", a_copy_keeps_its_placeholders),
        case("what_the_run_wrote_it_reads_back", what_the_run_wrote_it_reads_back),
        case("what_git_holds_is_given_as_it_is", what_git_holds_is_given_as_it_is),
        case("a_kept_name_is_real_in_files_too", a_kept_name_is_real_in_files_too),
        case("another_projects_file_stays_refused", another_projects_file_stays_refused),
        case("what_is_no_text_is_refused", what_is_no_text_is_refused),
        case(
            "a_run_that_dies_while_writing_loses_nothing",
            a_run_that_dies_while_writing_loses_nothing,
        ),
        case("the_users_own_change_meanwhile_stays", the_users_own_change_meanwhile_stays),
        case("a_later_run_puts_back_what_one_took_out", a_later_run_puts_back_what_one_took_out),
        case("what_is_no_text_replaces_no_secret", what_is_no_text_replaces_no_secret),
        case(
            "short_placeholders_stand_for_nothing_else",
            short_placeholders_stand_for_nothing_else,
        ),
        case("signals_fail_no_read", signals_fail_no_read),
        case("under_a_debugger_the_kernel_refuses", under_a_debugger_the_kernel_refuses)
            .needs(&LSM)
            .needs(&TRACING),
        case("with_no_supervisor_it_is_refused", with_no_supervisor_it_is_refused),
    ]
}
