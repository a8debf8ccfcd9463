//! Sends a request on.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::header;
use hyper::http::request::Parts;
use hyper::{HeaderMap, Response, StatusCode};
use reqwest::{Client, Url};

use super::Settings;
use crate::protocol::Problem;

const CONNECTING: Duration = Duration::from_secs(30);
/// The headers that are about one connection.
const HOP: [&str; 11] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "content-length",
    "expect",
];

/// The body of an upstream's reply.
pub type Inflow = UnsyncBoxBody<Bytes, Problem>;

/// What takes a request on, once it has been judged.
pub trait Upstream: Send + 'static {
    /// The request has no header that is about its connection.
    fn send(
        self,
        request: Parts,
        body: Bytes,
    ) -> impl Future<Output = Result<Response<Inflow>, Problem>> + Send;
}

/// An upstream at a URL, to which each request's path is appended.
#[derive(Clone)]
pub struct Remote {
    client: Client,
    base: Url,
}

impl Remote {
    /// Fails, with what to mend, if this is no URL that can be used.
    pub fn new(url: &str, settings: &Settings) -> Result<Self, String> {
        let is_fit = |url: &Url| ["http", "https"].contains(&url.scheme()) && url.has_host();
        let base = Url::parse(url).ok().filter(is_fit);
        let base = base.ok_or("the upstream must be a URL, such as https://api.anthropic.com")?;
        // It fails if the process has a provider already.
        #[expect(
            deprecated,
            reason = "it has no post-quantum key exchange, but needs no long C build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut client = Client::builder().redirect(reqwest::redirect::Policy::none());
        client =
            client.connect_timeout(CONNECTING.min(settings.timeout)).read_timeout(settings.timeout);
        if base.host_str().is_some_and(guard_text::is_loopback) {
            client = client.no_proxy();
        }
        Ok(Self { client: client.build().map_err(|error| causes(&error))?, base })
    }
}

impl Upstream for Remote {
    async fn send(self, mut request: Parts, body: Bytes) -> Result<Response<Inflow>, Problem> {
        let path = request.uri.path();
        let (mut url, root) = (self.base.clone(), self.base.path().trim_end_matches('/'));
        url.set_path(&format!("{root}{path}"));
        if url.path() != format!("{root}{path}") || !path.starts_with('/') {
            return Err(Problem(
                StatusCode::BAD_REQUEST,
                "the path must be plain, with no `..`".into(),
            ));
        }
        let query: Vec<&str> = self.base.query().into_iter().chain(request.uri.query()).collect();
        url.set_query(Some(&*query.join("&")).filter(|it| !it.is_empty()));
        request.headers.remove(header::HOST);
        let has_body = !body.is_empty() || !request.method.is_safe();
        let sent = self.client.request(request.method, url).headers(request.headers);
        // Wrapped, it is not kept for a second try, and so is freed once it is sent.
        let body = reqwest::Body::wrap(http_body_util::Full::new(body));
        let reply = if has_body { sent.body(body) } else { sent }.send().await.map_err(failure)?;
        Ok(Response::from(reply).map(|body| body.map_err(failure).boxed_unsync()))
    }
}

pub fn remove_hops(headers: &mut HeaderMap) {
    for name in HOP {
        headers.remove(name);
    }
}

/// Without the URL, which may hold a key.
fn failure(error: reqwest::Error) -> Problem {
    match error.is_timeout() {
        true => Problem(StatusCode::GATEWAY_TIMEOUT, "the upstream was silent for too long".into()),
        false => Problem::upstream(format_args!("failed: {}", causes(&error.without_url()))),
    }
}

fn causes(error: &dyn Error) -> String {
    let all = std::iter::successors(Some(error), |error| (*error).source());
    all.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
