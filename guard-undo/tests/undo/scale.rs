//! What many changes cost. For figures: `cargo test --release -p guard-undo -- --ignored
//! --nocapture --test-threads 1`.

use std::fs;
use std::time::Instant;

use guard_undo::Change;

use crate::scene::Scene;

#[test]
fn nothing_is_logged_beneath_a_folder_that_the_run_made() {
    let scene = Scene::new("mkdir again");
    scene.remove("again");
    scene.mkdir("again");
    scene.mkdir("made");
    let log = || fs::read(scene.root.join("r1/log")).unwrap();
    let before = log();
    for path in ["made/a", "again/a"] {
        scene.write(path, "agent");
        scene.rename(path, "made/b");
        scene.remove("made/b");
    }
    assert_eq!(log(), before);
}

#[test]
#[ignore = "a measurement"]
fn a_million_made_paths_fit_in_20_mb() {
    let peak_kb = || {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let rest = status.split_once("VmHWM:").unwrap().1;
        rest.split_whitespace().next().unwrap().parse::<u64>().unwrap()
    };
    let mut scene = Scene::new("");
    scene.mkdir("early");
    scene.write("early/a", "agent");
    let (began, before) = (Instant::now(), peak_kb());
    for number in 0..1_000_000 {
        scene.announce(|path| Change::Create(path), &format!("f{number}"));
    }
    println!("{:?}, {} kB", began.elapsed(), peak_kb() - before);
    assert!(peak_kb() - before < 20_000);
    // By now the recorder has forgotten who made this.
    scene.write("early/a", "again");
    scene.finish();
    println!("with finish: {:?}, {} kB", began.elapsed(), peak_kb() - before);
    assert!(scene.undo(&[], false).is_complete() && !scene.work.join("early").exists());
}

#[test]
#[ignore = "a measurement"]
fn deleting_50_000_files_and_undoing_it() {
    let mut scene = Scene::new("mkdir d; cd d; seq 50000 | xargs touch");
    let began = Instant::now();
    (1..=50_000).for_each(|number| scene.remove(&format!("d/{number}")));
    scene.remove("d");
    scene.finish();
    let deleted = Instant::now();
    assert_eq!(scene.undo(&[], false).to_string(), "Restored 50001, removed 0.");
    println!("delete {:?}, undo {:?}", deleted - began, deleted.elapsed());
}
