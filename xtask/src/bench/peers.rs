//! Small pieces of work, under guard and under whatever else it is compared with.

use std::process::Command;

use anyhow::Result;

use super::fixture::Fixture;
use super::{GREP, Options, medians_of};
use crate::shell;

/// Each piece of work is a shell script that prints its result.
const WORK: [(&str, &str); 6] = [
    ("start-up", "echo started"),
    (
        "compile 20 small C files",
        "for f in src/*.c; do cc -O2 -c $f -o $f.o; done; cat src/*.o | cksum; rm src/*.o",
    ),
    ("1,000 fork+exec", "i=0; while [ $i -lt 1000 ] && /bin/true; do i=$((i + 1)); done; echo $i"),
    ("`grep -r` of /usr/include", GREP),
    ("two such at once", "for i in 1 2; do grep -rc zzzz /usr/include | cksum & done; wait"),
    (
        "unpack and delete 8,000 files",
        "tar -xf files.tar --no-same-owner; ls files | wc -l; rm -r files",
    ),
];
const PACK: &str = "for d in $(seq 200); do mkdir -p files/$d; for i in $(seq 40); do cp src/0.c files/$d/$i.c; done; done
    tar -cf files.tar files; rm -r files";

pub fn measure(fixture: &Fixture, options: &Options) -> Result<()> {
    let work =
        Vec::from_iter(WORK.into_iter().filter(|it| options.wants("peers") || options.wants(it.0)));
    if work.is_empty() {
        return Ok(());
    }
    shell::need(&[("bwrap", "bubblewrap")])?;
    shell::run(&mut fixture.unguarded(PACK))?;
    let (source, floor) = (shell::root().join("xtask/src/bench"), fixture.path("floor"));
    shell::run(Command::new("cc").args(["-O2", "-o"]).arg(&floor).arg(source.join("floor.c")))?;
    let peers = [("nono", "nono_py"), ("sandlock", "sandlock")];
    let peers = Vec::from_iter(peers.into_iter().filter_map(|it| Some((it.0, python_with(it.1)?))));
    let names = String::from_iter(peers.iter().map(|it| format!(" {} |", it.0)));
    println!(
        "\n| work | unguarded | bubblewrap |{names} standalone | floor | guard | guard to the floor |"
    );
    println!("|{}", " --- |".repeat(7 + peers.len()));
    for (name, script) in work {
        let mut ways = vec![fixture.unguarded(script), fixture.in_bubblewrap(script)];
        for (peer, python) in &peers {
            ways.push_mut(fixture.command(python))
                .arg(source.join("peers.py"))
                .args([peer, script]);
        }
        ways.push_mut(fixture.guarded("default", script)).env("GUARD_STANDALONE", "1");
        ways.push_mut(fixture.command(&floor)).args(["sh", "-c", script]);
        ways.push(fixture.guarded("default", script));
        let times = medians_of(&mut ways, options.rounds)?;
        let beside = |time: f64, base: f64| match name {
            "start-up" => format!(" {:+.1} ms |", time - base),
            _ => format!(" {:.2}× |", time / base),
        };
        let cells = String::from_iter(times[1..].iter().map(|it| beside(*it, times[0])));
        let to_the_floor = beside(times[times.len() - 1], times[times.len() - 2]);
        println!("| {name} | {:.1} ms |{cells}{to_the_floor}", times[0]);
    }
    Ok(())
}

/// The Python on the `PATH`, if it has this module.
pub fn python_with(module: &str) -> Option<String> {
    let code = format!("import sys, {module}; print(sys.executable, end='')");
    let done = Command::new("python3").args(["-c", &code]).output().ok()?;
    done.status.success().then(|| String::from_utf8_lossy(&done.stdout).into_owned())
}
