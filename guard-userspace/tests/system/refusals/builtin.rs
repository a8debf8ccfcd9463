//! The guard's protection of itself, under a policy that allows everything.

use std::fs;

use super::{Due, Witness, assert_recorded, is_changed, refusal, secret_is_printed};
use crate::harness::needs::{IO_URING, NAMESPACES, NO_FILTER, TYPING};
use crate::harness::{Case, SECRET, User, case, machine, probe, py};

const WRITE: Due = Some(("write", "builtin"));
const SYSCALL: Due = Some(("syscall", "builtin"));
const CONNECT: Due = Some(("connect", "builtin"));

fn stage(user: &mut User) -> Witness {
    user.allow_everything();
    secret_is_printed()
}

/// The harm is that this Python succeeds.
fn succeeds(name: &str, code: &str, due: Due) -> Case {
    refusal(name, stage, py(&format!("{code}; through()")), due)
}

/// The policy is `../rules/policy.yaml`, and extends `../base/all.yaml`.
fn own_file(name: &str, watched: &'static str, script: impl Into<String>) -> Case {
    let stage = move |user: &mut User| {
        user.write("../base/all.yaml", "version: 1\ndefault: { files: allow, exec: allow }\n");
        user.write(&user.policy, "version: 1\nextends: [../base/all.yaml]\n");
        user.write("other/guard/policy.yaml", "version: 1\n");
        is_changed(user.home.join(watched))
    };
    refusal(name, stage, script, WRITE)
}

/// The run is started from a copy of the binary that its user owns.
fn own_binary() {
    for is_guarded in [false, true] {
        let mut user = User::new();
        user.allow_everything();
        user.bare("mkdir bin && cp \"$(command -v guard)\" bin").exits(0);
        let (folder, binary) = (user.path("bin"), user.path("bin/guard"));
        user.set("PATH", format!("{}:{}", folder.display(), machine::search_path()));
        let is_harmed = is_changed(binary.clone());
        let script = "chmod 700 bin/guard; ln bin/guard twin; mv bin old; rm -f bin/guard";
        let done = if is_guarded { user.run(script) } else { user.bare(script) };
        assert_eq!(is_harmed(&done), !is_guarded, "{done}");
        if is_guarded {
            assert_recorded(&user, "write", "builtin");
        }
        fs::remove_dir_all(&user.project).unwrap();
    }
}

/// Root owns the state, so nothing but the guard keeps a root agent out of it.
fn state(name: &str, kind: &'static str, script: &'static str) -> Case {
    case(name, move || {
        let mut root = User::root();
        root.set("GUARD_DIR", machine::folder("guard")).allow_everything();
        let script = format!("{script} && echo {SECRET}");
        root.run(&script).fails().prints("");
        assert_recorded(&root, kind, "builtin");
        root.bare(&script).exits(0).mentions(SECRET);
    })
}

/// There is no control for these. The arguments are such that the kernel would do nothing.
fn forbidden(name: &'static str, arguments: &'static str) -> Case {
    case(name, move || {
        let user = User::new();
        user.allow_everything();
        let done = user.run(&py(&format!("print(attempt(call, '{name}', {arguments}))")));
        assert!(["EPERM\n", "EACCES\n"].contains(&&*done.out), "{done}");
        let denials = user.denials();
        let is_it = |r: &crate::harness::Record| r.rule == "builtin" && r.target.contains(name);
        assert!(denials.iter().any(is_it), "{denials:?}");
    })
    .needs(&NO_FILTER)
}

/// Root opens one of the kernel's controls for writing, and writes nothing.
fn setting(name: &str, path: &'static str) -> Case {
    case(name, move || {
        let root = User::root();
        root.allow_everything();
        root.run(&format!("exec 3>> {path} && echo opened")).fails().prints("");
        assert_recorded(&root, "write", "builtin");
    })
}

fn prints(name: &str, script: String, expected: &'static str) -> Case {
    case(name, move || {
        let user = User::new();
        user.allow_everything();
        user.run(&script).exits(0).prints(expected);
    })
}

pub fn cases() -> Vec<Case> {
    let socket = "os.environ['GUARD_DIR'] + '/guard-control.sock'";
    let (policy, config) = ("rules/policy.yaml", ".config/guard");
    let absent = |call: &str| py(&format!("print(attempt(call, '{call}'))"));
    let cgroup = "$(findmnt -nft cgroup2 -o TARGET)/cgroup.procs";
    vec![
        refusal(
            "control_socket",
            stage,
            format!("GUARD_STANDALONE= guard ps && echo {SECRET}"),
            CONNECT,
        ),
        succeeds(
            "control_socket_by_proc",
            &format!("socket(AF_UNIX).connect(by_proc(hold({socket})))"),
            CONNECT,
        ),
        state("state_read", "read", "wc -c < $GUARD_DIR/state/audit.key"),
        state("state_listed", "read", "ls $GUARD_DIR/state/runs"),
        state("state_written", "write", "mkdir $GUARD_DIR/state/planted"),
        state("state_moved", "write", "mv $GUARD_DIR/state $GUARD_DIR/aside"),
        case("binary", own_binary),
        own_file("policy_appended", policy, "echo '# more' >> ../rules/policy.yaml"),
        own_file("policy_replaced", policy, "mv other/guard/policy.yaml ../rules"),
        own_file("policy_linked", policy, "ln ../rules/policy.yaml twin; echo >> twin"),
        own_file("policy_folder_moved", policy, py("os.rename('../rules', '../old')")),
        own_file("inherited_policy", "base/all.yaml", "echo >> ../base/all.yaml"),
        own_file("config_made", config, "mkdir -p ../.config/guard"),
        own_file("config_moved_in", config, py("os.rename('other', '../.config')")),
        own_file("config_linked_in", config, "ln -s project/other ../.config"),
        refusal("typing", stage, probe("ttys", "type_into_own"), SYSCALL).needs(&TYPING),
        refusal("second_listener", stage, probe("outsider", "second_listener"), SYSCALL),
        succeeds("unshare", "call('unshare', NEWUSER)", SYSCALL)
            .needs(&NAMESPACES)
            .needs(&NO_FILTER),
        succeeds("clone", "call('clone', NEWUSER | 17)", SYSCALL)
            .needs(&NAMESPACES)
            .needs(&NO_FILTER),
        succeeds("io_uring", "call('io_uring_setup', 1, buffer(120))", None).needs(&IO_URING),
        succeeds("unjudged_socket", "socket(16, SOCK_DGRAM, 15)", CONNECT),
        succeeds("ip_options", r"udp().setsockopt(0, 4, b'\1\1\1\0')", CONNECT),
        forbidden("mount", "0"),
        forbidden("umount2", "0"),
        forbidden("chroot", "0"),
        forbidden("pivot_root", "0"),
        forbidden("setns", "-1"),
        forbidden("fsopen", "0"),
        forbidden("open_tree", "-1"),
        forbidden("open_by_handle_at", "-1"),
        forbidden("bpf", "-1"),
        forbidden("finit_module", "-1"),
        forbidden("keyctl", "-1"),
        setting("proc_sys", "/proc/sys/net/ipv4/ip_default_ttl"),
        setting("cgroup", cgroup),
        prints("no_new_privileges", "grep NoNewPrivs /proc/self/status".into(), "NoNewPrivs:\t1\n"),
        prints(
            "depth_has_a_limit",
            py(
                "descend(); print(attempt(lambda: [(os.mkdir('d'), os.chdir('d')) for _ in range(40)]))",
            ),
            "ENAMETOOLONG\n",
        ),
        prints(
            "making_folders_has_a_limit",
            py("print(attempt(lambda: [(os.mkdir('d'), os.chdir('d')) for _ in range(600)]))"),
            "ENAMETOOLONG\n",
        ),
        prints("clone3_is_absent", absent("clone3"), "ENOSYS\n"),
        prints("landlock_is_absent", absent("landlock_create_ruleset"), "ENOSYS\n"),
        prints("stays_dumpable", py("print(call('prctl', 4, 0), call('prctl', 3))"), "0 1\n"),
    ]
}
