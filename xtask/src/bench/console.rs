//! How long the console's server takes over a store of a million records.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::fixture::Fixture;
use crate::shell;

/// Each path is read once, so that none is folded.
const READS: &str = "cd a; for d in $(seq 1000); do : > $d; done; touch /etc/refused 2>/dev/null
    for round in $(seq 1000); do cat [0-9]*; done; rm [0-9]*";

pub fn measure(fixture: &Fixture) -> Result<()> {
    shell::output(fixture.guarded("default", READS).stderr(Stdio::null()))?;
    let mut console = fixture
        .guard(&["console", "--no-open"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let mut link = String::new();
    BufReader::new(console.stdout.take().context("no pipe")?).read_line(&mut link)?;
    let done = compare(link.trim());
    console.kill().and_then(|()| console.wait())?;
    done
}

fn compare(link: &str) -> Result<()> {
    let (address, token) =
        link.trim_start_matches("http://").split_once("/?token=").context("no link")?;
    let get = |route: &str| -> Result<Value> {
        let mut stream = TcpStream::connect(address)?;
        let head = format!(
            "GET /api/{route} HTTP/1.0\r\nhost: {address}\r\nauthorization: Bearer {token}\r\n\r\n"
        );
        stream.write_all(head.as_bytes())?;
        let reply = std::io::read_to_string(stream)?;
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap_or_default().1)
            .context(reply.clone())
    };
    let time = |name: &str, work: &dyn Fn() -> Result<bool>| {
        let began = Instant::now();
        ensure!(work()?, "{name}: the reply is wrong");
        println!("| {name} | {:.0} ms |", began.elapsed().as_secs_f64() * 1e3);
        Ok(())
    };
    let search = |filters: &str, wanted: usize| {
        let (mut found, mut before) = (0, Some(u64::MAX));
        while let Some(seq) = before.filter(|_| found < 200) {
            let reply = get(&format!("records?{filters}&before={seq}"))?;
            (found, before) =
                (found + reply["records"].as_array().map_or(0, Vec::len), reply["before"].as_u64());
        }
        Ok(found == wanted)
    };
    let until = |route: &str, key: &str, value: Value| loop {
        let reply = get(route)?;
        if reply[key] == value {
            return Ok(reply["total"][0].as_u64() > Some(1_000_000));
        }
    };

    let newest = get("records")?;
    println!(
        "\nOver {} records, each timed once.\n\n| work | time |\n| --- | --- |",
        newest["newest"]
    );
    time("The newest 200", &|| search("", 200))?;
    time("All refusals", &|| search("decision=deny", 1))?;
    time("A text that is in no record", &|| search("q=absent", 0))?;
    time("The overview, at first", &|| until("overview", "progress", 1.0.into()))?;
    time("The overview, after that", &|| until("overview", "progress", 1.0.into()))?;
    let run = format!("runs/{}", newest["records"][0]["run_id"].as_str().context("no run")?);
    time("The page of the run that made them all", &|| until(&run, "whole", true.into()))
}
