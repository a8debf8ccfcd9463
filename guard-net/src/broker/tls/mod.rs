//! One connection whose TLS is ended: a handshake with each side, and HTTP between them.

mod admission;
mod exchange;
mod upstream;
mod websocket;

use std::convert::Infallible;
use std::io::Cursor;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use hyper::server::conn as server;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::AlertDescription::{BadCertificate, CertificateUnknown, UnknownCA};
use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio_rustls::LazyConfigAcceptor;

use self::exchange::Exchange;
use self::upstream::Upstream;
use crate::Interception;
use crate::broker::link::Link;

const HTTP2: &[u8] = b"h2";
const HTTP1: &[u8] = b"http/1.1";
const MAX_HEAD_BYTES: u32 = 128 << 10;
const HANDSHAKE: Duration = Duration::from_secs(30);

/// `hello` is all that the run has sent of its TLS, none of which has gone on.
pub async fn serve(
    interception: &'static Interception,
    link: Link,
    hello: Vec<u8>,
    (near, far): (TcpStream, TcpStream),
) -> Result<()> {
    let (inlet, outlet) = near.into_split();
    let near = tokio::io::join(Cursor::new(hello).chain(inlet), outlet);
    let begun = LazyConfigAcceptor::new(Acceptor::default(), near).await?;
    let offered =
        begun.client_hello().alpn().into_iter().flatten().filter(|it| [HTTP2, HTTP1].contains(it));
    let (offered, host) = (Vec::from_iter(offered.map(Vec::from)), link.site().0.to_owned());
    let fallback = offered.iter().any(|it| it == HTTP1).then_some(HTTP1);
    let (upstream, far_side) =
        match Upstream::connect(Some((interception, &host, offered)), far).await {
            Ok((upstream, far_side)) => (upstream, Some(far_side)),
            Err(error) => (Upstream::Failed(format!("{error:#}")), None),
        };
    let is_http2 = matches!(upstream, Upstream::Http2(_));
    let config =
        interception.authority.server(&host, if is_http2 { Some(HTTP2) } else { fallback })?;
    let near = tokio::time::timeout(HANDSHAKE, begun.into_stream(config)).await?.inspect_err(|error| {
        if let Some(rustls::Error::AlertReceived(UnknownCA | CertificateUnknown | BadCertificate)) = error.get_ref().and_then(|it| it.downcast_ref()) {
            link.tell(&format!("requests to {host} are read, so the run has an authority of its own. Have this program trust $SSL_CERT_FILE"));
        }
    })?;
    relay(Exchange { interception, link, upstream, has_tls: true }, near, far_side).await
}

/// For a model API or a registry that the user has named with `http://`.
pub async fn serve_plain(
    interception: &'static Interception,
    link: Link,
    (near, far): (TcpStream, TcpStream),
) -> Result<()> {
    let (upstream, far_side) = Upstream::connect(None, far).await?;
    relay(Exchange { interception, link, upstream, has_tls: false }, near, Some(far_side)).await
}

async fn relay(
    exchange: Exchange,
    near: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    far_side: Option<JoinHandle<hyper::Result<()>>>,
) -> Result<()> {
    let (is_http2, near, exchange) =
        (matches!(exchange.upstream, Upstream::Http2(_)), TokioIo::new(near), Arc::new(exchange));
    let service = hyper::service::service_fn(|request| {
        let exchange = exchange.clone();
        async move { Ok::<_, Infallible>(exchange.answer(request).await) }
    });
    // The run's connection ends when the host's does, so that the run knows to make another.
    let far_side_ends = async {
        match far_side {
            Some(task) => drop(task.await),
            None => std::future::pending().await,
        }
    };
    macro_rules! drive {
        ($connection:expr) => {{
            let mut connection = std::pin::pin!($connection);
            tokio::select! {
                done = &mut connection => return Ok(done?),
                () = far_side_ends => connection.as_mut().graceful_shutdown(),
            }
            Ok(connection.await?)
        }};
    }
    let served = async {
        match is_http2 {
            true => drive!(
                server::http2::Builder::new(TokioExecutor::new())
                    .adaptive_window(true)
                    .max_header_list_size(MAX_HEAD_BYTES)
                    .auto_date_header(false)
                    .serve_connection(near, service)
            ),
            false => drive!(
                server::http1::Builder::new()
                    .preserve_header_case(true)
                    .auto_date_header(false)
                    .serve_connection(near, service)
                    .with_upgrades()
            ),
        }
    };
    tokio::select! {
        done = served => done,
        () = exchange.link.closing() => Ok(()),
    }
}
