//! What a run is given of a redacted file, and what becomes of what it writes there.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, MatchKind};
use guard_host::git::Index;
use guard_host::secrets::{Binding, Found, Role, Text, Unfit, is_distinct};
use guard_host::user_state;
use guard_rail::{Detectors, Masks, Secrets};

use super::displaced::Original;
use super::moved::Moved;
use super::{Secret, State, Vault, add_new, spliced};

const UNREADABLE: Unfit = Unfit("The list of secrets that runs have moved cannot be read.");
const NO_TEXT: &str = "it is over 32 MiB or is not text, so the real values cannot be put back";

/// A secret that is to be replaced, and whether its placeholder may keep its form.
struct Hidden(Found, bool);

/// Whether a short value stands by itself here. A long one is itself wherever it is.
pub fn stands_alone(text: &str, span: &Range<usize>) -> bool {
    let is_edge = |it: Option<char>| it.is_none_or(|it| !it.is_alphanumeric());
    span.len() >= 8
        || is_edge(text[..span.start].chars().next_back())
            && is_edge(text[span.end..].chars().next())
}

impl Vault {
    /// A file's contents with placeholders, or `None` if the run gets them as they are.
    pub fn show(&self, path: &Path, bytes: &[u8]) -> Result<Option<Vec<u8>>, Unfit> {
        self.take_in(path, bytes, true)
    }

    pub(super) fn take_in(
        &self,
        path: &Path,
        bytes: &[u8],
        is_given: bool,
    ) -> Result<Option<Vec<u8>>, Unfit> {
        let state = &mut *self.state();
        let mut index = None;
        let mut look = |state: &mut State| {
            let seen =
                Text::decode(bytes).and_then(|text| Ok((self.hidden_in(state, &text.text)?, text)));
            if seen.as_ref().is_ok_and(|it| it.0.is_empty()) {
                return Ok(None);
            }
            let index = index.get_or_insert_with(|| Index::above(path));
            if index.as_ref().is_some_and(|it| it.has_contents(bytes)) {
                return Ok(None);
            }
            let (mut hidden, text) = seen?;
            let staged =
                index.as_ref().map(|it| self.staged(state, it, path, bytes)).unwrap_or_default();
            let staged = Text::decode(&staged).map(|it| it.text).unwrap_or_default();
            hidden.retain(|it| !staged.contains(&text.text[it.0.span.clone()]));
            let add = |Hidden(found, has_form): Hidden| {
                let real = &text.text[found.span.clone()];
                let form = if has_form {
                    real.into()
                } else {
                    real.replace(|it: char| !it.is_alphanumeric(), "x")
                };
                (found.span.clone(), self.add(state, (real, &form), &found, &text.text))
            };
            let places = Vec::from_iter(hidden.into_iter().map(add));
            Ok((!places.is_empty()).then_some((places, text)))
        };
        // A new secret may be in the file a second time, where nothing marks it.
        let known = state.secrets.len();
        let mut seen = look(state)?;
        if state.secrets[known..].iter().any(|it| is_distinct(&it.real)) {
            seen = look(state)?;
        }
        let Some((places, text)) = seen else { return Ok(None) };
        for (_, index) in &places {
            state.origins.entry(path.into()).or_default().insert(*index);
            if is_given && !state.secrets[*index].was_given {
                Arc::make_mut(&mut state.secrets[*index]).was_given = true;
            }
        }
        let changes =
            places.into_iter().map(|(span, index)| (span, &*state.secrets[index].placeholder));
        Ok(Some(text.encode(&spliced(&text.text, changes))))
    }

    fn hidden_in(&self, state: &mut State, text: &str) -> Result<Vec<Hidden>, Unfit> {
        let mut found = self.finder.in_text(text, &Detectors::shared(state.detector(false)))?;
        let moved = Moved::load(&self.home).map_err(|_| UNREADABLE)?;
        let moved = moved.find(text);
        let is_moved = |span: &Range<usize>| {
            moved.iter().any(|it| it.0.start < span.end && span.start < it.0.end)
        };
        found.retain(|it| {
            let value = &text[it.span.clone()];
            let is_users = || {
                state.by_real.contains_key(value)
                    || !state.own.contains(value) && !self.is_placeholder(state, value)
            };
            let counts = is_moved(&it.span) || it.role != Role::Reference && is_users();
            let is_kept = counts && it.role == Role::Kept && !is_moved(&it.span);
            if is_kept {
                state.keep(&it.name, value);
            }
            counts && !is_kept
        });
        let mut hidden = Vec::from_iter(found.into_iter().map(|it| Hidden(it, true)));
        for (span, entry) in moved {
            let first = hidden.partition_point(|it| it.0.span.end <= span.start);
            let count = hidden[first..].partition_point(|it| it.0.span.start < span.end);
            if let [Hidden(same, _)] = &mut hidden[first..][..count]
                && same.span == span
            {
                entry.restrict(same);
                continue;
            }
            let whole = hidden[first..][..count].iter().fold(span.clone(), |all, it| {
                all.start.min(it.0.span.start)..all.end.max(it.0.span.end)
            });
            let mut unnamed = Found::named("secret");
            unnamed.span = whole.clone();
            hidden.splice(first..first + count, [Hidden(unnamed, whole == span)]);
        }
        Ok(hidden)
    }

    /// What git has staged at a path. History holds the values in that anyway.
    fn staged(&self, state: &mut State, index: &Index, path: &Path, bytes: &[u8]) -> Arc<[u8]> {
        let read = || {
            let site = guard_undo::Staging {
                index: &index.bytes,
                git_folder: &index.common,
                workspace: &self.workspace,
                private_folder: &|| user_state::private_folder(&self.home).ok(),
            };
            site.contents(path.strip_prefix(&index.top).ok()?)
        };
        let key = blake3::Hasher::new()
            .update(path.as_os_str().as_encoded_bytes())
            .update(bytes)
            .finalize();
        state.staged.entry(key).or_insert_with(|| read().unwrap_or_default().into()).clone()
    }

    /// What is to be stored for contents that come to a redacted file, if real values go into it.
    /// With `is_runs`, the run could read them, so any other secret in them is its own.
    pub fn restore(&self, path: &Path, bytes: &[u8], is_runs: bool) -> io::Result<Option<Vec<u8>>> {
        let unmasked = self.unmask(path, bytes);
        let state = &mut *self.state();
        let of_now = state.origins.get(path).into_iter().flatten();
        let of_earlier = self.displaced().iter().filter(|it| it.file == path.to_string_lossy());
        let secrets = Vec::from_iter(
            of_now.map(|it| Original::new(path, &state.secrets[*it])).chain(of_earlier.cloned()),
        );
        let text = match Text::decode(unmasked.as_deref().unwrap_or(bytes)) {
            Ok(text) => text,
            Err(_) if secrets.is_empty() => return Ok(None),
            Err(_) => return Err(io::Error::other(NO_TEXT)),
        };
        if is_runs {
            let found = self.finder.in_text(&text.text, &Detectors::secrets()).unwrap_or_default();
            state.own.extend(found.into_iter().map(|it| text.text[it.span].to_owned()));
        }
        let searcher = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(secrets.iter().map(|it| &it.placeholder));
        let searcher = searcher.map_err(io::Error::other)?;
        let places = searcher.find_iter(&text.text).map(|it| (it.range(), &secrets[it.pattern()]));
        let places = Vec::from_iter(places.filter(|it| stands_alone(&text.text, &it.0)));
        if places.is_empty() {
            return Ok(unmasked);
        }
        let restored =
            spliced(&text.text, places.iter().map(|(span, it)| (span.clone(), &*it.real)));
        self.remember_moves(&restored, &places)?;
        Ok(Some(text.encode(&restored)))
    }

    /// A later run has only the file to go by. So it is told of each secret that it would not
    /// hide there, or would know by another name or lend to another host than this run does.
    fn remember_moves(
        &self,
        restored: &str,
        places: &[(Range<usize>, &Original)],
    ) -> io::Result<()> {
        let mut moved = Moved::load(&self.home)?;
        let known = Secrets::new().knowing(
            places.iter().map(|it| ("secret", &*it.1.real)).filter(|it| is_distinct(it.1)),
        );
        // That run may or may not know the value from elsewhere.
        for detectors in [Detectors::secrets(), known.map_err(io::Error::other)?.into()] {
            let (found, mut growth) =
                (self.finder.in_text(restored, &detectors).unwrap_or_default(), 0);
            for (span, secret) in places {
                let start = span.start.wrapping_add_signed(growth);
                growth += secret.real.len() as isize - span.len() as isize;
                let there = found.get(found.partition_point(|it| it.span.start < start));
                let there = there.filter(|it| it.span == (start..start + secret.real.len()));
                let hosts = there.into_iter().flat_map(|it| &it.bindings).map(Binding::to_string);
                let labels = hosts.chain(there.map(|it| it.name.clone()));
                let barred = Vec::from_iter(labels.filter(|it| !secret.known_as.contains(it)));
                if !barred.is_empty() || there.is_none_or(|it| it.role != Role::Hidden) {
                    moved.add(&secret.real, barred);
                }
            }
        }
        moved.save()
    }

    /// Lets a file's new name take back the placeholders of its old one.
    pub fn follow_rename(&self, from: &Path, to: &Path) {
        let origins = &mut self.state().origins;
        let carried = origins.get(from).cloned().unwrap_or_default();
        origins.entry(to.into()).or_default().extend(carried);
    }

    /// Whether a gateway has masked anything.
    pub fn has_masks(&self) -> bool {
        self.masks.get().is_some_and(|it| !it.is_empty())
    }

    /// Notes which masked values a file holds, before it changes.
    pub fn note_masked(&self, path: &Path, bytes: &[u8]) {
        let values = Text::decode(bytes)
            .map(|it| self.masks().values_in(it.text.as_bytes()))
            .unwrap_or_default();
        if !values.is_empty() {
            self.state().masked.entry(path.into()).or_default().extend(values);
        }
    }

    /// Whether a masked value has been in a file.
    pub fn had_masked(&self, path: &Path) -> bool {
        self.state().masked.contains_key(path)
    }

    /// Contents with real values for the masks that came from this file, if there are any.
    pub fn unmask(&self, path: &Path, bytes: &[u8]) -> Option<Vec<u8>> {
        let (values, text) = (self.state().masked.get(path)?.clone(), Text::decode(bytes).ok()?);
        let own = |place: Range<usize>| {
            let value =
                self.masks().reveal(&text.text[place.clone()]).filter(|it| values.contains(it))?;
            Some((place, String::from_utf8(value).ok()?))
        };
        let places = Vec::from_iter(Masks::places(&text.text).filter_map(own));
        (!places.is_empty()).then(|| {
            text.encode(&spliced(&text.text, places.iter().map(|it| (it.0.clone(), &*it.1))))
        })
    }

    /// Takes in a token that a host has issued in the place of another, and returns its placeholder.
    pub fn succeed(&self, earlier: &Secret, names: &[&str], real: &str) -> String {
        let state = &mut *self.state();
        let mut found = Found::named(names[0]);
        found.bindings.clone_from(&earlier.bindings);
        let (old, new) = (state.by_real[&earlier.real], self.add(state, (real, real), &found, ""));
        let secret = Arc::make_mut(&mut state.secrets[new]);
        secret.credentials.clone_from(&earlier.credentials);
        add_new(&mut secret.names, &Vec::from_iter(names.iter().map(|it| it.to_string())));
        state.origins.values_mut().filter(|it| it.contains(&old)).for_each(|it| _ = it.insert(new));
        state.secrets[new].placeholder.clone()
    }

    /// The files that a secret has been in.
    pub fn files_of(&self, secret: &Secret) -> Vec<std::path::PathBuf> {
        let state = self.state();
        let index = state.by_real[&secret.real];
        state.origins.iter().filter(|it| it.1.contains(&index)).map(|it| it.0.clone()).collect()
    }

    /// Keeps contents that could not be stored where no run can reach them, and says where.
    pub fn rescue(&self, what: &str, bytes: &[u8]) {
        match user_state::keep_aside(&self.home, bytes) {
            Ok(file) => guard_text::say!("{what}. It is kept in {}", file.display()),
            Err(error) => guard_text::say!("{what}, and could not be kept: {error:#}"),
        }
    }
}
