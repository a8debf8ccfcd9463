//! The format, and pruning.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use guard_undo::{Change, Error, Retention, find, prune};

use crate::scene::{Scene, bytes};

const DAY: Duration = Duration::from_secs(24 * 3600);

#[test]
fn a_run_that_changes_nothing_leaves_nothing() {
    let mut scene = Scene::new("");
    scene.journal.before(Change::Create(bytes(&scene.work.with_file_name("work2")))).unwrap();
    scene.finish();
    assert!(!scene.root.exists() && find(&scene.root, "r1").unwrap().is_none());
}

#[test]
fn format_1_stays_readable() {
    let scene = Scene::new("printf new > made; printf agent > a; chmod 644 *; touch -d @2000 *");
    let log = r#"{"format":1,"id":"r1","name":"agent","workspace":"WORK","started":[1500,0]}
{"was":["a",1,{"kind":"file","mode":384,"size":3,"mtime":[1000,0],"inode":[1,[1,0]],"links":1}]}
{"was":["d",2,{"kind":"folder","mode":493,"size":0,"mtime":[1000,0],"inode":[2,[1,0]],"links":2}]}
{"was":["d/%25",3,{"kind":"symlink","mode":511,"size":4,"mtime":[1000,0],"inode":[3,[1,0]],"links":1,"target":"../a"}]}
{"whole":"d"}
{"absent":"made"}
"#;
    let left = r#"[2001,0]
["a",{"kind":"file","mode":420,"size":5,"mtime":[2000,0],"inode":[1,[1,0]],"links":1}]
["made",{"kind":"file","mode":420,"size":3,"mtime":[2000,0],"inode":[4,[1,0]],"links":1}]
"#;
    let journal = scene.root.join("r1");
    fs::create_dir_all(journal.join("kept")).unwrap();
    fs::write(journal.join("log"), log.replace("WORK", scene.work.to_str().unwrap())).unwrap();
    fs::write(journal.join("final"), left).unwrap();
    fs::write(journal.join("kept/1"), "old").unwrap();
    assert!(scene.undo(&[], false).is_complete());
    assert_eq!(scene.read("d/%"), "old");
    scene.sh("test ! -e made; test $(stat -c %a.%Y a) = 600.1000");
}

#[test]
fn a_newer_format_is_an_error_and_is_not_pruned() {
    let mut scene = Scene::new("");
    let log = scene.root.join("next/log");
    fs::create_dir_all(log.parent().unwrap()).unwrap();
    fs::write(&log, "{\"format\":2,\"name\":\"future\"}\n").unwrap();
    for run in ["next", "future"] {
        assert!(matches!(find(&scene.root, run), Err(Error::Newer { version: 2, .. })));
    }
    scene.write("a", "agent");
    scene.finish();
    prune(&scene.root, Retention { age: Duration::ZERO, bytes: 0 }).unwrap();
    assert!(log.exists());
}

#[test]
fn pruning_spares_the_newest_and_the_live() {
    let mut scene = Scene::new("seq 20000 > a");
    let root = scene.root.clone();
    let age = |run: &str, days| {
        let log = File::open(root.join(run).join("log")).unwrap();
        log.set_modified(SystemTime::now() - DAY * days).unwrap();
    };
    for (run, days) in [("r1", 20), ("r2", 3), ("r3", 2), ("r4", 1)] {
        scene.start(run);
        scene.write("a", &"x".repeat(100_000));
        scene.finish();
        age(run, days);
    }
    let left = || ["r1", "r2", "r3", "r4", "live"].map(|run| root.join(run).exists());
    fs::remove_file(root.join(".pruned")).unwrap();
    scene.start("r5");
    scene.write("b", "");
    scene.finish();
    assert_eq!(left(), [false, true, true, true, false]);

    scene.start("live");
    scene.write("b", "");
    age("live", 30);
    age("r5", 30);
    prune(&root, Retention { bytes: 250_000, ..Retention::default() }).unwrap();
    assert_eq!(left(), [false, false, true, true, true]);
    prune(&root, Retention { age: Duration::ZERO, bytes: 0 }).unwrap();
    assert_eq!(left(), [false, false, false, true, true]);
}
