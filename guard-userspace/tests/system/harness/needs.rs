//! What some machines lack. Each is tried once, unguarded, by an ordinary user.

use std::sync::OnceLock;

use super::{User, py};

pub struct Need {
    pub lack: &'static str,
    python: &'static str,
    met: OnceLock<bool>,
}

const fn need(lack: &'static str, python: &'static str) -> Need {
    Need { lack, python, met: OnceLock::new() }
}

impl Need {
    pub fn is_met(&self) -> bool {
        *self.met.get_or_init(|| User::new().bare(&py(self.python)).status.success())
    }
}

pub static COMPILER: Need = need("no C compiler", "os.execlp('native', 'native', 'nothing')");
pub static CALLS_32: Need =
    need("no 32-bit calls, or no C compiler", "os.execlp('native', 'native', 'getpid32')");
pub static IPV6: Need = need("no IPv6", "socket(AF_INET6).bind(('::1', 0))");
pub static XATTRS: Need = need("no user attributes on tmpfs", "os.setxattr('.', 'user.a', b'1')");
pub static ACLS: Need = need("no ACLs on tmpfs", "default_acl('.')");
pub static FILE_FLAGS: Need = need("no file flags on tmpfs", "set_nodump('.')");
pub static FCHMODAT2: Need = need("no fchmodat2", "call('fchmodat2', CWD, '.', 0o755, 0)");
pub static IO_URING: Need = need("no io_uring", "call('io_uring_setup', 1, buffer(120))");
pub static NAMESPACES: Need = need("no unprivileged namespaces", "call('unshare', NEWUSER)");
pub static SYSTEM_V: Need = need("no System V memory", "call('shmget', 0, 4096, 0o600)");
pub static TYPING: Need = need("TIOCSTI is turned off", "import ttys; ttys.type_into_own()");
pub static TRACING: Need = need("ptrace is turned off", "import tasks; tasks.trace_own_child()");
pub static LSM: Need = need(
    "this kernel runs no BPF LSM programs",
    "sys.exit(b'\"engine\":\"lsm\"' not in __import__('subprocess').check_output(['guard', 'doctor', '--json']))",
);
pub static NO_LSM: Need = need(
    "this kernel runs BPF LSM programs",
    "sys.exit(b'\"engine\":\"lsm\"' in __import__('subprocess').check_output(['guard', 'doctor', '--json']))",
);
pub static CONTROLLERS: Need = need(
    "cgroup v2 has no pids, memory and cpu controllers here",
    "assert {'pids', 'memory', 'cpu'} <= set(open('/sys/fs/cgroup/cgroup.controllers').read().split())",
);
pub static REFTABLES: Need = need(
    "no git with reftables",
    "os.environ['PATH'] = '/usr/local/bin:/usr/bin'; os.execlp('git', 'git', 'init', '-q', '--ref-format=reftable')",
);
pub static NODE: Need = need("no Node.js in /usr/bin", "os.execl('/usr/bin/node', 'node', '-v')");
pub static DAEMON: Need =
    need("only a daemon gives this", "sys.exit(bool(os.environ['GUARD_STANDALONE']))");
pub static NO_FILTER: Need =
    need("a container's filter refuses this", "sys.exit(bool(os.environ['GUARD_TEST_CONTAINED']))");
