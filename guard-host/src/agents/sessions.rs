//! The folders in which an agent keeps the transcripts and the memory of one project.

use std::env;
use std::path::{Path, PathBuf};

use nix::unistd::getuid;

use crate::files::{read_json, read_text};

/// Claude Code cuts a longer name, and adds a hash.
const LONGEST_NAME: usize = 200;
const WORKTREE: &str = "--claude-worktrees-";

/// `projects` are the folders that stand for the project. Those that are returned need not exist.
pub fn own(profile: &str, home: &Path, projects: &[PathBuf]) -> Vec<PathBuf> {
    match profile {
        "claude" => {
            let places = claude_places(home);
            let named = projects
                .iter()
                .flat_map(|it| places.each_ref().map(|place| place.join(claude_name(it))));
            let present =
                places.iter().flat_map(|it| it.read_dir()).flatten().flatten().map(|it| it.path());
            named.chain(present.filter(|it| is_claudes_own(it, home, projects))).collect()
        }
        "gemini" => {
            let folder = super::folder(profile, home);
            let names = projects.iter().filter_map(|it| gemini_name(&folder, it));
            names
                .flat_map(|name| ["tmp", "history"].map(|it| folder.join(it).join(&name)))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Whether a folder is one of those that Claude Code names after the project, with more added.
pub fn is_claudes_own(folder: &Path, home: &Path, projects: &[PathBuf]) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let fits = |project: &PathBuf| {
        let own = claude_name(project);
        name.strip_prefix(&own)
            .is_some_and(|rest| rest.starts_with(WORKTREE) || own.len() == LONGEST_NAME)
    };
    projects.iter().any(fits) && claude_places(home).iter().any(|it| folder.parent() == Some(it))
}

fn claude_places(home: &Path) -> [PathBuf; 2] {
    let folder = crate::Links::default().real(&super::folder("claude", home).join("projects"));
    [folder, format!("/tmp/claude-{}", getuid()).into()]
}

fn claude_name(project: &Path) -> String {
    let plain =
        |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    project.to_string_lossy().encode_utf16().map(plain).take(LONGEST_NAME).collect()
}

/// Gemini CLI gives a new project its folder's name, with a number if that is taken.
fn gemini_name(folder: &Path, project: &Path) -> Option<String> {
    let known = &read_json(&folder.join("projects.json"))["projects"];
    let last = project.file_name()?.to_string_lossy().to_lowercase();
    let words = last.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let plain = Some(Vec::from_iter(words).join("-"))
        .filter(|it| !it.is_empty())
        .unwrap_or("project".into());
    let own = known[&*project.to_string_lossy()]
        .as_str()
        .filter(|it| !it.contains(['/', '.']) && !it.is_empty());
    let numbered = (1..100).map(|number| format!("{plain}-{number}"));
    // A run can write the list, but not another project's marker.
    let is_free = |name: &String| {
        let place = folder.join("tmp").join(name);
        !place.exists() || Path::new(read_text(&place.join(".project_root")).trim()) == project
    };
    own.map(String::from).into_iter().chain([plain.clone()]).chain(numbered).find(is_free)
}

/// The folders by which an agent may know the project: where it starts, and the repository's.
pub fn projects(workspace: &Path, git_folder: Option<&Path>) -> Vec<PathBuf> {
    let top = git_folder.filter(|it| it.ends_with(".git")).and_then(Path::parent);
    let mut all = Vec::from_iter(
        env::current_dir().into_iter().chain([workspace.into()]).chain(top.map(Into::into)),
    );
    all.dedup();
    all
}
