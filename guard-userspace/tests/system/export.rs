//! Alerts and metrics, from a real run to a receiver.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::harness::{Case, Daemon, SECRET, User, case, machine, until};

/// Returns its URL, which holds a secret, and all that it has been sent.
fn webhook() -> (String, Arc<Mutex<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/{SECRET}", listener.local_addr().unwrap());
    let heard = Arc::new(Mutex::new(String::new()));
    let shared = heard.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (mut request, mut chunk) = (Vec::new(), [0; 65536]);
            while !request.ends_with(b"}")
                && let Ok(length @ 1..) = stream.read(&mut chunk)
            {
                request.extend(&chunk[..length]);
            }
            shared.lock().unwrap().push_str(&String::from_utf8_lossy(&request));
            let _ = stream.write_all(b"HTTP/1.1 204 No Content\r\nconnection: close\r\n\r\n");
        }
    });
    (url, heard)
}

/// Its config is `config.yaml` in a folder of its own, behind the usual name.
fn daemon(config: &str) -> (Daemon, String) {
    let (dir, file) = (machine::folder("guard"), machine::folder("etc").join("config.yaml"));
    fs::write(&file, config).unwrap();
    symlink(&file, dir.join("daemon.yaml")).unwrap();
    (Daemon::start(dir), file.display().to_string())
}

fn scrape(address: &str) -> String {
    let mut text = String::new();
    let _ = TcpStream::connect(address).and_then(|mut stream| {
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
        stream.read_to_string(&mut text)
    });
    text
}

fn a_run_is_told_of_and_counted() {
    let ((url, heard), metrics) = (webhook(), "127.0.9.1:9464");
    let when = "[{rule: tokens}, {ports: 3, within: 1h}]";
    let (daemon, file) = daemon(&format!(
        "webhooks: {{url: '{url}', when: {when}}}\nmetrics: {{listen: '{metrics}'}}"
    ));
    let user = daemon.user();
    user.write("../.pgpass", "");
    let mut run = user.start_paused(
        "cat ../.pgpass -- --password=hunter2hunter2; for p in 1 2 3; do : < /dev/tcp/127.0.9.1/$p; done; :",
    );
    until("the live run", || scrape(metrics).contains("\nguard_live_runs 1\n"));
    run.proceed();
    run.finish().exits(0);
    until("the pattern", || heard.lock().unwrap().contains("3 ports tried by one run"));
    let heard = heard.lock().unwrap().clone();
    assert!(heard.contains("/.pgpass") && !heard.contains("hunter2"), "{heard}");
    let verdict = r#"guard_verdicts_total{kind="read",decision="deny",rule="tokens"} 1"#;
    until("the verdict's count", || scrape(metrics).contains(verdict));
    let text = scrape(metrics);
    assert!(text.contains("_seconds_count ") && !text.contains("_seconds_count 0\n"), "{text}");
    assert!(!text.contains(SECRET));

    user.allow_everything();
    user.bare(&format!("cat {file}")).mentions(SECRET);
    user.run(&format!("cat {file}")).fails().prints("").mentions("the daemon's config");
}

fn no_run_waits_for_the_exporter() {
    let (url, heard) = webhook();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let collector = silent.local_addr().unwrap();
    let (daemon, _) =
        daemon(&format!("webhooks: {{url: '{url}'}}\notlp: {{endpoint: 'http://{collector}'}}"));
    let mut exporter = None;
    until("an exporter that is not root", || {
        let status =
            |pid: &Pid| fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        let marks = [
            &format!("PPid:\t{}\n", daemon.pid()),
            "Uid:\t65534\t65534\t65534",
            "CapPrm:\t0000000000000000",
        ];
        let pids = fs::read_dir("/proc").unwrap().flatten();
        let mut pids =
            pids.filter_map(|it| it.file_name().to_str()?.parse().ok()).map(Pid::from_raw);
        exporter = pids.find(|pid| marks.iter().all(|mark| status(pid).contains(mark)));
        exporter.is_some()
    });
    let (user, exporter) = (daemon.user(), exporter.unwrap());
    user.write("../.pgpass", "");
    kill(exporter, Signal::SIGSTOP).unwrap();
    user.run("cat ../.pgpass").fails();
    assert_eq!(user.denials().len(), 1);
    kill(exporter, Signal::SIGKILL).unwrap();
    until("the next exporter's alert", || heard.lock().unwrap().contains("/.pgpass"));
}

fn a_config_can_be_checked_and_tried() {
    let ((url, heard), mut root) = (webhook(), User::root());
    root.set("GUARD_DIR", machine::folder("guard"));
    root.guard(&["daemon", "--check"]).fails().mentions("there is no ");
    let saved = "\u{feff}\r\nmetric: {}".encode_utf16().flat_map(u16::to_le_bytes);
    root.write("bad.yaml", Vec::from_iter(saved));
    root.guard(&["daemon", "--config", "bad.yaml"])
        .fails()
        .mentions("bad.yaml:2: the key `metric`");
    let dead = format!("http://127.0.9.1:1/{SECRET}");
    root.write("two.yaml", format!("webhooks: [{{url: '{url}'}}, {{name: dead, url: '{dead}'}}]"));
    root.guard(&["daemon", "--config", "two.yaml", "--check"]).exits(0).mentions("chmod 600");
    assert_eq!(*heard.lock().unwrap(), "");
    let done = root.guard(&["daemon", "--config", "two.yaml", "--test"]).fails();
    let done = done.mentions("json: delivered").mentions("Connection refused");
    assert!(!done.to_string().contains(SECRET) && heard.lock().unwrap().contains("test alert"));
}

pub fn cases() -> Vec<Case> {
    vec![
        case("a_run_is_told_of_and_counted", a_run_is_told_of_and_counted),
        case("no_run_waits_for_the_exporter", no_run_waits_for_the_exporter),
        case("a_config_can_be_checked_and_tried", a_config_can_be_checked_and_tried),
    ]
}
