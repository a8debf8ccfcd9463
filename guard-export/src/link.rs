//! The protocol between the daemon and the exporter, and the exporter's end of it.
//!
//! Each message is a line of JSON. The daemon sends a [`Setup`], and then answers each [`Request`].

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::alerts::Held;
use crate::cursor::{Cursor, Step};
use crate::{Config, Latency};

/// How often a reader that has caught up looks for more.
const POLL: Duration = Duration::from_millis(250);

#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub config: Config,
    /// By the receiver's name.
    pub places: BTreeMap<String, Place>,
    /// Where the metrics start counting.
    pub newest: Cursor,
}

/// How far a receiver has come.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub cursor: Cursor,
    /// The alerts before the cursor that it has yet to be told of.
    pub held: Held,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Replies a [`Step`]. Allowed work other than connections is left out unless `all` is set.
    Read { after: Cursor, all: bool },
    /// Saves a receiver's place, and replies `()`.
    Keep { name: String, place: Place },
    /// Replies the [`Status`], and the newest record's seq.
    Status,
    /// Replies `()`.
    Ping,
}

/// What the daemon knows and the store does not.
#[derive(Default, Serialize, Deserialize)]
pub struct Status {
    /// How many runs have processes.
    pub live_runs: usize,
    /// What supervisors have reported since the daemon started.
    pub latency: Latency,
}

pub fn send(mut to: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    to.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

pub fn receive<T: DeserializeOwned>(from: &mut BufReader<UnixStream>, most: u64) -> io::Result<T> {
    let mut line = Vec::new();
    from.take(most).read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\n") {
        return Err(io::Error::new(ErrorKind::UnexpectedEof, "it hung up"));
    }
    // The parser's own words could quote a secret.
    serde_json::from_slice(&line).map_err(|_| {
        io::Error::other("the daemon and the exporter do not agree: restart the daemon")
    })
}

/// The exporter's end. Every error means that the daemon has gone.
#[derive(Clone)]
pub struct Link(Arc<Mutex<BufReader<UnixStream>>>);

impl Link {
    pub fn open(stream: UnixStream) -> io::Result<(Self, Setup)> {
        let mut reader = BufReader::new(stream);
        let setup = receive(&mut reader, u64::MAX)?;
        Ok((Self(Arc::new(reader.into())), setup))
    }

    /// On a thread, so that a caller that is cancelled leaves no reply unread.
    async fn ask<T: DeserializeOwned + Send + 'static>(&self, request: Request) -> io::Result<T> {
        let link = self.clone();
        let exchange = move || {
            let mut reader = link.0.lock().unwrap();
            send(reader.get_ref(), &request)?;
            receive(&mut reader, u64::MAX)
        };
        tokio::task::spawn_blocking(exchange).await?
    }

    /// The next step. Unless the last one said that there is `more`, this pauses first.
    pub async fn read(&self, after: &Cursor, all: bool, more: bool) -> io::Result<Step> {
        if !more {
            tokio::time::sleep(POLL).await;
        }
        self.ask(Request::Read { after: after.clone(), all }).await
    }

    pub async fn keep(&self, name: &str, place: Place) -> io::Result<()> {
        self.ask(Request::Keep { name: name.to_owned(), place }).await
    }

    pub async fn status(&self) -> io::Result<(Status, u64)> {
        self.ask(Request::Status).await
    }

    /// Ends when the daemon has gone.
    pub async fn watch(self) -> io::Result<()> {
        loop {
            tokio::time::sleep(POLL * 4).await;
            self.ask::<()>(Request::Ping).await?;
        }
    }
}
