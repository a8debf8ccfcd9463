//! Follows the README and the guides, and checks the links of the whole manual.
//!
//! A page's `console` blocks are one session in a shell. A block whose first line is a comment with
//! a path is a file that the reader writes.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::harness::{Case, User, Way, case};

const PAGES: [(&str, &str); 4] = [
    ("readme", include_str!("../../../README.md")),
    ("first_ten_minutes", include_str!("../../../docs/guides/first-ten-minutes.md")),
    ("recipes", include_str!("../../../docs/guides/recipes.md")),
    ("troubleshooting", include_str!("../../../docs/guides/troubleshooting.md")),
];

/// What differs from one reader to the next: ids, times, and the counts of the default policy.
fn steady(text: &str) -> String {
    let varying = r"\b[0-9a-f]{12}\b|\d{4}-\d\d-\d\d \d\d:\d\d|took \w+|\d+ rules";
    Regex::new(varying).unwrap().replace_all(text, "*").into()
}

fn reader() -> User {
    let mut user = User::new();
    user.project = user.home.join("shop");
    user.set_way(Way::Standalone).forget_daemons().set("GUARD_ENGINE", "auto");
    user.write(user.home.join(".local/state/guard/mask-key"), "the same for every reader");
    user.write(".env", "SMTP_PASSWORD=correct-horse-battery\n");
    user.write("src/cart.py", "SHIPPING = 1\n");
    user.write("notes.md", "Call the supplier.\n");
    user.write("../data/prices.csv", "tea,3.50\n");
    user.write("../.ssh/id_ed25519", "private\n");
    user
}

fn follow(page: &str) {
    let (user, mut script, mut expected) = (reader(), "exec 2>&1\n".to_owned(), String::new());
    for block in page.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        if let Some(path) = text.lines().next().and_then(|it| it.strip_prefix("# ~/")) {
            script += &format!("mkdir -p $(dirname ~/{path}); cat > ~/{path} <<'END'\n{text}END\n");
        } else if language == "console" {
            for line in text.lines().filter(|it| it.starts_with("$ ")) {
                script += &format!("cat <<'END'\n{line}\nEND\n{}\n", &line[2..]);
            }
            expected += text;
        }
    }
    let seen = user.bare(&script).out.replace(user.home.to_str().unwrap(), "/home/dev");
    assert!(!expected.is_empty() && steady(&seen) == steady(&expected), "the reader sees\n{seen}");
}

fn pages_in(folder: &Path) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    all.filter(|it| it.extension().is_some_and(|it| it == "md")).collect()
}

fn every_link_leads_somewhere() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let link = Regex::new(r"\]\(([^)#: ]*)(?:#([^)]*))?\)").unwrap();
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
    };
    let mut broken = Vec::new();
    for page in
        ["", "docs", "docs/guides", "docs/reference"].iter().flat_map(|it| pages_in(&top.join(it)))
    {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has = |wanted: &str| {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|it| it.starts_with('#') && anchor(it) == wanted)
            };
            if !target.exists() || found.get(2).is_some_and(|it| !has(it.as_str())) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

pub fn cases() -> Vec<Case> {
    let followed = PAGES.map(|(name, page)| case(name, || follow(page)));
    followed
        .into_iter()
        .chain([case("every_link_leads_somewhere", every_link_leads_somewhere)])
        .collect()
}
