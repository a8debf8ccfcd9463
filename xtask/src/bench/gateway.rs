//! The cost of the gateway, on loopback. The client and the upstream are this program.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::json;

const REPLY: &str = r#"{"type":"message","role":"assistant","content":[{"type":"text","text":"Done."}],"stop_reason":"end_turn"}"#;
const STREAM: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n\
    data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"Begun, and\"}}]}\n\n";
const CLIENTS: usize = 16;
const STREAMS: usize = 1000;

pub fn measure(guard: &Path) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let upstream = listener.local_addr()?;
    thread::spawn(move || {
        listener.incoming().flatten().for_each(|it| _ = thread::spawn(|| serve(it)))
    });
    let mut gateway = Command::new(guard);
    gateway.args([
        "gateway",
        "--listen=0",
        "--policy=default",
        &format!("--upstream=http://{upstream}"),
    ]);
    let mut gateway = gateway
        .env_clear()
        .env("GUARD_MASK_KEY", "only for a benchmark")
        .stderr(Stdio::piped())
        .spawn()?;
    let mut line = String::new();
    BufReader::new(gateway.stderr.as_mut().context("it is piped")?).read_line(&mut line)?;
    let address = line.trim().rsplit('/').next().and_then(|it| it.parse().ok()).context(line);
    let done = address.and_then(|address| compare([upstream, address], gateway.id()));
    gateway.kill().and_then(|()| gateway.wait())?;
    done
}

fn compare(ways: [SocketAddr; 2], pid: u32) -> Result<()> {
    println!("\n| request | direct | through the gateway |\n| --- | --- | --- |");
    for (name, bytes, rounds) in [("50 KB", 50_000, 1000), ("1 MB", 1_000_000, 200)] {
        let (request, mut clients) =
            (request(bytes, false), [connect(ways[0])?, connect(ways[1])?]);
        let mut times = [Vec::new(), Vec::new()];
        for way in (0..2 * rounds).map(|it| it % 2) {
            let began = Instant::now();
            exchange(&mut clients[way], &request)?;
            times[way].push(began.elapsed());
        }
        let [direct, through] =
            times.map(|mut it| it.select_nth_unstable(rounds / 2).1.as_secs_f64() * 1e3);
        println!("| {name} | {direct:.2} ms | +{:.2} ms |", through - direct);
    }
    let [direct, through] = [rate(ways[0])?, rate(ways[1])?];
    println!("| 1 KB, from {CLIENTS} clients | {direct} a second | {through} a second |");

    let request = request(50_000, true);
    let open = |_| {
        let mut client = connect(ways[1])?;
        client.get_mut().write_all(&request)?;
        ensure!((&mut client).lines().map_while(Result::ok).any(|line| line.contains("Begun,")));
        Ok(client)
    };
    let _streams = (0..STREAMS).map(open).collect::<Result<Vec<_>>>()?;
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
    let megabytes = peak.context("no peak")?.parse::<u64>()? / 1000;
    println!("\nWith {STREAMS} streams open after that, the gateway has peaked at {megabytes} MB.");
    Ok(())
}

fn rate(address: SocketAddr) -> Result<u64> {
    const SECONDS: u64 = 3;
    let (request, end) = (request(1000, false), Instant::now() + Duration::from_secs(SECONDS));
    let work = || {
        let (mut client, mut count) = (connect(address)?, 0);
        while Instant::now() < end {
            count += exchange(&mut client, &request).map(|()| 1)?;
        }
        anyhow::Ok(count)
    };
    thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(work)).collect();
        Ok(clients.into_iter().map(|it| it.join().expect("no panic")).sum::<Result<u64>>()?
            / SECONDS)
    })
}

/// A conversation of about so many bytes, whose turns are source code.
fn request(bytes: usize, is_stream: bool) -> Vec<u8> {
    let text = &include_str!("mod.rs")[..bytes.min(5000) * 9 / 10];
    let turn = |role| json!({ "role": role, "content": [{ "type": "text", "text": text }] });
    let turns: Vec<_> =
        ["user", "assistant"].iter().cycle().take(bytes.div_ceil(5000)).map(turn).collect();
    let body = json!({ "model": "m", "stream": is_stream, "messages": turns }).to_string();
    let path = if is_stream { "chat/completions" } else { "messages" };
    format!("POST /v1/{path} HTTP/1.1\r\nhost: a\r\ncontent-length: {}\r\n\r\n{body}", body.len())
        .into()
}

fn connect(address: SocketAddr) -> Result<BufReader<TcpStream>> {
    let stream = TcpStream::connect(address)?;
    stream.set_nodelay(true)?;
    Ok(BufReader::new(stream))
}

/// A message's head and body.
fn receive(stream: &mut BufReader<TcpStream>) -> Result<(String, Vec<u8>)> {
    let mut head = String::new();
    while stream.read_line(&mut head)? > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.context("no length")?.parse()?];
    stream.read_exact(&mut body)?;
    Ok((head, body))
}

fn exchange(client: &mut BufReader<TcpStream>, request: &[u8]) -> Result<()> {
    client.get_mut().write_all(request)?;
    ensure!(receive(client)?.1 == REPLY.as_bytes(), "the reply is wrong");
    Ok(())
}

fn serve(stream: TcpStream) -> Result<()> {
    stream.set_nodelay(true)?;
    let whole = format!(
        "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{REPLY}",
        REPLY.len()
    );
    let mut stream = BufReader::new(stream);
    loop {
        let is_stream = receive(&mut stream)?.0.contains("chat/completions");
        stream.get_mut().write_all(if is_stream { STREAM } else { &whole }.as_bytes())?;
    }
}
