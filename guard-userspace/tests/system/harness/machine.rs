//! The private corner of the machine in which all tests run.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::stat::{Mode, umask};

macro_rules! probes {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../probes/", $name)))),*] };
}

const PROBES: &[(&str, &str)] = probes![
    "kit.py",
    "asking.py",
    "container.py",
    "files.py",
    "hiding.py",
    "loopback.py",
    "model.py",
    "native.c",
    "naming.py",
    "outsider.py",
    "reading.py",
    "secure.py",
    "sockets.py",
    "tasks.py",
    "ttys.py"
];

const PY: &str = "#!/usr/bin/python3 -SBu\nfrom kit import *\nexec(sys.argv[1])\n";

/// Tunnel drivers put these, down and leading nowhere, into every new namespace.
const PLACEHOLDERS: [&str; 9] =
    ["tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0"];

static ROOT: OnceLock<&Path> = OnceLock::new();

fn root() -> &'static Path {
    ROOT.get().expect("the machine is prepared")
}

/// Holds the binary under test and the probes.
pub fn tools() -> PathBuf {
    root().join("tools")
}

pub fn search_path() -> String {
    format!("{}:/usr/bin:/bin", tools().display())
}

pub fn shared_guard_dir() -> PathBuf {
    root().join("guard")
}

pub fn unique() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A new folder that belongs to root.
pub fn folder(purpose: &str) -> PathBuf {
    let path = root().join(format!("{purpose}{}", unique()));
    fs::create_dir(&path).unwrap();
    path
}

pub fn mount_tmpfs(place: &Path, options: &str) -> Result<()> {
    mount(Some("tmpfs"), place, Some("tmpfs"), MsFlags::empty(), Some(options))
        .with_context(|| format!("cannot mount a tmpfs at {}", place.display()))
}

/// To be called before any thread is started.
pub fn prepare() -> Result<()> {
    ensure!(nix::unistd::geteuid().is_root(), "they need root");
    ensure!(has_own_network()?, "they need a network namespace of their own, with only loopback");
    unshare(CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWIPC)?;
    let none = None::<&str>;
    mount(none, "/", none, MsFlags::MS_REC | MsFlags::MS_PRIVATE, none)?;
    umask(Mode::from_bits_truncate(0o022));

    let binary = env::var_os("GUARD_BINARY").unwrap_or(env!("CARGO_BIN_EXE_guard").into());
    let binary = fs::canonicalize(binary).context("cannot find the binary to test")?;
    let needed = [env::current_exe()?, binary.clone()];
    // The default policy allows nothing in these.
    let place = ["/mnt", "/srv", "/media"].map(Path::new).into_iter().find(|place| {
        place.is_dir() && !place.is_symlink() && !needed.iter().any(|path| path.starts_with(place))
    });
    let place = place.context("none of /mnt, /srv and /media is free to mount on")?;
    mount_tmpfs(place, "mode=755")?;
    ROOT.get_or_init(|| place);
    // A daemon of this machine's own must not count as set up.
    if Path::new("/run/guard").exists() {
        mount_tmpfs(Path::new("/run/guard"), "mode=755")?;
        fs::write("/run/guard/pins.lock", "")?;
    }
    install_tools(&binary)?;
    super::network::replace_settings(place)?;
    succeed(Command::new(tools().join("py")).arg("import loopback; loopback.configure()"))
}

fn has_own_network() -> Result<bool> {
    let devices = fs::read_to_string("/proc/self/net/dev")?;
    let mut names = devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim()));
    let namespace = |pid| fs::metadata(format!("/proc/{pid}/ns/net")).map(|about| about.ino()).ok();
    Ok(names.all(|name| name == "lo" || PLACEHOLDERS.contains(&name))
        && namespace("self") != namespace("1"))
}

fn install_tools(binary: &Path) -> Result<()> {
    let tools = tools();
    fs::create_dir(&tools)?;
    fs::copy(binary, tools.join("guard"))?;
    fs::write(tools.join("py"), PY)?;
    for program in ["guard", "py"] {
        fs::set_permissions(tools.join(program), PermissionsExt::from_mode(0o755))?;
    }
    for (name, text) in PROBES {
        fs::write(tools.join(name), text)?;
    }
    succeed(Command::new("/usr/bin/python3").args(["-Sm", "compileall", "-q"]).arg(&tools))?;
    let mut compile = Command::new("cc");
    compile.args(["-pthread", "-o", "native", "native.c"]).current_dir(&tools);
    match compile.status() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        status => ensure!(status?.success(), "probes/native.c does not compile"),
    }
    Ok(())
}

fn succeed(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}
