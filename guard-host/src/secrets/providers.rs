//! The hosts that a secret belongs to, by its provider's format or its usual name.

use std::fmt;

use super::names::Name;
use crate::authority::{is_same_host, split_authority};

const HTTPS: u16 = 443;

/// What a login is lent for on a host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// Every request.
    #[default]
    Any,
    /// Every request, and the host is a model API.
    Model,
    /// Work on the workspace's remotes.
    Code,
    /// Downloads.
    Registry,
}

/// A host that may be sent a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    /// A name or an address. In a provider's, `*` stands for part of one label.
    pub host: String,
    /// Its port.
    pub port: u16,
    /// What for.
    pub scope: Scope,
}

impl Binding {
    /// From a URL, or from a host with or without a port.
    pub fn parse(text: &str, scope: Scope) -> Option<Self> {
        let (scheme, rest) = text.trim().split_once("//").unwrap_or(("", text.trim()));
        let authority = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
        let (host, port) = split_authority(authority)?;
        Some(Self { host, port: port.unwrap_or(if scheme == "http:" { 80 } else { HTTPS }), scope })
    }

    /// Whether it is this host, on any port.
    pub fn names(&self, host: &str) -> bool {
        fits(&self.host, host) || is_same_host(&self.host, host)
    }

    /// Whether it is this host and port.
    pub fn holds(&self, host: &str, port: u16) -> bool {
        self.port == port && self.names(host)
    }

    /// As a rule's `connect` has it.
    pub fn destination(&self) -> String {
        match self.host.contains(':') {
            true => format!("[{}]:{}", self.host, self.port),
            false => self.to_string(),
        }
    }

    /// With the other hosts of the same service.
    pub(super) fn with_family(self) -> Vec<Self> {
        let family = CODE_HOSTS
            .iter()
            .find(|it| self.port == HTTPS && it.hosts.split(' ').any(|it| it == self.host));
        family.map_or(vec![self], |it| it.bindings(Scope::Code))
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

fn fits(pattern: &str, host: &str) -> bool {
    let Some((start, end)) = pattern.split_once('*') else { return pattern == host };
    host.strip_prefix(start).and_then(|it| it.strip_suffix(end)).is_some_and(|it| !it.contains('.'))
}

struct Provider {
    /// In the names of its variables.
    words: &'static str,
    /// How the kinds of its tokens start.
    kinds: &'static str,
    hosts: &'static str,
}

impl Provider {
    fn bindings(&self, scope: Scope) -> Vec<Binding> {
        bindings(self.hosts, scope)
    }

    fn is_in(&self, name: &Name) -> bool {
        self.words.split_ascii_whitespace().any(|it| name.has(it))
    }
}

fn bindings(hosts: &str, scope: Scope) -> Vec<Binding> {
    hosts
        .split_ascii_whitespace()
        .map(|it| Binding { host: it.into(), port: HTTPS, scope })
        .collect()
}

macro_rules! providers {
    ($($words:literal $kinds:literal $hosts:literal,)*) => {
        &[$(Provider { words: $words, kinds: $kinds, hosts: $hosts },)*]
    };
}

/// The first whose word a name has is its provider.
const MODEL_APIS: &[Provider] = providers! {
    "azure" "" "",
    "foundry" "" "*.services.ai.azure.com",
    "bedrock" "bedrock-" "bedrock-runtime.*.amazonaws.com bedrock.*.amazonaws.com",
    "openrouter" "openrouter-" "openrouter.ai",
    "anthropic claude" "anthropic-" "api.anthropic.com",
    "openai codex" "openai-" "api.openai.com",
    "gemini generative" "gemini-" "generativelanguage.googleapis.com aiplatform.googleapis.com",
    "deepseek" "deepseek-" "api.deepseek.com",
    "groq" "groq-" "api.groq.com",
    "mistral" "mistral-" "api.mistral.ai codestral.mistral.ai",
    "xai" "xai-" "api.x.ai",
    "together togetherai" "together-" "api.together.xyz api.together.ai",
    "cohere" "cohere-" "api.cohere.com api.cohere.ai",
    "fireworks" "fireworks-" "api.fireworks.ai",
    "cerebras" "cerebras-" "api.cerebras.ai",
    "perplexity" "perplexity-" "api.perplexity.ai",
    "moonshot" "" "api.moonshot.ai api.moonshot.cn",
    "opencode" "" "opencode.ai",
};

/// Model APIs that take no key of their own.
const OTHER_MODEL_APIS: &str = "chatgpt.com cloudcode-pa.googleapis.com *-aiplatform.googleapis.com \
    *.openai.azure.com *.cognitiveservices.azure.com api.githubcopilot.com api.*.githubcopilot.com";

const CODE_HOSTS: &[Provider] = providers! {
    "github gh" "github-" "github.com api.github.com uploads.github.com",
    "gitlab" "gitlab-personal" "gitlab.com",
    "bitbucket" "bitbucket-app" "bitbucket.org api.bitbucket.org",
    "codeberg" "" "codeberg.org",
};

const SERVICES: &[Provider] = providers! {
    "" "stripe-" "api.stripe.com files.stripe.com",
    "" "slack-bot slack-user slack-app" "slack.com",
    "" "sendgrid-" "api.sendgrid.com",
    "" "resend-" "api.resend.com",
    "" "brevo-key" "api.brevo.com",
    "" "notion-" "api.notion.com",
    "" "linear-" "api.linear.app",
    "" "airtable-" "api.airtable.com",
    "" "hubspot-" "api.hubapi.com",
    "" "postman-key" "api.getpostman.com",
    "" "vercel-token" "api.vercel.com",
    "" "netlify-" "api.netlify.com",
    "" "render-" "api.render.com",
    "" "heroku-" "api.heroku.com",
    "" "digitalocean-personal" "api.digitalocean.com",
    "" "supabase-personal" "api.supabase.com",
    "" "replicate-" "api.replicate.com",
    "" "elevenlabs-" "api.elevenlabs.io",
    "" "voyage-" "api.voyageai.com",
    "" "tavily-" "api.tavily.com",
    "" "firecrawl-" "api.firecrawl.dev",
    "" "langsmith-" "api.smith.langchain.com",
};

/// Agents' accounts: the provider's word, its model APIs, and the other hosts that take the login.
const SUBSCRIPTIONS: [(&str, &str, &str); 3] = [
    (
        "anthropic",
        "api.anthropic.com",
        "claude.ai platform.claude.com console.anthropic.com mcp-proxy.anthropic.com",
    ),
    ("openai", "chatgpt.com api.openai.com", "auth.openai.com"),
    ("gemini", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com www.googleapis.com"),
];

/// Whether a host is one of the well-known model APIs.
pub fn is_model_api(host: &str) -> bool {
    let all = MODEL_APIS.iter().map(|it| it.hosts).chain([OTHER_MODEL_APIS]);
    all.flat_map(str::split_ascii_whitespace).any(|it| fits(it, host))
}

/// By the kind that the detector gives a token.
pub(super) fn of_kind(kind: &str) -> Vec<Binding> {
    let classes = [(MODEL_APIS, Scope::Model), (CODE_HOSTS, Scope::Code), (SERVICES, Scope::Any)];
    let find = |(all, scope): (&[Provider], Scope)| {
        let issues =
            |it: &&Provider| it.kinds.split_ascii_whitespace().any(|it| kind.starts_with(it));
        Some(all.iter().find(issues)?.bindings(scope))
    };
    classes.into_iter().find_map(find).unwrap_or_default()
}

/// The word of the model provider that a name speaks of.
pub(super) fn model_word(name: &Name) -> Option<&'static str> {
    let is_googles = name.has("google") && name.has("api") && !name.has("maps");
    let provider =
        MODEL_APIS.iter().find(|it| it.is_in(name) || is_googles && it.words.starts_with("gemini"));
    provider?.words.split(' ').next()
}

/// The usual hosts of the model provider with this word.
pub(super) fn of_model(word: &str) -> Vec<Binding> {
    MODEL_APIS
        .iter()
        .filter(|it| it.words.starts_with(word))
        .flat_map(|it| it.bindings(Scope::Model))
        .collect()
}

/// Those of a code host whose token has this name.
pub(super) fn of_code_host(name: &Name) -> Vec<Binding> {
    let named =
        CODE_HOSTS.iter().find(|it| it.is_in(name) && (name.has("token") || name.has("pat")));
    named.map(|it| it.bindings(Scope::Code)).unwrap_or_default()
}

/// Those of an account with the provider that has this word.
pub(super) fn of_subscription(word: &str) -> Vec<Binding> {
    let own = SUBSCRIPTIONS.iter().filter(|it| it.0 == word);
    own.flat_map(|it| [bindings(it.1, Scope::Model), bindings(it.2, Scope::Any)].concat()).collect()
}
