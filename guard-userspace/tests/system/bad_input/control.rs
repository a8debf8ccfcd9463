//! A bad client of the control socket gets nothing, and harms no run.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use crate::harness::{Case, Daemon, SECRET, TIMEOUT, case, py};

/// `abuse` happens in the middle of another user's run. What it returns is kept to the end.
fn harmless<T>(name: &str, abuse: impl FnOnce(&Daemon) -> T + Send + 'static) -> Case {
    case(name, move || {
        let daemon = Daemon::private();
        let user = daemon.user();
        user.write("../.pgpass", SECRET);
        let mut run = user.start_paused("cat ../.pgpass; echo went on");
        let _kept = abuse(&daemon);
        assert_eq!(user.live_runs(), [&*user.run_name]);
        daemon.user().run("echo new").exits(0).prints("new\n");
        run.proceed();
        run.finish().exits(0).prints("paused\nwent on\n");
        assert!(user.denials().iter().any(|record| record.rule == "tokens"));
    })
}

fn reply_to(daemon: &Daemon, request: &[u8]) -> String {
    let mut stream = UnixStream::connect(daemon.socket()).unwrap();
    stream.set_read_timeout(Some(*TIMEOUT)).unwrap();
    stream.set_write_timeout(Some(*TIMEOUT)).unwrap();
    // The daemon may hang up before it has read everything, which also fails the last read.
    let _ = stream.write_all(request);
    let _ = stream.shutdown(Shutdown::Write);
    let mut reply = Vec::new();
    let _ = stream.read_to_end(&mut reply);
    String::from_utf8(reply).unwrap()
}

fn garbage(daemon: &Daemon) {
    let nested = "[".repeat(9000) + "\n";
    let oversize = vec![b'a'; 8 << 20];
    for request in [
        &b""[..],
        b"\n",
        b"\xff\0\xfe\n",
        b"\"runs",
        b"{\"stop\": 7}\n",
        b"{\"stop\": {\"run\": \"\"}}\n",
        b"{\"finish\": {\"id\": \"../..\"}}\n",
        b"{\"start\": {\"build\": \"0\", \"name\": \"a\", \"command\": \"\"}}\n",
        nested.as_bytes(),
        &oversize,
    ] {
        let reply = reply_to(daemon, request);
        assert!(reply.contains("Err"), "{:.60} got {reply:?}", String::from_utf8_lossy(request));
    }
}

/// A process that could still gain privileges is let into no run, nor is one into a stranger's.
fn unfit_peer(daemon: &Daemon) {
    let enter = serde_json::json!({ "enter": { "id": "0123456789ab" } });
    let mut user = daemon.user();
    user.set("SOCKET", daemon.socket()).set("REQUEST", format!("{enter}\n"));
    let code = py("s = socket(AF_UNIX); s.connect(os.environ['SOCKET']); \
        s.send(os.environb[b'REQUEST']); show(s.fileno())");
    user.bare(&format!("{code}; true")).mentions("no_new_privs");
    user.bare(&format!("setpriv --no-new-privs {code}; true"))
        .mentions("you supervise no such run");
    assert!(user.live_runs().is_empty());
}

pub fn cases() -> Vec<Case> {
    vec![
        harmless("garbage", garbage),
        harmless("unfit_peer", unfit_peer),
        harmless("hang_ups", |daemon| {
            for _ in 0..200 {
                let _ = UnixStream::connect(daemon.socket()).unwrap().write_all(b"\"runs\"\n");
            }
        }),
        harmless("silent_crowd", |daemon| {
            let code = "crowd = [socket(AF_UNIX) for _ in range(600)]; \
                [s.connect(os.environ['SOCKET']) for s in crowd]; print('seated'); input()";
            let crowd = daemon.user().set("SOCKET", daemon.socket()).spawn(&["py", code]);
            crowd.expect("seated");
            crowd
        }),
    ]
}
