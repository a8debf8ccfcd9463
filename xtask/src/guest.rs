//! Runs a command as root under one of Debian's kernels, in QEMU. The guest has no network, and
//! sees this machine's files without being able to change them.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};

use crate::shell::{self, as_root, output};

const INIT: &str = include_str!("guest-init.sh");
/// The modules that `INIT` loads are in these folders, with all that they need.
const MODULES: [&str; 6] =
    ["drivers/virtio", "net/9p", "fs/9p", "fs/netfs", "fs/fscache", "fs/overlayfs"];
/// The boot settings that make systemd the guest's first process, and the command a service.
pub const UNDER_SYSTEMD: &str = "systemd.unit=job.service systemd.show_status=no fstab=no";

#[derive(clap::Args)]
pub struct Choice {
    /// Do it in QEMU, under Debian's kernel of this series (6.1 or 6.12) or from this .deb file
    #[arg(long)]
    pub kernel: Option<String>,
    /// More of the guest's boot settings, such as `lsm=landlock,yama`
    #[arg(long, requires = "kernel", default_value = "")]
    pub boot: String,
}

/// How the guest's clock runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Real,
    /// On one emulated CPU, a nanosecond for each instruction.
    Instructions,
}

/// Runs each command in the current folder of a guest of its own, all at once, and fails if any does.
pub fn run(kernel: &str, boot: &str, clock: Clock, commands: &[Vec<String>]) -> Result<()> {
    shell::need(&[
        ("qemu-system-x86_64", "qemu-system-x86"),
        ("busybox", "busybox-static"),
        ("xz", "xz-utils"),
    ])?;
    let kernel = &fetch(kernel)?;
    let processors = match clock {
        Clock::Instructions => &["-accel", "tcg", "-smp", "1", "-icount", "shift=0,sleep=off"][..],
        Clock::Real if has_kvm(kernel) => &["-accel", "kvm", "-smp", "2"],
        // Of two emulated CPUs, one can run a stale copy of code that the other has patched. The
        // kernel patches itself whenever a feature is first used, and then panics.
        Clock::Real => &["-accel", "tcg", "-smp", "1"],
    };
    thread::scope(|scope| {
        let guests: Vec<_> = commands
            .iter()
            .map(|words| scope.spawn(move || run_one(kernel, boot, processors, words)))
            .collect();
        guests.into_iter().try_for_each(|guest| guest.join().expect("no panic"))
    })
}

fn run_one(kernel: &Path, boot: &str, processors: &[&str], words: &[String]) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let quoted: Vec<String> = words.iter().map(|word| quote(word)).collect();
    let folder = quote(&std::env::current_dir()?.to_string_lossy());
    let job = format!(
        "export PATH=/usr/sbin:/usr/bin HOME=/root\ncd {folder} && exec {}\n",
        quoted.join(" ")
    );
    let (archive, status) = (pack(kernel, &job, scratch.path())?, scratch.path().join("status"));

    let mut qemu = machine(kernel, boot);
    qemu.args(processors)
        .arg("-initrd")
        .arg(archive)
        .args(["-serial", "stdio", "-serial"])
        .arg(format!("file:{}", status.display()));
    qemu.args([
        "-virtfs",
        "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap",
    ]);
    let mut qemu = qemu.stdout(Stdio::piped()).spawn().context("cannot start QEMU")?;
    // By whole lines, so that those of two guests do not mix.
    for line in BufReader::new(qemu.stdout.take().expect("it is piped")).split(b'\n') {
        println!("{}", String::from_utf8_lossy(&line?).trim_end());
    }
    ensure!(qemu.wait()?.success(), "QEMU failed");
    let status = fs::read_to_string(status)?;
    ensure!(!status.is_empty(), "the guest stopped before its job was done");
    ensure!(status.trim() == "0", "the job in the guest failed with status {}", status.trim());
    Ok(())
}

fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

fn machine(kernel: &Path, boot: &str) -> Command {
    let mut qemu = Command::new("qemu-system-x86_64");
    qemu.args([
        "-nodefaults",
        "-display",
        "none",
        "-no-reboot",
        "-cpu",
        "max",
        "-m",
        "3G",
        "-kernel",
    ]);
    qemu.arg(kernel.join("vmlinuz"))
        .arg("-append")
        .arg(format!("console=ttyS0 loglevel=1 panic=-1 mitigations=off {boot}"));
    qemu.stdin(Stdio::null());
    qemu
}

/// Whether the kernel gets as far as looking for a root under KVM. Inside a virtual machine
/// `/dev/kvm` may open and then not work.
fn has_kvm(kernel: &Path) -> bool {
    let qemu = machine(kernel, "loglevel=4");
    let mut trial = Command::new("timeout");
    trial.args(["--signal=KILL", "8"]).arg(qemu.get_program()).args(qemu.get_args());
    let done = trial.args(["-accel", "kvm", "-serial", "stdio"]).stdin(Stdio::null()).output();
    done.is_ok_and(|done| String::from_utf8_lossy(&done.stdout).contains("Unable to mount root"))
}

/// Makes the initial file system.
fn pack(kernel: &Path, job: &str, scratch: &Path) -> Result<PathBuf> {
    let (root, archive) = (scratch.join("root"), scratch.join("initrd"));
    fs::create_dir_all(root.join("bin"))?;
    fs::write(root.join("job"), job)?;
    fs::write(root.join("init"), INIT)?;
    fs::set_permissions(root.join("init"), PermissionsExt::from_mode(0o755))?;
    let script = r#"cp "$(command -v busybox)" bin && cp -r "$0/lib" . && find . | busybox cpio -o -H newc > "$1" 2> /dev/null"#;
    shell::run(
        Command::new("sh").args(["-c", script]).arg(kernel).arg(&archive).current_dir(root),
    )?;
    Ok(archive)
}

/// A folder with the kernel and the modules that a guest needs, unpacked once.
fn fetch(kernel: &str) -> Result<PathBuf> {
    let name = Path::new(kernel).file_name().context("that is no kernel")?;
    let (cache, folder) =
        (shell::cache()?, shell::cache()?.join(format!("linux-{}", name.display())));
    if folder.exists() {
        return Ok(folder);
    }
    fs::create_dir_all(&cache)?;
    let work = tempfile::tempdir_in(cache)?;
    if kernel.ends_with(".deb") {
        fs::copy(kernel, work.path().join(name))
            .with_context(|| format!("cannot read {kernel}"))?;
    } else {
        shell::run(
            Command::new("apt-get")
                .args(["download", "-qq", &newest_package(kernel)?])
                .current_dir(&work),
        )?;
    }
    let script = r#"
        dpkg-deb --extract ./*.deb all && mkdir kept && mv all/boot/vmlinuz-* kept/vmlinuz
        from=$(find all -type d -path '*/lib/modules/*' -prune) && to=kept/lib/modules/${from##*/} && mkdir -p "$to"
        for folder; do [ ! -d "$from/kernel/$folder" ] || cp "$from/kernel/$folder"/*.ko* "$to"; done
        find "$to" -name '*.xz' -exec xz --decompress {} +"#;
    shell::run(
        Command::new("sh").args(["-ec", script, "unpack"]).args(MODULES).current_dir(&work),
    )?;
    fs::rename(work.path().join("kept"), &folder)?;
    Ok(folder)
}

fn newest_package(series: &str) -> Result<String> {
    shell::run(as_root("apt-get").args(["update", "-qq"]))?;
    let prefix = format!("linux-image-{series}.");
    let names = output(Command::new("apt-cache").args(["pkgnames", &prefix]))?;
    let is_plain = |name: &&str| {
        name.ends_with("-amd64") && !name.contains("-rt-") && !name.contains("-cloud-")
    };
    let numbers = |name: &&str| {
        name.split(|c: char| !c.is_ascii_digit())
            .filter_map(|it| it.parse().ok())
            .collect::<Vec<u32>>()
    };
    let newest = names.lines().filter(is_plain).max_by_key(numbers).map(str::to_owned);
    newest.with_context(|| {
        format!("apt knows no {prefix}* package. Debian 12 has both; elsewhere, pass a .deb file")
    })
}
