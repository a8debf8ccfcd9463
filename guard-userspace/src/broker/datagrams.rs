//! A run's UDP to name servers and to named hosts.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

use tokio::net::UdpSocket;
use tokio::runtime::Handle;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::timeout;

use super::link::Link;
use super::{Broker, Client, Target};

/// How often a flow that is silent is checked for having been forgotten.
const SILENCE: Duration = Duration::from_secs(120);
/// Beyond this many being worked on, datagrams are dropped, as by a busy network.
const MAX_BUSY: usize = 512;
const MAX_FLOWS: usize = 8192;
const LARGEST: usize = 64 << 10;

pub struct Hub {
    pub address: SocketAddr,
    socket: UdpSocket,
    /// By the port that a run's socket sends from.
    flows: Mutex<HashMap<u16, Arc<Flow>>>,
    busy: Semaphore,
    started: Once,
}

struct Flow {
    target: Target,
    client: Client,
    since: Instant,
    far: OnceCell<Option<(Link, UdpSocket)>>,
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

impl Hub {
    pub(super) fn new(address: SocketAddr) -> io::Result<Self> {
        let socket = std::net::UdpSocket::bind(address)?;
        socket.set_nonblocking(true)?;
        let (address, socket) = (socket.local_addr()?, UdpSocket::from_std(socket)?);
        Ok(Self {
            address,
            socket,
            flows: Mutex::default(),
            busy: Semaphore::new(MAX_BUSY),
            started: Once::new(),
        })
    }

    pub(super) fn start(&'static self, broker: &'static Broker, runtime: &Handle) {
        self.started.call_once(|| drop(runtime.spawn(self.serve(broker))));
    }

    /// Says what the datagrams from a port are for, from now on.
    pub fn expect(&self, port: u16, target: Target, client: Client) {
        let mut flows = self.flows.lock().unwrap();
        if flows
            .get(&port)
            .is_some_and(|flow| flow.target == target && flow.client.process == client.process)
        {
            return;
        }
        if flows.len() >= MAX_FLOWS {
            let mut ages: Vec<Instant> = flows.values().map(|flow| flow.since).collect();
            let middle = *ages.select_nth_unstable(MAX_FLOWS / 2).1;
            flows.retain(|_, flow| flow.since > middle);
        }
        flows.insert(
            port,
            Arc::new(Flow { target, client, since: Instant::now(), far: OnceCell::new() }),
        );
    }

    async fn serve(&'static self, broker: &'static Broker) {
        let mut buffer = vec![0; LARGEST];
        loop {
            if let Ok((length, from)) = self.socket.recv_from(&mut buffer).await
                && let Some(flow) = self.flows.lock().unwrap().get(&from.port()).cloned()
                && let Ok(turn) = self.busy.try_acquire()
            {
                let datagram = buffer[..length].to_vec();
                tokio::spawn(async move {
                    self.pass_on(broker, flow, datagram, from).await;
                    drop(turn);
                });
            }
        }
    }

    async fn pass_on(
        &'static self,
        broker: &'static Broker,
        flow: Arc<Flow>,
        datagram: Vec<u8>,
        from: SocketAddr,
    ) -> Option<usize> {
        if flow.target == Target::Dns {
            return self
                .socket
                .send_to(&broker.answer(&datagram, &flow.client, true).await?, from)
                .await
                .ok();
        }
        let open = async || {
            let (mut link, addresses) =
                Link::new(broker, flow.target.clone(), flow.client.clone(), from.is_ipv6(), false)
                    .await
                    .ok()?;
            let far = connected_to(link.choose(addresses[0]).await.ok()?).await.ok()?;
            tokio::spawn(self.pass_back(flow.clone(), from));
            Some((link, far))
        };
        let (link, far) = flow.far.get_or_init(open).await.as_ref()?;
        link.check_again().ok()?;
        far.send(&datagram).await.ok()
    }

    async fn pass_back(&self, flow: Arc<Flow>, to: SocketAddr) -> Option<()> {
        let (_, far) = flow.far.get_or_init(async || None).await.as_ref()?;
        // It goes on while the hub still knows the flow.
        while Arc::strong_count(&flow) > 1 {
            if timeout(SILENCE, far.readable()).await.is_ok() {
                let mut buffer = Vec::with_capacity(LARGEST);
                if far.try_recv_buf(&mut buffer).is_ok() {
                    let _ = self.socket.send_to(&buffer, to).await;
                }
            }
        }
        None
    }
}
