//! Times loading and deciding: `cargo run --release -p guard-policy --example speed`.

use std::error::Error;
use std::fmt::Write as _;
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use guard_policy::{Access, Command, Context, Document, Invocation, Policy, Request};

const PATHS: [&str; 5] = [
    "/usr/include/x86_64-linux-gnu/bits/types.h",
    "/home/dev/app/src/server/handlers/session.rs",
    "/home/dev/app/node_modules/left-pad/lib/util/index.js",
    "/home/dev/app/.env",
    "/home/dev/app/.env.example",
];

/// The built-in policy and `count` more rules, in the shapes that people write.
fn policy_text(count: usize) -> Result<String, std::fmt::Error> {
    let mut text = "version: 1\nextends: [default]\nrules:\n".to_owned();
    for n in 0..count {
        let patterns = match n % 8 {
            0 => format!("files: '${{workspace}}/private{n}/**'"),
            1 => format!("read: '**/*.ext{n}'"),
            2 => format!("write: '**/secret{n}*'"),
            3 => format!("files: '**/*token{n}*'\n    except: '**/*.example'"),
            4 => format!("files: '**/config{n}/*.key'"),
            5 => format!("read: '/srv/data{n}'"),
            6 => format!("exec: 'tool{n} push --force'"),
            _ if n % 16 == 7 => format!("connect: ['api{n}.example.com:443', '*.cdn{n}.example']"),
            _ => format!("connect: '10.{}.{}.0/24:443'", n / 256, n % 256),
        };
        writeln!(
            text,
            "  - id: rule-{n}\n    action: deny\n    {patterns}\n    reason: Not here."
        )?;
    }
    Ok(text)
}

/// The time of one call, from the fastest of several rounds.
fn time<T>(calls: u32, mut work: impl FnMut() -> T) -> Duration {
    let mut round = || {
        let start = Instant::now();
        (0..calls).for_each(|_| drop(black_box(work())));
        start.elapsed() / calls
    };
    (0..15).map(|_| round()).min().unwrap_or_default()
}

fn main() -> Result<(), Box<dyn Error>> {
    let file = tempfile::NamedTempFile::new()?;
    let (home, workspace) = (Path::new("/home/dev"), Path::new("/home/dev/app"));
    let context = Context {
        machine: &(),
        home,
        workspace,
        protected: &[],
        labels: &[],
        spellings: &|path| vec![path.into()],
    };
    let args: Vec<Vec<u8>> = (0..20_000).map(|n| n.to_string().into_bytes()).collect();

    for count in [0, 1_000, 9_000] {
        std::fs::write(&file, policy_text(count)?)?;
        let build = || Policy::compile(&Document::load(file.path(), home)?, &context);
        let policy = build()?;
        println!("default and {count} rules\n{:>10.2?}  load and compile", time(1, build));
        for path in PATHS {
            let request =
                Request::File { access: Access::Read, path: path.as_bytes(), is_dir: false };
            println!(
                "{:>10.2?}  read {path}",
                time(5_000, || policy.decide(black_box(&request), 0))
            );
        }
        for name in ["api7.example.com", "eu.cdn7.example", "www.example.org"] {
            let each = time(5_000, || policy.decide(black_box(&Request::Lookup(name)), 0));
            println!("{each:>10.2?}  look up {name}");
        }
        for args in [&args[..3], &args] {
            let resolved = Invocation { program: b"/usr/bin/tool6", args };
            let command = Command { resolved, aliases: vec![resolved], locate: &|_| None };
            let each = time(20, || policy.decide(&Request::Exec(&command), 0));
            println!("{each:>10.2?}  exec with {} arguments", args.len());
        }
    }
    Ok(())
}
