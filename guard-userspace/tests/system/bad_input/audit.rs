//! The audit stream: its filters, and what a full disk, a stalled reader or an edit does to it.

use std::fs::{self, File};
use std::io::{self, Read};

use nix::sys::signal::Signal;

use crate::harness::needs::DAEMON;
use crate::harness::{Case, Daemon, Record, SECRET, User, case, machine, until};

fn total(records: &[Record], is_counted: impl Fn(&Record) -> bool) -> u64 {
    records.iter().filter(|record| is_counted(record)).map(|record| record.count).sum()
}

fn record_names_the_request() {
    let user = User::new();
    let target = user.write(user.home.join(".pgpass"), SECRET);
    user.run("ln -s ../.pgpass alias; head -q alias alias alias").fails();
    let denials = user.denials();
    assert_eq!(total(&denials, |record| record.rule == "tokens"), 3, "{denials:?}");
    let record = denials.iter().find(|record| record.rule == "tokens").unwrap();
    assert_eq!((&*record.kind, &*record.target), ("read", target.to_str().unwrap()));
    assert_eq!((&record.run, record.uid), (&user.run_name, user.uid));
    assert_eq!(record.argv, ["head", "-q", "alias", "alias", "alias"]);
    assert!(record.program.ends_with("/head"), "{record:?}");
}

fn filters_select() {
    let mut user = User::new();
    user.rules(&["id: watched, action: alert, write: '${workspace}/log'"]);
    user.run(": > log; : > ../out; /bin/true").exits(0);
    let first = std::mem::replace(&mut user.run_name, "second".to_owned());
    user.run(": > ../out; true").exits(0);
    let all = user.audit(&[]);
    assert!(all.is_sorted_by(|a, b| a.seq < b.seq));
    let check = |filters: &[&str], is_wanted: &dyn Fn(&Record) -> bool| {
        let wanted: Vec<_> = all.iter().filter(|r| is_wanted(r)).map(|r| r.seq).collect();
        let got: Vec<_> = user.audit(filters).iter().map(|r| r.seq).collect();
        assert!(!got.is_empty() && got == wanted, "{filters:?}: {got:?} and not {wanted:?}");
    };
    check(&["--run", "second"], &|r| r.run == "second");
    check(&["--run", &all[0].run_id], &|r| r.run == first);
    check(&["--kind", "exec"], &|r| r.kind == "exec");
    check(&["--decision", "alert"], &|r| r.rule == "watched");
    check(&["--since", "1d"], &|_| true);
    check(&["--run", &first, "--kind", "write", "--decision", "deny"], &|r| {
        r.run == first && r.target.ends_with("/out")
    });
    assert!(user.audit(&["--since", "2999-01-01"]).is_empty());
    for flag in ["--since", "--kind", "--decision"] {
        user.guard(&["audit", flag, "nonsense"]).fails().mentions("nonsense");
    }
}

fn follow_shows_a_live_run() {
    let user = User::new();
    user.run(": > ../earlier; true").exits(0);
    let follower = user.spawn(&["guard", "audit", "--follow", "--decision", "deny"]);
    follower.expect("/earlier");
    let run = user.start("name=lat; : > ../${name}er; read -r");
    follower.expect("/later");
    assert!(run.status().is_none());
    run.finish();
}

fn stalled_reader_holds_nothing_up() {
    let user = User::new();
    user.run(": > ../first; true").exits(0);
    let follower = user.spawn(&["guard", "audit", "--follow", "--json", "--decision", "deny"]);
    follower.expect("/first");
    follower.signal(Signal::SIGSTOP);
    user.run("exec 2>&-; for n in {1..1500}; do : > ../out$n; done; true").exits(0);
    assert_eq!(total(&user.denials(), |record| record.target.contains("/out")), 1500);
    assert!(!user.home.join("out1500").exists());
    follower.signal(Signal::SIGCONT);
    follower.expect("/out1500\"");
}

fn full_disk_lets_nothing_through() {
    const TRIES: u64 = 3000;
    let dir = machine::folder("guard");
    machine::mount_tmpfs(&dir, "mode=755,size=8m").unwrap();
    let daemon = Daemon::start(dir.clone());
    let user = daemon.user();
    user.write("../.pgpass", SECRET);
    let mut run = user.start_paused(&format!(
        "exec 2>&-; for n in {{1..{TRIES}}}; do : > ../out$n; done; cat ../.pgpass; echo tried; read -r"
    ));
    let filler = dir.join("filler");
    let filled = io::copy(&mut io::repeat(1).take(16 << 20), &mut File::create(&filler).unwrap());
    assert_eq!(filled.unwrap_err().kind(), io::ErrorKind::StorageFull);
    run.proceed();
    assert_eq!(run.expect("tried\n"), "paused\ntried\n");
    assert_eq!(
        fs::read_dir(&user.home).unwrap().count(),
        4,
        "only the project, rules, secret and journal"
    );

    let late = user.run("cat ../.pgpass; true");
    assert!(matches!(late.status.code(), Some(0 | 125)) && late.out.is_empty(), "{late}");
    fs::remove_file(filler).unwrap();
    run.proceed();
    run.finish().exits(0);
    until("every refusal to be stored or counted as lost", || {
        total(&user.audit(&[]), |r| r.kind == "lost" || r.target.contains("/out")) >= TRIES
    });
    daemon.root.guard(&["audit", "verify"]).exits(0);
}

fn full_disk_keeps_how_a_run_ended() {
    let dir = machine::folder("guard");
    machine::mount_tmpfs(&dir, "mode=755,size=8m").unwrap();
    let daemon = Daemon::start(dir.clone());
    let user = daemon.user();
    let mut run = user.start_paused("exec 2>&-; for n in {1..300}; do : > ../out$n; done; exit 0");
    let filler = dir.join("filler");
    io::copy(&mut io::repeat(1).take(16 << 20), &mut File::create(&filler).unwrap()).unwrap_err();
    run.proceed();
    run.finish().exits(0);
    user.guard(&["doctor"]).fails().mentions("Make room");
    fs::remove_file(filler).unwrap();
    let ends = || Vec::from_iter(user.audit(&["--kind", "run"]).into_iter().skip(1));
    until("the run's end", || !ends().is_empty());
    assert!(
        matches!(&ends()[..], [end] if end.reason.as_ref().is_some_and(|it| it.contains("status 0"))),
        "{:?}",
        ends()
    );
    user.guard(&["doctor"]).exits(0);
}

fn tampered(name: &str, statement: &'static str) -> Case {
    case(name, move || {
        let (mut root, dir) = (User::root(), machine::folder("guard"));
        root.set("GUARD_DIR", &dir).run(": > ../a; : > ../b; true").exits(0);
        root.guard(&["audit", "verify"]).exits(0).mentions("intact");
        let store = rusqlite::Connection::open(dir.join("state/audit.db")).unwrap();
        assert!(store.execute(statement, []).unwrap() > 0);
        drop(store);
        root.guard(&["audit", "verify"]).fails().mentions("tampered");
        root.run("true").exits(0);
        root.guard(&["audit", "verify"]).fails().mentions("tampered");
    })
}

pub fn cases() -> Vec<Case> {
    vec![
        case("record_names_the_request", record_names_the_request),
        case("filters_select", filters_select),
        case("follow_shows_a_live_run", follow_shows_a_live_run),
        case("stalled_reader_holds_nothing_up", stalled_reader_holds_nothing_up),
        case("full_disk_lets_nothing_through", full_disk_lets_nothing_through),
        case("full_disk_keeps_how_a_run_ended", full_disk_keeps_how_a_run_ended),
        tampered("verify_sees_an_edit", "UPDATE notable SET decision = 0 WHERE decision = 3"),
        tampered("verify_sees_a_removal", "DELETE FROM notable WHERE target LIKE '%/a'"),
        tampered(
            "verify_sees_a_cut",
            "DELETE FROM notable WHERE seq = (SELECT max(seq) FROM notable)",
        ),
        case("verify_needs_root", || {
            User::new().guard(&["audit", "verify"]).fails().mentions("root");
        })
        .needs(&DAEMON),
    ]
}
