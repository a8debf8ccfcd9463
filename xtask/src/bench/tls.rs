//! The cost of intercepting TLS: curl against a Node.js server that wants a lent token.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::fixture::Fixture;
use crate::shell;

const TOKEN: &str = "made-up-7Kq2vX9mLp4Zr8Tn";

/// curl parses all its roots for each connection, which would drown the rest. So it gets only one.
const SET_UP: &str =
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
    -keyout ~/root.key -out ~/root.crt -subj /CN=root 2> /dev/null
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
    -keyout ~/site.key -out ~/site.crt -subj /CN=bench.test -CA ~/root.crt -CAkey ~/root.key \
    -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:bench.test 2> /dev/null
    mount --bind ~/root.crt /etc/ssl/certs/ca-certificates.crt
    echo 'version: 1
extends: default
credentials: [{id: bench, from: {env: BENCH_TOKEN}, hosts: bench.test}]
rules: [{id: it, action: allow, connect: bench.test}]' > lent.yaml";

/// The path is the number of megabytes to send.
const SERVER: &str = "const read = (name) => fs.readFileSync(`${process.env.HOME}/site.${name}`);
    const block = Buffer.alloc(1e6, 7);
    https.createServer({ key: read('key'), cert: read('crt') }, (request, response) => {
      const count = parseInt(request.url.slice(1));
      response.statusCode = request.headers.authorization === `Bearer ${process.argv[1]}` ? 200 : 401;
      response.setHeader('content-length', count * block.length);
      stream.Readable.from(Array(count).fill(block)).pipe(response);
    }).listen(443, '0.0.0.0', () => console.log('ready'));";

/// Call it in a mount namespace of its own, where `bench.test` is this machine.
pub fn measure(fixture: &Fixture) -> Result<()> {
    if let Some(missing) = ["curl", "node", "openssl"].into_iter().find(|it| !shell::has(it)) {
        println!("Intercepted TLS was skipped: there is no {missing} on the PATH.");
        return Ok(());
    }
    shell::run(&mut fixture.unguarded(SET_UP))?;
    let mut node = fixture.command("node");
    node.env("PATH", std::env::var("PATH")?).args(["-e", SERVER, TOKEN]).stdout(Stdio::piped());
    let mut server = node.spawn()?;
    BufReader::new(server.stdout.take().context("no pipe")?).read_line(&mut String::new())?;
    let outcome = table(fixture);
    server.kill()?;
    server.wait()?;
    outcome
}

fn table(fixture: &Fixture) -> Result<()> {
    println!("\n| intercepted TLS | unguarded | guard |\n| --- | --- | --- |");
    for (work, flags, megabytes, count) in [
        ("A request on an open connection", "", 0, 1000),
        ("A request on a new connection", "--no-sessionid -H 'Connection: close'", 0, 200),
        ("A 1 GB download", "", 1000, 3),
    ] {
        let script = format!(
            "curl -sS {flags} -H \"Authorization: Bearer $BENCH_TOKEN\" -o /dev/null \
             -w '%{{http_code}} %{{size_download}} %{{time_total}}\\n' 'https://bench.test/{megabytes}?[1-{count}]'"
        );
        let time = |mut way: Command| {
            way.env("BENCH_TOKEN", TOKEN);
            let (told, expected) =
                (shell::output(&mut way)?, format!("200 {} ", megabytes * 1_000_000));
            let seconds =
                told.lines().filter_map(|it| it.strip_prefix(&expected)?.parse::<f64>().ok());
            let times = Vec::from_iter(seconds.map(|it| it * 1e3));
            ensure!(times.len() == count, "{work} went wrong: {told}");
            Ok(super::median(times))
        };
        let (bare, guarded) =
            (time(fixture.unguarded(&script))?, time(fixture.guarded("./lent.yaml", &script))?);
        println!("| {work}, median of {count} | {bare:.2} ms | {:+.2} ms |", guarded - bare);
    }
    Ok(())
}
