use guard_audit::Decision;
use guard_protocol::export::*;

use super::Path;

fn parse(text: &str) -> Result<Config, String> {
    super::parse(text, Path::new("/nonexistent"), "box")
        .map_err(|it| format!("{}: {}", it.line, it.message))
}

#[test]
fn the_manuals_example_loads_however_it_was_saved() {
    let manual = include_str!("../../../docs/reference/alerts.md");
    let example = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    for text in [example.to_owned(), example.replace('\n', "\r\n")] {
        let config = parse(&text).unwrap();
        assert_eq!(config.outline().len(), 5);
        let (counted, rate) = config.webhooks[0].when[3].pattern.unwrap();
        assert!(counted == Counted::Ports && (rate.count, rate.period.as_secs()) == (15, 30));
        assert_eq!(config.otlp.unwrap().endpoint.url, "https://collector.example.com:4318/v1/logs");
    }
}

#[test]
fn little_needs_saying() {
    for nothing in ["", "# none yet\n", "webhooks:\n"] {
        assert!(parse(nothing).unwrap().outline().is_empty());
    }
    let text =
        "# é\nwebhooks: {url: 'https://hooks.slack.com/x', when: DENY, headers: {X-Id: 007}}";
    let Webhook { name, format, when, endpoint, .. } = &parse(text).unwrap().webhooks[0];
    assert!(name == "slack" && *format == Format::Slack && when[0].decisions == [Decision::Deny]);
    assert_eq!(endpoint.headers, [("X-Id".into(), "007".into())]);
}

#[test]
fn a_mistake_has_its_line_and_no_secret() {
    let hook = |rest: &str| format!("webhooks:\n  - url: http://h/s3cret\n    {rest}\n");
    for (text, expected) in [
        (
            "\nwebhook: []".into(),
            "2: the key `webhook` is unknown in the file: did you mean `webhooks`?",
        ),
        ("webhooks:\n  - http://h/s3cret".into(), "2: a webhook must be a mapping"),
        ("webhooks:\n  - {url http://h/s3cret}".into(), "2: this key is unknown in a webhook"),
        ("webhooks:\n  - url: h/s3cret".into(), "2: `url` must be a URL"),
        ("webhooks:\n  - name: a".into(), "2: `url` is missing"),
        ("\nmetrics: {listen: 9464}".into(), "2: `listen` must be an address"),
        (hook("secret: *s3cret"), "3: this is not valid YAML"),
        (hook("url: http://h/s3cret"), "3: this key appears twice"),
        (hook("secret: s3cret"), "3: `secret` is for `format: dingtalk`"),
        (hook("format: s3cret"), "3: `format` must be json, slack or dingtalk"),
        (hook("headers: {A: \"s3cret\\n\"}"), "3: an entry of `headers` must be"),
        (hook("ca: s3cret.pem"), "3: `ca` must be a readable file"),
        (hook("when: []"), "3: `when` is empty"),
        (hook("when: {decision: ask}"), "3: `decision` must be one of allow, alert,"),
        (hook("when: {refusals: 3}"), "3: `within` is missing"),
        (hook("when: {ports: 0, within: 1m}"), "3: `ports` must be a number"),
        (hook("when: {ports: 9, within: 60}"), "3: `within` must be a time"),
        (hook("when: {ports: 9, within: 1m, kind: read}"), "3: this pattern can never match"),
        (hook("\n  - url: http://h/s3cret"), "4: the name `json` is taken"),
    ] {
        let error = parse(&text).err().expect(&text);
        assert!(error.starts_with(expected) && !error.contains("s3cret"), "{text}\n{error}");
    }
}
