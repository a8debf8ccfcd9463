//! What a refused process is told.

use crate::harness::{Case, User, case, py};

fn told(name: &str, script: String, lines: usize) -> Case {
    case(name, move || {
        let user = User::new();
        user.write("../.pgpass", "");
        let line = format!(
            "guard: denied read {} (rule tokens): A run may not",
            user.home.join(".pgpass").display()
        );
        let out = user.run(&format!("{script}; echo finished")).mentions("finished").out;
        assert_eq!(
            (out.matches(&line).count(), out.matches("guard:").count()),
            (lines, lines),
            "{out}"
        );
    })
}

pub fn cases() -> Vec<Case> {
    let with = |stderr: &str, then: &str| {
        py(&format!(
            "import subprocess, tty; {stderr}; subprocess.run(['cat', '../.pgpass'], stderr=far); {then}"
        ))
    };
    let show = "print(os.read(near, 999).decode())";
    let full = "near, far = os.pipe(); os.write(far, bytes(65536)); os.dup2(far, 2); libc = ctypes.CDLL(None); libc.open(b'../.pgpass', 0); os._exit(0)";
    vec![
        told("once_in_a_pipe", "cat ../.pgpass ../.pgpass 2>&1 | cat".into(), 1),
        told(
            "once_for_each_process",
            "cat ../.pgpass 2> log; cat ../.pgpass 2>> log; cat log".into(),
            2,
        ),
        told(
            "in_a_socket",
            with("pair = socketpair(); near, far = [s.fileno() for s in pair]", show),
            1,
        ),
        told(
            "on_a_terminal",
            with("near, far = os.openpty()", &format!("time.sleep(1); {show}")),
            1,
        ),
        told("not_over_a_screen", with("near, far = os.openpty(); tty.setraw(far)", show), 0),
        told("never_waiting_for_a_full_pipe", py(full), 0),
        told("not_for_an_ordinary_error", ": > locked; chmod 0 locked; cat locked 2>&1".into(), 0),
        told("by_guard_why", "cat ../.pgpass 2> /dev/null; guard why".into(), 1),
    ]
}
