//! The human view.

use guard_audit::{Decision, Kind, Record, View};
use jiff::tz::{TimeZone, offset};

use crate::common::*;

fn record() -> Record {
    let (_folder, mut store) = new_store();
    add(&mut store, reads(Decision::Deny, 1, "/app/.env"));
    all(&store).remove(0)
}

/// Removes colours, and nothing else.
fn plain(line: &str) -> String {
    let mut parts = line.split("\x1b[");
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |text, part| {
        text + part.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix('m').unwrap()
    })
}

#[test]
fn columns_line_up() {
    let base = record();
    let argv = ["git", "commit", "-m", "a b"].map(String::from).to_vec();
    let exec = Record { kind: Kind::Exec, target: "/usr/bin/git".into(), argv, ..base.clone() };
    let records = [
        base.clone(),
        Record {
            target: "/app/世界".into(), count: 12, decision: Decision::Allow, ..base.clone()
        },
        Record { run: "a-rather-long-name".into(), asked: true, ..exec.clone() },
        Record { target: "/tmp/x".into(), ..exec },
        Record {
            time: NOON + 43_200_000,
            kind: Kind::Write,
            operation: Some("rename".into()),
            ..base
        },
    ];
    let mut view = View::in_zone(TimeZone::fixed(offset(1)));
    let mut lines = vec![plain(&view.header())];
    lines.extend(records.iter().map(|record| plain(&view.line(record))));
    assert_eq!(
        lines.join("\n"),
        "\
TIME                 RUN             DECISION  KIND     TARGET                                        COUNT  RULE              PROCESS
2026-12-31 13:00:00  main            deny      read     /app/.env                                            rule              cat[4242]
           13:00:00  main            allow     read     /app/世界                                     ×12    rule              cat[4242]
           13:00:00  a-rather-long-name  deny  exec     git commit -m 'a b'                                  rule (asked)      cat[4242]
           13:00:00  main            deny      exec     [/tmp/x] git commit -m 'a b'                         rule              cat[4242]
2027-01-01 01:00:00  main            deny      write    /app/.env (rename)                                   rule              cat[4242]"
    );
}

#[test]
fn an_address_follows_its_name() {
    let address = Some("192.0.2.1".into());
    let record = Record { target: "example.com:443".into(), address, ..record() };
    assert!(
        plain(&View::in_zone(TimeZone::UTC).line(&record)).contains("example.com:443 [192.0.2.1]")
    );
}

#[test]
fn nothing_an_agent_chose_reaches_the_terminal() {
    let hostile = || "x\x1b[2J\x1b]0;title\x07\r\n\0\u{202e}".to_owned();
    for &kind in Kind::ALL {
        let line = View::new().line(&Record {
            kind,
            run: hostile(),
            rule: hostile(),
            target: hostile(),
            program: hostile(),
            argv: vec![hostile(); 500],
            operation: Some(hostile()),
            address: Some(hostile()),
            ..record()
        });
        assert!(line.contains("\x1b[31m"), "a refusal is red");
        let line = plain(&line);
        assert!(line.contains(r"\x1b[2J") && line.len() < 4000, "{line}");
        assert!(!line.contains(|c: char| c.is_control() || c == '\u{202e}'), "{line}");
    }
}
