//! Appending, and reading back.

use guard_audit::Decision::*;
use guard_audit::{Error, Event, Filter, Kind, Query, Record, Store};

use crate::common::*;

#[test]
fn filters_select_records_from_both_lanes_in_order() {
    let (_folder, mut store) = new_store();
    let late = Event { time: NOON + 1, ..event(Kind::Exec, Allow, "/bin/ls") };
    let asked = Event { asked: true, ..event(Kind::Write, Allow, "/c") };
    for (run, events) in [
        (run("a", 1), vec![event(Kind::Run, Allow, ""), event(Kind::Read, Allow, "/a")]),
        (run("b", 1), vec![event(Kind::Read, Deny, "/b"), late]),
        (run("a", 2), vec![asked]),
        (run("a", 1), vec![event(Kind::Connect, Deny, "example.com:443")]),
    ] {
        store.append(&run, &[cat(vec![]), cat(events)], 0).unwrap();
    }
    let any = Filter::default;
    let cases: [(Filter, &[u64]); 11] = [
        (any(), &[1, 2, 3, 4, 5, 6]),
        (Filter { uid: Some(2), ..any() }, &[5]),
        (Filter { run: Some("a".into()), ..any() }, &[1, 2, 5, 6]),
        (Filter { run: Some("a".into()), uid: Some(1), ..any() }, &[1, 2, 6]),
        (Filter { run: Some("id-b-1".into()), ..any() }, &[3, 4]),
        (Filter { run: Some("id-b-1".into()), uid: Some(2), ..any() }, &[]),
        (Filter { decision: Some(Deny), ..any() }, &[3, 6]),
        (Filter { decision: Some(Allow), ..any() }, &[1, 2, 4, 5]),
        (Filter { kind: Some(Kind::Read), ..any() }, &[2, 3]),
        (Filter { kind: Some(Kind::Run), ..any() }, &[1]),
        (Filter { since: Some(NOON + 1), ..any() }, &[4]),
    ];
    for (filter, expected) in cases {
        let seqs =
            |after| records(&store, &filter, after).iter().map(|r| r.seq).collect::<Vec<_>>();
        assert_eq!(seqs(0), expected, "{filter:?}");
        assert_eq!(store.page(&filter, 0).unwrap().next, 6, "{filter:?}");
        for latest in 0..8 {
            let tail = &expected[expected.len().saturating_sub(latest)..];
            assert_eq!(seqs(store.tail_start(&filter, latest).unwrap()), tail, "{filter:?}");
        }
    }
    assert_eq!(store.page(&any(), u64::MAX).unwrap().records, []);
}

#[test]
fn pages_are_bounded_in_records_and_in_rows_scanned() {
    let (_folder, mut store) = new_store();
    add(&mut store, repeats(21_000, "/a"));
    store.append(&run("other", 7), &[cat(vec![event(Kind::Write, Allow, "/b")])], 0).unwrap();
    assert_eq!(store.page(&Filter::default(), 0).unwrap().records.len(), 2000);
    assert!(all(&store).iter().map(|record| record.seq).eq(1..=21_001));

    let writes = Filter { kind: Some(Kind::Write), ..Filter::default() };
    let page = store.page(&writes, 0).unwrap();
    assert_eq!((page.records.len(), page.next, page.more), (0, 20_000, true));
    assert_eq!(records(&store, &writes, page.next).len(), 1);

    let page = store.page(&Filter { uid: Some(7), ..Filter::default() }, 0).unwrap();
    assert_eq!((page.records.len(), page.more), (1, false), "other users' runs are skipped");
}

#[test]
fn a_long_command_is_stored_once_and_bounds_the_page() {
    let (folder, mut store) = new_store();
    let mut batch = cat(reads(Allow, 50, "/a"));
    batch.process.argv = vec!["x".repeat(300_000)];
    for _ in 0..4 {
        store.append(&run("main", 0), std::slice::from_ref(&batch), 0).unwrap();
    }
    let page = store.page(&Filter::default(), 0).unwrap();
    assert_eq!((page.records.len(), page.next, page.more), (3, 3, true));
    assert_eq!(page.records[2].argv, batch.process.argv);
    drop(store);
    assert!(size(folder.path()) < 700_000, "there is no copy for each append");
}

#[test]
fn absurd_events_are_stored_within_bounds() {
    let (_folder, mut store) = new_store();
    let huge = event(Kind::Read, Deny, &"界".repeat(100_000));
    let mut batch = cat([i64::MIN, i64::MAX]
        .map(|time| Event { time, count: u64::MAX, ..huge.clone() })
        .into());
    batch.process.argv = vec!["x".repeat(600_000); 4];
    store.append(&run("main", u32::MAX), &[batch], u64::MAX).unwrap();

    let records = all(&store);
    assert_eq!((records[0].time, records[0].count, records.len()), (0, u64::MAX, 2));
    assert!(records[0].target.ends_with("界…[234465 bytes cut]"));
    assert_eq!(records[0].argv[2], "…[2 arguments cut]");
    assert!(guard_text::json_line(&records[1]).contains(r#""time":"9999-"#));
    assert_eq!(store.verify().unwrap().checked, 2);
}

#[test]
fn the_spool_offset_moves_only_with_the_records() {
    let (folder, mut store) = new_store();
    let main = run("main", 1000);
    assert_eq!(store.spool_offset(&main.id).unwrap(), 0);
    store.append(&main, &[cat(reads(Allow, 2, "/a"))], 100).unwrap();

    let batch = [cat([reads(Allow, 1, "/a"), reads(Deny, 1, "/b")].concat())];
    let impostor = guard_audit::Run { uid: 0, ..main.clone() };
    assert!(matches!(store.append(&impostor, &batch, 150), Err(Error::RunChanged(_))));
    sql(
        folder.path(),
        "CREATE TRIGGER fail BEFORE INSERT ON notable BEGIN SELECT RAISE(ABORT, 'no'); END",
    );
    assert!(!store.append(&main, &batch, 200).unwrap_err().is_full());

    let store = Store::open(folder.path()).unwrap();
    assert_eq!(store.spool_offset(&main.id).unwrap(), 100);
    assert_eq!(store.verify().unwrap().checked, 2);
}

#[test]
fn reads_that_share_a_row_come_back_one_by_one() {
    let (folder, mut store) = new_store();
    let read = |n: i64| Event { time: NOON + n, ..event(Kind::Read, Allow, &format!("/f{n}")) };
    let mut events: Vec<_> = (1..=700).map(read).collect();
    (events[300].target, events[400].count) = ("/two\nlines".into(), 2);
    let together = |some: &[Event]| {
        let paths = Vec::from_iter(some.iter().map(|it| &*it.target)).join("\n");
        Event::reads(&some[0].rule, paths, some.iter().map(|it| it.time).collect())
    };
    let mut sent = Vec::from_iter(
        [0..256, 256..300, 301..400, 401..657, 657..700].map(|it| together(&events[it])),
    );
    // One that claims more reads than it has lines for is a single record.
    sent.insert(2, Event { earlier: vec![0; 3], ..events[300].clone() });
    sent.insert(4, events[400].clone());
    add(&mut store, sent);
    let rows =
        database(folder.path()).query_row("SELECT count(*) FROM routine", [], |it| it.get(0));
    assert_eq!((rows, store.verify().unwrap().checked), (Ok(7), 700));

    let brief = |it: &Record| (it.seq, it.time, it.target.clone(), it.count);
    let expected: Vec<_> =
        (1..).zip(&events).map(|(seq, it)| (seq, it.time, it.target.clone(), it.count)).collect();
    for after in [0, 1, 255, 256, 299, 699] {
        let found: Vec<_> = records(&store, &Filter::default(), after).iter().map(brief).collect();
        assert_eq!(found, expected[after as usize..]);
    }
    let since = Filter { since: Some(NOON + 690), ..Filter::default() };
    assert_eq!(
        (store.tail_start(&Filter::default(), 3).unwrap(), store.tail_start(&since, 99).unwrap()),
        (697, 689)
    );
    let search = |text: &str, before| {
        let query = Query { text: text.into(), before, limit: 3, ..Query::default() };
        store.search(&query).unwrap().records.iter().map(|it| it.seq).collect::<Vec<_>>()
    };
    assert_eq!(
        [search("F12", None), search("f12", Some(121)), search("cat", Some(3))],
        [vec![129, 128, 127], vec![120, 12], vec![2, 1]]
    );
    assert_eq!(store.tally(None, 0).unwrap().counts.iter().map(|it| it.count).sum::<u64>(), 701);

    sql(
        folder.path(),
        "UPDATE routine SET detail = replace(detail, '[255,', '[9,') WHERE seq = 256",
    );
    assert!(matches!(store.verify(), Err(Error::Tampered { seq: 1, .. })));
}
