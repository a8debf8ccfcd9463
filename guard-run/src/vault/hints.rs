//! Says which secret a run lacked, and how to lend it.

use std::collections::BTreeSet;

use guard_host::secrets::is_distinct;
use guard_policy::SecretSource;
use guard_text::{escape_for_terminal, quote, words_of};

use super::{Secret, Vault};
use crate::redact::clip;

const MAX_HINTS: usize = 10;
/// These are in the names of many hosts and many secrets.
const COMMON_WORDS: [&str; 12] =
    ["api", "app", "auth", "key", "token", "secret", "dev", "test", "com", "net", "org", "www"];

#[derive(Default)]
pub struct Told {
    /// The variables that the policy hides by name.
    pub left_out: Vec<String>,
    /// The secrets whose real values the run has tried to send to its model.
    pub exposed: BTreeSet<usize>,
    /// Each with the secret's name and the host.
    hints: Vec<(String, (String, String))>,
}

fn shown(name: &str) -> String {
    escape_for_terminal(&clip(name.as_bytes(), 100)).into_owned()
}

impl Secret {
    /// AWS's keys sign a request, and are not in it.
    fn only_signs(&self) -> bool {
        self.names.iter().any(|it| it.starts_with("AWS_") && it.contains("ACCESS_KEY"))
    }

    fn ways_to_lend(&self, site: &str) -> String {
        let name = shown(&self.names[0]);
        match name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') {
            _ if self.only_signs() => "It is signed with and never sent, so it cannot be lent. For the real values: --keep-env 'AWS_*'".into(),
            true => format!("To lend it: --lend {name}={site}, or `credentials` in a policy. For the real value: --keep-env {name}"),
            false => format!("To lend it, name it under `credentials` in a policy. For the real value: --keep-env {}", quote(&name)),
        }
    }
}

impl Vault {
    /// The line for a request to a host, if one of these texts has a placeholder that is not lent there.
    pub fn hint_for_request<'a>(
        &self,
        (host, port): (&str, u16),
        texts: impl Iterator<Item = &'a str> + Clone,
    ) -> Option<String> {
        self.hint((host, port), |it| {
            is_distinct(&it.placeholder_login)
                && texts.clone().any(|text| text.contains(&it.placeholder_login))
        })
    }

    /// Where requests cannot be seen: the line for a secret that has no host, and is named like this one.
    pub fn hint_for_host(&self, (host, port): (&str, u16)) -> Option<String> {
        let labels = Vec::from_iter(
            host.split(['.', '-']).map(|it| if it == "amazonaws" { "aws" } else { it }),
        );
        let is_telling = |word: &String| {
            word.len() > 2 && !COMMON_WORDS.contains(&&**word) && labels.contains(&&**word)
        };
        self.hint((host, port), |it| !it.is_lent() && words_of(&it.names[0]).iter().any(is_telling))
    }

    fn hint(&self, (host, port): (&str, u16), fits: impl Fn(&Secret) -> bool) -> Option<String> {
        let state = &mut *self.state();
        let secret =
            state.secrets.iter().find(|it| it.was_given && !it.is_for(host, port) && fits(it))?;
        let site = if port == 443 { host.into() } else { format!("{host}:{port}") };
        let line = format!(
            "{} is a placeholder in this run, and is not lent to {site}. {}",
            shown(&secret.names[0]),
            secret.ways_to_lend(&site)
        );
        if state.hints.hints.len() < MAX_HINTS && state.hints.hints.iter().all(|it| it.0 != line) {
            state.hints.hints.push((line.clone(), (shown(&secret.names[0]), site)));
        }
        Some(line)
    }

    /// The secrets that were of no use on a host, each as its name and that host.
    pub fn unlent(&self) -> Vec<(String, String)> {
        self.state().hints.hints.iter().map(|it| it.1.clone()).collect()
    }

    /// The lines with which a run ends. A run is puzzling if it has failed for no known reason.
    pub fn sum_up(&self, is_puzzling: bool) -> Vec<String> {
        let state = self.state();
        let list = |names: &mut dyn Iterator<Item = &String>| {
            let names = Vec::from_iter(BTreeSet::from_iter(names.map(|it| shown(it))));
            (!names.is_empty()).then(|| clip(names.join(", ").as_bytes(), 400))
        };
        let mut lines = Vec::from_iter(state.hints.hints.iter().map(|it| it.0.clone()));
        let exposed = list(&mut state.hints.exposed.iter().map(|it| &state.secrets[*it].names[0]));
        lines.extend(exposed.map(|it| format!("this run found the real value of {it} where no rule redacts it. It was masked from the model")));
        for credential in self
            .credentials
            .iter()
            .filter(|own| !state.secrets.iter().any(|it| it.credentials.contains(own)))
        {
            if let SecretSource::Env(name) = credential.source() {
                lines.push(format!(
                    "the credential {} was not lent, since {name} is not set",
                    shown(credential.id())
                ));
            }
        }
        if is_puzzling {
            let unlent = Vec::from_iter(
                state
                    .secrets
                    .iter()
                    .filter(|it| it.was_given && !it.is_lent() && state.hints.hints.is_empty()),
            );
            let names = list(&mut unlent.iter().map(|it| &it.names[0]));
            lines.extend(names.map(|it| {
                format!(
                    "this run had placeholders with no known host: {it}. {}",
                    unlent[0].ways_to_lend("HOST")
                )
            }));
            let names = list(&mut state.hints.left_out.iter());
            lines.extend(names.map(|it| {
                format!(
                    "these variables were left out: {it}. To pass one on: --keep-env {}",
                    shown(&state.hints.left_out[0])
                )
            }));
        }
        lines
    }
}
