//! Puts real values in the place of masks.
//!
//! A mask stands for a value as a tool showed it. One of several lines, which is a private key, may
//! have been shown with line numbers, in a diff or with escapes, and none of those is in the file.

use guard_rail::Masks;

/// The files that a text's patches update. In a program, their lines may end in an escape.
pub fn patched_files(text: &str) -> impl Iterator<Item = &str> {
    text.split("*** Update File: ")
        .skip(1)
        .filter_map(|it| it.lines().next()?.split("\\n").next())
        .map(str::trim)
}

/// Masks that are not known stay, and so do those that are not wanted, given their values.
pub fn restore(masks: &Masks, text: &str, is_wanted: &dyn Fn(&str, &str) -> bool) -> String {
    let is_patch = text.trim_start().starts_with("*** Begin Patch") || text.starts_with("@@");
    let (mut out, mut done) = (String::with_capacity(text.len()), 0);
    // What the line has had so far.
    let (mut sign, mut is_quoted) = (None, false);
    for place in Masks::places(text) {
        let before = &text[done..place.start];
        let line = before.rsplit('\n').next().unwrap_or_default();
        if done == 0 || line.len() < before.len() {
            (sign, is_quoted) = (line.chars().next().filter(|it| "+- ".contains(*it)), false);
        }
        is_quoted |= line.contains(['"', '\'']);
        let mask = &text[place.clone()];
        let value = Some(as_stored(&masks.restore(mask), is_quoted))
            .filter(|it| is_wanted(mask, it))
            .unwrap_or(mask.into());
        out += before;
        match sign.filter(|_| is_patch) {
            Some(sign) => out += &value.replace('\n', &format!("\n{sign}")),
            None => out += &value,
        }
        done = place.end;
    }
    out + &text[done..]
}

fn as_stored(shown: &str, is_quoted: bool) -> String {
    if !shown.starts_with("-----BEGIN") {
        return shown.into();
    }
    let unescaped = serde_json::from_str::<String>(&format!("\"{shown}\"")).ok();
    let shown = unescaped.as_deref().filter(|_| !is_quoted).unwrap_or(shown);
    let Some((first, rest)) = shown.split_once('\n') else { return shown.into() };
    let last = rest.rsplit('\n').next().unwrap_or_default();
    let sign = ["+", "-"].into_iter().find(|sign| last.starts_with(&format!("{sign}-----END")));
    let bare = |line| sign.map_or_else(|| unnumbered(line), |sign| line.strip_prefix(sign));
    match rest.split('\n').map(bare).collect::<Option<Vec<_>>>() {
        Some(lines) => format!("{first}\n{}", lines.join("\n")),
        None => shown.into(),
    }
}

fn unnumbered(line: &str) -> Option<&str> {
    let from_number = line.trim_start_matches(' ');
    let rest = from_number.trim_start_matches(|it: char| it.is_ascii_digit());
    let text = ["\t", "→", " | ", "| ", "|", ": ", ":"].iter().find_map(|it| rest.strip_prefix(it));
    text.filter(|_| rest.len() < from_number.len())
}

#[cfg(test)]
#[test]
fn a_key_is_written_as_it_is_stored() {
    let masks = Masks::with_key(b"key").reversible();
    let key = "-----BEGIN X-----\n1a+\n+b\n-----END X-----";
    let escaped = key.replace('\n', "\\n");
    let written = |shown: &str, around: &str| {
        restore(
            &masks,
            &around.replace('§', &masks.mask("private-key", shown.as_bytes())),
            &|_, _| true,
        )
    };
    for margin in ["\n", "\n     2\t", "\n12→", "\n3: ", "\n+", "\n-", "\\n"] {
        let shown = key.replace('\n', margin);
        assert_eq!(written(&shown, "'a'\n§\n"), format!("'a'\n{key}\n"));
        let patch = format!("*** Begin Patch\n+{}\n", key.replace('\n', "\n+"));
        assert_eq!(written(&shown, "*** Begin Patch\n+§\n"), patch);
    }
    assert_eq!(written(&escaped, "\"k\": \"§\""), format!("\"k\": \"{escaped}\""));
    let indented = key.replace('\n', "\n  ");
    assert_eq!(written(&indented, "k: |\n  §"), format!("k: |\n  {indented}"));
}
