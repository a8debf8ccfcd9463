//! Files: results, errors and modes.

use super::{probed, same, same_from_outside};
use crate::harness::needs::{ACLS, XATTRS};
use crate::harness::{Case, py};

/// Calls that are each made on every awkward path in `probes/files.py`, which goes for `...`.
const CALLS: &[(&str, &str)] = &[
    ("open", "'open', ..., 0"),
    ("open_to_write", "'open', ..., os.O_WRONLY"),
    ("open_to_create", "'open', ..., os.O_CREAT | os.O_RDWR, 0o600"),
    ("open_exclusive", "'open', ..., os.O_CREAT | os.O_EXCL, 0o600"),
    ("open_no_follow", "'open', ..., os.O_NOFOLLOW"),
    ("open_folder", "'open', ..., os.O_DIRECTORY | os.O_NOFOLLOW"),
    ("open_nameless", "'open', ..., os.O_TMPFILE | os.O_RDWR, 0o600"),
    ("mkdir", "'mkdir', ..., 0o700"),
    ("mknod", "'mknod', ..., 0o10600"),
    ("rmdir", "'rmdir', ..."),
    ("unlink", "'unlink', ..."),
    ("symlink", "'symlink', 'file', ..."),
    ("link_from", "'link', ..., 'new'"),
    ("link_to", "'link', 'other', ..."),
    ("rename_from", "'rename', ..., 'new'"),
    ("rename_file_to", "'rename', 'other', ..."),
    ("rename_folder_to", "'rename', 'full', ..."),
    ("exchange", "'renameat2', CWD, 'other', CWD, ..., EXCHANGE"),
    ("truncate", "'truncate', ..., 1"),
    ("chmod", "'chmod', ..., 0o700"),
    ("lchown", "'lchown', ..., -1, -1"),
    ("utimensat", "'utimensat', CWD, ..., 0, 0x100"),
];

pub fn cases() -> Vec<Case> {
    let errors = CALLS.iter().map(|(name, call)| {
        same(&format!("errno_of_{name}"), py(&format!("import files; files.each_path({call})")))
    });
    let probes = [
        "bad_descriptors",
        "bad_flags",
        "resolve_flags",
        "descriptor_flags",
        "out_of_descriptors",
        "interrupted_open",
        "restarted_open",
        "killed_open",
        "many_blocked_opens",
        "exclusive_creation",
        "locks_end_with_close",
    ];
    errors.chain(probes.map(|name| probed("files", name))).chain(scripts()).collect()
}

fn scripts() -> Vec<Case> {
    let make = ": > f; mkdir d; mkfifo p; stat -c '%n %a' f d p; rm -r f d p";
    let attributes = "os.mknod('f'); os.setxattr('f', 'user.a', bytes(999)); \
        print(len(os.getxattr('f', 'user.a')), attempt(os.setxattr, 'f', 'user.a', b'', 1), \
        attempt(os.removexattr, 'f', 'user.b'), attempt(os.setxattr, 'f', 'trusted.a', b''))";
    vec![
        same("umasks", format!("for mask in 0 027 0277; do (umask $mask; {make}); done; {make}")),
        same("default_acl", format!("{}; umask 077; {make}", py("default_acl('.')"))).needs(&ACLS),
        same(
            "special_bits",
            "mkdir s; chmod 3775 s; mkdir s/d; : > f; chmod 4711 f; stat -c %a s/d f",
        ),
        same("extended_attributes", py(attributes)).needs(&XATTRS),
        same("times", "touch -d @5.25 f; ln -s f l; touch -hd @7 l; touch -a f; stat -c %.9Y f l"),
        same("created_unwritable", py("print(os.write(os.open('f', os.O_CREAT | 1, 0), b'abc'))")),
        same(
            "nameless_then_named",
            py("call('linkat', CWD, by_proc(nameless()), CWD, 'f', FOLLOW); show(look('f'))"),
        ),
        same("deleted_working_folder", "mkdir d; cd d; rmdir ../d; touch f; mkdir e; ls -a; ls .."),
        same(
            "deep_folder",
            py(
                "descend(); os.mknod('a'); os.rename('a', 'b'); os.fchmod(look('b'), 0o400); print(os.listdir(), os.stat('b').st_mode)",
            ),
        ),
        same("search_only_folder", "mkdir d; echo in > d/f; chmod 100 d; ls d; touch d/g; cat d/f"),
        same(
            "tree_copy",
            "mkdir -p a/b; echo 1 > a/b/f; ln -s b a/l; cp -a a c; mv c e; find e | sort",
        ),
        same("memfd_reopened", py("show(look(by_proc(in_memory('/etc/passwd'))))")),
        same(
            "devices",
            "head -c 3 /dev/zero | od -c; echo x > /dev/full; head -c 9 /dev/urandom | wc -c",
        ),
        same(
            "fifo_without_waiting",
            py("os.mkfifo('p'); print(attempt(os.open, 'p', 1 | os.O_NONBLOCK))"),
        ),
        same(
            "file_size_limit",
            "trap '' XFSZ; ulimit -f 1; : > f; truncate -s 9999 f; stat -c %s f",
        ),
        same(
            "parallel_work",
            "seq 60 | xargs -P 12 -I @ sh -c 'mkdir @; echo @ > @/f'; cat */f | sort -n",
        ),
        same_from_outside(
            "stdout_outside_the_policy",
            "$PREFIX sh -c 'echo one > /dev/stdout; echo two >> /dev/fd/1' > ../log; cat ../log",
        ),
        same_from_outside(
            "inherited_descriptors",
            "echo given > ../in; $PREFIX sh -c 'cat <&7; cat /dev/fd/7; ls /proc/$$/fd' 7< ../in",
        ),
        same_from_outside("closed_stdout", "$PREFIX sh -c 'echo lost; echo $? > f' >&-; cat f"),
        same_from_outside("inherited_umask", "umask 053; $PREFIX mkdir d; stat -c %a d"),
    ]
}
