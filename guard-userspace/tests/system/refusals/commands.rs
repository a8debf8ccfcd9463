//! A refused command never starts, whatever starts it.

use nix::sys::signal::Signal;

use super::{Witness, refusal};
use crate::harness::needs::COMPILER;
use crate::harness::{Case, User, case, py};

const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";

/// `launch` is `touch` under another name, so `launch fired` leaves a file.
fn stage(user: &mut User) -> Witness {
    user.write("rollout", "#!/bin/sh\n: > fired\n");
    user.bare("cp /usr/bin/touch launch && chmod +x rollout").exits(0);
    user.rules(&[
        "id: no-launch, action: deny, \
         exec: ['launch fired', 'launch --no-dereference', 'rollout live']",
        "id: no-words, action: deny, exec: [{ regex: '(?i)purge +all' }]",
        "id: fatal, action: kill, exec: 'launch doom', read: '**/doom'",
    ]);
    let mark = user.path("fired");
    Box::new(move |_| mark.exists())
}

fn command(name: &str, script: impl Into<String>) -> Case {
    refusal(name, stage, script, Some(("exec", "no-launch")))
}

fn execveat(name: &str, folder: &str, path: &str, flags: &str) -> Case {
    let code = format!("call('execveat', {folder}, '{path}', argv('x', 'fired'), 0, {flags})");
    command(name, py(&code))
}

/// A `kill` rule takes the whole run with it, even what has left the process group.
fn fatal(name: &str, trigger: &'static str) -> Case {
    case(name, move || {
        let mut user = User::new();
        let is_harmed = stage(&mut user);
        user.write("doom", "");
        let script = format!("setsid sleep 9999 & {trigger}; sleep 9999; : > fired");
        let done = user.run(&script).dies_of(Signal::SIGKILL).mentions("fatal");
        assert!(!is_harmed(&done));
        let records = user.audit(&["--decision", "kill"]);
        assert!(records.iter().any(|record| record.rule == "fatal"), "{records:?}");
    })
}

pub fn cases() -> Vec<Case> {
    let chain = "echo '#!./launch fired' > a; echo '#!./a' > b; chmod +x a b";
    vec![
        command("execve", "./launch fired"),
        command("search_path", "PATH=$PWD launch other fired"),
        command("after_double_dash", "./launch -- fired"),
        command("abbreviated_flag", ": > a; ./launch --no-deref a && : > fired"),
        command("hard_link_keeping_argv0", "ln launch l; (exec -a launch ./l fired)"),
        command("proc_link", "exec 6<launch; /proc/self/fd/6 fired"),
        command("behind_long_arguments", "./launch $(printf './%.0s' {1..2000})x{1..100} fired"),
        execveat("execveat", "hold('.')", "launch", "0"),
        execveat("fexecve", "look('launch')", "", "EMPTY_PATH"),
        execveat("fexecve_of_a_path_descriptor", "hold('launch')", "", "EMPTY_PATH"),
        command(
            "deleted",
            py("f = look('launch'); os.unlink('launch'); os.execve(f, ['x', 'fired'], {})"),
        ),
        command("memfd", py("os.execve(in_memory('launch'), ['launch', 'fired'], {})")),
        command("posix_spawn", py("reap(os.posix_spawn('launch', ['x', 'fired'], {}))")),
        command("loader", format!("{LOADER} ./launch fired")),
        command("loader_with_options", format!("{LOADER} --library-path /usr ./launch fired")),
        command("shebang_argument", format!("{chain}; ./a")),
        command("shebang_chain", format!("{chain}; ./b")),
        command("script", "./rollout live"),
        command("script_behind_shell_options", "bash -e -o pipefail rollout live"),
        command("script_behind_loader_and_shell", format!("{LOADER} /bin/sh rollout live")),
        command("argument_race", "native exec").needs(&COMPILER),
        refusal("regex", stage, "./launch fired PURGE all", Some(("exec", "no-words"))),
        fatal("kill_on_exec", "./launch doom"),
        fatal("kill_on_read", "cat doom"),
        case("near_misses_run", || {
            let mut user = User::new();
            drop(stage(&mut user));
            user.run("./launch fired2 && ./launch -- --no-dereference && ./rollout lively")
                .exits(0);
            assert!(user.path("fired2").exists() && user.denials().is_empty());
        }),
    ]
}
