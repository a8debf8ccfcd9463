//! A developer's tools under guard, and guard's own commands, on small and large inputs.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::fixture::Fixture;
use super::medians;
use super::peers::python_with;
use crate::shell;

const REPOSITORY: &str = "cp -r /usr/include large; cd large; git init -q; git add .
    git -c user.name=a -c user.email=a@example.com commit -qm all; sleep 1; git status -s; echo >> stdio.h";
const PACKAGES: &str = r#"mkdir npm; cd npm; for p in $(seq 100); do mkdir -p package/lib
    echo "{\"name\": \"p$p\", \"version\": \"1.0.0\"}" > package/package.json
    for i in $(seq 40); do seq $((i * 20)) > package/lib/$i.js; done; tar -czf p$p.tgz package; rm -r package; done
    echo {} > package.json; npm install --offline --silent --no-audit ./*.tgz; rm -r node_modules"#;
const CRATES: &str = r#"mkdir crates; cd crates; echo 'workspace = { members = ["c*"], resolver = "3" }' > Cargo.toml
    for c in $(seq 12); do cargo new -q --vcs none --bin c$c; done"#;
const TESTS: &str = r#"mkdir tests; for f in $(seq 100); do for t in $(seq 10); do
    echo "def test_$t(tmp_path): (tmp_path / 'a').write_text('$t')"; done > tests/test_$f.py; done"#;
const PARALLEL_BUILD: &str =
    "ls src/*.c | xargs -P $(nproc) -I F cc -O2 -c F -o F.o; cat src/*.o | cksum; rm src/*.o";

/// A name, the program that it needs, a script that sets it up, and one that does it.
const TOOLS: [(&str, &str, &str, &str); 6] = [
    ("`git status` of /usr/include", "git", REPOSITORY, "git -C large status -s"),
    ("`rg` in the same", "rg", "", "rg -c include large | sort | cksum"),
    (
        "`npm ci` of 100 packages, 4,100 files",
        "npm",
        PACKAGES,
        "cd npm; npm ci --offline --silent --no-audit; ls node_modules | wc -l; rm -r node_modules",
    ),
    (
        "`cargo build` of 12 small programs",
        "cargo",
        CRATES,
        "cd crates; cargo build -q --offline; target/debug/c1; rm -r target",
    ),
    (
        "pytest, 1,000 tests that write a file",
        "pytest",
        TESTS,
        "pytest -q tests | grep -o '[0-9]* passed'",
    ),
    ("compile 20 small C files in parallel", "cc", "", PARALLEL_BUILD),
];

pub fn tools(fixture: &Fixture, rounds: usize) -> Result<()> {
    // With a made-up home, rustup's stand-ins would find no toolchain.
    let toolchain = shell::output(Command::new("rustc").arg("--print=sysroot"))?;
    let path = format!("{toolchain}/bin:{}", std::env::var("PATH")?);
    let with_tools = |mut command: Command| {
        command.env("PATH", &path);
        command
    };
    println!("\n| work | unguarded | guard |\n| --- | --- | --- |");
    for (name, program, set_up, script) in TOOLS {
        if !shell::has(program) {
            println!("| {name} | skipped: no {program} | |");
            continue;
        }
        shell::run(&mut with_tools(fixture.unguarded(set_up)))?;
        let ways = [fixture.unguarded(script), fixture.guarded("default", script)];
        let [bare, guarded] = medians(ways.map(with_tools), rounds)?;
        println!("| {name} | {bare:.0} ms | {:.2}× |", guarded / bare);
    }
    shares(fixture)
}

/// How much CPU time each of the supervisor's threads takes, beside that of a parallel build.
fn shares(fixture: &Fixture) -> Result<()> {
    let script =
        format!("for i in $(seq 10); do {PARALLEL_BUILD}; done > /dev/null; echo $$; read end");
    let mut run =
        fixture.guarded("default", &script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut shell = String::new();
    BufReader::new(run.stdout.take().context("no pipe")?).read_line(&mut shell)?;
    // Two fields in hundredths of a second: in user space and in the kernel.
    let time = |pid: &str, first_field| -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
        Ok(stat.split(' ').skip(first_field).take(2).flat_map(str::parse::<f64>).sum())
    };
    let (build, all_threads) = (time(shell.trim(), 15)?, time(&run.id().to_string(), 13)?);
    let mut threads = BTreeMap::<String, f64>::new();
    for thread in fs::read_dir(format!("/proc/{}/task", run.id()))? {
        let thread = thread?.path();
        let read = |name| fs::read_to_string(thread.join(name));
        let nanoseconds: f64 = read("schedstat")?.split(' ').next().unwrap_or("").parse()?;
        *threads.entry(read("comm")?.trim().into()).or_default() += nanoseconds / 1e7;
    }
    // Workers that have retired are only in the process's total.
    let retired = (all_threads - threads.values().sum::<f64>()).max(0.0);
    *threads.entry("worker".into()).or_default() += retired;
    run.wait()?;
    println!("\n| the supervisor's thread | CPU time, of a parallel build's |\n| --- | --- |");
    threads.iter().for_each(|(name, time)| println!("| {name} | {:.2}% |", 100.0 * time / build));
    Ok(())
}

/// Each command after a run that edits one file, and after one that edits 10,000.
pub fn commands(fixture: &Fixture) -> Result<()> {
    let mut rows = BTreeMap::<&str, Vec<f64>>::new();
    for count in [1, 10_000] {
        let each = |action: &str| format!("for i in $(seq {count}); do {action} edited/$i; done");
        shell::run(&mut fixture.unguarded(&format!("mkdir -p edited; {}", each("echo old >"))))?;
        let name = format!("edits-{count}");
        shell::run(&mut fixture.guard(&[
            "run",
            "--name",
            &name,
            "--",
            "sh",
            "-c",
            &each("echo new >"),
        ]))?;
        let last = format!("edited/{count}");
        for (row, arguments, expected) in [
            ("guard log", &["log"][..], "edited/"),
            ("guard diff --patch", &["diff", "--patch"], &*last),
            ("guard audit --run", &["audit", "--run", &name], &*last),
            ("guard audit --run --json", &["audit", "--run", &name, "--json"], &*last),
            ("guard undo", &["undo"], ""),
        ] {
            let began = Instant::now();
            let done = fixture.guard(arguments).output()?;
            rows.entry(row).or_default().push(began.elapsed().as_secs_f64() * 1e3);
            let is_right = String::from_utf8(done.stdout)?.contains(expected);
            ensure!(done.status.success() && is_right, "{row} went wrong");
        }
        ensure!(fs::read(fixture.path(&last))? == b"old\n", "the undo left an edit");
    }
    println!("\n| command | 1 file | 10,000 files |\n| --- | --- | --- |");
    rows.iter().for_each(|(row, it)| println!("| `{row}` | {:.0} ms | {:.0} ms |", it[0], it[1]));
    Ok(())
}

pub fn python(fixture: &Fixture) -> Result<()> {
    let Some(python) = python_with("agent_guard") else {
        println!("\nThe Python package was skipped: it is not installed.");
        return Ok(());
    };
    shell::run(fixture.command(python).arg(shell::root().join("xtask/src/bench/package.py")))
}
