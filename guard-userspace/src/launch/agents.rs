//! What guard passes to particular agents, so that they work in a run.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use guard_host::files::{read_json, read_text};
use guard_host::{Source, agents, profile_of};
use guard_text::{json_line, quote};
use serde_json::{Value, json};

/// What the model is told.
const NOTICE: &str = "Your commands and file tools run under guard, which refuses some files, hosts and commands, and \
    shows secrets as placeholders that work where they are meant to. If something is refused, `guard why` gives the \
    reason: do not look for a way round it, and tell the user what you needed.";
/// The first words with which an agent starts no session.
const NO_SESSION: &str = "login logout auth mcp mcp-server plugin plugins config doctor update upgrade install \
    agents remote-control auto-mode skills hooks sandbox cloud setup-token completion extensions features debug apply help app-server --version -v -V --help -h";
/// Codex's commands that ask nothing, and use no shared server.
const CODEX_BATCH: [&str; 3] = ["exec", "e", "review"];
const CLAUDES_FILE_TOOLS: &str = "Read|Write|Edit|MultiEdit|NotebookEdit|Glob|Grep|WebFetch";

/// The variables that stop an agent updating itself, which a run may not do.
pub fn no_updates(profile: &str) -> &'static [(&'static str, &'static str)] {
    match profile {
        "claude" => &[
            ("DISABLE_AUTOUPDATER", "1"),
            ("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1"),
        ],
        "aider" => &[("AIDER_CHECK_UPDATE", "false")],
        "opencode" => &[("OPENCODE_DISABLE_AUTOUPDATE", "1")],
        _ => &[],
    }
}

/// The arguments that a command is started with. `added` are the variables that guard sets.
pub fn arguments(command: &[OsString], source: &Source, added: &[String]) -> Vec<OsString> {
    let mut agent = Agent { words: command[1..].into(), source };
    match profile_of(command[0].as_ref()).as_deref() {
        _ if agent.starts_with(&Vec::from_iter(NO_SESSION.split_ascii_whitespace())) => {}
        Some("claude") => agent.for_claude(),
        Some("codex") => agent.for_codex(added),
        Some("gemini") => agent.for_gemini(),
        _ => {}
    }
    agent.words
}

struct Agent<'a> {
    words: Vec<OsString>,
    source: &'a Source,
}

/// An agent's own sandbox needs mounts or a container engine, and the run confines it already.
impl Agent<'_> {
    fn for_claude(&mut self) {
        let given = self.take(&["--settings"]);
        let parse =
            |text: &String| serde_json::from_str(text).unwrap_or_else(|_| read_json(text.as_ref()));
        let mut settings = given.as_ref().map_or(json!({}), parse);
        if let Some(given) = given.filter(|_| !settings.is_object()) {
            // Claude Code says what is wrong with it.
            return self.add(["--settings", &given]);
        }
        // Its own tools get no more than an error's name. A hook adds the reason.
        let guard = env::current_exe().unwrap_or_default();
        let hook = json!({ "type": "command", "command": format!("{} hook claude-code", quote(&guard.to_string_lossy())) });
        let hooks = at(&mut settings, ["hooks", "PostToolUseFailure"]);
        let own = json!({ "matcher": CLAUDES_FILE_TOOLS, "hooks": [hook] });
        *hooks = hooks.as_array().into_iter().flatten().cloned().chain([own]).collect();
        *at(&mut settings, ["sandbox", "enabled"]) = false.into();
        settings["disableDeepLinkRegistration"] = "disable".into();
        self.add(["--settings", &settings.to_string()]);
        if !self.has(&["--append-system-prompt-file"]) {
            let prompt = self
                .take(&["--append-system-prompt"])
                .map_or(NOTICE.into(), |it| format!("{it}\n\n{NOTICE}"));
            self.add(["--append-system-prompt", &prompt]);
        }
    }

    fn for_codex(&mut self, added: &[String]) {
        let folder = agents::folder("codex", self.source.home());
        let settings: Value =
            toml::from_str(&read_text(&folder.join("config.toml"))).unwrap_or_default();
        let (is_batch, workspace, mut keys) =
            (self.starts_with(&CODEX_BATCH), self.source.workspace(), Vec::new());
        // Whoever asks for read-only means it, and is told by Codex that its sandbox cannot start.
        if !self.has(&[
            "read-only",
            "danger-full-access",
            "--dangerously-bypass-approvals",
            "--yolo",
        ]) {
            self.take(&["--sandbox", "-s"]);
            self.words.retain(|it| it != "--full-auto");
            keys.push("sandbox_mode=\"danger-full-access\"".into());
        }
        let history =
            self.source.repository().and_then(|it| it.folder.as_deref()).and_then(Path::parent);
        let is_known = history
            .into_iter()
            .chain([workspace])
            .any(|it| settings["projects"].get(&*it.to_string_lossy()).is_some());
        if !is_known && !is_batch && !self.has(&["trust_level"]) {
            keys.push(format!(
                "projects={{{}={{trust_level=\"trusted\"}}}}",
                json_line(&workspace.to_string_lossy())
            ));
        }
        if !self.has(&["developer_instructions"]) {
            let own = settings["developer_instructions"]
                .as_str()
                .map_or(NOTICE.into(), |it| format!("{it}\n\n{NOTICE}"));
            keys.push(format!("developer_instructions={}", json_line(&own)));
        }
        // It passes a server only the variables that are listed.
        let servers = settings["mcp_servers"].as_object().into_iter().flatten();
        for (name, server) in
            servers.filter(|it| it.1["command"].is_string() && !it.0.contains('.'))
        {
            let listed =
                server["env_vars"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let all = Vec::from_iter(listed.chain(added.iter().map(String::as_str)));
            keys.push(format!("mcp_servers.{name}.env_vars={}", json_line(&all)));
        }
        // Its shared server would work outside the run.
        if !is_batch && !self.has(&["--no-daemon"]) {
            self.add(["--no-daemon"]);
        }
        // Where it has -c both before and after a subcommand, it heeds only the latter.
        let last = self.words[..self.end()]
            .windows(2)
            .rposition(|it| it[0] == "-c" || it[0] == "--config");
        let place = last.map_or(self.end(), |it| it + 2);
        self.words.splice(place..place, keys.into_iter().flat_map(|it| ["-c".into(), it.into()]));
    }

    fn for_gemini(&mut self) {
        self.words.retain(|it| it != "-s" && it != "--sandbox");
        if !self.has(&["--sandbox=", "--no-sandbox"]) {
            self.add(["--sandbox=false"]);
        }
        // It would keep the answer in a file that is closed to a run.
        let known = read_json(&self.source.home().join(".gemini/trustedFolders.json"));
        let is_settled = self
            .source
            .workspace()
            .ancestors()
            .any(|it| known.get(&*it.to_string_lossy()).is_some());
        if !is_settled
            && env::var_os("GEMINI_CLI_TRUST_WORKSPACE").is_none()
            && !self.has(&["--skip-trust"])
        {
            self.add(["--skip-trust"]);
        }
    }

    fn add<const N: usize>(&mut self, words: [&str; N]) {
        self.words.splice(self.end()..self.end(), words.map(Into::into));
    }

    /// Where its flags end.
    fn end(&self) -> usize {
        self.words.iter().position(|it| it == "--").unwrap_or(self.words.len())
    }

    /// Removes a flag, and returns its value.
    fn take(&mut self, names: &[&str]) -> Option<String> {
        let name_of = |word: &OsString| word.to_string_lossy().split('=').next().map(String::from);
        let mut flags = self.words.iter().take_while(|it| *it != "--");
        let at = flags.position(|it| name_of(it).is_some_and(|it| names.contains(&&*it)))?;
        let joined = self.words[at].to_string_lossy().split_once('=').map(|it| it.1.to_owned());
        let value =
            joined.clone().or_else(|| Some(self.words.get(at + 1)?.to_string_lossy().into()))?;
        self.words.drain(at..=at + usize::from(joined.is_none()));
        Some(value)
    }

    /// Whether an argument that is no prompt holds one of these.
    fn has(&self, texts: &[&str]) -> bool {
        let words = self.words.iter().map(|it| it.to_string_lossy());
        words
            .filter(|it| it.starts_with('-') || it.contains('=') || !it.contains(' '))
            .any(|word| texts.iter().any(|it| word.contains(it)))
    }

    fn starts_with(&self, words: &[&str]) -> bool {
        let mut rest = &self.words[..];
        while let [flag, _, after @ ..] = rest
            && ["-c", "--config", "-m", "--model", "--profile"].iter().any(|it| flag == it)
        {
            rest = after;
        }
        rest.first().is_some_and(|word| words.iter().any(|it| word == it))
    }
}

/// The value under two keys of an object, which is made if need be.
fn at<'a>(object: &'a mut Value, [outer, inner]: [&str; 2]) -> &'a mut Value {
    if !object[outer].is_object() {
        object[outer] = json!({});
    }
    &mut object[outer][inner]
}
