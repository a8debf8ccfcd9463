//! A throwaway user, with a home, a project and a policy.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde::Deserialize;

use super::{Done, Process, WAY, Way, machine};

/// Far above the ranges that distributions and container tools hand out.
const FIRST_UID: u32 = 1_900_000_000;

pub struct User {
    pub uid: u32,
    pub home: PathBuf,
    /// Where its commands start, and so the workspace.
    pub project: PathBuf,
    /// The file that [`User::rules`] writes.
    pub policy: PathBuf,
    /// The name of the runs that [`User::start`] starts.
    pub run_name: String,
    env: BTreeMap<String, OsString>,
    way: Way,
}

#[derive(Debug, Deserialize)]
pub struct Record {
    pub seq: u64,
    pub run: String,
    pub run_id: String,
    pub kind: String,
    pub rule: String,
    pub target: String,
    pub program: String,
    pub argv: Vec<String>,
    pub uid: u32,
    pub count: u64,
    pub decision: String,
    #[serde(default)]
    pub asked: bool,
    pub address: Option<String>,
    pub reason: Option<String>,
}

impl User {
    pub fn new() -> Self {
        Self::with_uid(FIRST_UID + machine::unique())
    }

    /// Root, with a made-up home like any other.
    pub fn root() -> Self {
        Self::with_uid(0)
    }

    fn with_uid(uid: u32) -> Self {
        let home = machine::folder("home");
        chown(&home, Some(uid), Some(uid)).unwrap();
        let mut user = Self {
            uid,
            project: home.join("project"),
            policy: home.join("rules/policy.yaml"),
            run_name: format!("run{}", machine::unique()),
            env: BTreeMap::new(),
            way: Way::Daemon,
            home: home.clone(),
        };
        user.set("PATH", machine::search_path()).set("HOME", home);
        user.set_way(*WAY);
        if let Some(engine) = env::var_os("GUARD_ENGINE") {
            user.set("GUARD_ENGINE", engine);
        }
        user.make_folder(&user.project);
        user.rules(&[]);
        user
    }

    pub fn set_way(&mut self, way: Way) -> &mut Self {
        self.set("GUARD_DIR", machine::shared_guard_dir()).way = way;
        self.set("GUARD_TEST_CONTAINED", if way == Way::Container { "1" } else { "" });
        self.set("GUARD_STANDALONE", if way == Way::Daemon { "" } else { "1" })
    }

    /// Leaves it to guard to find that no daemon is set up.
    pub fn forget_daemons(&mut self) -> &mut Self {
        self.env.retain(|name, _| name != "GUARD_DIR" && name != "GUARD_STANDALONE");
        self
    }

    /// A user who is pointed at a daemon uses it.
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        if name == "GUARD_DIR" {
            self.way = Way::Daemon;
            self.env.remove("GUARD_STANDALONE");
        }
        self.env.insert(name.to_owned(), value.as_ref().to_owned());
        self
    }

    pub fn path(&self, in_project: &str) -> PathBuf {
        self.project.join(in_project)
    }

    fn make_folder(&self, path: &Path) {
        if !path.exists() {
            self.make_folder(path.parent().unwrap());
            fs::create_dir(path).unwrap();
            chown(path, Some(self.uid), Some(self.uid)).unwrap();
        }
    }

    /// Makes a file of the user's, and the folders above it. The path starts from the project.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        self.make_folder(path.parent().unwrap());
        fs::write(&path, content).unwrap();
        chown(&path, Some(self.uid), Some(self.uid)).unwrap();
        fs::set_permissions(&path, PermissionsExt::from_mode(0o644)).unwrap();
        path
    }

    /// Sets the policy to `default` and these rules, each the inside of a YAML flow mapping.
    pub fn rules(&self, rules: &[&str]) {
        let tools = format!("id: probes, action: allow, read: {}", machine::tools().display());
        let lines: String =
            [&*tools].iter().chain(rules).map(|rule| format!("  - {{ {rule} }}\n")).collect();
        self.write(&self.policy, format!("version: 1\nextends: [default]\nrules:\n{lines}"));
    }

    /// Sets a policy that allows all that a policy can.
    pub fn allow_everything(&self) {
        let all = "version: 1\ndefault: { files: allow, exec: allow, connect: allow }\n";
        self.write(&self.policy, all);
    }

    /// Starts a command as this user, with no terminal, leading a process group.
    pub fn spawn(&self, argv: &[&str]) -> Process {
        let mut command = Command::new("/usr/bin/setsid");
        if self.way == Way::Container && argv[0] == "guard" {
            command.args(["/usr/bin/python3", "-SB"]).arg(machine::tools().join("container.py"));
        }
        command.args(argv).env_clear().envs(&self.env).current_dir(&self.project);
        command.uid(self.uid).gid(self.uid);
        Process::start(command, self.uid)
    }

    /// Runs `guard` with these arguments.
    #[track_caller]
    pub fn guard(&self, arguments: &[&str]) -> Done {
        self.spawn(&[&["guard"], arguments].concat()).finish()
    }

    /// Runs a bash script unguarded.
    #[track_caller]
    pub fn bare(&self, script: &str) -> Done {
        self.spawn(&["bash", "-c", script]).finish()
    }

    /// The words that put a command under the user's policy.
    pub fn prefix(&self) -> [&str; 7] {
        ["guard", "run", "--policy", self.policy.to_str().unwrap(), "--name", &self.run_name, "--"]
    }

    pub fn start_command(&self, argv: &[&str]) -> Process {
        self.spawn(&[&self.prefix(), argv].concat())
    }

    /// Starts a bash script guarded.
    pub fn start(&self, script: &str) -> Process {
        self.start_command(&["bash", "-c", script])
    }

    /// Starts a guarded script that waits, before its first line, for [`Process::proceed`].
    #[track_caller]
    pub fn start_paused(&self, script: &str) -> Process {
        let run = self.start(&format!("echo paused; read -r || exit 99\n{script}"));
        run.expect("paused\n");
        run
    }

    /// Runs a bash script guarded.
    #[track_caller]
    pub fn run(&self, script: &str) -> Done {
        self.start(script).finish()
    }

    /// What `guard audit` shows this user.
    #[track_caller]
    pub fn audit(&self, filters: &[&str]) -> Vec<Record> {
        let lines = self.guard(&[&["audit", "--json"], filters].concat()).exits(0).json();
        lines.into_iter().map(|line| serde_json::from_value(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn denials(&self) -> Vec<Record> {
        self.audit(&["--run", &self.run_name, "--decision", "deny"])
    }

    /// The names of the runs that `guard ps` shows this user.
    #[track_caller]
    pub fn live_runs(&self) -> Vec<String> {
        let runs = self.guard(&["ps", "--json"]).exits(0).json();
        runs.iter().map(|run| run["name"].as_str().unwrap().to_owned()).collect()
    }
}
