//! Checkpoints: what each step did, taking one back, and what they may cost.

use std::fs;

use guard_undo::{BOOKKEEPING, Error, Request, Span};

use crate::fixture::{Fixture, snapshot};

fn three_steps() -> Fixture {
    let mut fixture = Fixture::new("printf 0 > a");
    for edits in [&[("a", "1")][..], &[("a", "2"), ("b", "2")], &[("c", "3")]] {
        edits.iter().for_each(|(path, text)| fixture.write(path, text));
        fixture.next_step();
    }
    fixture.finish();
    fixture
}

#[test]
fn one_step_goes_back_alone_and_the_rest_later() {
    let fixture = three_steps();
    assert!(fixture.diff_of(Some(2), true).contains("-1\n\\ No newline at end of file\n+2\n"));
    assert!(fixture.undo_steps(Span::Step(2)).is_complete());
    assert!(fixture.read("a") == "1" && !fixture.has("b") && fixture.has("c"));
    let steps = fixture.saved("r1").timeline().unwrap().steps;
    let told: Vec<_> = steps.iter().map(|it| (it.paths.concat(), it.is_undone)).collect();
    assert_eq!(told, [(b"a".to_vec(), false), (b"ab".to_vec(), true), (b"c".to_vec(), false)]);
    assert!(fixture.undo(&[], false).is_complete());
    assert!(fixture.read("a") == "0" && !fixture.has("c"));
}

#[test]
fn a_step_leaves_what_a_later_one_changed_again() {
    let fixture = three_steps();
    let undone = fixture.undo_steps(Span::Step(1));
    assert!(undone.to_string().contains("left alone a: step 2 changed it later"), "{undone}");
    assert_eq!(fixture.read("a"), "2");
    let missing = Request { span: Span::Step(4), ..Request::default() };
    assert!(matches!(fixture.saved("r1").undo(&missing, &mut ()), Err(Error::NoStep(4))));
}

#[test]
fn a_step_names_the_later_one_that_moved_its_file() {
    let mut fixture = Fixture::new("true");
    fixture.write("a", "1");
    fixture.next_step();
    fixture.rename("a", "b");
    fixture.finish();
    let undone = fixture.undo_steps(Span::Step(1)).to_string();
    assert!(undone.contains("Step 2 moved or deleted") && fixture.has("b"), "{undone}");
    assert!(fixture.undo_steps(Span::Step(2)).is_complete());
    let undone = fixture.undo_steps(Span::Step(1)).to_string();
    assert!(!undone.contains("Step 2") && !fixture.has("a") && !fixture.has("b"), "{undone}");
}

#[test]
fn a_dry_run_tells_and_changes_nothing() {
    let fixture = three_steps();
    let before = [snapshot(&fixture.work), snapshot(&fixture.root.join("r1"))];
    let request = Request { span: Span::From(2), dry_run: true, ..Request::default() };
    let told = fixture.saved("r1").undo(&request, &mut ()).unwrap().to_string();
    assert!(told.contains("  modified a\n  added    b\n  added    c\n"), "{told}");
    assert_eq!([snapshot(&fixture.work), snapshot(&fixture.root.join("r1"))], before);
}

#[test]
fn a_file_that_git_ignores_keeps_only_its_first_original_unless_it_is_tracked() {
    let mut fixture = Fixture::new(
        "git init -q; mkdir out; printf 'out/\\n*.log\\n!wanted.log\\n' > .gitignore
         for f in out/a a.log tracked.log wanted.log; do printf 0 > $f; done; git add -f tracked.log",
    );
    let names = ["out/a", "a.log", "tracked.log", "wanted.log"];
    for text in ["1", "2", "3"] {
        names.iter().for_each(|name| fixture.write(name, text));
        fixture.next_step();
    }
    fixture.finish();
    assert_eq!(fixture.kept_bytes(), 4 + 2 + 2);
    let undone = fixture.undo_steps(Span::Step(3));
    assert!(undone.to_string().contains("2 changed or deleted ones"), "{undone}");
    assert_eq!(names.map(|name| fixture.read(name)), ["3", "3", "2", "2"]);
    assert!(fixture.undo(&[], false).is_complete());
    assert_eq!(names.map(|name| fixture.read(name)), ["0"; 4]);
}

#[test]
fn past_the_cap_the_oldest_checkpoints_go_and_no_first_original() {
    let mut fixture = Fixture::new("yes 0 | head -c 400000 > a");
    fixture.journal.set_cap(250_000);
    for digit in 1..=6 {
        fixture.write("a", &digit.to_string().repeat(100_000));
        fixture.settle();
        assert!(fixture.kept_bytes() <= 400_000 + 250_000);
        fixture.next_step();
    }
    fixture.finish();
    assert_eq!(fixture.saved("r1").timeline().unwrap().dropped_until, Some(4));
    assert!(!fixture.undo_steps(Span::From(4)).is_complete() && fixture.read("a").starts_with('6'));
    assert!(fixture.undo_steps(Span::From(5)).is_complete() && fixture.read("a").starts_with('4'));
    assert!(fixture.undo(&[], false).is_complete() && fixture.read("a").starts_with('0'));
}

#[test]
fn an_agents_bookkeeping_goes_back_only_where_it_is_named() {
    let mut fixture = Fixture::new("mkdir ../state; printf old > ../state/login; printf old > a");
    let login = fixture.work.with_file_name("state").join("login");
    fixture.write("a", "new");
    fixture.step.set(BOOKKEEPING);
    fixture.write(login.to_str().unwrap(), "new");
    fixture.finish();
    assert!(fixture.undo(&[], false).is_complete());
    assert_eq!([fixture.read("a"), fs::read_to_string(&login).unwrap()], ["old", "new"]);
    assert!(fixture.undo(&["../state"], false).is_complete());
    assert_eq!(fs::read_to_string(&login).unwrap(), "old");
}

#[test]
fn what_comes_and_goes_within_a_step_is_no_change() {
    let mut fixture = Fixture::new("printf old > a");
    fixture.write("a.tmp", "new");
    fixture.rename("a.tmp", "a");
    fixture.finish();
    assert_eq!(fixture.saved("r1").timeline().unwrap().steps[0].paths, [b"a"]);
}
