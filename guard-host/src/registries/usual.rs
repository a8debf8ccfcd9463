//! The registry that a tool uses when it is told of none, as its own installation has it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use memchr::memmem;

use crate::find_program;

/// For each tool that is one file: its name, and what comes just before its registry's host.
const IN_PROGRAMS: [(&str, &str); 3] = [
    ("cargo", "sparse+https://"),
    ("uv", "index (by default: <https://"),
    ("uvx", "index (by default: <https://"),
];
const NPM: [&str; 2] = [
    "node_modules/@npmcli/config/lib/definitions/definitions.js",
    "@npmcli/config/lib/definitions/definitions.js",
];
const PIP: &str = "pip/_internal/models/index.py";
const MAX_PROGRAM_BYTES: u64 = 256 << 20;

/// Whether a run cannot change a file.
pub type IsTrusted<'a> = &'a dyn Fn(&Path) -> bool;

/// Those of the npm, pip and Go on the `PATH`. Other tools for these languages share them.
pub fn of_installed_tools(home: &Path, is_trusted: IsTrusted) -> Vec<String> {
    let above = |name: &str| {
        let real = find_program(name.as_ref()).and_then(|it| it.canonicalize().ok());
        Vec::from_iter(
            real.iter().flat_map(|it| it.ancestors().skip(1).take(3)).map(Path::to_owned),
        )
    };
    let within =
        |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|it| it.path());
    let npm = above("npm").into_iter().flat_map(|folder| NPM.map(|it| folder.join(it)));
    let prefixes = ["python3", "pip", "pip3"]
        .into_iter()
        .flat_map(above)
        .chain(["/usr".into(), "/usr/local".into()]);
    let pythons =
        prefixes.chain(within(home.join(".pyenv/versions"))).flat_map(|it| within(it.join("lib")));
    let pip = pythons
        .filter(|it| {
            it.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python3"))
        })
        .flat_map(|folder| ["site-packages", "dist-packages"].map(|it| folder.join(it).join(PIP)));
    let go = above("go")
        .into_iter()
        .flat_map(|folder| ["go.env", "go/go.env"].map(|it| folder.join(it)));
    let first = |files: Vec<PathBuf>| {
        files
            .into_iter()
            .find(|it| it.is_file() && is_trusted(it))
            .map(|it| crate::files::read_text(&it))
            .unwrap_or_default()
    };
    let [npm, pip, go] = [npm.collect(), pip.collect(), go.collect()].map(first);
    let pip = pip.split_once("\nPyPI = ").and_then(|it| it.1.split(')').next()).unwrap_or_default();
    let found = [
        after(
            npm.split_once("new Definition('registry'").unwrap_or_default().1.as_bytes(),
            "https://",
        )
        .next(),
        after(pip.as_bytes(), "https://").next(),
        after(pip.as_bytes(), "domain=\"").next(),
        after(go.as_bytes(), "\nGOPROXY=https://").next(),
        after(go.as_bytes(), "\nGOSUMDB=").next(),
    ];
    found.into_iter().flatten().collect()
}

/// That of a program, if it is such a tool. Its help may name others too, less often.
pub fn of_program(program: &Path, is_trusted: IsTrusted) -> Option<String> {
    let (_, marker) = IN_PROGRAMS.into_iter().find(|it| program.ends_with(it.0))?;
    (is_trusted(program) && program.metadata().ok()?.len() <= MAX_PROGRAM_BYTES).then_some(())?;
    let mut counts = BTreeMap::<_, usize>::new();
    after(&std::fs::read(program).ok()?, marker).for_each(|it| *counts.entry(it).or_default() += 1);
    counts.into_iter().max_by_key(|it| it.1).map(|it| it.0)
}

/// The hosts that follow a marker, each as `HOST:443`.
fn after<'a>(text: &'a [u8], marker: &'a str) -> impl Iterator<Item = String> + 'a {
    memmem::find_iter(text, marker).filter_map(move |at| {
        let rest = &text[at + marker.len()..];
        let length = rest.iter().position(|it| {
            !it.is_ascii_lowercase() && !it.is_ascii_digit() && !b".-".contains(it)
        })?;
        let host = str::from_utf8(&rest[..length])
            .ok()
            .filter(|it| it.contains('.') && b"/,\"'\n".contains(&rest[length]))?;
        Some(format!("{host}:443"))
    })
}
