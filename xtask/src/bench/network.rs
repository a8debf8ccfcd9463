//! The cost of the broker, on loopback. The client and the server are this program too.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Instant;

use anyhow::{Result, ensure};

use super::fixture::Fixture;
use crate::shell::{as_root, output};

/// Run by `sh` in new namespaces, with the work as its arguments. The name is in the hosts file,
/// so no lookup is timed.
const SET_UP: &str = r#"ip link set lo up && ip address add 192.0.2.10/32 dev lo &&
    echo '192.0.2.10 bench.test' > "$0" && mount --bind "$0" /etc/hosts && ulimit -n 16000 && exec "$@""#;
const PLACE: &str = "bench.test:8000";
const GIGABYTE: usize = 1_000_000_000;
const CONNECTIONS: usize = 2000;
const AT_ONCE: usize = 5000;

/// Has [`measure`] run where a name leads to an address of this machine that is not loopback.
pub fn in_a_namespace(guard: &std::path::Path) -> Result<()> {
    crate::shell::need(&[("ip", "iproute2")])?;
    let hosts = tempfile::NamedTempFile::new()?;
    let mut command = as_root("env");
    command
        .args([&format!("PATH={}", std::env::var("PATH")?), "unshare"])
        .args(["--net", "--mount", "sh", "-c", SET_UP])
        .arg(hosts.path())
        .arg(std::env::current_exe()?);
    crate::shell::run(command.args(["bench", "--network"]).arg(guard))
}

pub fn measure(guard: std::path::PathBuf) -> Result<()> {
    let listener = TcpListener::bind(PLACE)?;
    std::thread::spawn(move || listener.incoming().flatten().try_for_each(serve));
    let fixture = Fixture::new(guard)?;
    output(
        fixture
            .unguarded(
                r#"cp "$0" client; echo 'version: 1
extends: default
rules: [{id: it, action: allow, connect: bench.test}]' > named.yaml"#,
            )
            .arg(std::env::current_exe()?),
    )?;
    let script = "exec ./client bench --client";
    let mut rounds = [const { Vec::new() }; 2];
    for _ in 0..5 {
        for (found, mut way) in rounds
            .iter_mut()
            .zip([fixture.unguarded(script), fixture.guarded("./named.yaml", script)])
        {
            found.push(
                output(&mut way)?.split(' ').map(str::parse).collect::<Result<Vec<f64>, _>>()?,
            );
        }
    }
    let [bare, guarded] = rounds.map(|mut found| {
        [0, 1, 2].map(|column| {
            found.sort_by(|a, b| a[column].total_cmp(&b[column]));
            found[found.len() / 2][column]
        })
    });
    println!(
        "\nBy name, a connection and one exchange take {:.2} ms, and {:.2} ms more under guard.",
        bare[0],
        guarded[0] - bare[0]
    );
    println!(
        "A 1 GB download runs at {:.1} GB/s, and at {:.0}% of that under guard.",
        bare[1],
        100.0 * guarded[1] / bare[1]
    );
    println!(
        "With {AT_ONCE} connections open after that, the supervisor has peaked at {:.0} MB.",
        guarded[2]
    );
    super::agent::measure(&fixture)?;
    super::tls::measure(&fixture)
}

/// The first byte asks for one byte, or for a gigabyte more.
fn serve(mut stream: TcpStream) -> Result<()> {
    let mut wish = [0];
    stream.read_exact(&mut wish)?;
    stream.write_all(&wish)?;
    if wish == [2] {
        let block = vec![7; 1_000_000];
        (0..GIGABYTE / block.len()).try_for_each(|_| stream.write_all(&block))?;
    }
    Ok(())
}

/// Prints milliseconds for a connection, gigabytes a second, and its parent's peak megabytes.
pub fn be_the_client() -> Result<()> {
    let address =
        std::net::ToSocketAddrs::to_socket_addrs(PLACE)?.next().expect("it is in the hosts file");
    let ask = |wish: u8| -> Result<TcpStream> {
        let (mut stream, mut echo) = (TcpStream::connect(address)?, [0]);
        stream.write_all(&[wish])?;
        stream.read_exact(&mut echo)?;
        ensure!(echo == [wish], "the server's answer is wrong");
        Ok(stream)
    };
    let began = Instant::now();
    (0..CONNECTIONS).try_for_each(|_| ask(1).map(drop))?;
    let each = began.elapsed().as_secs_f64() * 1e3 / CONNECTIONS as f64;

    let (began, mut stream, mut buffer, mut total) =
        (Instant::now(), ask(2)?, vec![0; 128 << 10], 0);
    while let length @ 1.. = stream.read(&mut buffer)? {
        total += length;
    }
    ensure!(total == GIGABYTE, "{total} bytes came");
    let speed = 1.0 / began.elapsed().as_secs_f64();

    let _open = (0..AT_ONCE).map(|_| ask(1)).collect::<Result<Vec<_>>>()?;
    println!("{each} {speed} {}", super::peak_megabytes(std::os::unix::process::parent_id())?);
    Ok(())
}
