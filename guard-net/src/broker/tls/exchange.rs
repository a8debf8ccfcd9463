//! One request and its reply, on a connection whose requests are read.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use bytes::Bytes;
use guard_gateway::{Inflow, Problem};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode};
use tokio::net::TcpStream;

use super::admission::Admitted;
use super::upstream::{Upload, Upstream};
use super::websocket;
use crate::broker::link::Link;
use crate::http::downloads::Downloads;
use crate::http::renewal::{self, Grant};
use crate::http::scope::{ELSEWHERE, Need, Operation};
use crate::http::swap::{Swapped, Swaps};
use crate::http::{Interception, logins};

/// Of a request that is read whole, and of its reply.
const MAX_REQUEST_BYTES: usize = 4 << 20;
const MAX_REPLY_BYTES: usize = 64 << 20;
/// With these, a code host says that it wants a login.
const WANTS_LOGIN: [u16; 4] = [401, 403, 404, 429];
const SIGNS_IN: &str = "The run wants to sign in anew. Its requests would then go to that account.";
const UNREADABLE: &str =
    "The gateway cannot read gRPC. Have the SDK use REST, or pass --no-gateway.";

type Reply = Response<UnsyncBoxBody<Bytes, anyhow::Error>>;

pub struct Exchange {
    pub interception: &'static Interception,
    pub link: Link,
    pub upstream: Upstream,
    /// If not, it is to a model API or a registry that the user has named so.
    pub has_tls: bool,
}

/// Why the run gets guard's own reply.
enum Stop {
    /// With the line that tells of it.
    Refused(String),
    Failed(anyhow::Error),
}

impl From<String> for Stop {
    fn from(line: String) -> Self {
        Self::Refused(line)
    }
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

fn boxed(
    reply: Response<impl Body<Data = Bytes, Error: Into<anyhow::Error>> + Send + 'static>,
) -> Reply {
    reply.map(|body| body.map_err(Into::into).boxed_unsync())
}

async fn whole(
    body: impl Body<Error: std::error::Error + Send + Sync + 'static>,
    limit: usize,
) -> Result<Bytes> {
    Ok(Limited::new(body, limit).collect().await.map_err(|it| anyhow!(it))?.to_bytes())
}

impl Exchange {
    pub async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Reply {
        let (host, port) = self.link.site();
        let accepted = request.headers().get(header::ACCEPT).and_then(|it| it.to_str().ok());
        let wants_json = accepted.is_some_and(|it| it.contains("json"));
        let (status, line) = match self.clone().route(request).await {
            Ok(reply) => return reply,
            Err(Stop::Refused(line)) => (StatusCode::FORBIDDEN, line),
            Err(Stop::Failed(error)) => {
                (StatusCode::BAD_GATEWAY, format!("guard: cannot use {host}:{port}: {error:#}"))
            }
        };
        // These are the keys whose text gh and npm show.
        let (kind, text) = match wants_json {
            true => (
                "application/json",
                serde_json::json!({ "message": line, "error": line }).to_string(),
            ),
            false => ("text/plain; charset=utf-8", line),
        };
        let mut reply = boxed(Response::new(Full::from(text + "\n")));
        *reply.status_mut() = status;
        reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
        reply.headers_mut().extend(
            status
                .is_server_error()
                .then_some((header::CONNECTION, HeaderValue::from_static("close"))),
        );
        reply
    }

    async fn route(self: Arc<Self>, mut request: Request<Incoming>) -> Result<Reply, Stop> {
        let (near, (mut head, body)) = (hyper::upgrade::on(&mut request), request.into_parts());
        let (admitted, host) = (self.admit(&mut head)?, self.link.site().0);
        let Admitted { line, swaps, need, .. } = &admitted;
        let consent = if let Need::Consent(reason) = need { Some(*reason) } else { None };
        if *need == Need::GraphQl {
            return self.graphql(head, whole(body, MAX_REQUEST_BYTES).await?, &admitted).await;
        } else if head.method == Method::POST
            && self.has_tls
            && renewal::may_be_at(head.uri.path(), &admitted.lent)
        {
            return self.renew(head, whole(body, MAX_REQUEST_BYTES).await?, admitted).await;
        }
        let is_allowed_by_rule = self.judge(&admitted, consent).await?;
        if *need == Need::AnonymousTry && !is_allowed_by_rule {
            let (mut anonymous, can_repeat) = (head.clone(), body.is_end_stream());
            logins::remove(&mut anonymous.headers);
            let reply = self.send(anonymous, Either::Left(body), swaps).await?;
            if !can_repeat || !WANTS_LOGIN.contains(&reply.status().as_u16()) {
                return Ok(boxed(reply));
            }
            let _ = whole(reply.into_body(), MAX_REQUEST_BYTES).await;
            self.judge(&admitted, Some(ELSEWHERE)).await?;
            self.interception.scopes.approve(host, &head);
            return Ok(boxed(self.send(head, Either::Right(Full::default()), swaps).await?));
        } else if consent.is_some() {
            self.interception.scopes.approve(host, &head);
        }
        // A request with no body has nothing for a model, unless it fetches a response or opens a WebSocket.
        let is_for_model = !body.is_end_stream()
            || head.uri.path().contains("/responses")
            || head.headers.contains_key(header::UPGRADE);
        let mut reply = match self.link.models().filter(|_| is_for_model) {
            Some(_)
                if head
                    .headers
                    .get(header::CONTENT_TYPE)
                    .is_some_and(|it| it.as_bytes().starts_with(b"application/grpc")) =>
            {
                return Err(self.link.refuse_request(line, UNREADABLE).into());
            }
            Some(models) => {
                let gateway =
                    tokio::task::block_in_place(|| models.gateway(&self.link.broker.run))?;
                boxed(
                    gateway
                        .answer(
                            Request::from_parts(head, body),
                            ToModel(self.clone(), swaps.clone()),
                        )
                        .await,
                )
            }
            None if let Some(registry) = self.link.registry() => {
                self.fetch(head, body, swaps, registry).await?
            }
            None => boxed(self.send(head, Either::Left(body), swaps).await?),
        };
        if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&reply.status()) {
            self.link.hint(admitted.logins.iter().map(String::as_str));
        } else if reply.status() == StatusCode::SWITCHING_PROTOCOLS {
            let far = hyper::upgrade::on(&mut reply);
            tokio::spawn(
                async move { websocket::relay(&self.link, near, far, admitted.swaps).await },
            );
        }
        Ok(reply)
    }

    /// A request to a registry, whose reply may name another host.
    async fn fetch(
        self: &Arc<Self>,
        mut head: Parts,
        body: Incoming,
        swaps: &Swaps,
        (downloads, site): (&'static Downloads, String),
    ) -> Result<Reply> {
        // An index is searched in no other compression.
        let accepted = head.headers.get_mut(header::ACCEPT_ENCODING);
        accepted
            .into_iter()
            .filter(|it| it.to_str().is_ok_and(|it| it.contains("gzip")))
            .for_each(|it| *it = HeaderValue::from_static("gzip"));
        let is_get = [Method::GET, Method::HEAD].contains(&head.method);
        let reply = self.send(head, Either::Left(body), swaps).await?;
        let tap = is_get
            .then(|| downloads.observe(&self.link.broker.run, &site, reply.headers()))
            .flatten();
        let copy = move |frame: hyper::body::Frame<Bytes>| {
            tap.iter().zip(frame.data_ref()).for_each(|(tap, bytes)| downloads.add(tap, bytes));
            frame
        };
        Ok(boxed(reply.map(|body| body.map_frame(copy))))
    }

    async fn graphql(
        self: &Arc<Self>,
        head: Parts,
        body: Bytes,
        admitted: &Admitted,
    ) -> Result<Reply, Stop> {
        let (scopes, operation) = (&self.interception.scopes, Operation::read(&body));
        self.judge(
            admitted,
            operation.as_ref().map_or_else(|it| Some(*it), |it| scopes.objection(it)),
        )
        .await?;
        let body = operation.as_ref().map_or(body, |it| it.body.clone().into());
        let (head, reply) = self.send_whole(head, body, &admitted.swaps).await?.into_parts();
        let reply = whole(reply, MAX_REPLY_BYTES).await?;
        operation.iter().for_each(|it| scopes.learn(self.link.site().0, it, &reply));
        Ok(boxed(Response::from_parts(head, Full::new(reply))))
    }

    async fn renew(
        self: Arc<Self>,
        head: Parts,
        body: Bytes,
        admitted: Admitted,
    ) -> Result<Reply, Stop> {
        let grant = Grant::read(&body, &admitted.lent);
        self.judge(&admitted, grant.as_ref().filter(|it| it.is_new).map(|_| SIGNS_IN)).await?;
        let Some(grant) = grant else {
            return Ok(boxed(self.send_whole(head, body, &admitted.swaps).await?));
        };
        // It goes on if the run hangs up, and the run's end waits for it.
        let unfinished = self.link.broker.uploads.subscribe();
        let work = async move {
            let _unfinished = unfinished;
            let mut head = head;
            head.headers.remove(header::CONTENT_LENGTH);
            let request = Request::from_parts(
                head,
                Upload::new(Either::Right(grant.body.clone().into()), self.clone()),
            );
            let (mut head, reply) = self.transmit(request).await?.into_parts();
            let mut reply = whole(reply, MAX_REQUEST_BYTES).await?;
            if head.headers.remove(header::CONTENT_ENCODING).is_some_and(|it| it != "identity") {
                ensure!(
                    head.status.is_success(),
                    "its reply is compressed, and so could hide a credential"
                );
                reply = renewal::unzipped(&reply, MAX_REQUEST_BYTES);
            }
            if head.status.is_success() {
                reply =
                    tokio::task::block_in_place(|| grant.conclude(&self.link.broker.run, &reply))?
                        .into();
            }
            let mut swaps = admitted.swaps;
            let reply = [swaps.push(reply), swaps.finish()].concat();
            head.headers = head
                .headers
                .remove(header::CONTENT_TYPE)
                .map(|it| (header::CONTENT_TYPE, it))
                .into_iter()
                .collect();
            anyhow::Ok(boxed(Response::from_parts(head, Full::from(reply))))
        };
        Ok(tokio::spawn(work).await.map_err(anyhow::Error::from)??)
    }

    async fn send_whole(
        self: &Arc<Self>,
        mut head: Parts,
        body: Bytes,
        swaps: &Swaps,
    ) -> Result<Response<Swapped>> {
        head.headers.remove(header::CONTENT_LENGTH);
        head.headers.remove(header::TRANSFER_ENCODING);
        self.send(head, Either::Right(body.into()), swaps).await
    }

    /// The reply has placeholders for the real values.
    async fn send(
        self: &Arc<Self>,
        head: Parts,
        body: Either<Incoming, Full<Bytes>>,
        swaps: &Swaps,
    ) -> Result<Response<Swapped>> {
        let mut reply =
            self.transmit(Request::from_parts(head, Upload::new(body, self.clone()))).await?;
        let is_coded =
            |name, plain: &str| reply.headers().get_all(name).iter().any(|it| it != plain);
        if !swaps.is_empty() {
            ensure!(
                reply.body().is_end_stream()
                    || !is_coded(header::CONTENT_ENCODING, "identity")
                        && !is_coded(header::TRANSFER_ENCODING, "chunked"),
                "its reply is compressed, and so could hide a credential"
            );
            reply.headers_mut().remove(header::SET_COOKIE);
            reply.extensions_mut().remove::<hyper::ext::ReasonPhrase>();
            swaps.in_headers(reply.headers_mut());
        }
        Ok(reply.map(|body| Swapped::new(body, swaps.clone())))
    }

    async fn transmit(&self, request: Request<Upload>) -> Result<Response<Incoming>> {
        // A host does not wait for as long as a person may take to answer.
        let Some((protocol, address)) = self.upstream.closed().await.zip(self.link.address())
        else {
            return self.upstream.send(request).await;
        };
        let (far, host) = (TcpStream::connect(address).await?, self.link.site().0);
        self.check_peer().map_err(|it| anyhow!(it))?;
        let tls = self.has_tls.then(|| (self.interception, host, vec![protocol.into()]));
        Upstream::connect(tls, far).await?.0.send(request).await
    }
}

/// The gateway's way to the host.
struct ToModel(Arc<Exchange>, Swaps);

impl guard_gateway::Upstream for ToModel {
    async fn send(self, head: Parts, body: Bytes) -> Result<Response<Inflow>, Problem> {
        let failed =
            |error: &dyn std::fmt::Display| Problem::upstream(format_args!("failed: {error:#}"));
        let reply = self.0.send_whole(head, body, &self.1).await.map_err(|it| failed(&it))?;
        Ok(reply.map(|body| body.map_err(move |it| failed(&it)).boxed_unsync()))
    }
}
