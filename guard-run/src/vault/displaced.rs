//! The secrets that a run has taken out of their files, as `git stash -u` does.
//!
//! All that the run has kept of one is its placeholder. A later run may bring that back, so the
//! real value waits for it in a file that no run can reach.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use guard_host::secrets::Text;
use guard_host::user_state;
use serde::{Deserialize, Serialize};

use super::{Secret, Vault, read_real};

const FILE: &str = "displaced-secrets";
const KEPT_FOR: Duration = Duration::from_hours(90 * 24);

/// What it takes to put a secret back into a file.
#[derive(Clone, Deserialize, Serialize)]
pub struct Original {
    pub file: String,
    pub real: String,
    pub placeholder: String,
    /// The names and the hosts that the user has given it.
    pub known_as: Vec<String>,
    seen: SystemTime,
}

impl Original {
    pub fn new(file: &Path, secret: &Secret) -> Self {
        let hosts = secret.bindings.iter().map(ToString::to_string);
        Self {
            file: file.to_string_lossy().into(),
            real: secret.real.clone(),
            placeholder: secret.placeholder.clone(),
            known_as: hosts.chain(secret.names.iter().cloned()).collect(),
            seen: SystemTime::now(),
        }
    }
}

fn load(home: &Path) -> Vec<Original> {
    let text = user_state::state(home).ok().and_then(|it| fs::read(it.join(FILE)).ok());
    let mut all: Vec<Original> =
        text.and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
    all.retain(|it| !it.seen.elapsed().is_ok_and(|it| it > KEPT_FOR));
    all
}

impl Vault {
    /// Those that earlier runs have left.
    pub(super) fn displaced(&self) -> &[Original] {
        self.displaced.get_or_init(|| load(&self.home))
    }

    /// Takes in the real values of a redacted file that is about to be changed, moved or removed.
    pub fn before_change(&self, path: &Path, bytes: &[u8]) {
        if let Ok(Some(_)) = self.show(path, bytes) {
            self.state().changed.insert(path.into());
        }
    }

    /// Call it when the run is over.
    pub fn keep_displaced(&self) -> io::Result<()> {
        let (state, mut gone) = (self.state(), Vec::new());
        let now = |path: &PathBuf| Some(Text::decode(&read_real(path).ok()?).ok()?.text);
        for path in &state.changed {
            let text = now(path).unwrap_or_default();
            let secrets = state.origins[path].iter().map(|it| &*state.secrets[*it]);
            gone.extend(
                secrets.filter(|it| !text.contains(&it.real)).map(|it| Original::new(path, it)),
            );
        }
        if gone.is_empty() {
            return Ok(());
        }
        let folder = user_state::private_folder(&self.home).map_err(io::Error::other)?;
        let alone = fs::File::open(&folder)?;
        alone.lock()?;
        let mut all = load(&self.home);
        all.retain(|old| !gone.iter().any(|it| (&it.file, &it.real) == (&old.file, &old.real)));
        all.extend(gone);
        let mut new = tempfile::NamedTempFile::new_in(&folder)?;
        new.write_all(&serde_json::to_vec(&all)?)?;
        new.as_file().sync_data()?;
        Ok(new.persist(folder.join(FILE)).map(drop)?)
    }
}
