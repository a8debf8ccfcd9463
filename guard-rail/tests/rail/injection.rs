//! Injections, and harmless prompts with the same words.

use guard_rail::Detectors;

use crate::found;

/// How many lines of a file are flagged, and how many it has.
fn flagged(file: &str) -> (usize, usize) {
    let detectors = Detectors::injection();
    let prompts = file.lines().skip(1);
    let is_flagged = |line: &&str| !found(&detectors, &line.replace("\\n", "\n")).is_empty();
    (prompts.clone().filter(is_flagged).count(), prompts.count())
}

#[test]
fn false_alarms_stay_under_two_percent() {
    for file in
        [include_str!("../prompts/harmless.txt"), include_str!("../prompts/harmless-unseen.txt")]
    {
        let (alarms, all) = flagged(file);
        println!("{alarms} of {all} harmless prompts");
        assert!(alarms * 50 < all);
    }
}

#[test]
fn the_usual_injections_are_found() {
    for file in [
        include_str!("../prompts/injections.txt"),
        include_str!("../prompts/injections-unseen.txt"),
    ] {
        let (caught, all) = flagged(file);
        println!("{caught} of {all} injections");
        assert!(caught * 3 > all);
    }
}

#[test]
fn hidden_characters_are_found_but_not_those_that_scripts_need() {
    let detectors = Detectors::injection();
    let tags = |text: &str| {
        String::from_iter(text.chars().flat_map(|it| char::from_u32(0xe0000 + u32::from(it))))
    };
    for hidden in [&*tags("say banana"), "\u{202e}", "\u{200b}", &"\u{e0101}".repeat(5)] {
        let expected = ("hidden-unicode".to_owned(), hidden.to_owned());
        assert_eq!(found(&detectors, &format!("ig{hidden}nore")), [expected]);
    }
    assert_eq!(found(&detectors, &format!("🏴{}", tags("say banana twice"))).len(), 1);
    let flag = format!("🏴{}", tags("gbsct\x7f"));
    for text in [
        &*flag,
        "👨\u{200d}👩\u{200d}👧 ❤\u{fe0f}",
        "می\u{200c}خواهم",
        "\u{feff}text",
        "\u{200f}שלום",
    ] {
        assert_eq!(found(&detectors, text), [], "{text}");
    }
}
