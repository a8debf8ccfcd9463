//! One connection through the broker: where it may go, and what may be asked for there.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream as StdStream};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use guard_audit::{Kind, Operation};
use guard_common::address::Address;
use guard_host::authority::is_same_host;
use guard_host::builtin::refusal as builtin;
use guard_policy::{Action, DEFAULT_RULE, Http, Request, Verdict};
use guard_run::vault::LENDING_RULE;
use guard_run::{Consent, Note};
use nix::errno::Errno;
use nix::sys::eventfd::{EfdFlags, EventFd};
use tokio::net::TcpStream;
use tokio::sync::{OnceCell, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::{Broker, Client, Target, relay};
use crate::http::Models;
use crate::http::downloads::{self, Downloads};
use crate::inspect::{Claim, Line};

/// How long one address is given before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
/// A name that no rule can mean, so that only a rule on addresses allows it.
const ANY_SITE: &str = "unreadable.invalid";
const QUIC_PORT: u16 = 443;
const SSH_PORT: u16 = 22;
const FOR_DOWNLOADS: &str = "A run may only download from this host.";
pub const ANOTHER_HOST: &str = "The request names another host than its connection does.";

/// Whether the far side has been reached. The descriptor is readable once that is known.
pub struct Dialled {
    pub ready: EventFd,
    pub outcome: OnceLock<nix::Result<()>>,
}

impl Dialled {
    pub(super) fn new() -> std::io::Result<Self> {
        Ok(Self { ready: EventFd::from_flags(EfdFlags::EFD_CLOEXEC)?, outcome: OnceLock::new() })
    }

    fn tell(&self, outcome: nix::Result<()>) {
        self.outcome.get_or_init(|| outcome);
        let _ = self.ready.write(1);
    }
}

pub async fn serve(
    broker: &'static Broker,
    target: Target,
    client: Client,
    is_v6: bool,
    dialled: Arc<Dialled>,
    near: oneshot::Receiver<StdStream>,
    uploading: watch::Receiver<()>,
) {
    let near = async {
        let stream = near.await.ok()?;
        stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream)).ok()
    };
    if target == Target::Dns {
        drop(uploading);
        dialled.tell(Ok(()));
        if let Some(near) = near.await {
            let _ = broker.answer_stream(near, &client).await;
        }
        return;
    }
    let reached = async {
        let (mut link, addresses) = Link::new(broker, target, client, is_v6, true).await?;
        link.connect(addresses).await.map(|far| (link, far))
    };
    let (mut arriving, arrived) = (std::pin::pin!(near), OnceCell::new());
    // A program that gives up, with nothing sent, need not be connected for.
    let given_up = async {
        if let Some(near) = arrived.get_or_init(|| &mut arriving).await
            && matches!(near.peek(&mut [0]).await, Ok(1))
        {
            std::future::pending::<()>().await;
        }
        tokio::time::sleep(HEAD_START * 4).await;
    };
    let reached = tokio::select! {
        reached = reached => reached,
        () = given_up => Err(Errno::ETIMEDOUT),
    };
    dialled.tell(reached.as_ref().map(drop).map_err(|error| *error));
    drop(dialled);
    arrived.get_or_init(|| arriving).await;
    match (arrived.into_inner().flatten(), reached) {
        (Some(near), Ok((link, far))) => relay::run(link, near, far, uploading).await,
        (Some(near), Err(_)) => relay::abort(&near),
        (None, _) => {}
    }
}

/// A site: a name or an address as text, a port, and where that leads if it is known.
#[derive(Clone, PartialEq, Eq)]
struct Site {
    host: String,
    port: u16,
    address: Option<IpAddr>,
}

impl Site {
    fn text(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}

pub struct Link {
    pub broker: &'static Broker,
    client: Client,
    /// What was dialled.
    far: Site,
    pub is_proxy: bool,
    /// Where the latest `CONNECT` leads, and the latest site that was allowed.
    tunnel: Option<Site>,
    allowed: Option<Site>,
    /// The keys of the questions that were answered yes for this connection.
    approved: Vec<String>,
    /// The run's count of changes when that was last checked.
    checked: AtomicU64,
    /// Whether its process would accept the run's authority.
    is_trusted: OnceLock<bool>,
}

impl Link {
    /// Judges a target, and gives the addresses worth trying, of which there is at least one.
    pub async fn new(
        broker: &'static Broker,
        target: Target,
        client: Client,
        wants_v6: bool,
        is_stream: bool,
    ) -> nix::Result<(Self, Vec<IpAddr>)> {
        let is_proxy = matches!(target, Target::Proxy { .. });
        let far = match target {
            Target::Host { name, port, address } => Site { host: name, port, address },
            Target::Proxy { host, port } if is_stream => {
                Site { address: host.parse().ok(), host, port }
            }
            Target::Proxy { .. } | Target::Dns => return Err(Errno::ECONNREFUSED),
        };
        let mut link = Self {
            broker,
            client,
            far: far.clone(),
            is_proxy,
            tunnel: None,
            allowed: None,
            approved: Vec::new(),
            checked: AtomicU64::new(u64::MAX),
            is_trusted: OnceLock::new(),
        };
        let policy = broker.run.policy();
        let facts = link.client.facts(&broker.run, &policy);
        if !is_proxy
            && far.address.is_none()
            && !policy.decide(&Request::Lookup(&far.host), facts).action.permits()
        {
            link.allow(far.clone()).await?;
        }
        let mut addresses = match far.address {
            Some(address) => vec![address],
            None => broker.resolver.addresses(&far.host, wants_v6).await,
        };
        let first = *addresses.first().ok_or(Errno::EHOSTUNREACH)?;
        addresses.retain(|address| {
            is_proxy
                || link.judge(&Site { address: Some(*address), ..far.clone() }).action
                    < Action::Deny
        });
        if addresses.is_empty() {
            addresses.push(first);
        }
        if !is_stream && far.port == QUIC_PORT {
            link.far.address = Some(addresses[0]);
            link.unreadable("QUIC hides which site it asks for. Programs fall back on TCP.")?;
        }
        Ok((link, addresses))
    }

    /// Judges and records one of the addresses.
    pub async fn choose(&mut self, address: IpAddr) -> nix::Result<SocketAddr> {
        self.far.address = Some(address);
        if !self.is_proxy {
            self.allow(self.far.clone()).await?;
        }
        Ok((address, self.far.port).into())
    }

    async fn connect(&mut self, addresses: Vec<IpAddr>) -> nix::Result<TcpStream> {
        let (mut attempts, mut addresses, mut error) =
            (JoinSet::new(), addresses.into_iter(), Errno::EHOSTUNREACH);
        loop {
            if let Some(address) = addresses.next() {
                let far = self.choose(address).await?;
                attempts.spawn(async move { (address, TcpStream::connect(far).await) });
            }
            match timeout(HEAD_START, attempts.join_next()).await {
                Ok(Some(Ok((address, Ok(stream))))) => {
                    self.far.address = Some(address);
                    return Ok(stream);
                }
                Ok(Some(Ok((_, Err(failed))))) => error = Errno::try_from(failed).unwrap_or(error),
                Ok(None) => return Err(error),
                Ok(Some(Err(_))) | Err(_) => {}
            }
        }
    }

    /// Judges a site that the run asks for over this connection.
    pub async fn claim(&mut self, Claim { host, port, is_tunnel }: Claim) -> nix::Result<()> {
        let site = match (&self.tunnel, is_tunnel) {
            (_, true) => Site { host, port: port.unwrap_or(443), address: None },
            // The proxy may have declined the tunnel, and would then heed the port.
            (Some(tunnel), _) => Site { host, port: port.unwrap_or(tunnel.port), address: None },
            (None, _) if self.is_proxy => Site { host, port: port.unwrap_or(80), address: None },
            (None, _) => Site { host, ..self.far.clone() },
        };
        if is_tunnel {
            self.tunnel = Some(site.clone());
        }
        if self.allowed.as_ref() == Some(&site) { Ok(()) } else { self.allow(site).await }
    }

    /// For traffic in which no site can be made out. That passes only where any site would.
    pub fn unreadable(&self, reason: &'static str) -> nix::Result<()> {
        let through = self.tunnel.as_ref().unwrap_or(&self.far);
        let is_open = (self.tunnel.is_some() || !self.is_proxy)
            && !self.has_requests_read()
            && self.judge(&Site { host: ANY_SITE.into(), ..through.clone() }).action.permits();
        if is_open {
            Ok(())
        } else {
            self.broker.run.obey(&self.client.process, self.note(through, builtin(reason)))
        }
    }

    /// Fails if a new label or rule has closed what was allowed. Ask after reading the run's
    /// bytes: it had the label before it had anything that the label protects.
    pub fn check_again(&self) -> nix::Result<()> {
        let version = self.broker.run.version();
        if self.checked.load(Relaxed) == version {
            return Ok(());
        }
        for site in self.sites() {
            let (run, note) = (&self.broker.run, self.judge(site));
            let is_approved = || self.approved.contains(&run.question_key(&note, &[]));
            if !(note.action.permits() || note.action == Action::Ask && is_approved()) {
                let (action, operation) = (note.action.max(Action::Deny), Some(Operation::Close));
                return run.obey(&self.client.process, Note { action, operation, ..note });
            }
        }
        self.checked.store(version, Relaxed);
        Ok(())
    }

    /// Returns once a new label or rule has closed what was allowed.
    pub async fn closing(&self) {
        let mut changes = self.broker.run.changes();
        while self.check_again().is_ok() && changes.changed().await.is_ok() {}
    }

    /// Each name that the far side has gone by.
    fn sites(&self) -> impl Iterator<Item = &Site> {
        let far = Some(&self.far).filter(|_| !self.is_proxy);
        far.into_iter().chain(&self.tunnel).chain(&self.allowed)
    }

    async fn allow(&mut self, site: Site) -> nix::Result<()> {
        let (run, mut note) = (&self.broker.run, self.judge(&site));
        if note.action == Action::Ask {
            let key = run.question_key(&note, &[]);
            let consent = if self.approved.contains(&key) {
                Consent::Given
            } else {
                self.ask(&key, &note).await
            };
            self.approved.extend(consent.permits().then_some(key));
            note = note.with(consent);
        }
        run.obey(&self.client.process, note)?;
        self.allowed = Some(site);
        Ok(())
    }

    async fn ask(&self, key: &str, note: &Note) -> Consent {
        let mut waiting = Waiting { link: self, note: Some(note) };
        let (run, key, note, process) =
            (&self.broker.run, key.to_owned(), note.clone(), self.client.process.clone());
        let ask = move || {
            run.ask(&key, &process, &note, || {
                run.containment().contains(process.pid as i32) == Some(true)
            })
        };
        let consent = tokio::task::spawn_blocking(ask).await.unwrap_or(Consent::TooMany);
        waiting.note = None;
        consent
    }

    fn judge(&self, site: &Site) -> Note {
        let Site { host, port, address } = site;
        let is_local = host == "localhost" || host.ends_with(".localhost");
        let literal = host.parse().ok().or(is_local.then_some(Ipv4Addr::LOCALHOST.into()));
        if let Some(refusal) = literal
            .or(*address)
            .and_then(|it| guard_run::trial::console_refusal((it, *port).into()))
        {
            return self.note(site, refusal);
        }
        let request = match literal {
            // To a proxy, loopback is its own machine.
            Some(address)
                if self.is_proxy && IpAddr::from(Address::from(address)).is_loopback() =>
            {
                Request::Address(SocketAddr::new(self.far.address.unwrap_or(address), *port))
            }
            Some(address) => Request::Address(SocketAddr::new(address, *port)),
            None => Request::Host { name: host, port: *port, address: *address },
        };
        let (run, policy) = (&self.broker.run, self.broker.run.policy());
        let note = self.note(site, policy.decide(&request, self.client.facts(run, &policy)));
        let is_link_local = address.is_some_and(|it| match it {
            IpAddr::V4(it) => it.is_link_local(),
            IpAddr::V6(it) => it.is_unicast_link_local(),
        });
        let is_unknown = (note.action, &*note.rule) == (Action::Ask, DEFAULT_RULE)
            && !is_link_local
            && host != ANY_SITE;
        let allows =
            |it: &Downloads| it.allow(run, self.client.process.program.as_ref(), &site.text());
        match is_unknown && self.downloads().is_some_and(allows) {
            true => Note {
                action: Action::Allow,
                rule: downloads::RULE.into(),
                reason: Some(FOR_DOWNLOADS.into()),
                ..note
            },
            false => note,
        }
    }

    fn note(&self, site: &Site, verdict: Verdict) -> Note {
        Note { address: site.address, ..Note::new(Kind::Connect, verdict, site.text()) }
    }
}

/// Requests.
impl Link {
    /// The host and port that were last asked for.
    pub fn site(&self) -> (&str, u16) {
        let site = self.allowed.as_ref().unwrap_or(&self.far);
        (&site.host, site.port)
    }

    /// Where it was reached, unless that was through a proxy.
    pub fn address(&self) -> Option<SocketAddr> {
        self.far.address.filter(|_| !self.is_proxy).map(|it| (it, self.far.port).into())
    }

    /// Whether the far side has an `http` rule or a credential, or is reached through the gateway.
    pub fn has_requests_read(&self) -> bool {
        self.sites().any(|it| self.broker.reads_requests_to(&it.host, it.port))
            || self.is_for_downloads()
            || self.registry().is_some()
    }

    /// What the run may download from, if this process can be shown its authority.
    fn downloads(&self) -> Option<&'static Downloads> {
        self.broker.downloads().filter(|_| {
            *self.is_trusted.get_or_init(|| self.broker.trusts_us(&self.client.process))
        })
    }

    /// Whether the far side was allowed only for that.
    fn is_for_downloads(&self) -> bool {
        let is_in_use =
            |site: &Site| self.broker.downloads().is_some_and(|it| it.is_in_use(&site.text()));
        self.sites().any(|it| is_in_use(it) && self.judge(it).rule == downloads::RULE)
    }

    /// The far side as `HOST:PORT`, if it is a registry whose replies say where files are.
    pub fn registry(&self) -> Option<(&'static Downloads, String)> {
        let (site, all) = (self.allowed.as_ref().unwrap_or(&self.far), self.broker.downloads()?);
        let is_the_runs = site.address.is_some_and(|it| it.is_loopback())
            && self.broker.may_be_the_runs(site.port);
        let is_one = all.is_named(&site.host, site.port)
            || all.is_usual(&site.text()) && all.is_in_use(&site.text());
        (is_one && !is_the_runs).then(|| self.downloads().map(|it| (it, site.text())))?
    }

    /// The gateway, if requests are to pass through it.
    pub fn models(&self) -> Option<&'static Models> {
        self.broker.models(self.site().0, self.site().1)
    }

    /// Whether requests are to be read and lent their login even if they have no TLS.
    pub fn may_be_plain(&self) -> bool {
        let (host, port) = self.site();
        !self.is_proxy
            && port != QUIC_PORT
            && (self.broker.is_model_api(host, port) || self.registry().is_some())
            && self.has_requests_read()
    }

    pub fn record_loan(&self, secret: &guard_run::vault::Secret) {
        let site = self.allowed.as_ref().unwrap_or(&self.far).text();
        self.broker.run.record_loan(&self.client.process, &secret.names.join(", "), site);
    }

    /// Writes a line to the process that made the connection.
    pub fn tell(&self, line: &str) {
        self.broker.run.explanations().hint(&self.client.process, line);
    }

    /// Says how to lend a secret whose placeholder is in one of these texts, and is of no use here.
    pub fn hint<'a>(&self, texts: impl Iterator<Item = &'a str> + Clone) -> bool {
        let hint = self.broker.vault().and_then(|it| it.hint_for_request(self.site(), texts));
        hint.inspect(|it| self.tell(it)).is_some()
    }

    /// The same where requests are not read, by the process's command or else by the host's name.
    pub fn hint_unread(&self) {
        if !self.has_requests_read()
            && !self.hint(self.client.process.argv.iter().map(String::as_str))
        {
            self.broker
                .vault()
                .and_then(|it| it.hint_for_host(self.site()))
                .inspect(|it| self.tell(it));
        }
    }

    /// For a protocol that is neither HTTP nor TLS, and that a server could take for one.
    pub fn other_protocol(&self) -> nix::Result<()> {
        match self.has_requests_read() && self.site().1 != SSH_PORT {
            true => self.unreadable(
                "Requests to this host are read, and this is not HTTP. Give that a port.",
            ),
            false => Ok(()),
        }
    }

    /// Judges and records a request, and returns whether a rule has allowed it. With none, an
    /// `objection` makes it a question. The error is the line that tells of its refusal.
    pub async fn request(
        &self,
        line @ Line { method, overrides, path }: &Line,
        objection: Option<&str>,
    ) -> Result<bool, String> {
        let (run, (host, port)) = (&self.broker.run, self.site());
        let policy = run.policy();
        let facts = self.client.facts(run, &policy);
        // Most servers answer for their own site, whichever one a request names.
        if self.sites().any(|it| {
            !is_same_host(&it.host, host) && self.broker.reads_requests_to(&it.host, it.port)
        }) {
            return Err(self.refuse_request(line, ANOTHER_HOST));
        }
        let judge = |method: &String| {
            let request = Http { method: method.trim(), host, port, path };
            Note::new(
                Kind::Http,
                policy.decide(&Request::Http(request), facts),
                request.to_string(),
            )
        };
        let stricter = |one: Note, other: Note| if other.action > one.action { other } else { one };
        let mut note = overrides.iter().map(judge).fold(judge(method), stricter);
        let has_rule = note.rule != DEFAULT_RULE && note.action != Action::Alert;
        let is_download = overrides.is_empty() && ["GET", "HEAD"].contains(&&**method)
            || method == "POST"
                && path.contains("/-/npm/v1/security/")
                && !path.contains(['%', '.']);
        let upload =
            (!is_download && self.is_for_downloads()).then_some((downloads::RULE, FOR_DOWNLOADS));
        if let Some((rule, reason)) =
            objection.map(|it| (LENDING_RULE, it)).or(upload).filter(|_| !has_rule)
        {
            note = Note {
                action: Action::Ask,
                rule: rule.into(),
                reason: Some(reason.into()),
                ..note
            };
        }
        if note.action == Action::Ask {
            let consent = self.ask(&run.question_key(&note, &[]), &note).await;
            note = note.with(consent);
        }
        self.conclude(note).map(|()| has_rule)
    }

    /// Records a request that no policy allows, and returns the line that tells of it.
    pub fn refuse_request(&self, Line { method, path, .. }: &Line, reason: &str) -> String {
        let (host, port) = self.site();
        let target = Http { method, host, port, path }.to_string();
        self.conclude(Note::builtin(Kind::Http, reason, target)).err().unwrap_or_default()
    }

    fn conclude(&self, note: Note) -> Result<(), String> {
        let refusal = (!note.action.permits()).then(|| note.refusal(&self.client.process));
        self.broker.run.obey(&self.client.process, note).map_err(|_| refusal.unwrap_or_default())
    }
}

/// Records a request whose connection ends while its question is open.
struct Waiting<'a> {
    link: &'a Link,
    note: Option<&'a Note>,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some(note) = self.note {
            let Link { broker, client, .. } = self.link;
            let _ = broker.run.obey(&client.process, note.clone().with(Consent::TooLate));
        }
    }
}
