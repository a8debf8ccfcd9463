//! Files, their encodings, and `extends`.

use std::fs;
use std::path::Path;

use guard_policy::{Document, Error, Policy};
use tempfile::TempDir;

use crate::support::{HOME, check, context, judge, load, policy, rules};

/// Names, each with the text that follows `version: 1`.
type Files<'a> = &'a [(&'a str, &'a str)];

/// Writes files into a new home folder, and loads the first.
fn load_tree(files: Files) -> (TempDir, Result<Document, Error>) {
    let home = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("version: 1\n{text}")).unwrap();
    }
    let document = Document::load(&home.path().join(files[0].0), home.path());
    (home, document)
}

#[test]
fn a_diamond_applies_its_base_once() {
    let (_home, document) = load_tree(&[
        ("top.yaml", "extends: [team/left.yaml, ~/right.yaml]\ndefault: {files: ask, write: kill}"),
        (
            "team/left.yaml",
            "extends: ../base.yaml\ndisable: b\nrules: {id: a, action: deny, read: /a}",
        ),
        ("right.yaml", "extends: base.yaml\ndisable: b\ndefault: {exec: alert}"),
        (
            "base.yaml",
            "default: {exec: allow, connect: ask}\n\
             rules: [{id: a, action: allow, files: /a}, {id: b, action: allow, read: /b}]",
        ),
    ]);
    let document = document.unwrap();
    assert_eq!((document.rule_count(), document.files().len()), (1, 4));
    assert!(document.files().iter().all(|file| file.is_absolute() && file.is_file()));
    check(
        &Policy::compile(&document, &context()).unwrap(),
        &[
            ("read /a", "deny a"),
            ("write /a", "kill default"),
            ("read /b", "ask default"),
            ("exec ls", "alert default"),
            ("connect @a", "ask default"),
        ],
    );
}

#[test]
fn a_bad_chain_of_files_is_an_error_where_it_goes_wrong() {
    let sibling = "rules: {id: x, action: deny, read: /x}";
    let cases: &[(Files, &str, &str)] = &[
        (&[("a", "extends: ./a")], "./a", "cycle"),
        (&[("a", "extends: d/b"), ("d/b", "extends: ../a")], "../a", "d/b:2:"),
        (&[("a", "extends: d"), ("d/b", "")], "d", "is a folder"),
        (&[("a", "extends: [b, c]"), ("b", sibling), ("c", "disable: x")], "x", "no inherited"),
    ];
    for (files, underlined, says) in cases {
        let error = load_tree(files).1.unwrap_err();
        assert_eq!(error.underlined(), Some(*underlined));
        assert!(error.to_string().contains(says), "{error}");
    }
}

#[test]
fn a_chain_of_files_has_a_limit() {
    let chain: Vec<_> =
        (0..70).map(|n| (format!("f{n}"), format!("extends: f{}", n + 1))).collect();
    let chain: Vec<_> = chain.iter().map(|(name, text)| (&**name, &**text)).collect();
    assert!(load_tree(&chain).1.unwrap_err().to_string().contains("at most 64 files"));
}

#[test]
fn a_file_cannot_stand_in_for_a_built_in() {
    let (_home, document) = load_tree(&[("a", "extends: default"), ("default", "")]);
    assert!(document.unwrap().rule_count() > 0);
    let (_home, document) = load_tree(&[("a", "extends: ./default"), ("default", "")]);
    assert_eq!(document.unwrap().rule_count(), 0);
}

#[test]
fn a_file_saved_on_windows_loads_like_a_clean_one() {
    let clean = "# Règles\nversion: 1\nrules:\n  - id: é\n    action: DENY\n    read: /é\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let little: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [windows.into_bytes(), little, big] {
        assert_eq!(load(bytes).unwrap().to_yaml(), load(clean).unwrap().to_yaml());
    }
}

#[test]
fn yaml_conveniences_mean_what_they_look_like() {
    let policy = policy(
        "version: 1\nrules:\n\
         - &first\n  id: 007\n  action: Ask\n  exec: [true, yes, nan]\n  reason: >\n    Two\n\n    lines.\n\
         - {<<: *first, id: 1.10, action: kill, exec: no}\n",
    );
    check(&policy, &[("exec true", "ask 007"), ("exec yes", "ask 007"), ("exec no", "kill 1.10")]);
    assert_eq!(judge(&policy, "exec no").reason, Some("Two lines."));
}

#[test]
fn awkward_text_survives_flattening() {
    let patterns =
        r#"["true", "null", "a: b #c", "* 'x\ny'", "@ \e\u202e", "1e3", {regex: "\\d "}]"#;
    let text = rules(&[&format!("id: '~', action: ask, exec: {patterns}, reason: '- \"a\": b'")]);
    let flat = load(text).unwrap().to_yaml();
    assert_eq!(load(&flat).unwrap().to_yaml(), flat);
    assert!(flat.chars().all(|c| c == '\n' || !c.is_control()), "{flat:?}");
    check(&policy(&flat), &[("exec null", "ask ~"), ("exec ls x\ny", "ask ~")]);
}

#[cfg(unix)]
#[test]
fn a_pipe_is_read_and_an_endless_device_is_not() {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"version: 1\nextends: default\n").unwrap();
    drop(writer);
    let load = |name: &str| Document::load(Path::new(name), Path::new(HOME));
    let document = load(&format!("/dev/fd/{}", reader.as_raw_fd())).unwrap();
    assert!(document.rule_count() > 0 && document.files().is_empty());
    assert!(load("/dev/zero").unwrap_err().to_string().contains("too large"));
}

#[test]
fn the_schema_lists_the_keys_that_load() {
    let schema: serde_json::Value = serde_json::from_str(&guard_policy::schema()).unwrap();
    for (object, unknown) in [
        (&schema, "zzzzzzzz: 1".to_owned()),
        (&schema["$defs"]["Rule"], rules(&["zzzzzzzz: 1"])),
        (&schema["$defs"]["Defaults"], "version: 1\ndefault: {zzzzzzzz: 1}".to_owned()),
    ] {
        let shown = load(unknown).unwrap_err().to_string();
        let mut keys: Vec<_> =
            shown.split_once("the choices are ").unwrap().1.split(", ").collect();
        let listed = object["properties"].as_object().unwrap().keys();
        let mut listed: Vec<_> = listed.map(|key| format!("`{key}`")).collect();
        keys.sort();
        listed.sort();
        assert_eq!(listed, keys);
        assert_eq!(object["additionalProperties"], false);
    }
    assert_eq!(schema["required"], serde_json::json!(["version"]));
}
