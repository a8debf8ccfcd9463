//! What the MCP servers in the user's own settings need in order to start.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::authority::destination;
use crate::files::{read_json, read_text};

/// A folder with one of these is a program, with its libraries.
const MANIFESTS: [&str; 4] = ["package.json", "pyproject.toml", "pyvenv.cfg", "requirements.txt"];
const SCRIPTS: [&str; 9] = ["js", "mjs", "cjs", "ts", "py", "sh", "rb", "php", "jar"];
/// How far above a script its manifest is looked for.
const DEPTH: usize = 3;

#[derive(Default)]
pub struct Servers {
    /// Their programs.
    pub paths: Vec<PathBuf>,
    /// Each as `HOST:PORT`.
    pub hosts: Vec<String>,
}

impl Servers {
    /// A project's own list counts for nothing, since it may be a stranger's.
    pub fn find(profile: &str, home: &Path, projects: &[PathBuf]) -> Self {
        let (folder, mut found) = (super::folder(profile, home), Self::default());
        let mut add = |list: &Value| {
            list.as_object().into_iter().flatten().for_each(|it| found.add(it.1, home))
        };
        match profile {
            "claude" => {
                let is_moved = folder != home.join(".claude");
                let text = read_text(&if is_moved { &folder } else { home }.join(".claude.json"));
                // The file is often large, and seldom has a server.
                let has_any = ["\"command\"", "\"url\""].iter().any(|it| text.contains(it));
                let all: Value =
                    has_any.then(|| serde_json::from_str(&text).ok()).flatten().unwrap_or_default();
                add(&all["mcpServers"]);
                projects
                    .iter()
                    .for_each(|it| add(&all["projects"][&*it.to_string_lossy()]["mcpServers"]));
            }
            "codex" => add(&toml::from_str::<Value>(&read_text(&folder.join("config.toml")))
                .unwrap_or_default()["mcp_servers"]),
            "gemini" => add(&read_json(&folder.join("settings.json"))["mcpServers"]),
            "opencode" => ["opencode.json", "opencode.jsonc"]
                .iter()
                .for_each(|it| add(&read_json(&folder.join(it))["mcp"])),
            _ => {}
        }
        found
    }

    fn add(&mut self, server: &Value, home: &Path) {
        self.hosts
            .extend(["url", "httpUrl"].iter().filter_map(|it| destination(server[it].as_str()?)));
        let listed = ["command", "args"].into_iter().flat_map(|it| server[it].as_array()).flatten();
        let words = [&server["command"]].into_iter().chain(listed).filter_map(Value::as_str);
        let has_manifest = |it: &&Path| {
            !home.starts_with(it) && MANIFESTS.iter().any(|name| it.join(name).exists())
        };
        let folder = server["cwd"].as_str().map(Path::new).filter(has_manifest);
        self.paths.extend(folder.map(Into::into));
        for (index, word) in words.enumerate() {
            // As `mcp-remote` takes it.
            self.hosts.extend(destination(word).filter(|_| word.starts_with("https://")));
            let in_home = ["~/", "${HOME}/", "$HOME/"].iter().find_map(|it| word.strip_prefix(it));
            let path = in_home.map_or(word.into(), |it| home.join(it));
            let is_script =
                path.extension().is_some_and(|it| SCRIPTS.iter().any(|known| it == *known));
            if path.is_absolute() && path.is_file() && (index == 0 || is_script) {
                let package = path.ancestors().skip(1).take(DEPTH).find(has_manifest);
                let is_own = |it: &&Path| {
                    it.parent().and_then(Path::parent).is_some_and(|it| it.starts_with(home))
                        && !it.ends_with("bin")
                };
                self.paths.push(package.or(path.parent().filter(is_own)).unwrap_or(&path).into());
            } else if path.is_absolute()
                && has_manifest(&&*path)
                && server["command"].as_str().is_some_and(|it| it.ends_with("uv"))
            {
                self.paths.push(path);
            }
        }
    }
}
