//! The policy that the page edits. Its text is the only state: the form changes that, and so can you.

use std::io::ErrorKind;
use std::path::{
    Path, PathBuf, {self},
};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use guard_host::{Links, Rules, files, rails};
use guard_policy::{Document, Draft};
use guard_run::{review, trial};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Console;

const BOM: &str = "\u{feff}";

pub struct Editor {
    file: PathBuf,
    /// What a new file extends: the policy that holds while there is none.
    base: PathBuf,
    saving: Mutex<()>,
}

impl Editor {
    pub fn new(named: Option<&Path>, home: &Path) -> Result<Self> {
        let own = guard_host::own_policy(home);
        let (file, base) = match named {
            Some(name) if name.to_str().is_some_and(guard_policy::is_built_in) => {
                (own, name.into())
            }
            Some(file) => (path::absolute(file)?, "default".into()),
            None => (
                own.clone(),
                Some(guard_host::choose(None, home))
                    .filter(|it| *it != own)
                    .unwrap_or("default".into()),
            ),
        };
        Ok(Self { file, base, saving: Mutex::default() })
    }

    fn bytes(&self) -> Result<Option<Vec<u8>>> {
        match guard_host::files::read_small(&self.file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => {
                Ok(Some(bytes.with_context(|| format!("cannot read {}", self.file.display()))?))
            }
        }
    }

    /// With its `version`, which tells a later save whether the file has changed meanwhile.
    pub fn load(&self) -> Result<Value> {
        let bytes = self.bytes()?;
        Ok(json!({
            "file": self.file.to_string_lossy(), "text": self.text(&bytes)?, "version": version(&bytes),
            "profiles": Vec::from_iter(guard_policy::profiles()),
        }))
    }

    fn text(&self, bytes: &Option<Vec<u8>>) -> Result<String> {
        let Some(bytes) = bytes else {
            return Ok(format!("version: 1\nextends: [{}]\n", self.base.display()));
        };
        let text =
            guard_text::saved::decode(bytes).with_context(|| self.file.display().to_string())?;
        Ok(text.replace("\r\n", "\n"))
    }

    /// The text as it is saved.
    pub fn saved(&self) -> Result<String> {
        self.text(&self.bytes()?)
    }

    /// Those that choose the file which is edited.
    pub fn rules(&self) -> Rules {
        Rules { policy: Some(self.file.clone()), ..Rules::default() }
    }

    /// The ids of the inherited rules that the file's own replace.
    fn replaced(&self, document: &Document) -> Vec<String> {
        let own = document.replacements().iter().filter(|it| Path::new(&it.file) == self.file);
        own.map(|it| it.id.clone()).collect()
    }

    fn document(&self, text: &str, home: &Path) -> Result<Document, guard_policy::Error> {
        let layers = guard_policy::Layers { draft: Some(text), ..Default::default() };
        let document = Document::load_with(&self.file, home, &layers)?;
        rails::check(&document).map(|_| document)
    }
}

fn version(bytes: &Option<Vec<u8>>) -> Option<String> {
    bytes.as_ref().map(|it| blake3::hash(it).to_string())
}

#[derive(Deserialize)]
pub struct Text {
    text: String,
    version: Option<String>,
    /// The ids of the inherited rules that the user has agreed to replace.
    #[serde(default)]
    replacing: Vec<String>,
}

/// The file's own rules, and either its mistake or what it inherits and what is doubtful in it.
pub fn check(console: &Console, Text { text, .. }: Text) -> Result<Value> {
    let rules = Draft::new(&text).ok().map(|it| it.rules());
    Ok(match console.editor.document(&text, &console.home) {
        Ok(document) => {
            let is_own = |file: &str| Path::new(file) == console.editor.file;
            let inherited =
                Vec::from_iter(document.outlines().into_iter().filter(|it| !is_own(&it.file)));
            let trial = trial::Trial::new(&console.editor.rules(), Some(&text), false);
            let mut findings = trial.as_ref().map(review::findings).unwrap_or_default();
            findings.retain(|it| is_own(&it.file));
            let replaced =
                Vec::from_iter(document.replacements().iter().filter(|it| is_own(&it.file)));
            json!({
                "rules": rules, "in_force": document.rule_count(), "rails": document.rails().len(),
                "inherited": inherited, "findings": findings, "replaced": replaced,
            })
        }
        Err(error) => {
            let is_here = error.file().is_some_and(|it| Path::new(it) == console.editor.file);
            let (message, help) = error.words();
            let line = error.line().filter(|_| is_here);
            json!({ "rules": rules, "error": { "line": line, "message": message, "help": help, "whole": error.to_string() } })
        }
    })
}

/// Replies the file as `saved`, or else the `conflict` or the `replacing` that the user must settle first.
///
/// A file that had a byte order mark or Windows' line ends keeps them.
pub fn save(console: &Console, Text { text, version: known, replacing }: Text) -> Result<Value> {
    let editor = &console.editor;
    let document = editor.document(&text, &console.home)?;
    rails::load(&document)?;
    let (_alone, before) = (editor.saving.lock(), editor.bytes()?);
    let on_disk = editor.text(&before).unwrap_or_default();
    if version(&before) != known {
        let diff = similar::TextDiff::configure()
            .timeout(Duration::from_secs(1))
            .diff_lines(&on_disk, &text);
        return Ok(
            json!({ "conflict": { "file": editor.load()?, "patch": diff.unified_diff().to_string() } }),
        );
    }
    let already = editor.document(&on_disk, &console.home).map(|it| editor.replaced(&it));
    let (mut new, agreed) =
        (editor.replaced(&document), [already.unwrap_or_default(), replacing].concat());
    new.retain(|it| !agreed.contains(it));
    if !new.is_empty() {
        return Ok(json!({ "replacing": new }));
    }
    let is_writable = before.is_none()
        || nix::unistd::access(&editor.file, nix::unistd::AccessFlags::W_OK).is_ok();
    ensure!(is_writable, "{} is read-only", editor.file.display());
    let before = before.unwrap_or_default();
    let text =
        if before.windows(2).any(|it| it == b"\r\n") { text.replace('\n', "\r\n") } else { text };
    let text = if before.starts_with(BOM.as_bytes()) { BOM.to_owned() + &text } else { text };
    let saved = files::replace(&Links::default().real(&editor.file), text.as_bytes());
    saved.with_context(|| format!("cannot save {}", editor.file.display()))?;
    Ok(json!({ "saved": editor.load()? }))
}

#[derive(Deserialize)]
pub struct Change {
    text: String,
    /// With none, a rule is added.
    index: Option<usize>,
    /// With none, the rule is removed.
    fields: Option<Map<String, Value>>,
}

pub fn change_rule(_: &Console, Change { text, index, fields }: Change) -> Result<Value> {
    let draft = Draft::new(&text)?;
    let text = match fields {
        Some(fields) => draft.set(index, &fields),
        None => draft.remove(index.context("name the rule to remove")?),
    };
    let text = text.map_err(|error| anyhow::anyhow!("{}", error.words().0))?;
    Ok(json!({ "text": text }))
}

#[derive(Deserialize)]
pub struct Trial {
    text: String,
    kind: String,
    target: String,
    workspace: String,
    profile: Option<String>,
}

/// What would happen under the edited text, and under the saved one.
pub fn explain(
    console: &Console,
    Trial { text, kind, target, workspace, profile }: Trial,
) -> Result<Value> {
    let given = Some(workspace.trim()).filter(|it| !it.is_empty());
    let in_home = |it: &str| {
        let rest = ["~", "$HOME", "${HOME}"]
            .iter()
            .find_map(|start| Path::new(it).strip_prefix(start).ok());
        rest.map_or(it.into(), |rest| console.home.join(rest))
    };
    let rules = Rules { workspace: given.map(in_home), profile, ..console.editor.rules() };
    let judge = |text: &str| {
        let trial = trial::Trial::new(&rules, Some(text), true)?;
        let ruling = trial.line(&kind, target.trim())?;
        anyhow::Ok(json!({
            "action": ruling.action, "rule": ruling.rule, "reason": ruling.reason, "kind": ruling.kind,
            "target": ruling.target, "remark": trial.remark(&ruling),
            "workspace": trial.workspace().to_string_lossy(), "made_up": trial.is_workspace_made_up,
        }))
    };
    let saved = console.editor.saved().and_then(|it| judge(&it)).ok();
    Ok(json!({ "edited": judge(&text)?, "saved": saved }))
}
