//! Carries a connection's bytes both ways. An idle one holds no buffer.

use std::io;
use std::os::fd::AsFd;

use nix::fcntl::{FcntlArg, OFlag, SpliceFFlags, fcntl, splice};
use nix::sys::socket::{Shutdown, setsockopt, shutdown, sockopt};
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use super::link::Link;
use super::tls;
use crate::inspect::{Inspector, Line};

const BUFFER_BYTES: usize = 32 << 10;
const LAST_WORDS: std::time::Duration = std::time::Duration::from_millis(100);
const PIPE_BYTES: usize = 1 << 20;
/// Large pipes count against a limit that all the user's processes share.
static PIPES: Semaphore = Semaphore::const_new(8);

/// Why the bytes that the run sends are carried no further.
enum Stop {
    Failed,
    /// The run has been told why.
    Refused,
    /// TLS is to be ended. These are its first bytes.
    Intercept(Vec<u8>),
}

impl<E: Into<io::Error>> From<E> for Stop {
    fn from(_: E) -> Self {
        Self::Failed
    }
}

/// Makes closing a stream reset it, so that the run does not take a failure for an end.
pub fn abort(stream: &TcpStream) {
    let _ = setsockopt(stream, sockopt::Linger, &libc::linger { l_onoff: 1, l_linger: 0 });
}

pub async fn run(
    mut link: Link,
    near: TcpStream,
    far: TcpStream,
    uploading: tokio::sync::watch::Receiver<()>,
) {
    let _ = (near.set_nodelay(true), far.set_nodelay(true));
    let mut first = [0];
    if let Some(interception) = link.broker.interception.as_ref().filter(|_| link.may_be_plain())
        && near.peek(&mut first).await.is_ok()
        && first[0].is_ascii_uppercase()
    {
        drop(uploading);
        let _ = Box::pin(tls::serve_plain(interception, link, (near, far))).await;
        return;
    }
    let upward = async {
        // If the run's end cuts the upload short, the far side must not take it for whole.
        abort(&far);
        upload(&mut link, &near, &far).await?;
        end_in_order(&far);
        drop(uploading);
        // Only a probe tells a program that has gone from one that still waits for its answer.
        let _ = (
            setsockopt(&near, sockopt::KeepAlive, &true),
            setsockopt(&near, sockopt::TcpKeepIdle, &30),
        );
        Ok::<_, Stop>(())
    };
    let downward = async {
        tokio::select! {
            biased;
            done = download(&far, &near) => Ok(done.and_then(|()| end(&near))?),
            _ = near.ready(Interest::ERROR) => Err(Stop::Failed),
        }
    };
    match (tokio::try_join!(upward, downward), &link.broker.interception) {
        (Ok(_) | Err(Stop::Refused), _) => {}
        (Err(Stop::Intercept(hello)), Some(interception)) => {
            end_in_order(&far);
            let _ = Box::pin(tls::serve(interception, link, hello, (near, far))).await;
        }
        (Err(_), _) => [&near, &far].into_iter().for_each(abort),
    }
}

/// Takes [`abort`] back.
fn end_in_order(stream: &TcpStream) {
    let _ = setsockopt(stream, sockopt::Linger, &libc::linger { l_onoff: 0, l_linger: 0 });
}

fn end(stream: &TcpStream) -> io::Result<()> {
    let _ = shutdown(std::os::fd::AsRawFd::as_raw_fd(stream), Shutdown::Write);
    Ok(())
}

async fn upload(link: &mut Link, near: &TcpStream, far: &TcpStream) -> Result<(), Stop> {
    let (mut inspector, mut changes) = (Inspector::new(link.is_proxy), link.broker.run.changes());
    let mut has_tls_passed = false;
    loop {
        let bytes = tokio::select! {
            bytes = read(near) => bytes?,
            _ = changes.changed() => {
                link.check_again()?;
                if has_tls_passed && link.has_requests_read() {
                    link.unreadable("Requests to this host are read from now on. Connect again.")?;
                }
                continue;
            }
        };
        link.check_again()?;
        if bytes.is_empty() {
            return Ok(end(far)?);
        }
        let mut seen = inspector.feed(bytes);
        if seen.claims.is_empty() {
            judge_plain(link, &seen.lines, near).await?;
        }
        // A server may heed either of the sites that a request names.
        for claim in seen.claims {
            let judged = link.claim(claim).await;
            if judged.is_err() && seen.is_http {
                return Err(forbid(near, "guard: the policy does not allow this host.").await);
            }
            judged?;
            judge_plain(link, &seen.lines, near).await?;
        }
        seen.unreadable.map_or(Ok(()), |reason| link.unreadable(reason))?;
        seen.is_other.then(|| link.other_protocol()).transpose()?;
        if let Some(start) = seen.hello.filter(|_| link.has_requests_read()) {
            let hello = seen.bytes.split_off(start);
            write(far, &seen.bytes).await?;
            return Err(Stop::Intercept(hello));
        }
        if seen.hello.is_some() || !seen.lines.is_empty() {
            link.hint_unread();
        }
        has_tls_passed |= seen.hello.is_some();
        if let Err(error) = write(far, &seen.bytes).await {
            // A server that hangs up early has usually said why, and that must arrive first.
            tokio::time::sleep(LAST_WORDS).await;
            return Err(error.into());
        }
    }
}

/// Judges requests that come with no TLS.
async fn judge_plain(link: &Link, lines: &[Line], near: &TcpStream) -> Result<(), Stop> {
    for line in lines.iter().filter(|_| link.has_requests_read()) {
        let (host, port) = link.site();
        let judged = if link.broker.run.vault().has_credential(host, port) {
            Err(link
                .refuse_request(line, "This host has a credential, which is lent only over TLS."))
        } else if link.models().is_some() {
            Err(link.refuse_request(
                line,
                "The gateway cannot read this. Reach the host with no proxy, or pass --no-gateway.",
            ))
        } else {
            link.request(line, None).await
        };
        if let Err(refusal) = judged {
            return Err(forbid(near, &refusal).await);
        }
    }
    Ok(())
}

async fn forbid(near: &TcpStream, refusal: &str) -> Stop {
    let head =
        "HTTP/1.1 403 Forbidden\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close";
    let reply = format!("{head}\r\nContent-Length: {}\r\n\r\n{refusal}\n", refusal.len() + 1);
    write(near, reply.as_bytes()).await.map_or(Stop::Failed, |()| Stop::Refused)
}

async fn download(far: &TcpStream, near: &TcpStream) -> io::Result<()> {
    loop {
        let bytes = read(far).await?;
        write(near, &bytes).await?;
        if bytes.is_empty() {
            return Ok(());
        } else if bytes.len() == BUFFER_BYTES
            && let Ok(_turn) = PIPES.try_acquire()
        {
            drop(bytes);
            download_in_bulk(far, near).await?;
        }
    }
}

/// Moves pages instead of copying them, until the far side ends or goes quiet.
async fn download_in_bulk(far: &TcpStream, near: &TcpStream) -> io::Result<()> {
    let Ok((outlet, inlet)) = nix::unistd::pipe2(OFlag::O_CLOEXEC | OFlag::O_NONBLOCK) else {
        return Ok(());
    };
    let _ = fcntl(&inlet, FcntlArg::F_SETPIPE_SZ(PIPE_BYTES as i32));
    let flags = SpliceFFlags::SPLICE_F_MOVE | SpliceFFlags::SPLICE_F_NONBLOCK;
    loop {
        let fill = far.async_io(Interest::READABLE, || {
            Ok(splice(far.as_fd(), None, &inlet, None, PIPE_BYTES, flags)?)
        });
        let Ok(filled) = tokio::time::timeout(std::time::Duration::from_secs(1), fill).await else {
            return Ok(());
        };
        let mut left = filled?;
        if left == 0 {
            return Ok(());
        }
        while left > 0 {
            left -= near
                .async_io(Interest::WRITABLE, || {
                    Ok(splice(&outlet, None, near.as_fd(), None, left, flags)?)
                })
                .await?;
        }
    }
}

/// Empty at the end of the stream.
async fn read(stream: &TcpStream) -> io::Result<Vec<u8>> {
    let receive = || {
        let mut bytes = Vec::with_capacity(BUFFER_BYTES);
        stream.try_read_buf(&mut bytes).map(|_| bytes)
    };
    stream.async_io(Interest::READABLE, receive).await
}

async fn write(stream: &TcpStream, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[stream.async_io(Interest::WRITABLE, || stream.try_write(bytes)).await?..];
    }
    Ok(())
}
