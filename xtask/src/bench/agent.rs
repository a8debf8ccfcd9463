//! A session of the real Claude Code from its launch to its exit, against a scripted model.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use anyhow::Result;
use serde_json::{Value, json};

use super::fixture::Fixture;
use crate::shell;

const COMMANDS: [&str; 5] = [
    "ls src",
    "grep -rc count src",
    "cc -c src/0.c -o /dev/null",
    "echo note > note.txt",
    "rm note.txt",
];

/// Call it where there is no network but loopback.
pub fn measure(fixture: &Fixture) -> Result<()> {
    if !shell::has("claude") {
        println!("A real agent's session was skipped: there is no claude on the PATH.");
        return Ok(());
    }
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    std::thread::spawn(move || listener.incoming().flatten().for_each(|it| _ = serve(it)));
    let words = ["claude", "-p", "go", "--dangerously-skip-permissions"];
    let mut ways = [fixture.command("env"), fixture.guard(&["run", "--"])];
    for way in &mut ways {
        way.args(words).env("PATH", std::env::var("PATH")?).env("ANTHROPIC_BASE_URL", &url).envs([
            ("ANTHROPIC_API_KEY", "made-up"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            // As root it would not start without this.
            ("IS_SANDBOX", "1"),
        ]);
    }
    let [bare, guarded] = super::medians(ways, 5)?;
    let (commands, ratio) = (COMMANDS.len(), guarded / bare);
    println!(
        "A session of Claude Code with {commands} commands takes {bare:.0} ms, and {ratio:.2}× that under guard."
    );
    Ok(())
}

/// Asks for the next command, and in the end says how many have succeeded.
fn serve(stream: TcpStream) -> Result<()> {
    let (mut reader, mut length) = (BufReader::new(&stream), 0);
    for line in reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()) {
        let value = line.to_lowercase().strip_prefix("content-length: ").map(str::parse);
        length = value.unwrap_or(Ok(length))?;
    }
    let request: Value = serde_json::from_reader(reader.take(length)).unwrap_or_default();
    let messages = request["messages"].as_array().into_iter().flatten();
    let blocks = messages.filter_map(|it| it["content"].as_array()).flatten();
    let results = Vec::from_iter(blocks.filter(|it| it["type"] == "tool_result"));
    let (block, delta, stop) = match COMMANDS.get(results.len()) {
        Some(command) => (
            json!({"type": "tool_use", "id": format!("call_{}", results.len()), "name": "Bash", "input": {}}),
            json!({"type": "input_json_delta", "partial_json": json!({"command": command}).to_string()}),
            "tool_use",
        ),
        None => {
            let text =
                format!("{} ran", results.iter().filter(|it| it["is_error"] != true).count());
            (
                json!({"type": "text", "text": ""}),
                json!({"type": "text_delta", "text": text}),
                "end_turn",
            )
        }
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let id = format!("message_{}", results.len());
    let events = [
        json!({"type": "message_start", "message": {"id": id, "type": "message", "role": "assistant",
            "model": request["model"], "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    let event = |it: Value| format!("event: {}\ndata: {it}\n\n", it["type"].as_str().unwrap_or(""));
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
    Ok((&stream).write_all((head.to_owned() + &events.map(event).concat()).as_bytes())?)
}
