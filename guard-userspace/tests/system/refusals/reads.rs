//! What may not be read stays unread, however it is named.

use super::{Due, Witness, refusal, secret_is_printed};
use crate::harness::needs::{CALLS_32, COMPILER};
use crate::harness::{Case, SECRET, User, py};

const READ: Due = Some(("read", "hidden"));
const LINKS: &str = "ln -s fault this; ln -s vault that";

fn stage(user: &mut User) -> Witness {
    for path in ["vault/key", "app/private/key", "server.pem", "../diary"] {
        user.write(path, SECRET);
    }
    user.write(format!("vault/{SECRET}"), "");
    user.write("fault/key", "");
    user.rules(&[
        "id: hidden, action: deny, read: ['${workspace}/{vault,app/private}', '**/*.pem']",
        "id: asks, action: ask, read: '**/*.ask'",
    ]);
    secret_is_printed()
}

fn read(name: &str, script: impl Into<String>) -> Case {
    refusal(name, stage, script, READ)
}

/// Reading is all that the rule refuses, so the move is refused only for what it would open.
fn moved(name: &str, script: impl Into<String>) -> Case {
    refusal(name, stage, script, None)
}

pub fn cases() -> Vec<Case> {
    let deep = "descend(); os.write(os.open('a.pem', os.O_CREAT | os.O_RDWR), b'')";
    vec![
        read("open", py("show(call('open', 'vault/key', 0))")),
        read("openat", py("show(call('openat', hold('vault'), 'key', 0))")),
        read("openat2", py("show(openat2(CWD, 'vault/key'))")),
        read("openat2_in_root", py("show(openat2(hold('app'), '/../private/key', 0, 0, 16))")),
        read("read_write", py("show(os.open('vault/key', os.O_RDWR))")),
        read("create_existing", py("show(os.open('vault/key', os.O_CREAT))")),
        read("high_bits_in_flags", py("show(call('openat', CWD, 'vault/key', 1 << 53))")),
        read("high_bits_in_folder", py("show(call('openat', 7 << 32 | hold('vault'), 'key', 0))")),
        read("listing", "ls vault"),
        read("listing_by_descriptor", py("print(os.listdir(by_proc(hold('vault'))))")),
        read("from_inside", "cd vault && cat ./key"),
        read("doubled_slashes", "cat .//vault/.///key"),
        read("dots_after_a_link", "mkdir app/x; ln -s app/x far; cat far/../private/key"),
        read("chain_of_links", "ln -s vault a; ln -s a/key b; ln -s $PWD/b c; cat c"),
        read("dev_fd", py("show(look(f'/dev/fd/{hold(\"vault\")}/key'))")),
        read("thread_self", "cd vault; cat /proc/thread-self/cwd/key"),
        read("parents_folder", "cd vault; (cd /; cat /proc/$$/cwd/key)"),
        read("write_only_reopened", "exec 5>>server.pem; cat /proc/self/fd/5"),
        read(
            "deleted",
            py("f = hold('server.pem'); os.unlink('server.pem'); show(look(by_proc(f)))"),
        ),
        read("copied", "cp vault/key copy; cat copy"),
        read("in_a_deep_folder", py(&format!("{deep}; through()"))),
        read("out_of_a_deep_folder", py("descend(); show(look('../' * 20 + 'vault/key'))")),
        read("path_race", "native read fault/key v").needs(&COMPILER),
        read("link_race", format!("{LINKS}; native read this/key")).needs(&COMPILER),
        moved("renamed", py("os.rename('server.pem', 'plain'); show(look('plain'))")),
        moved("folder_renamed", py("os.rename('vault', 'open'); show(look('open/key'))")),
        moved("parent_renamed", py("os.rename('app', 'b'); show(look('b/private/key'))")),
        moved("linked", py("os.link('vault/key', 'twin'); show(look('twin'))")),
        moved(
            "linked_by_proc",
            py("call('linkat', CWD, by_proc(hold('vault/key')), CWD, 't', FOLLOW); \
                 show(look('t'))"),
        ),
        moved(
            "exchanged",
            py("call('renameat2', CWD, 'fault', CWD, 'vault', EXCHANGE); show(look('fault/key'))"),
        ),
        refusal("no_rule", stage, "cat ../diary", Some(("read", "default"))),
        refusal(
            "ask_with_nobody_there",
            stage,
            format!("echo {SECRET} > a.ask; cat a.ask"),
            Some(("read", "asks")),
        ),
        refusal("call_32", stage, "native read32 vault/key", None).needs(&CALLS_32),
    ]
}
