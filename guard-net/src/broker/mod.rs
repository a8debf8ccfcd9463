//! The broker's listeners, and what a destination really is.

mod datagrams;
mod dns;
mod link;
mod relay;
mod tls;

use std::collections::HashSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, OnceLock};

use guard_audit::Process;
use guard_policy::{Policy, Request};
use guard_run::vault::Vault;
use guard_run::{Program, Run};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{oneshot, watch};

pub use self::link::Dialled;
use crate::http::Models;
use crate::http::downloads::Downloads;
use crate::resolver::{self, DNS_PORT};
use crate::{Interception, hosts, proxies, stand_ins};

const DELIVERY: std::time::Duration = std::time::Duration::from_secs(15);

/// The process that a connection is for.
#[derive(Clone)]
pub struct Client {
    pub process: Arc<Process>,
    pub program: Program,
}

impl Client {
    /// The run's labels, and the conditions of this policy that its program meets.
    fn facts(&self, run: &Run, policy: &Policy) -> u64 {
        run.facts(self.program.facts(policy))
    }
}

/// What a destination really is, if the broker must handle it.
#[derive(Clone, PartialEq, Eq)]
pub enum Target {
    Dns,
    /// The address is known if the name came from `/etc/hosts`.
    Host {
        name: String,
        port: u16,
        address: Option<IpAddr>,
    },
    /// The user's own HTTP proxy. It is what is asked of it that is judged.
    Proxy {
        host: String,
        port: u16,
    },
}

pub struct Broker {
    run: Arc<Run>,
    /// If any host's requests could be read.
    interception: Option<Arc<Interception>>,
    /// The TCP ports on which the run has listened, or `None` if they are not known.
    own_ports: Mutex<Option<HashSet<u16>>>,
    hosts: hosts::Hosts,
    proxies: proxies::Proxies,
    resolver: resolver::Resolver,
    stand_ins: stand_ins::StandIns,
    /// Made when they are first needed. The pairs are for IPv4 and IPv6.
    runtime: OnceLock<Runtime>,
    listeners: [OnceLock<Mutex<TcpListener>>; 2],
    hubs: datagrams::Hubs,
    /// Each connection that may still have bytes to send holds a receiver.
    uploads: watch::Sender<()>,
}

fn loopback(is_v6: bool) -> SocketAddr {
    (if is_v6 { IpAddr::from(Ipv6Addr::LOCALHOST) } else { Ipv4Addr::LOCALHOST.into() }, 0).into()
}

/// Makes something once. A failure is not remembered, since descriptors or threads may come free.
fn made<T>(cell: &OnceLock<T>, make: impl FnOnce() -> io::Result<T>) -> io::Result<&T> {
    static MAKING: Mutex<()> = Mutex::new(());
    let _alone = MAKING.lock().unwrap();
    cell.get().map_or_else(|| make().map(|it| cell.get_or_init(|| it)), Ok)
}

impl Broker {
    pub fn new(run: Arc<Run>, interception: Option<Arc<Interception>>) -> Self {
        Self {
            run,
            interception,
            own_ports: Some(HashSet::new()).into(),
            hosts: Default::default(),
            proxies: proxies::Proxies::from_environment(),
            resolver: Default::default(),
            stand_ins: Default::default(),
            runtime: OnceLock::new(),
            listeners: Default::default(),
            hubs: Default::default(),
            uploads: Default::default(),
        }
    }

    fn runtime(&self) -> io::Result<&Runtime> {
        // The gateway hands its thread's other work on while a rail blocks it.
        made(&self.runtime, || {
            Builder::new_multi_thread().worker_threads(1).thread_name("broker").enable_all().build()
        })
    }

    /// What is known of the run's secrets, once its usual files have been looked at.
    fn vault(&self) -> Option<&Vault> {
        let vault = self.interception.as_ref().map(|_| self.run.vault())?;
        vault.survey(&self.run.policy());
        Some(vault)
    }

    fn is_model_api(&self, host: &str, port: u16) -> bool {
        self.vault().is_some_and(|it| it.is_model_api(host, port))
    }

    /// The gateway, if requests to this host are to pass through it.
    fn models(&self, host: &str, port: u16) -> Option<&Models> {
        self.interception
            .as_ref()?
            .models
            .as_ref()
            .filter(|it| self.is_model_api(host, port) && it.have_rails())
    }

    /// Whether a host has an `http` rule or a credential, or is reached through the gateway.
    fn reads_requests_to(&self, host: &str, port: u16) -> bool {
        self.run.policy().reads_requests_to(host, port)
            || self.vault().is_some_and(|it| it.has_credential(host, port))
            || self.models(host, port).is_some()
    }

    fn downloads(&self) -> Option<&Downloads> {
        self.interception.as_ref()?.downloads.as_ref()
    }

    /// Whether a process has been told of the run's authority, and is one that heeds that.
    fn trusts_us(&self, process: &Process) -> bool {
        let variables = guard_sys::procfs::read(&format!("/proc/{}/environ", process.pid), 1 << 20);
        let is_told = |it: &Arc<Interception>| {
            memchr::memmem::find(&variables, it.folder.as_os_str().as_encoded_bytes()).is_some()
        };
        !["/java", "/dotnet"].iter().any(|it| process.program.ends_with(it))
            && !process.program.contains("chrom")
            && self.interception.as_ref().is_some_and(is_told)
    }

    /// Whether connections to a host must be known by its name.
    fn names(&self, host: &str) -> bool {
        self.run.policy().names(host) || self.vault().is_some_and(|it| it.names(host))
    }

    /// Has `listen` make a socket of the run's listen, and say on which port.
    pub fn while_listening(
        &self,
        listen: impl FnOnce() -> nix::Result<Option<u16>>,
    ) -> nix::Result<()> {
        let ports = &mut *self.own_ports.lock().unwrap();
        listen().map(|port| ports.iter_mut().for_each(|it| it.extend(port)))
    }

    /// Unless a key is lent on loopback, lets the run listen where it is not seen. None will then be.
    pub fn give_up_lending_locally(&self) -> bool {
        let is_free = !self.vault().is_some_and(|it| it.names("localhost"));
        self.own_ports.lock().unwrap().take_if(|_| is_free);
        is_free
    }

    fn may_be_the_runs(&self, port: u16) -> bool {
        self.own_ports.lock().unwrap().as_ref().is_none_or(|it| it.contains(&port))
    }

    /// `None` for a destination that is just an address.
    pub fn target(&self, destination: SocketAddr, facts: u64) -> Option<Target> {
        let (address, port) = (destination.ip(), destination.port());
        if port == DNS_PORT {
            return Some(Target::Dns);
        }
        if let Some(name) = self.stand_ins.name_of(address) {
            let is_proxy = self.proxies.has(&name, port);
            return Some(if is_proxy {
                Target::Proxy { host: name, port }
            } else {
                Target::Host { name, port, address: None }
            });
        }
        let names = self.hosts.names_of(address);
        let mut spellings = names
            .iter()
            .cloned()
            .chain([address.to_string()])
            .chain(address.is_loopback().then(|| "localhost".into()));
        if spellings.any(|host| self.proxies.has(&host, port)) {
            return Some(Target::Proxy { host: address.to_string(), port });
        }
        let is_registry = |host: &str| self.downloads().is_some_and(|it| it.is_named(host, port));
        if self.is_model_api(&address.to_string(), port)
            && self.reads_requests_to(&address.to_string(), port)
            || is_registry(&address.to_string()) && !self.may_be_the_runs(port)
        {
            return Some(Target::Host { name: address.to_string(), port, address: Some(address) });
        }
        // The file may give one address several names, and nothing says which was meant.
        let policy = self.run.policy();
        let verdict = |name: &str| {
            policy.decide(&Request::Host { name, port, address: Some(address) }, facts)
        };
        // A host that would be a question may be one for downloads.
        let may_serve_files = |name: &str| {
            self.downloads().is_some()
                && verdict(name).action == guard_policy::Action::Ask
                && verdict(name).rule == guard_policy::DEFAULT_RULE
        };
        let name = names
            .into_iter()
            .filter(|name| self.names(name) || may_serve_files(name))
            .min_by_key(|name| (verdict(name).action, !self.reads_requests_to(name, port)))?;
        let matters = verdict(&name) != policy.decide(&Request::Address(destination), facts)
            || self.reads_requests_to(&name, port)
            || is_registry(&name)
            || may_serve_files(&name);
        matters.then_some(Target::Host { name, port, address: Some(address) })
    }

    /// Whether this is where the broker listens for streams, or else for datagrams.
    pub fn listens_at(&self, address: SocketAddr, for_streams: bool) -> bool {
        let family = usize::from(address.is_ipv6());
        let own = match for_streams {
            true => self.listeners[family]
                .get()
                .and_then(|listener| listener.lock().unwrap().local_addr().ok()),
            false => return self.hubs.listens_at(address),
        };
        own == Some(address)
    }

    /// Has `connect` connect a run's socket to the broker and say where from, and takes that
    /// connection. Any other that is waiting is a stranger's.
    pub fn admit(
        &self,
        is_v6: bool,
        connect: impl FnOnce(SocketAddr) -> io::Result<SocketAddr>,
    ) -> io::Result<TcpStream> {
        let listener = made(&self.listeners[usize::from(is_v6)], || {
            let listener = TcpListener::bind(loopback(is_v6))?;
            let timeout = nix::sys::time::TimeVal::new(2, 0);
            nix::sys::socket::setsockopt(
                &listener,
                nix::sys::socket::sockopt::ReceiveTimeout,
                &timeout,
            )?;
            Ok(Mutex::new(listener))
        })?;
        let listener = listener.lock().unwrap();
        let source = connect(listener.local_addr()?)?;
        loop {
            let (stream, from) = listener.accept()?;
            if (from.ip(), from.port()) == (source.ip().to_canonical(), source.port()) {
                return Ok(stream);
            }
        }
    }

    /// Starts on a stream's far side. The run's own side is to be sent once it is connected.
    pub fn dial(
        &'static self,
        target: Target,
        client: Client,
        is_v6: bool,
    ) -> io::Result<(Arc<Dialled>, oneshot::Sender<TcpStream>)> {
        let (dialled, (sender, near)) = (Arc::new(Dialled::new()?), oneshot::channel());
        let uploading = self.uploads.subscribe();
        self.runtime()?.spawn(link::serve(
            self,
            target,
            client,
            is_v6,
            dialled.clone(),
            near,
            uploading,
        ));
        Ok((dialled, sender))
    }

    /// Says that a port is about to send datagrams for a target, and returns where they are to go.
    pub fn expect_datagrams(
        &'static self,
        port: u16,
        target: Target,
        client: Client,
        is_v6: bool,
    ) -> io::Result<SocketAddr> {
        let _inside = self.runtime()?.enter();
        self.hubs.expect(self, port, target, client, loopback(is_v6))
    }

    /// Waits, for a while, until what the run sent before it ended has gone out.
    pub fn deliver_uploads(&self) {
        if let Some(runtime) = self.runtime.get() {
            let _ = runtime
                .block_on(async { tokio::time::timeout(DELIVERY, self.uploads.closed()).await });
        }
    }
}
