//! Finds the secrets in a text of settings: by name, by place and by format.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use guard_policy::{Document, Exposure};
use guard_rail::Detectors;
use guard_text::is_loopback;

use super::endpoints::Endpoints;
use super::fields::{self, Field};
use super::lines::{is_in_name, offset};
use super::names::{self, Name};
use super::providers::{self, Binding, Scope};
use super::text::Unfit;
use super::urls;

const MAX_SECRETS: usize = 10_000;
/// In a program's data, a shorter value needs a name that leaves no doubt.
const SHORTEST_IN_DATA: usize = 16;

/// What a run is to get for a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// A placeholder.
    #[default]
    Hidden,
    /// The value itself, though the model is not to see it.
    Kept,
    /// It is no secret, but names the variable that has the login for its hosts.
    Reference,
}

/// A secret in a text.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// In bytes.
    pub span: Range<usize>,
    /// That of its setting, or else its kind.
    pub name: String,
    /// What a run gets for it.
    pub role: Role,
    /// The hosts that may be sent it.
    pub bindings: Vec<Binding>,
    /// What a program sends for it, if it is written with escapes.
    pub unescaped: Option<String>,
    kind: Option<String>,
}

impl Found {
    /// One of which only the name is known.
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// Knows what a policy keeps, and what the user has said of hosts.
#[derive(Clone, Default)]
pub struct Finder {
    /// Its `env` says which names are kept.
    pub document: Option<Document>,
    /// Where the keys of models go.
    pub endpoints: Endpoints,
    /// The hosts of the secrets with these names.
    pub named: Vec<(String, Binding)>,
}

impl Finder {
    /// In the order of their places, with no overlap.
    ///
    /// # Errors
    ///
    /// If there are too many.
    pub fn in_text(&self, text: &str, detectors: &Detectors) -> Result<Vec<Found>, Unfit> {
        let found = self.find(text, &fields::of(text), detectors, true);
        if found.len() > MAX_SECRETS { Err(Unfit::CROWDED) } else { Ok(found) }
    }

    /// Each with the index of its variable, within whose value its span is.
    pub fn in_variables(&self, all: &[(impl AsRef<str>, impl AsRef<str>)]) -> Vec<(usize, Found)> {
        let (mut text, mut fields) = (String::new(), Vec::new());
        for (name, value) in all {
            let span = text.len()..text.len() + value.as_ref().len();
            fields.push(Field { name: name.as_ref().into(), span, ..Field::default() });
            text.extend([value.as_ref(), "\n\0\n"]);
        }
        let within = |it: Found| {
            let index = fields.partition_point(|field| field.span.end < it.span.start);
            let Range { start, end } = fields.get(index)?.span;
            let span = it.span.start.max(start) - start..it.span.end.min(end).checked_sub(start)?;
            (!span.is_empty()).then_some((index, Found { span, ..it }))
        };
        self.find(&text, &fields, &Detectors::secrets(), false)
            .into_iter()
            .filter_map(within)
            .collect()
    }

    fn find(
        &self,
        text: &str,
        fields: &[Field],
        detectors: &Detectors,
        is_file: bool,
    ) -> Vec<Found> {
        let at = |part: &str| Found {
            span: offset(text, part)..offset(text, part) + part.len(),
            ..Found::default()
        };
        let mut found = Vec::from_iter(urls::logins(text).map(|login| {
            Found {
                name: format!("password for {}", login.host),
                role: if login.is_local() { Role::Kept } else { Role::Hidden },
                bindings: Binding::parse(login.host, Scope::Any)
                    .filter(|_| login.is_https)
                    .map(Binding::with_family)
                    .unwrap_or_default(),
                unescaped: Some(
                    percent_encoding::percent_decode_str(login.secret).decode_utf8_lossy().into(),
                ),
                ..at(login.secret)
            }
        }));
        found.extend(
            fields
                .iter()
                .filter_map(|field| of_field(field, &text[field.span.clone()], is_file))
                .map(at),
        );
        // A file may hold nothing but its secret.
        let is_word = |it: &&str| {
            it.len() >= 8
                && it.contains(|it: char| it.is_ascii_digit())
                && it.trim_end_matches('=').chars().all(|it| is_in_name(it) || "+/".contains(it))
        };
        found.extend(Some(text.trim()).filter(|it| is_file && is_word(it)).map(at));
        found.extend(inner_assignments(text).into_iter().map(at));
        found.extend(detectors.find(text.as_bytes()).into_iter().map(|it| Found {
            span: text.floor_char_boundary(it.span.start)..text.ceil_char_boundary(it.span.end),
            kind: Some(it.kind.into()),
            ..Found::default()
        }));
        let mut found = merged(found);
        if found.is_empty() || found.len() > MAX_SECRETS {
            return found;
        }

        let values = HashMap::from_iter(
            fields.iter().map(|it| (it.name.to_ascii_uppercase(), &text[it.span.clone()])),
        );
        let mut endpoints = self.endpoints.clone();
        values
            .iter()
            .filter(|_| is_file)
            .for_each(|(name, value)| endpoints.add_variable(name, value));
        let unnamed = Field::default();
        for secret in &mut found {
            let field = fields.get(fields.partition_point(|it| it.span.end < secret.span.end));
            let field = field.filter(|it| it.span.start <= secret.span.start).unwrap_or(&unnamed);
            self.bind(secret, field, &endpoints);
            if self.keeps(secret, field, &text[field.span.clone()], &values) {
                secret.role = Role::Kept;
            }
            if let Some(name) = names::reference(&text[secret.span.clone()]) {
                (secret.name, secret.role) = (name.into(), Role::Reference);
            }
        }
        // The database is given the same password that its client has.
        let kept = found.iter().filter(|it| it.role == Role::Kept).map(|it| &text[it.span.clone()]);
        let kept = HashSet::<_>::from_iter(kept);
        found
            .iter_mut()
            .filter(|it| kept.contains(&text[it.span.clone()]))
            .for_each(|it| it.role = Role::Kept);
        found
    }

    /// Gives a secret its name and its hosts. What a file says comes before a token's format, which
    /// a provider's own servers share with those that others run.
    fn bind(&self, secret: &mut Found, field: &Field, endpoints: &Endpoints) {
        let (name, kind) = (Name::new(&field.name), secret.kind.as_deref().unwrap_or_default());
        let is_whole = secret.span == field.span;
        if !field.name.is_empty() || secret.name.is_empty() {
            secret.name = if field.name.is_empty() { kind } else { &field.name }.into();
        }
        if field.name.is_empty() {
            // A line that is only a URL is one of git's.
            secret.bindings.iter_mut().for_each(|it| it.scope = Scope::Code);
        } else if is_whole {
            secret.unescaped.clone_from(&field.unescaped);
        }
        secret.bindings.extend(field.bindings.iter().cloned());
        secret
            .bindings
            .extend(self.named.iter().filter(|it| it.0 == field.name).map(|it| it.1.clone()));
        if !secret.bindings.is_empty() || name.has("enterprise") {
            return;
        }
        let by_name = providers::model_word(&name)
            .filter(|_| is_whole && (name.has("key") || name.has("token")));
        let by_format = providers::of_kind(kind);
        let subscription =
            field.subscription.or((kind == "anthropic-oauth-token").then_some("anthropic"));
        let provider = subscription.or(by_name);
        secret.bindings = endpoints.of_key(&field.name, provider);
        secret.bindings.extend(match (subscription, by_name) {
            (Some(word), _) => providers::of_subscription(word),
            _ if !by_format.is_empty() => by_format,
            _ if !secret.bindings.is_empty() || !is_whole => Vec::new(),
            (_, Some(word)) => providers::of_model(word),
            _ => providers::of_code_host(&name),
        });
    }

    fn keeps(
        &self,
        secret: &Found,
        field: &Field,
        value: &str,
        values: &HashMap<String, &str>,
    ) -> bool {
        let is_named = |it: &Document| it.keeps(field.name.as_bytes());
        let is_here = |host: &str| is_loopback(host) || host.starts_with('/');
        let has_local_host = names::hosts_of_database(&field.name)
            .iter()
            .any(|it| values.get(it).is_some_and(|it| is_here(it)));
        // A connection string, such as `Server=localhost,1433;Password=…`.
        let mut parts = value[..value.floor_char_boundary(1024)]
            .split([';', ' ', '?', '&'])
            .filter_map(|it| it.split_once('='));
        let names_local_host = parts.any(|(key, host)| {
            ["host", "server", "source"].iter().any(|it| key.eq_ignore_ascii_case(it))
                && host.split([',', ':', '\\']).next().is_some_and(is_here)
        });
        let is_local_url = value.starts_with("jdbc:")
            && ["//localhost", "//127.0.0.1"]
                .iter()
                .any(|it| value.split_once(it).is_some_and(|it| it.1.starts_with([':', '/', ';'])));
        let name = Name::new(&field.name);
        field.is_kept
            || self.document.as_ref().is_some_and(is_named)
            || has_local_host
            || names_local_host
            || is_local_url
            || !field.bindings.is_empty() && field.bindings.iter().all(|it| is_loopback(&it.host))
            // A proxy is of no use without its password.
            || name.has("proxy") && secret.span != field.span
            || name.is_public() && secret.bindings.is_empty()
    }

    /// What the policy says of a variable.
    pub fn exposure(&self, name: &str) -> Exposure {
        self.document.as_ref().map_or(Exposure::Screened, |it| it.exposure(name.as_bytes()))
    }
}

fn of_field<'a>(field: &Field, value: &'a str, is_file: bool) -> Option<&'a str> {
    let name = Name::new(&field.name);
    if field.is_login
        || !field.bindings.is_empty() && name.is_telling() && names::reference(value).is_some()
    {
        Some(value).filter(|it| !it.is_empty())
    } else if field.is_data {
        let is_sure = name.is_sure()
            || value.len() >= SHORTEST_IN_DATA && name.has("api") && !value.contains(' ');
        by_name(&name, value).filter(|_| is_sure)
    } else {
        by_name(&name, value).or((is_file && name.hides(value)).then_some(value))
    }
}

/// The part of a value that its name marks.
fn by_name<'a>(name: &Name, value: &'a str) -> Option<&'a str> {
    if value
        .split_once("://")
        .is_some_and(|it| it.0.chars().all(|it| is_in_name(it) || "+:".contains(it)))
    {
        return (name.is_sure() || name.has("webhook"))
            .then(|| urls::private_part(value, name.has("webhook")))?;
    }
    let bare = ["Bearer ", "Basic ", "Token "]
        .iter()
        .find_map(|it| value.strip_prefix(it))
        .unwrap_or(value);
    name.marks(bare).then_some(bare)
}

/// Such as those in an alias, a query or a connection string.
fn inner_assignments(text: &str) -> Vec<&str> {
    let (mut found, mut done) = (Vec::new(), 0);
    for (at, _) in text.match_indices('=').filter(|it| !text[it.0..].starts_with("==")) {
        let Some(before) = text.get(done..at) else { continue };
        let (before, name) = before.split_at(before.trim_end_matches(is_in_name).len());
        let name = Name::new(name);
        if !name.is_telling() || before.ends_with("alias ") {
            continue;
        }
        let rest = &text[at + 1..];
        let value = match rest.chars().next() {
            Some(quote @ ('"' | '\'')) => rest[1..].split([quote, '\n']).next(),
            _ => rest.split(|it: char| it.is_whitespace() || "\"';&,\\<".contains(it)).next(),
        };
        let value = value.unwrap_or(&rest[..0]);
        done = offset(text, value) + value.len();
        found.extend(by_name(&name, value));
    }
    found
}

/// Joins those that overlap. What is known of one holds only for exactly its span.
fn merged(mut all: Vec<Found>) -> Vec<Found> {
    all.sort_by_key(|it| (it.span.start, std::cmp::Reverse(it.span.end)));
    all.dedup_by(|next, kept| {
        let overlaps = next.span.start < kept.span.end;
        if next.span == kept.span {
            kept.kind = kept.kind.take().or(next.kind.take());
        } else if overlaps && next.span.end > kept.span.end {
            *kept = Found { span: kept.span.start..next.span.end, ..Found::default() };
        }
        overlaps
    });
    all
}
