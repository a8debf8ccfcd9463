//! The secrets that a run starts with: its variables, and the policy's credentials.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use guard_host::Links;
use guard_host::secrets::{self, Found, Role, is_distinct};
use guard_policy::{Access, Exposure, Policy, SecretSource};
use guard_text::{escape_for_terminal, saved};

use super::{Vault, add_new, spliced};

/// A shorter value would turn up in replies by chance, and a longer one fits no header.
const LENGTHS: std::ops::RangeInclusive<usize> = 8..=8 << 10;

/// The variables that differ from the user's. One with no value is left out.
pub type Variables = BTreeMap<String, Option<String>>;

impl Vault {
    /// Takes in the secrets of this process's environment, and fetches the credentials.
    pub fn take_environment(&self, policy: &Policy) -> Result<Variables> {
        let (all, state) = (secrets::variables(), &mut *self.state());
        let mut hidden = vec![Vec::new(); all.len()];
        for (index, found) in self.finder.in_variables(&all) {
            let ((name, value), span) = (&all[index], found.span.clone());
            match (found.role, self.finder.exposure(name)) {
                (Role::Reference, _) | (_, Exposure::Hidden) => {}
                // Such as one that the user has copied from an earlier run.
                _ if self.is_placeholder(state, &value[span.clone()]) => {}
                (Role::Hidden, Exposure::Screened) => hidden[index].push((
                    span.clone(),
                    self.add(state, (&value[span.clone()], &value[span]), &found, ""),
                )),
                _ => state.keep(name, &value[span]),
            }
        }
        let mut changed = Variables::new();
        let mut lent = Vec::new();
        for credential in &self.credentials {
            let (id, variable) = (escape_for_terminal(credential.id()), credential.variable());
            let real = fetch(credential.source(), policy, &self.home);
            let Some(real) = real.with_context(|| format!("the credential {id}"))? else {
                continue;
            };
            let index = self.add(state, (&real, &real), &Found::named(&variable), "");
            add_new(&mut Arc::make_mut(&mut state.secrets[index]).credentials, [credential]);
            let placeholder = Some(state.secrets[index].placeholder.clone());
            let earlier = changed.insert(variable.clone(), placeholder.clone());
            ensure!(
                earlier.is_none_or(|it| it == placeholder),
                "two credentials have the variable {variable}. Give {id} another with `variable`"
            );
            lent.push(index);
        }
        for ((name, value), places) in all.iter().zip(hidden) {
            let (exposure, secrets) = (self.finder.exposure(name), &state.secrets);
            let given = spliced(
                value,
                places.into_iter().map(|(span, index)| (span, &*secrets[index].placeholder)),
            );
            let copies = secrets.iter().enumerate().filter(|(index, it)| {
                lent.contains(index) || exposure == Exposure::Screened && is_distinct(&it.real)
            });
            let given = copies.fold(given, |text, (_, it)| text.replace(&it.real, &it.placeholder));
            if exposure == Exposure::Hidden && !changed.contains_key(name) {
                state.hints.left_out.push(name.clone());
                // git stops if one of those that it is told to expect is missing.
                changed
                    .insert(name.clone(), name.starts_with("GIT_CONFIG_VALUE_").then(String::new));
            } else if given != *value {
                changed.entry(name.clone()).or_insert(Some(given));
            } else if self.finder.document.as_ref().is_some_and(|it| it.keeps(name.as_bytes()))
                && name.contains("HEADERS")
            {
                state.keep(name, value);
            }
        }
        for secret in state.secrets.iter_mut().map(Arc::make_mut) {
            (secret.is_variable, secret.was_given) = (true, true);
        }
        Ok(changed)
    }
}

/// `None` if it is in a variable that is not set. A redacted file may still have it.
fn fetch(source: &SecretSource, policy: &Policy, home: &Path) -> Result<Option<String>> {
    let in_home = |path: &str| path.strip_prefix("~/").map_or(path.into(), |rest| home.join(rest));
    let text = match source {
        SecretSource::Env(name) => match std::env::var_os(name).filter(|it| !it.is_empty()) {
            Some(value) => value.to_string_lossy().into_owned(),
            None => return Ok(None),
        },
        SecretSource::File(path) => {
            let file = Links::default().real(&in_home(path));
            let shown = escape_for_terminal(path);
            let place = policy.place(file.as_os_str().as_encoded_bytes());
            ensure!(
                place.bounds(Access::Read, false).iter().all(|it| !it.action.permits()),
                "the run could read {shown} itself. Move it, or add a rule that denies reading it"
            );
            saved::read(&file).with_context(|| format!("cannot read {shown}"))?
        }
        SecretSource::Command(words) => {
            let program = escape_for_terminal(&words[0]);
            // Not from the workspace, whose files an earlier run may have written.
            let mut command = Command::new(in_home(&words[0]));
            command.args(&words[1..]).current_dir(home).stderr(Stdio::inherit());
            let output = command.output().with_context(|| format!("cannot start {program}"))?;
            ensure!(output.status.success(), "{program} failed, with {}", output.status);
            guard_text::text(&output.stdout)
        }
    };
    let value = text.trim();
    ensure!(
        LENGTHS.contains(&value.len()) && value.bytes().all(|it| (b' '..=b'~').contains(&it)),
        "its value must be one line of {} to {} ASCII characters",
        LENGTHS.start(),
        LENGTHS.end()
    );
    Ok(Some(value.into()))
}
