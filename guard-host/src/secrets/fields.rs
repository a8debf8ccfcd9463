//! The named values in a file of settings. Its contents tell its format, so that no new name for
//! the file changes what is found in it.

use std::ops::Range;

use guard_rail::json::{Json, Node};

use super::lines;
use super::names::Name;
use super::providers::{self, Binding, Scope};

/// How far among an element's children or ancestors one is looked for.
const MAX_PARTS: usize = 64;

/// A value with a name.
#[derive(Default)]
pub struct Field {
    pub name: String,
    pub span: Range<usize>,
    /// The value as a program reads it, if it is written with escapes.
    pub unescaped: Option<String>,
    /// The hosts that the file says it is for.
    pub bindings: Vec<Binding>,
    /// The word of the provider whose account it signs in to.
    pub subscription: Option<&'static str>,
    /// Whether the format says that it is a secret.
    pub is_login: bool,
    /// Whether it is in a file that a program keeps, among many values that are no settings.
    pub is_data: bool,
    /// Whether it is handed to a program whose hosts are not known.
    pub is_kept: bool,
}

/// In the order of their places.
pub fn of(text: &str) -> Vec<Field> {
    let body = text.trim_start_matches('\u{feff}');
    let mut fields = json(body)
        .or_else(|| maven(body))
        .or_else(|| netrc(body))
        .unwrap_or_else(|| lines::fields(body));
    let mark = text.len() - body.len();
    fields.iter_mut().for_each(|it| it.span = it.span.start + mark..it.span.end + mark);
    fields
}

fn json(text: &str) -> Option<Vec<Field>> {
    let (json, mut fields) = (Json::parse(text).ok()?, Vec::new());
    json.root().is_object().then(|| add_object(json.root(), "", false, &mut fields))?;
    Some(fields)
}

fn add_object(object: Node, own_name: &str, is_kept: bool, fields: &mut Vec<Field>) {
    let is_account = ["refreshToken", "refresh_token", "refresh", "accessToken", "access_token"]
        .iter()
        .any(|it| object.get(it).is_some());
    let subscription = match own_name {
        _ if !is_account => None,
        "claudeAiOauth" | "anthropic" => Some("anthropic"),
        "tokens" | "openai" => Some("openai"),
        "" if object.get("expiry_date").is_some() => Some("gemini"),
        _ => None,
    };
    // An MCP server's login names the server, and who renews it.
    let issuer = object.get("discoveryState").map(|it| it.word("authorizationServerUrl"));
    let urls = [object.word("serverUrl")]
        .into_iter()
        .chain(issuer)
        .filter(|it| is_account && it.starts_with("https://"));
    let bindings = Vec::from_iter(urls.filter_map(|it| Binding::parse(&it, Scope::Any)));
    // opencode keeps a login for each of many providers.
    let is_providers = ["api", "oauth", "wellknown"].contains(&&*object.word("type"));
    let is_unknown = is_providers
        && subscription.is_none()
        && (is_account || providers::model_word(&Name::new(own_name)).is_none());
    for (key, value) in object.entries() {
        let key = key.text().unwrap_or_default();
        let is_kept = is_kept
            || is_unknown
            || key == "mcpServers"
            || !bindings.is_empty() && key == "clientSecret";
        for value in [value].into_iter().chain(value.items()) {
            if value.is_object() {
                add_object(value, &key, is_kept, fields);
            } else if let Some(plain) = value.text() {
                let is_login = is_providers && ["key", "access", "refresh"].contains(&&*key)
                    || is_account && Name::new(&key).is_sure();
                fields.push(Field {
                    name: match &*key {
                        "primaryApiKey" => "ANTHROPIC_API_KEY".into(),
                        "key" if is_providers => format!("{own_name}_api_key"),
                        _ => key.to_string(),
                    },
                    span: value.span().start + 1..value.span().end - 1,
                    unescaped: value.raw().contains('\\').then(|| plain.into()),
                    bindings: bindings.clone(),
                    subscription,
                    is_login,
                    is_data: own_name != "env",
                    is_kept,
                });
            }
        }
    }
}

/// A server's login is for the mirror or the repository that has its id.
fn maven(text: &str) -> Option<Vec<Field>> {
    fn child<'a>(node: roxmltree::Node<'a, '_>, name: &str) -> Option<&'a str> {
        node.children().take(MAX_PARTS).find(|it| it.has_tag_name(name))?.text().map(str::trim)
    }
    let document =
        text.trim_start().starts_with('<').then(|| roxmltree::Document::parse(text).ok())??;
    let urls = document.descendants().filter_map(|it| Some((child(it, "id")?, child(it, "url")?)));
    let urls = std::collections::HashMap::<_, _>::from_iter(
        urls.filter(|it| it.1.starts_with("https://")),
    );
    let field = |value: roxmltree::Node| {
        let (element, raw) = (value.parent()?, &text[value.range()]);
        let server = value.ancestors().take(MAX_PARTS).find(|it| it.has_tag_name("server"));
        let url = server.and_then(|it| urls.get(child(it, "id")?));
        let start = value.range().start + raw.len() - raw.trim_start().len();
        let name = element.tag_name().name();
        Some(Field {
            name: if name == "value" { child(element.parent()?, "name")? } else { name }.into(),
            span: start..start + raw.trim().len(),
            unescaped: value.text().map(str::trim).filter(|it| *it != raw.trim()).map(Into::into),
            bindings: Vec::from_iter(url.and_then(|it| Binding::parse(it, Scope::Registry))),
            is_kept: value.ancestors().take(MAX_PARTS).any(|it| it.has_tag_name("proxy")),
            ..Field::default()
        })
    };
    Some(
        document
            .descendants()
            .filter(|it| it.is_text())
            .filter_map(field)
            .filter(|it| !it.span.is_empty())
            .collect(),
    )
}

fn netrc(text: &str) -> Option<Vec<Field>> {
    let first = text.lines().map(str::trim).find(|it| !it.is_empty() && !it.starts_with('#'))?;
    ["machine", "default"].contains(&first.split_whitespace().next()?).then_some(())?;
    let (mut fields, mut host, mut before, mut rest) = (Vec::new(), None, "", text.trim_start());
    while !rest.is_empty() {
        let closed = rest.strip_prefix('"').and_then(|it| {
            it.split_once(['"', '\n']).filter(|word| it[word.0.len()..].starts_with('"'))
        });
        let word = closed.map(|it| it.0).or_else(|| rest.split_whitespace().next())?;
        let start = lines::offset(text, word);
        match before {
            "machine" => host = Binding::parse(word, Scope::Any),
            "default" => host = None,
            "password" | "account" => fields.push(Field {
                name: host
                    .as_ref()
                    .map_or("password".into(), |it: &Binding| format!("password for {}", it.host)),
                span: start..start + word.len(),
                bindings: host.clone().map(Binding::with_family).unwrap_or_default(),
                is_login: word != "x-oauth-basic",
                ..Field::default()
            }),
            _ => {}
        }
        before =
            if ["machine", "login", "password", "account"].contains(&before) { "" } else { word };
        rest = text[start + word.len() + usize::from(closed.is_some())..].trim_start();
    }
    Some(fields)
}
