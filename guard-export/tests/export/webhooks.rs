use serde_json::{Value, json};

use crate::scene::{SAID, Scene};

/// Answers the next alert, and returns it.
fn answer(scene: &Scene, status: &str) -> Value {
    let request = scene.request();
    assert!(request.head.starts_with("POST /s3cret "), "{}", request.head);
    let alert = serde_json::from_slice(&request.body).unwrap();
    request.answer(status, b"Cannot POST /s3cret");
    alert
}

#[test]
fn only_a_first_start_passes_over_history() {
    let mut scene = Scene::new("webhooks: {url: 'URL/s3cret'}");
    scene.record("deny", &["old"]);
    scene.start();
    scene.record("allow", &["plain"]);
    scene.record("deny", &["new"]);
    assert_eq!(answer(&scene, "200 OK")["record"]["target"], "new");
    scene.stop_at("json", 3);
    scene.record("kill", &["meanwhile"]);
    scene.start();
    assert_eq!(answer(&scene, "200 OK")["record"]["target"], "meanwhile");
}

#[test]
fn a_failure_is_retried_and_a_refusal_is_told() {
    let mut scene = Scene::new("webhooks: {name: flaky, url: 'URL/s3cret'}");
    scene.start();
    scene.record("deny", &["first", "second"]);
    let first = answer(&scene, "307 Moved\r\nlocation: /elsewhere");
    assert_eq!(answer(&scene, "429 Busy\r\nretry-after: 1"), first);
    assert_eq!(answer(&scene, "400 Bad"), first);
    let second = answer(&scene, "200 OK");
    assert_eq!(
        (&second["id"], &second["held_back"]),
        (&json!("a1-2-verdict"), &json!({"deny r": 1}))
    );
    let said = SAID.lock().unwrap();
    assert!(said.contains("flaky: it answered 429") && !said.contains("s3cret"), "{said}");
}

#[test]
fn what_the_limit_holds_back_is_told_even_after_a_restart() {
    let mut scene = Scene::new("webhooks: {url: 'URL/s3cret', limit: {messages: 1, per: 1h}}");
    scene.start();
    scene.record("deny", &["a", "b", "c"]);
    assert_eq!(answer(&scene, "200 OK")["record"]["target"], "a");
    scene.stop_at("json", 3);
    scene.start();
    let told = answer(&scene, "200 OK");
    assert_eq!((&told["type"], &told["held_back"]), (&json!("held_back"), &json!({"deny r": 2})));
}

#[test]
fn dingtalk_is_tried_again_after_an_error_in_its_body() {
    let mut scene =
        Scene::new("webhooks: {url: 'URL/?access_token=t', format: dingtalk, secret: s}");
    scene.start();
    scene.record("deny", &["a"]);
    for reply in [r#"{"errcode":310000}"#, r#"{"errcode":0}"#] {
        let request = scene.request();
        assert!(request.head.starts_with("POST /?access_token=t&timestamp="));
        assert!(request.head.contains("%3D HTTP"), "the signature is encoded: {}", request.head);
        request.answer("200 OK", reply.as_bytes());
    }
    scene.stop_at("dingtalk", 1);
}
