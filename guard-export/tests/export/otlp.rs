//! The receiver decodes with the official types, and the exporter has its own.

use std::fs;

use opentelemetry_proto::tonic::collector::logs::v1::*;
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use prost::Message;
use serde_json::{Value, json};

use crate::scene::{Request, Scene};

const CONFIG: &str = "otlp: {endpoint: 'URL', headers: {X-Key: k}}";

fn flatten<'a>(attributes: impl Iterator<Item = &'a KeyValue>) -> Value {
    let value = |it: &KeyValue| match it.value.clone().unwrap().value.unwrap() {
        Any::StringValue(text) => json!(text),
        Any::IntValue(number) => json!(number),
        other => json!(format!("{other:?}")),
    };
    attributes.map(|it| (it.key.clone(), value(it))).collect()
}

/// Each record's attributes, with those of the resource.
fn decode(request: &Request) -> Vec<Value> {
    assert!(request.head.starts_with("POST /v1/logs ") && request.head.contains("x-key: k"));
    let logs = ExportLogsServiceRequest::decode(&*request.body).unwrap().resource_logs.remove(0);
    let (resource, records) = (logs.resource.unwrap(), &logs.scope_logs[0].log_records);
    assert!(records.iter().all(|it| it.time_unix_nano > 1 << 60 && it.body.is_some()));
    records.iter().map(|it| flatten(it.attributes.iter().chain(&resource.attributes))).collect()
}

fn answer(scene: &Scene, status: &str, body: &[u8]) -> Vec<Value> {
    let request = scene.request();
    let records = decode(&request);
    request.answer(status, body);
    records
}

fn uids(scene: &Scene, status: &str) -> Vec<String> {
    answer(scene, status, b"")
        .iter()
        .map(|it| it["log.record.uid"].as_str().unwrap().into())
        .collect()
}

#[test]
fn nothing_is_skipped_for_an_outage_or_a_wrong_setting() {
    let mut scene = Scene::new(CONFIG);
    scene.record("deny", &["a"]);
    scene.start();
    assert_eq!(uids(&scene, "401 Who"), ["a1-1"]);
    answer(&scene, "200 OK", b"<html>Sign in");
    let record = &answer(&scene, "200 OK", b"")[0];
    assert_eq!([&record["guard.seq"], &record["host.name"]], [&json!(1), &json!("box")]);
    scene.stop_at("otlp", 1);
    scene.record("allow", &["b", "c"]);
    scene.start();
    assert_eq!(uids(&scene, "200 OK"), ["a1-2", "a1-3"]);
}

#[test]
fn a_record_is_given_up_only_for_a_notice() {
    let mut scene = Scene::new(CONFIG);
    scene.record("allow", &["a", "b"]);
    scene.start();
    assert_eq!(uids(&scene, "413 Large"), ["a1-1", "a1-2"]);
    for notice in ["400 Bad", "200 OK"] {
        assert_eq!(uids(&scene, "400 Bad"), ["a1-1"]);
        assert_eq!(uids(&scene, notice), ["rejected-1-1"]);
    }
    assert_eq!(uids(&scene, "200 OK"), ["a1-2"]);
}

#[test]
fn a_partial_success_is_told_and_not_repeated() {
    let mut scene = Scene::new(CONFIG);
    scene.record("allow", &["a", "b", "c"]);
    scene.start();
    let partial = ExportLogsPartialSuccess { rejected_log_records: 2, error_message: "old".into() };
    answer(
        &scene,
        "200 OK",
        &ExportLogsServiceResponse { partial_success: Some(partial) }.encode_to_vec(),
    );
    let notice = &answer(&scene, "200 OK", b"")[0];
    assert_eq!([&notice["guard.count"], &notice["guard.reason"]], [&json!(2), &json!("old")]);
    scene.record("allow", &["d"]);
    assert_eq!(uids(&scene, "200 OK"), ["a1-4"]);
}

#[test]
fn what_was_pruned_in_an_outage_is_a_loss() {
    let mut scene = Scene::new(CONFIG);
    scene.store().set_size_limit(guard_audit::MIN_SIZE_LIMIT).unwrap();
    scene.start();
    scene.stop_at("otlp", 0);
    for _ in 0..10 {
        scene.record("allow", &vec!["x".repeat(3000); 199]);
        scene.record("deny", &["kept"]);
    }
    scene.start();
    let (mut lost, mut arrived) = (0, 0);
    while lost + arrived < 2000 {
        for record in answer(&scene, "200 OK", b"") {
            let total =
                if record["guard.operation"] == "pruned" { &mut lost } else { &mut arrived };
            *total += record["guard.count"].as_u64().unwrap();
        }
    }
    scene.stop_at("otlp", 2000);
    assert!(lost > 0 && lost + arrived == 2000, "{lost} and {arrived}");
}

#[test]
fn a_store_that_is_replaced_or_rolled_back_is_followed() {
    let mut scene = Scene::new(CONFIG);
    let files = ["audit.db", "audit.key", "audit.witness"].map(|it| scene.folder.path().join(it));
    scene.record("allow", &["a"]);
    let backup = files.clone().map(|file| fs::read(file).unwrap());
    scene.record("allow", &["b"]);
    scene.start();
    assert_eq!(uids(&scene, "200 OK"), ["a1-1", "a1-2"]);
    scene.stop_at("otlp", 2);

    let remove = |scene: &Scene| {
        let all = fs::read_dir(scene.folder.path()).unwrap().map(|it| it.unwrap().path());
        all.filter(|it| it.file_stem().unwrap() == "audit")
            .for_each(|it| fs::remove_file(it).unwrap());
    };
    remove(&scene);
    files.iter().zip(backup).for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
    scene.run_id = "b2";
    scene.record("allow", &["c", "d"]);
    scene.start();
    assert!(uids(&scene, "200 OK").ends_with(&["b2-2".into(), "b2-3".into()]));
    scene.stop_at("otlp", 3);

    remove(&scene);
    scene.record("allow", &["e", "f", "g", "h"]);
    scene.start();
    assert_eq!(uids(&scene, "200 OK"), ["b2-1", "b2-2", "b2-3", "b2-4"]);
}
