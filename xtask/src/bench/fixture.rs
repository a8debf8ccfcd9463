//! A workspace and a daemon for the benchmarks, both gone afterwards.

use std::fmt::Write;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::shell::{self, as_root};

/// A policy of the default rules and a thousand more, in the workspace.
pub const MANY_RULES: &str = "./many.yaml";

/// One of ten rules: two that allow, and eight like those thousand.
pub const TEN_RULES: &str = "./ten.yaml";

pub struct Fixture {
    guard: PathBuf,
    workspace: TempDir,
    /// Beside the workspace, so that the undo journal is on its file system, as is usual.
    home: TempDir,
    /// On disk, as the real store is.
    guard_dir: String,
    daemon: Child,
    pub daemon_pid: u32,
}

impl Fixture {
    pub fn new(guard: PathBuf) -> Result<Self> {
        let workspace = tempfile::tempdir()?;
        furnish(&workspace)?;
        let guard_dir =
            shell::output(as_root("mktemp").args(["-d", "/var/tmp/guard-bench.XXXXXX"]))?;
        let start = r#"chmod 755 "$1"; echo $$; GUARD_DIR=$1 exec "$0" daemon 2> /dev/null"#;
        let mut daemon = as_root("sh")
            .args(["-c", start])
            .arg(&guard)
            .arg(&guard_dir)
            .stdout(Stdio::piped())
            .spawn()?;
        let mut pid = String::new();
        BufReader::new(daemon.stdout.take().context("no pipe")?).read_line(&mut pid)?;
        let mut fixture = Self {
            guard,
            workspace,
            home: tempfile::tempdir()?,
            guard_dir,
            daemon,
            daemon_pid: pid.trim().parse()?,
        };
        while !fixture.command(&fixture.guard).arg("ps").output()?.status.success() {
            ensure!(
                fixture.daemon.try_wait()?.is_none(),
                "the daemon did not start: try `sudo guard doctor`"
            );
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(fixture)
    }

    pub fn unguarded(&self, script: &str) -> Command {
        let mut command = self.command("sh");
        command.args(["-c", script]);
        command
    }

    /// The system read-only, the workspace and /tmp writable, and no network.
    pub fn in_bubblewrap(&self, script: &str) -> Command {
        let mut command = self.command("bwrap");
        command.args([
            "--ro-bind",
            "/",
            "/",
            "--dev",
            "/dev",
            "--proc",
            "/proc",
            "--bind",
            "/tmp",
            "/tmp",
            "--bind",
        ]);
        command.args([self.workspace.path(); 2]).args(["--unshare-all", "sh", "-c", script]);
        command
    }

    pub fn guarded(&self, policy: &str, script: &str) -> Command {
        let mut command = self.command(&self.guard);
        command.args(["run", "--policy", policy, "--", "sh", "-c", script]);
        command
    }

    /// Another of guard's commands.
    pub fn guard(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(&self.guard);
        command.args(arguments);
        command
    }

    /// A path in the workspace.
    pub fn path(&self, name: &str) -> PathBuf {
        self.workspace.path().join(name)
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.workspace.path()).stdin(Stdio::null());
        command
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", self.home.path())
            .env("GUARD_DIR", &self.guard_dir);
        command.envs(std::env::var_os("GUARD_ENGINE").map(|engine| ("GUARD_ENGINE", engine)));
        command
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        let _ = as_root("sh").args(["-c", "kill $0", &self.daemon_pid.to_string()]).status();
        let _ = self.daemon.wait();
        let _ = as_root("rm").args(["-r", &self.guard_dir]).status();
    }
}

fn furnish(workspace: &TempDir) -> Result<()> {
    let write = |path: &str, text: &str| {
        let path = workspace.path().join(path);
        fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(path, text))
    };
    write("a/b/c/file", "text\n")?;
    for n in 0..20 {
        let source = format!(
            "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n\
             int count{n}(const char *text) {{\n  int sum = 0;\n\
             for (size_t i = 0; i < strlen(text); i++) sum += text[i] * {n};\n\
             return printf(\"%d\\n\", abs(sum));\n}}\n"
        );
        write(&format!("src/{n}.c"), &source)?;
    }
    let own = "rules:\n  - { id: all, action: allow, read: / }\n  - { id: any, action: allow, exec: '*' }\n";
    write(TEN_RULES, &policy(own, 8)?)?;
    Ok(write(MANY_RULES, &policy("extends: default\nrules:\n", 1000)?)?)
}

fn policy(start: &str, refusals: usize) -> Result<String> {
    let mut policy = format!("version: 1\n{start}");
    for n in 0..refusals {
        let rule = match n % 5 {
            0 => format!("files: '**/*.secret{n}'"),
            1 => format!("files: '${{workspace}}/part{n}/**/key*'"),
            2 => format!("write: '~/.config/tool{n}'"),
            3 => format!("exec: 'tool{n} destroy --force'"),
            _ => format!("connect: '10.{}.{}.0/24:443'", n / 256, n % 256),
        };
        writeln!(policy, "  - {{ id: rule-{n}, action: deny, {rule} }}")?;
    }
    Ok(policy)
}
