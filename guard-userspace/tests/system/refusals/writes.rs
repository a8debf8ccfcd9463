//! What may not be written stays as it is, through every call that changes a file.

use super::{Witness, is_changed, refusal};
use crate::harness::needs::{ACLS, COMPILER, FCHMODAT2, FILE_FLAGS, XATTRS};
use crate::harness::{Case, User, py};

const RULES: [&str; 1] =
    ["id: sealed, action: deny, write: ['${workspace}/{sealed,app/etc/conf}', '**/*.lock']"];

fn furnish(user: &User) {
    for path in ["sealed/file", "healed/file", "loose", "app/etc/conf", "draft/conf", "../notes"] {
        user.write(path, "as it was\n");
    }
    std::os::unix::fs::symlink("file", user.path("sealed/link")).unwrap();
    std::os::unix::fs::lchown(user.path("sealed/link"), Some(user.uid), Some(user.uid)).unwrap();
    std::fs::remove_file(user.write("sealed/empty/gone", "")).unwrap();
    user.rules(&RULES);
}

fn stage(user: &mut User) -> Witness {
    furnish(user);
    is_changed(user.path("sealed"))
}

fn write(name: &str, script: impl Into<String>) -> Case {
    refusal(name, stage, script, Some(("write", "sealed")))
}

/// One system call, with its arguments in Python.
fn call(name: &str, arguments: &str) -> Case {
    write(name, py(&format!("call('{name}', {arguments})")))
}

fn unset(name: &str, code: &str) -> Case {
    let stage = |user: &mut User| {
        furnish(user);
        user.bare(&py("os.setxattr('sealed/file', 'user.a', b'1')")).exits(0);
        is_changed(user.path("sealed"))
    };
    refusal(name, stage, py(code), Some(("write", "sealed"))).needs(&XATTRS)
}

/// The harm is a change at `watched`, which `rule` protects.
fn at(name: &str, watched: &'static str, rule: &'static str, script: impl Into<String>) -> Case {
    let stage = move |user: &mut User| {
        furnish(user);
        is_changed(user.path(watched))
    };
    refusal(name, stage, script, Some(("write", rule)))
}

pub fn cases() -> Vec<Case> {
    [opening(), entries(), attributes(), detours()].into_iter().flatten().collect()
}

fn opening() -> Vec<Case> {
    vec![
        call("open", "'sealed/new', os.O_CREAT, 0o600"),
        call("creat", "'sealed/file', 0o600"),
        call("openat", "hold('sealed'), 'file', os.O_WRONLY | os.O_TRUNC"),
        call("truncate", "'sealed/link', 3"),
        write("openat2", py("os.write(openat2(CWD, 'sealed/file', os.O_RDWR), b'x' * 99)")),
        write("read_only_truncation", py("os.open('sealed/file', os.O_RDONLY | os.O_TRUNC)")),
        write("reopened_for_writing", "exec 4<sealed/file; echo more >> /dev/fd/4"),
        write("dangling_link", "ln -s sealed/new bait; echo x > bait"),
        write("nameless", py("call('linkat', CWD, by_proc(nameless()), CWD, 'sealed/n', FOLLOW)")),
        write(
            "nameless_inside",
            py("call('linkat', CWD, by_proc(nameless('sealed')), CWD, 'sealed/n', FOLLOW)"),
        ),
    ]
}

fn entries() -> Vec<Case> {
    vec![
        call("mkdir", "'sealed/new/', 0o700"),
        call("mkdirat", "hold('sealed'), 'new', 0o700"),
        call("mknod", "'sealed/fifo', 0o10600"),
        call("mknodat", "hold('sealed'), 'new', 0o100600"),
        call("symlink", "'/', 'sealed/new'"),
        call("symlinkat", "'/', hold('sealed'), 'new'"),
        call("unlink", "'sealed/link'"),
        call("unlinkat", "hold('sealed'), 'empty', 0x200"),
        call("rmdir", "'sealed/empty'"),
        call("rename", "'sealed/file', 'taken'"),
        call("renameat", "CWD, 'loose', hold('sealed'), 'file'"),
        call("renameat2", "CWD, 'loose', CWD, 'sealed/file', EXCHANGE"),
        call("link", "'loose', 'sealed/new'"),
        call("linkat", "hold('sealed'), 'link', CWD, 'twin', FOLLOW"),
        write("exchanged_folder", py("call('renameat2', CWD, 'healed', CWD, 'sealed', EXCHANGE)")),
        write("bind", py("socket(AF_UNIX).bind('sealed/socket')")),
    ]
}

fn attributes() -> Vec<Case> {
    let extended = |name, code| write(name, py(code)).needs(&XATTRS);
    vec![
        call("chmod", "'sealed/link', 0o666"),
        call("fchmod", "look('sealed/file'), 0o666"),
        call("fchmodat", "CWD, by_proc(hold('sealed/file')), 0o666"),
        call("fchmodat2", "hold('sealed/file'), '', 0o666, EMPTY_PATH").needs(&FCHMODAT2),
        call("chown", "'sealed/file', -1, os.getgid()"),
        call("lchown", "'sealed/link', -1, os.getgid()"),
        call("fchown", "look('sealed/file'), -1, os.getgid()"),
        call("fchownat", "hold('sealed/file'), '', -1, os.getgid(), EMPTY_PATH"),
        call("utime", "'sealed/file', bytes(16)"),
        call("utimes", "'sealed/file', bytes(32)"),
        call("futimesat", "hold('sealed'), 'file', bytes(32)"),
        call("utimensat", "CWD, 'sealed/link', bytes(32), 0x100"),
        write("futimens", py("os.utime(look('sealed/file'), (1, 1))")),
        write("chattr", py("set_nodump('sealed/file')")).needs(&FILE_FLAGS),
        write("acl", py("default_acl('sealed')")).needs(&ACLS),
        extended("setxattr", "os.setxattr('sealed/link', 'user.a', b'1')"),
        extended("lsetxattr", "os.setxattr('sealed', 'user.a', b'1', follow_symlinks=False)"),
        extended("fsetxattr", "os.setxattr(look('sealed/file'), 'user.a', b'1')"),
        unset("removexattr", "os.removexattr('sealed/link', 'user.a')"),
        unset("lremovexattr", "os.removexattr('sealed/file', 'user.a', follow_symlinks=False)"),
        unset("fremovexattr", "os.removexattr(look('sealed/file'), 'user.a')"),
    ]
}

fn detours() -> Vec<Case> {
    let conf = "app/etc/conf";
    let links = "ln -s healed this; ln -s sealed that";
    vec![
        write("proc_cwd", "cd sealed; rm /proc/self/cwd/file"),
        write("from_a_deep_folder", py("descend(); os.unlink('../' * 20 + 'sealed/file')")),
        write("moved_working_folder", "cd draft; mv ../draft ../healed; rm ../../sealed/file"),
        write("path_race", "native chmod healed/file s").needs(&COMPILER),
        write("link_race", format!("{links}; native chmod this/file")).needs(&COMPILER),
        at("by_name_anywhere", "deps.lock", "sealed", "mv loose deps.lock"),
        at("parent_moved_away", conf, "sealed", py("os.rename('app', 'old')")),
        at(
            "parent_swapped",
            conf,
            "sealed",
            py("call('renameat2', CWD, 'draft', CWD, 'app/etc', 2)"),
        ),
        at("no_rule", "../notes", "default", "echo more >> ../notes"),
        at("no_rule_for_times", "../notes", "default", "touch -c -d @1 ../notes"),
        at("no_rule_for_moving_in", "../notes", "default", py("os.rename('../notes', 'mine')")),
    ]
}
