//! Accidents that cannot be staged from outside: a full disk and a power loss.

use std::fs;

use super::chain::Sealed;
use super::{Error, Store};
use crate::{Batch, Run};

fn append(store: &mut Store, records: usize, offset: u64) -> Result<(), Error> {
    let event = r#"{"time":1,"kind":"read","decision":"deny","rule":"r","target":"/a"}"#;
    let events = vec![serde_json::from_str(event).unwrap(); records];
    let run = Run { id: "id".into(), name: "name".into(), uid: 0 };
    store.append(&run, &[Batch { events, ..Batch::default() }], offset)
}

#[test]
fn a_full_disk_leaves_the_store_whole() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = Store::open(folder.path()).unwrap();
    append(&mut store, 3, 10).unwrap();

    store.db.pragma_update(None, "max_page_count", 20).unwrap();
    assert!(append(&mut store, 2000, 20).unwrap_err().is_full());
    assert_eq!((store.verify().unwrap().checked, store.spool_offset("id").unwrap()), (3, 10));

    store.db.pragma_update(None, "max_page_count", 1000).unwrap();
    append(&mut store, 2000, 20).unwrap();
    assert_eq!(store.verify().unwrap().checked, 2003);
}

#[test]
fn a_power_loss_is_reported_as_uncertain() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = Store::open(folder.path()).unwrap();
    append(&mut store, 3, 10).unwrap();

    // The witness of an earlier boot saw two records that never reached the disk.
    let witness =
        serde_json::json!({"seq": 5, "tips": [vec![0; 16], vec![1; 16]], "boot": "earlier"});
    let sealed = store.files.key().unwrap().seal(Sealed::Witness, &witness);
    fs::write(&store.files.witness, sealed).unwrap();
    for _ in 0..3 {
        let error = store.verify().unwrap_err();
        assert!(matches!(error, Error::Interrupted { seq: 4, missing: 2 }), "{error}");
        append(&mut store, 1, 20).unwrap();
    }

    store.db.execute("UPDATE notable SET pid = 9 WHERE seq = 7", []).unwrap();
    assert!(matches!(store.verify(), Err(Error::Tampered { seq: 7, .. })));
}
