//! Sockets, between the run's own processes.

use super::{probed, same};
use crate::harness::{Case, py};

pub fn cases() -> Vec<Case> {
    let sending = ["datagrams", "unix_datagrams", "passing", "credentials", "large_send"];
    let others = [
        "tcp",
        "bad_addresses",
        "unix_names",
        "broken_pipe",
        "interrupted_connect",
        "killed_connect",
        "awaited_connect",
    ];
    let threaded = sending.map(|name| {
        let code = format!("import sockets; sockets.threaded(sockets.{name})");
        same(&format!("{name}_with_threads"), py(&code))
    });
    sending.iter().chain(&others).map(|name| probed("sockets", name)).chain(threaded).collect()
}
