//! The `limits` of a policy.

use std::time::Duration;

use guard_policy::Limits;

use crate::support::load;

#[test]
fn a_later_file_overrides_key_by_key() {
    let base = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&base, "version: 1\nlimits: {time: 2h, processes: 512, memory: 1.5GiB}")
        .unwrap();
    let own = "{time: 1h30m, cpus: 1.5, new_bytes: 10 MB, connections_per_minute: 600}";
    let document =
        load(format!("version: 1\nextends: {}\nlimits: {own}", base.path().display())).unwrap();
    let expected = Limits {
        time: Some(Duration::from_secs(5400)),
        processes: Some(512),
        memory: Some(3 << 29),
        cpus: Some(1.5),
        new_bytes: Some(10_000_000),
        connections_per_minute: Some(600),
    };
    assert_eq!(document.limits(), expected);
    assert_eq!(load(document.to_yaml()).unwrap().limits(), expected);
    assert_eq!(serde_json::from_value::<Limits>(serde_json::json!(expected)).unwrap(), expected);
}
