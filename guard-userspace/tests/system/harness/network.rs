//! A name server of the tests' own, and servers that remember what they hear.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{IpAddr, TcpListener, UdpSocket};
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};
use std::{fs, thread};

use hickory_proto::op::{Message, ResponseCode};
use hickory_proto::rr::{RData, Record};
use nix::mount::{MsFlags, mount};

/// The namespace's own address that is not `localhost`.
pub const FAR: &str = "192.0.2.10";
/// What `/etc/hosts` calls it.
pub const LISTED: &str = "listed.test";

static ZONE: LazyLock<Mutex<HashMap<String, IpAddr>>> = LazyLock::new(Mutex::default);
static ASKED: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Only this mount namespace sees them.
pub fn replace_settings(folder: &Path) -> anyhow::Result<()> {
    let hosts = format!("127.0.0.1 localhost\n::1 localhost\n{FAR} {LISTED} # the far one\n");
    for (name, text) in [("resolv.conf", "nameserver 127.0.0.1\n"), ("hosts", &hosts)] {
        fs::write(folder.join(name), text)?;
        let none = None::<&str>;
        mount(
            Some(&folder.join(name)),
            &Path::new("/etc").join(name),
            none,
            MsFlags::MS_BIND,
            none,
        )?;
    }
    Ok(())
}

pub fn serve_names() {
    let socket = UdpSocket::bind("127.0.0.1:53").unwrap();
    thread::spawn(move || {
        let mut buffer = [0; 1500];
        while let Ok((length, from)) = socket.recv_from(&mut buffer) {
            let Ok(mut message) = Message::from_vec(&buffer[..length]).map(Message::into_response)
            else {
                continue;
            };
            let Some(query) = message.queries.first().cloned() else { continue };
            let name = query.name.to_lowercase().to_ascii().trim_end_matches('.').to_owned();
            match ZONE.lock().unwrap().get(&name).map(|address| RData::from(*address)) {
                Some(data) if data.record_type() == query.query_type => {
                    _ = message.add_answer(Record::from_rdata(query.name, 0, data))
                }
                Some(_) => {}
                None => message.metadata.response_code = ResponseCode::NXDomain,
            }
            ASKED.lock().unwrap().push(name);
            let _ = socket.send_to(&message.to_vec().unwrap(), from);
        }
    });
}

pub fn point(name: &str, address: &str) {
    ZONE.lock().unwrap().insert(name.to_owned(), address.parse().unwrap());
}

pub fn was_looked_up(name: &str) -> bool {
    ASKED.lock().unwrap().iter().any(|asked| asked == name)
}

/// Greets each TCP client, and echoes what it gets over TCP and, on the same port, UDP.
pub struct Echo {
    pub port: u16,
    heard: Arc<Mutex<Vec<u8>>>,
}

impl Echo {
    pub fn start() -> Self {
        let both = |_| {
            let streams =
                TcpListener::bind("[::]:0").or_else(|_| TcpListener::bind("0.0.0.0:0")).unwrap();
            Some((UdpSocket::bind((FAR, streams.local_addr().ok()?.port())).ok()?, streams))
        };
        let (datagrams, streams) = (0..100).find_map(both).unwrap();
        let this = Self { port: streams.local_addr().unwrap().port(), heard: Arc::default() };
        let (heard, heard_too) = (this.heard.clone(), this.heard.clone());
        thread::spawn(move || {
            for mut stream in streams.incoming().flatten() {
                let heard = heard.clone();
                thread::spawn(move || {
                    let (mut buffer, _) = ([0; 65536], stream.write_all(b"hello\n"));
                    while let Ok(length @ 1..) = stream.read(&mut buffer) {
                        heard.lock().unwrap().extend(&buffer[..length]);
                        let _ = stream.write_all(&buffer[..length]);
                    }
                });
            }
        });
        thread::spawn(move || {
            let mut buffer = [0; 1500];
            while let Ok((length, from)) = datagrams.recv_from(&mut buffer) {
                heard_too.lock().unwrap().extend(&buffer[..length]);
                let _ = datagrams.send_to(&buffer[..length], from);
            }
        });
        this
    }

    pub fn has_heard(&self, text: &str) -> bool {
        self.heard.lock().unwrap().windows(text.len()).any(|it| it == text.as_bytes())
    }
}
