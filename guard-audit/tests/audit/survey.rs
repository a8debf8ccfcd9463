//! Searching and counting.

use guard_audit::{Decision, Event, Filter, Kind, Query, Store};

use crate::common::{NOON, add, all, cat, event, new_store, reads, run};

fn seqs(store: &Store, mut query: Query) -> Vec<u64> {
    let mut seqs = Vec::new();
    loop {
        let found = store.search(&query).unwrap();
        seqs.extend(found.records.iter().map(|it| it.seq));
        if found.before.is_none() {
            return seqs;
        }
        query.before = found.before;
    }
}

#[test]
fn a_search_finds_each_match_once_and_the_newest_first() {
    let (_folder, mut store) = new_store();
    add(&mut store, reads(Decision::Deny, 2, "/a/100%_Key"));
    add(&mut store, reads(Decision::Allow, 210_000, "/a/1000-key"));
    store.append(&run("other", 7), &[cat(reads(Decision::Allow, 1, "/b/100%_key"))], 0).unwrap();
    let text = |text: &str| Query { text: text.into(), limit: 1, ..Query::default() };
    assert_eq!(seqs(&store, text("0%_KEY")), [210_003, 2, 1]);
    assert_eq!(seqs(&store, Query { after: 210_001, ..text("cat .en") }), [210_003, 210_002]);
    assert_eq!(seqs(&store, Query { before: Some(3), ..text("") }), [2, 1]);
    assert!(seqs(&store, Query { rule: Some("absent".into()), ..text("") }).is_empty());
    assert!(seqs(&store, text("' OR 1 --")).is_empty());
    for (filter, expected) in [
        (Filter { uid: Some(7), ..Filter::default() }, vec![210_003]),
        (Filter { uid: Some(7), run: Some("main".into()), ..Filter::default() }, vec![]),
        (Filter { decision: Some(Decision::Deny), ..Filter::default() }, vec![2, 1]),
        (Filter { since: Some(NOON + 1), ..Filter::default() }, vec![]),
    ] {
        assert_eq!(seqs(&store, Query { filter, ..text("") }), expected);
    }
}

#[test]
fn a_tally_adds_up_one_users_counts() {
    let (_folder, mut store) = new_store();
    let denial = |time| Event { count: 3, time, ..event(Kind::Read, Decision::Deny, "/a") };
    add(&mut store, vec![denial(NOON), denial(NOON + 1), denial(NOON + 60_000)]);
    store.append(&run("other", 7), &[cat(vec![denial(NOON)])], 0).unwrap();
    let counts = |uid, after| {
        let tally = store.tally(uid, after).unwrap();
        assert_eq!(tally.next, 4);
        (tally.runs.len(), tally.counts.iter().map(|it| it.count).collect::<Vec<_>>())
    };
    assert_eq!(counts(None, 0), (2, vec![6, 3, 3]));
    assert_eq!(counts(Some(1000), 1), (1, vec![3, 3]));
    assert_eq!(counts(Some(8), 0), (0, vec![]));
}

#[test]
fn an_exec_keeps_its_parent() {
    let (_folder, mut store) = new_store();
    add(&mut store, vec![Event { parent: Some(41), ..event(Kind::Exec, Decision::Allow, "/a") }]);
    assert_eq!((all(&store)[0].parent, &all(&store)[0].address), (Some(41), &None));
    store.verify().unwrap();
}
