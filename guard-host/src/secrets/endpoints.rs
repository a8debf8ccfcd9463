//! The base URLs at which the user has told agents and SDKs to find their models.

use std::ffi::OsString;
use std::path::Path;

use toml::{Table, Value};

use super::names::Name;
use super::providers::{self, Binding, Scope};
use crate::files::{read_json, read_text};

/// How the name of such a variable ends.
const ENDINGS: [&str; 5] = ["_BASE_URL", "_API_BASE", "_API_BASE_URL", "_ENDPOINT", "_API_URL"];

#[derive(Clone)]
struct Endpoint {
    site: Binding,
    /// The word of the provider whose keys go there, or else the variable that has its key.
    provider: Option<&'static str>,
    variable: Option<String>,
}

/// Those that are set.
#[derive(Clone, Default)]
pub struct Endpoints(Vec<Endpoint>);

impl Endpoints {
    /// From the environment, and from the settings and the command of the agent with this profile.
    pub fn find(
        home: &Path,
        workspace: &Path,
        profile: Option<&str>,
        command: &[OsString],
    ) -> Self {
        let mut all = Self::default();
        super::variables().iter().for_each(|(name, value)| all.add_variable(name, value));
        let folder = crate::agents::folder(profile.unwrap_or_default(), home);
        let mut project = Self::default();
        match profile {
            Some("claude") => {
                all.add_claude(&folder.join("settings.json"));
                for name in ["settings.json", "settings.local.json"] {
                    project.add_claude(&workspace.join(".claude").join(name));
                }
            }
            Some("codex") => all.add_codex(&folder, command),
            Some("opencode") => {
                for name in ["opencode.json", "opencode.jsonc"] {
                    all.add_opencode(&folder.join(name));
                    project.add_opencode(&workspace.join(name));
                }
            }
            Some("aider") => {
                all.add_aider(&home.join(".aider.conf.yml"), command);
                project.add_aider(&workspace.join(".aider.conf.yml"), &[]);
            }
            _ => {}
        }
        // A project's files may be a stranger's, so they earn a host no key.
        all.0.extend(project.0.into_iter().map(|it| Endpoint {
            provider: None,
            variable: None,
            ..it
        }));
        all
    }

    /// Their hosts.
    pub fn sites(&self) -> impl Iterator<Item = &Binding> {
        self.0.iter().map(|it| &it.site)
    }

    /// Those that are to get the key with this name, which is of this provider if that is known.
    pub(super) fn of_key(&self, name: &str, provider: Option<&str>) -> Vec<Binding> {
        let takes = |it: &&Endpoint| {
            provider.is_some() && it.provider == provider || it.variable.as_deref() == Some(name)
        };
        self.0.iter().filter(takes).map(|it| it.site.clone()).collect()
    }

    pub(super) fn add_variable(&mut self, name: &str, url: &str) {
        let name = name.to_ascii_uppercase().replace('-', "_");
        if ENDINGS.iter().any(|it| name.ends_with(it)) {
            let provider =
                providers::model_word(&Name::new(&name.replace("CODE_ASSIST", "GEMINI")));
            if provider.is_some() {
                self.add(url, provider, None);
            }
        }
    }

    fn add(&mut self, url: &str, provider: Option<&'static str>, variable: Option<&str>) {
        let site = Binding::parse(url, Scope::Model).filter(|_| url.trim().starts_with("http"));
        self.0.extend(site.map(|site| Endpoint {
            site,
            provider,
            variable: variable.map(Into::into),
        }));
    }

    fn add_claude(&mut self, file: &Path) {
        for (name, url) in read_json(file)["env"].as_object().into_iter().flatten() {
            self.add_variable(name, url.as_str().unwrap_or_default());
        }
    }

    fn add_opencode(&mut self, file: &Path) {
        for (name, provider) in read_json(file)["provider"].as_object().into_iter().flatten() {
            let option = |key| provider["options"][key].as_str().unwrap_or_default();
            let variable =
                option("apiKey").strip_prefix("{env:").and_then(|it| it.strip_suffix('}'));
            self.add(option("baseURL"), providers::model_word(&Name::new(name)), variable);
        }
    }

    fn add_aider(&mut self, file: &Path, command: &[OsString]) {
        for (key, url) in read_text(file)
            .lines()
            .filter_map(|it| it.split_once(':'))
            .filter(|it| !it.0.contains('#'))
        {
            self.add_variable(key, url.trim().trim_matches(['"', '\'']));
        }
        values(command, &["--openai-api-base"]).for_each(|url| self.add(url, Some("openai"), None));
    }

    fn add_codex(&mut self, folder: &Path, command: &[OsString]) {
        // A value that is not TOML is a string.
        let parse = |setting: &str| {
            let (key, value) = setting.split_once('=')?;
            setting.parse().or_else(|_| format!("{key}={}", Value::from(value.trim())).parse()).ok()
        };
        let flags = values(command, &["-c", "--config"]).filter_map(parse);
        let layers: Vec<Table> =
            read_text(&folder.join("config.toml")).parse().into_iter().chain(flags).collect();
        let get = |path: &[&str]| {
            layers.iter().rev().find_map(|layer| {
                path[1..].iter().try_fold(layer.get(path[0])?, |it, key| it.get(key))?.as_str()
            })
        };
        for url in ["openai_base_url", "chatgpt_base_url"].into_iter().filter_map(|key| get(&[key]))
        {
            self.add(url, Some("openai"), None);
        }
        for name in layers
            .iter()
            .filter_map(|it| it.get("model_providers")?.as_table())
            .flat_map(Table::keys)
        {
            let (url, variable) = (
                get(&["model_providers", name, "base_url"]),
                get(&["model_providers", name, "env_key"]),
            );
            let signs_in = |it: &Table| {
                it.get("model_providers")?.get(name)?.get("requires_openai_auth")?.as_bool()
            };
            let provider =
                layers.iter().rev().find_map(signs_in).is_some_and(|it| it).then_some("openai");
            self.add(url.unwrap_or_default(), provider, variable);
        }
    }
}

/// The values that a command gives these flags.
fn values<'a>(command: &'a [OsString], flags: &'a [&str]) -> impl Iterator<Item = &'a str> {
    command.windows(2).filter_map(|pair| {
        let (before, word) = (pair[0].to_str()?, pair[1].to_str()?);
        let joined = word.split_once('=').filter(|it| flags.contains(&it.0)).map(|it| it.1);
        flags.contains(&before).then_some(word).or(joined)
    })
}
