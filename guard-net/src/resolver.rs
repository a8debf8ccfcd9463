//! Asks the system's name servers. Each question is written afresh, so nothing of a run's own
//! message but its name and type goes out.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use hickory_proto::op::{Message, MessageType, Query, ResponseCode};
use hickory_proto::rr::{Name, RecordType};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};
use tokio::time::timeout;

pub const DNS_PORT: u16 = 53;
const SERVER_TIMEOUT: Duration = Duration::from_secs(2);
/// How long an answer serves the connections that follow it, if its own time is shorter.
const LEAST_LIFE: Duration = Duration::from_secs(2);
const PUBLIC: &str = "com org net io ai co sh rs edu gov de uk dev app test example";
const MAX_KNOWN: usize = 4096;

/// By name, and whether they are IPv6 addresses: those, and until when they hold.
type Known = HashMap<(String, bool), (Vec<IpAddr>, Instant)>;

#[derive(Default)]
pub struct Resolver(Mutex<Known>);

impl Resolver {
    /// Asks anew. `None` if no server gives an answer.
    pub async fn ask(&self, name: &str, kind: RecordType) -> Option<Message> {
        let mut answer = Self::ask_exactly(name, kind).await?;
        let is_unknown = |it: &Message| it.metadata.response_code == ResponseCode::NXDomain;
        // The run's own tries with the search domains have been refused.
        if kind.is_ip_addr() && is_unknown(&answer) && without_search_domain(name).is_empty() {
            for domain in search_domains() {
                answer = Self::ask_exactly(&format!("{name}.{domain}"), kind).await?;
                if !is_unknown(&answer) {
                    break;
                }
            }
        }
        self.remember(name, kind, &answer);
        Some(answer)
    }

    async fn ask_exactly(name: &str, kind: RecordType) -> Option<Message> {
        let mut question = Message::query();
        question.metadata.recursion_desired = true;
        question.add_query(Query::query(
            Name::from_labels(name.split('.').map(str::as_bytes)).ok()?,
            kind,
        ));
        let servers = servers();
        for server in servers.iter().chain(&servers) {
            if let Ok(Ok(answer)) = timeout(SERVER_TIMEOUT, exchange(*server, &question)).await
                && matches!(
                    answer.metadata.response_code,
                    ResponseCode::NoError | ResponseCode::NXDomain
                )
            {
                return Some(answer);
            }
        }
        None
    }

    /// A name's addresses, those of the wanted family first.
    pub async fn addresses(&self, name: &str, wants_v6: bool) -> Vec<IpAddr> {
        let known = |is_v6: bool| self.0.lock().unwrap().get(&(name.to_owned(), is_v6)).cloned();
        // A family that the run never asked about is left alone, if the other has addresses.
        let has_any = [false, true].into_iter().filter_map(known).any(|it| !it.0.is_empty());
        let refresh = async |is_v6, kind| {
            if known(is_v6).map_or(!has_any, |it| it.1 <= Instant::now()) {
                self.ask(name, kind).await;
            }
        };
        tokio::join!(refresh(false, RecordType::A), refresh(true, RecordType::AAAA));
        [wants_v6, !wants_v6].into_iter().filter_map(known).flat_map(|it| it.0).collect()
    }

    fn remember(&self, name: &str, kind: RecordType, answer: &Message) {
        if !kind.is_ip_addr() {
            return;
        }
        let addresses = answer.answers.iter().filter_map(|record| record.data.ip_addr()).take(16);
        let life = Duration::from_secs(
            answer.answers.iter().map(|record| record.ttl).min().unwrap_or(0).into(),
        );
        let mut known = self.0.lock().unwrap();
        if known.len() >= MAX_KNOWN {
            known.clear();
        }
        let entry = (
            addresses.map(|it| it.to_canonical()).collect(),
            Instant::now() + life.max(LEAST_LIFE),
        );
        known.insert((name.to_owned(), kind == RecordType::AAAA), entry);
    }
}

fn settings() -> String {
    String::from_utf8_lossy(&std::fs::read("/etc/resolv.conf").unwrap_or_default()).into_owned()
}

fn search_domains() -> Vec<String> {
    let text = settings();
    let line =
        text.lines().rev().find_map(|it| it.strip_prefix("search").or(it.strip_prefix("domain")));
    std::env::var("LOCALDOMAIN")
        .unwrap_or(line.unwrap_or_default().into())
        .split_whitespace()
        .filter_map(guard_host::authority::host_name)
        .collect()
}

/// What a name was before a resolver added each search domain that it ends in.
pub fn without_search_domain(name: &str) -> Vec<&str> {
    search_domains().iter().filter_map(|it| name.strip_suffix(it)?.strip_suffix('.')).collect()
}

/// Whether a name ends in a search domain or in a common public one, as a whole name does.
pub fn is_complete(name: &str) -> bool {
    let is_public = |it: (&str, &str)| guard_text::is_listed(PUBLIC, it.1);
    name.rsplit_once('.').is_some_and(is_public) || !without_search_domain(name).is_empty()
}

fn servers() -> Vec<SocketAddr> {
    let text = settings();
    let words =
        text.lines().filter_map(|line| line.strip_prefix("nameserver")?.split_whitespace().next());
    // The system's parser knows an interface after a `%`, and must not be given a name.
    let numeric =
        words.filter(|word| word.split('%').next().is_some_and(|it| it.parse::<IpAddr>().is_ok()));
    let listed: Vec<_> = numeric
        .filter_map(|word| (word, DNS_PORT).to_socket_addrs().ok()?.next())
        .take(3)
        .collect();
    if listed.is_empty() { vec![(Ipv4Addr::LOCALHOST, DNS_PORT).into()] } else { listed }
}

pub async fn connected_to(far: SocketAddr) -> io::Result<UdpSocket> {
    let any = if far.is_ipv6() {
        IpAddr::from(Ipv6Addr::UNSPECIFIED)
    } else {
        Ipv4Addr::UNSPECIFIED.into()
    };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.connect(far).await.map(|()| socket)
}

async fn exchange(server: SocketAddr, question: &Message) -> io::Result<Message> {
    let answer_in = |bytes: &[u8]| {
        let is_it = |it: &Message| {
            (it.metadata.id, it.metadata.message_type, &it.queries)
                == (question.metadata.id, MessageType::Response, &question.queries)
        };
        Message::from_vec(bytes).ok().filter(is_it)
    };
    let (bytes, socket) =
        (question.to_vec().map_err(io::Error::other)?, connected_to(server).await?);
    socket.send(&bytes).await?;
    let mut reply = vec![0; 4096];
    loop {
        let length = socket.recv(&mut reply).await?;
        match answer_in(&reply[..length]) {
            Some(answer) if answer.metadata.truncation => break,
            Some(answer) => return Ok(answer),
            None => {}
        }
    }
    let mut stream = TcpStream::connect(server).await?;
    stream.write_all(&[&(bytes.len() as u16).to_be_bytes(), &bytes[..]].concat()).await?;
    reply.resize(stream.read_u16().await?.into(), 0);
    stream.read_exact(&mut reply).await?;
    answer_in(&reply).ok_or(io::ErrorKind::InvalidData.into())
}
