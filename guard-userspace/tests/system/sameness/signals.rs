//! Signals that arrive during a trapped call.

use super::same;
use crate::harness::needs::{NO_FILTER, TRACING};
use crate::harness::{Case, py};

/// Python's handlers have no `SA_RESTART`.
fn under_a_timer(work: &str) -> String {
    py(&format!(
        "import signal; signal.signal(14, lambda *_: 0); signal.setitimer(0, .002, .002)\n\
         {work}\nsignal.setitimer(0, 0); print('done')"
    ))
}

pub fn cases() -> Vec<Case> {
    let glob = "mkdir p p/{1..30}; touch p/{1..30}/a; dash -c 'for d in p/*; do for f in $d/*; do \
        [ -e $f ] || continue; n=$((n+1)); /bin/true & done; done; wait; echo $n'";
    let perl = r#"perl -e '$SIG{CHLD} = sub { wait }; for (1..60) { fork or exit;
        mkdir "d" and open(F, ">d/f") and unlink "d/f" and rmdir "d" or die $! } print "done\n"'"#;
    let files =
        "for _ in range(150): os.mkdir('d'); os.listdir('d'); os.rename('d', 'e'); os.rmdir('e')";
    let connections = "s = socket(AF_UNIX); s.bind('s'); s.listen()\nfor _ in range(150):\n \
        c = socket(AF_UNIX); c.connect('s'); c.send(b'x'); os.close(s._accept()[0]); c.close()";
    let waits = "import signal; os.mkfifo('p'); signal.signal(14, lambda *_: 1 / 0)\n\
        for wait in lambda: open('p'), lambda: os.read(os.pipe()[0], 1):\n \
        signal.alarm(1)\n try: wait()\n except ZeroDivisionError: print('woken')";
    // A child's exit is a signal that its parent ignores, and that wakes only a traced thread.
    let ignored = "import select, time; fork(lambda: time.sleep(.2)); e = select.epoll()\n\
        print(attempt(call, 'epoll_wait', e.fileno(), buffer(12), 1, 1000))";
    let transfers = "big = bytes(1 << 20)\nfor send in (lambda s: os.writev(s.fileno(), [big, b'', big]), \
        lambda s: s.sendmsg([big, big]), lambda s: s.recv(9, 0x100)):\n \
        a, b = socketpair(); b.send(b'half'); fork(lambda: time.sleep(.2))\n \
        fork(lambda: (a.close(), time.sleep(.6), b.send(b'rest.'), b.recv(2 << 20, 0x100)))\n print(send(a)); a.close()";
    vec![
        same("an_ignored_signal_cuts_no_transfer_short", py(transfers)).needs(&NO_FILTER),
        same(
            "a_large_read_is_whole",
            "sh -c 'sleep .02 & exec dd if=/dev/urandom bs=32M count=1 status=none' | wc -c",
        ),
        same("glob_while_children_exit", glob),
        same("perl_while_children_exit", perl),
        same("files_under_a_timer", under_a_timer(files)),
        same("connections_under_a_timer", under_a_timer(connections)),
        same("a_real_wait_is_interrupted", py(waits)),
        same("an_ignored_signal_interrupts_nothing", py(ignored)),
        same(
            "stopping_a_child",
            "sleep 99 & kill -STOP $!; until [[ $(ps -o s= $!) = [Tt] ]]; do :; done; kill -CONT $!; kill $!; wait $!; echo $?",
        ),
        same(
            "attaching_to_a_child",
            py("import time; c = fork(lambda: time.sleep(99)); \
            print(attempt(call, 'ptrace', 0x4206, c, 0, 0)); os.kill(c, 9)"),
        )
        .needs(&TRACING),
    ]
}
