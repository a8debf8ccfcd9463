//! The unix sockets that the run itself has bound, which it may always reach, and the
//! connections that a label may have to close.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, Weak};

use guard_run::Program;
use guard_sys::procfs::Fields;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent};
use nix::sys::stat::{FileStat, fstat};

#[derive(Default)]
pub struct OwnSockets {
    /// Each file is held, so that its inode number cannot pass to a stranger's socket.
    files: Mutex<Tidy<(u64, u64), OwnedFd>>,
    /// By type and abstract name. A name is free for anyone once its socket is closed, and an
    /// epoll set shows that without keeping the socket open.
    names: Mutex<Tidy<(i32, Vec<u8>), Epoll>>,
    /// By the socket's inode and its peer. Only for a policy with labels.
    connections: Mutex<Tidy<(u64, Peer), Watched>>,
}

/// A stranger that a socket is connected to.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Peer {
    Address(SocketAddr),
    /// A real path.
    Path(Vec<u8>),
    Abstract(Vec<u8>),
}

#[derive(Clone)]
pub struct Watched {
    watcher: Arc<Epoll>,
    pub program: Program,
    /// The supervisor's copy, for as long as the connection is being made.
    pub connecting: Weak<OwnedFd>,
    /// Whether no other call has tried the same.
    is_first: bool,
}

impl Watched {
    pub fn is_open(&self) -> bool {
        is_open(&self.watcher)
    }
}

impl OwnSockets {
    pub fn watch(&self, socket: &Arc<OwnedFd>, peer: Peer, program: Program) -> nix::Result<()> {
        let watcher = Arc::new(Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?);
        watcher.add(socket, EpollEvent::empty())?;
        let (key, mut all) = ((fstat(socket)?.st_ino, peer), self.connections.lock().unwrap());
        let is_first = !all.map.contains_key(&key);
        all.insert(
            key,
            Watched { watcher, program, connecting: Arc::downgrade(socket), is_first },
            Watched::is_open,
        );
        Ok(())
    }

    /// The connection that this copy was watched for has been refused.
    pub fn unwatch(&self, socket: &Arc<OwnedFd>) {
        let is_it = |it: &Watched| it.is_first && it.connecting.as_ptr() == Arc::as_ptr(socket);
        self.connections.lock().unwrap().map.retain(|_, it| !is_it(it));
    }

    pub fn watched(&self) -> HashMap<(u64, Peer), Watched> {
        self.connections.lock().unwrap().map.clone()
    }

    pub fn add_file(&self, file: OwnedFd) -> nix::Result<()> {
        let stat = fstat(&file)?;
        let has_name = |file: &OwnedFd| fstat(file).is_ok_and(|stat| stat.st_nlink > 0);
        self.files.lock().unwrap().insert((stat.st_dev, stat.st_ino), file, has_name);
        Ok(())
    }

    pub fn has_file(&self, stat: &FileStat) -> bool {
        self.files.lock().unwrap().map.contains_key(&(stat.st_dev, stat.st_ino))
    }

    pub fn add_name(&self, socket: BorrowedFd, kind: i32, name: &[u8]) -> nix::Result<()> {
        let watcher = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        watcher.add(socket, EpollEvent::empty())?;
        self.names.lock().unwrap().insert((kind, name.to_vec()), watcher, is_open);
        Ok(())
    }

    pub fn has_name(&self, kind: i32, name: &[u8]) -> bool {
        self.names.lock().unwrap().map.get(&(kind, name.to_vec())).is_some_and(is_open)
    }
}

fn is_open(watcher: &Epoll) -> bool {
    Fields::read(&format!("/proc/self/fdinfo/{}", watcher.0.as_raw_fd()))
        .words("tfd")
        .next()
        .is_some()
}

/// A map that drops its dead entries each time it has doubled.
struct Tidy<K, V> {
    map: HashMap<K, V>,
    alive: usize,
}

impl<K, V> Default for Tidy<K, V> {
    fn default() -> Self {
        Self { map: HashMap::new(), alive: 0 }
    }
}

impl<K: Eq + std::hash::Hash, V> Tidy<K, V> {
    fn insert(&mut self, key: K, value: V, is_alive: impl Fn(&V) -> bool) {
        if self.map.len() > 2 * self.alive {
            self.map.retain(|_, value| is_alive(value));
            self.alive = self.map.len();
        }
        self.map.insert(key, value);
    }
}
