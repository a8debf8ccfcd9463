//! Who can reach `guard console`, and what it is told. Its page is tested in a browser, by `guard-console/page/check`.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::harness::{Case, Process, User, case};

/// With its address and token.
fn start(user: &User) -> (Process, String, String) {
    let policy = user.policy.to_str().unwrap();
    let console = user.spawn(&["guard", "console", "--no-open", "--policy", policy]);
    let link = console.expect("\n");
    let (address, token) =
        link.trim().strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
    (console, address.into(), token.into())
}

fn request(address: &str, line: &str, headers: &str) -> String {
    exchange(address, line, headers, "")
}

fn exchange(address: &str, line: &str, headers: &str, body: &str) -> String {
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    let rest = format!("content-length: {}\r\nconnection: close\r\n\r\n{body}", body.len());
    write!(stream, "{line} HTTP/1.1\r\n{headers}\r\n{rest}").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

/// A user's console, as its page talks to it.
pub struct Api((Process, String, String));

impl Api {
    pub fn start(user: &User) -> Self {
        Self(start(user))
    }

    pub fn get(&self, route: &str) -> Value {
        self.call("GET", route, "")
    }

    pub fn post(&self, route: &str, body: Value) -> Value {
        self.call("POST", route, &body.to_string())
    }

    fn call(&self, method: &str, route: &str, body: &str) -> Value {
        let (_, address, token) = &self.0;
        let headers = format!(
            "host: {address}\r\nauthorization: Bearer {token}\r\ncontent-type: application/json"
        );
        let reply = exchange(address, &format!("{method} /api/{route}"), &headers, body);
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).expect(&reply)
    }
}

fn it_needs_the_token_and_its_own_origin() {
    let (user, other) = (User::new(), User::new());
    user.run("touch ../.pgpass").fails();
    other.run("touch ../.pgpass").fails();
    let (_console, address, token) = start(&user);
    let (host, bearer) = (format!("host: {address}"), format!("authorization: Bearer {token}"));
    for (line, headers, status) in [
        ("GET /api/records", format!("{host}\r\n{bearer}\r\norigin: http://{address}"), "200"),
        ("GET /api/records", host.clone(), "401"),
        ("GET /api/records", format!("{host}\r\nauthorization: Bearer {}", "0".repeat(64)), "401"),
        ("GET /assets/../api/records", host.clone(), "404"),
        ("PUT /api/policy", format!("{host}\r\ncookie: token={token}"), "401"),
        ("GET /api/records", format!("host: site.test\r\n{bearer}"), "403"),
        ("GET /api/records", format!("{host}\r\n{bearer}\r\norigin: http://127.0.0.1:3000"), "403"),
        ("GET /api/records", format!("{host}\r\n{bearer}\r\norigin: null"), "403"),
        ("GET /api/records?kind=odd", format!("{host}\r\n{bearer}"), "400"),
    ] {
        let reply = request(&address, line, &headers);
        assert!(reply.starts_with(&format!("HTTP/1.1 {status}")), "{line} {headers}\n{reply}");
        assert!(
            reply.contains("default-src 'none'")
                && reply.contains(&user.run_name) == (status == "200")
        );
    }
    for (route, list, key) in
        [("records?decision=deny&", "records", "run"), ("overview?", "runs", "name")]
    {
        let reply = request(&address, &format!("GET /api/{route}token={token}"), &host);
        let body: Value = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap();
        let names: Vec<_> = body[list].as_array().unwrap().iter().map(|it| &it[key]).collect();
        assert!(!names.is_empty() && names.iter().all(|it| **it == user.run_name), "{body}");
    }
    user.guard(&["console", "--listen", "0.0.0.0:0"]).fails().mentions("only on loopback");
}

fn an_exec_names_the_command_above_it() {
    let user = User::new();
    user.run("(sh -c '/bin/true; :'; :); :").exits(0);
    let starts = user.guard(&["audit", "--json", "--kind", "exec", "--run", &user.run_name]).json();
    let [bash, sh, last] = &starts[..] else { panic!("{starts:?}") };
    assert_eq!(
        [&bash["parent"], &sh["parent"], &last["parent"]],
        [&Value::Null, &bash["pid"], &sh["pid"]]
    );
}

fn no_run_reaches_it() {
    let (user, owner) = (User::new(), User::new());
    user.allow_everything();
    let hosts = ["127.0.0.1", "localhost", "0.0.0.0", "::ffff:127.0.0.1"].join(" ");
    let script = format!(
        "for host in {hosts}; do : </dev/tcp/$host/$(cat port) && echo reached; done; true"
    );
    let mut run = user.start_paused(&script);
    let (console, address, _) = start(&owner);
    user.write("port", address.rsplit(':').next().unwrap());
    run.proceed();
    run.finish().prints("paused\n").mentions("may not reach the guard's console");
    user.bare(&script).prints(&"reached\n".repeat(4));

    drop(console);
    let _another = std::net::TcpListener::bind(&address).unwrap();
    user.run(&script).prints(&"reached\n".repeat(4));
}

fn the_browser_is_not_told_the_token_on_its_command_line() {
    let mut user = User::new();
    let browser = user.write("browser", "#!/bin/sh\necho \"$1\" >told\n");
    user.bare("chmod +x browser").exits(0);
    let console = user.set("BROWSER", browser).spawn(&["guard", "console"]);
    let link = console.expect("\n");
    crate::harness::until("the browser", || user.bare("test -s told").status.success());
    user.allow_everything();
    user.bare("cat \"$(cat told)\"").mentions(link.trim());
    assert!(!user.run("cat told; cat \"$(cat told)\"").fails().out.contains("token"));
}

pub fn cases() -> Vec<Case> {
    vec![
        case("it_needs_the_token_and_its_own_origin", it_needs_the_token_and_its_own_origin),
        case("an_exec_names_the_command_above_it", an_exec_names_the_command_above_it),
        case("no_run_reaches_it", no_run_reaches_it),
        case(
            "the_browser_is_not_told_the_token_on_its_command_line",
            the_browser_is_not_told_the_token_on_its_command_line,
        ),
    ]
}
