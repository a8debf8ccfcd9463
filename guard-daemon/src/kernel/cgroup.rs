//! Makes a run's cgroup, with its limits on processes, memory and CPU.
//!
//! A cgroup with processes in it can give its children no controllers. So a run with such limits
//! is put beside the cgroup that it came from and not inside, and takes that one's limits along.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use guard_protocol::Limits;
use guard_sys::cgroup::{Cgroup, tree};

const CPU_PERIOD: u64 = 100_000;

/// Moves this process to the cgroup that it is in.
pub fn stay() {
    let pid = std::process::id() as i32;
    let _ = of_process(pid).map(|own| Cgroup(own).add(pid));
}

fn of_process(pid: i32) -> Result<PathBuf> {
    let own = guard_sys::procfs::cgroup(pid).filter(|path| !path.starts_with("/.."));
    let own = own.context("the client's cgroup is not in the daemon's tree")?;
    Ok(tree()?.join(own.trim_start_matches('/')).components().collect())
}

/// Makes a cgroup inside a process's own, so that whatever limits that one goes on applying.
pub fn create(pid: i32, name: &str, limits: &Limits) -> Result<Cgroup> {
    let own = of_process(pid)?;
    let path = parent_for(tree()?, &own, limits)?.join(name);
    let made = fs::create_dir(&path)
        .and_then(|()| fs::set_permissions(&path, PermissionsExt::from_mode(0o755)));
    made.with_context(|| {
        format!(
            "cannot make the cgroup {}",
            guard_text::escape_for_terminal(&path.to_string_lossy())
        )
    })?;
    apply(&path, &own, limits).inspect_err(|_| _ = fs::remove_dir(&path))?;
    Ok(Cgroup(path))
}

/// Fails if there is a limit that only a cgroup can enforce.
pub fn needs_none(limits: &Limits) -> Result<()> {
    let Some((name, ..)) = settings(limits).into_iter().find(|it| it.2.is_some()) else {
        return Ok(());
    };
    anyhow::bail!(
        "the limit on `{name}` needs a cgroup, which a standalone run lacks. Remove the limit from the policy, or use the daemon: `sudo guard daemon`"
    )
}

/// The policy's name for each, the controller, and the value if there is one.
fn settings(limits: &Limits) -> [(&'static str, &'static str, Option<u64>); 3] {
    let cpu = limits.cpus.map(|cpus| (cpus * CPU_PERIOD as f64) as u64);
    [
        ("processes", "pids", limits.processes),
        ("memory", "memory", limits.memory),
        ("cpus", "cpu", cpu),
    ]
}

/// The cgroup in which a run's is to be made, with the controllers that it needs switched on.
fn parent_for(tree: &Path, own: &Path, limits: &Limits) -> Result<PathBuf> {
    if settings(limits).iter().all(|it| it.2.is_none()) {
        return Ok(own.to_owned());
    }
    let parent = if own == tree { tree } else { own.parent().unwrap_or(tree) };
    let mut chain: Vec<&Path> =
        parent.ancestors().take_while(|path| path.starts_with(tree)).collect();
    chain.reverse();
    for (name, controller, _) in
        settings(limits).into_iter().filter(|it| it.2.is_some() || inherited(own, it.1).is_some())
    {
        let lists = |file: PathBuf| {
            fs::read_to_string(file)
                .is_ok_and(|text| text.split_whitespace().any(|it| it == controller))
        };
        let mut lacking = chain
            .iter()
            .map(|path| path.join("cgroup.subtree_control"))
            .filter(|file| !lists(file.clone()));
        let is_on = lists(tree.join("cgroup.controllers"))
            && lacking.all(|file| fs::write(file, format!("+{controller}")).is_ok());
        is_on.then_some(()).with_context(|| {
            format!("the limit on `{name}` cannot be enforced: cgroup v2 offers no {controller} controller here. \
                     Remove the limit, or boot with systemd.unified_cgroup_hierarchy=1")
        })?;
    }
    Ok(parent.to_owned())
}

fn apply(cgroup: &Path, own: &Path, limits: &Limits) -> Result<()> {
    for (name, controller, wanted) in settings(limits) {
        let carried = inherited(own, controller).filter(|_| !cgroup.starts_with(own));
        let Some(value) = wanted.into_iter().chain(carried).min() else { continue };
        let text =
            if controller == "cpu" { format!("{value} {CPU_PERIOD}") } else { value.to_string() };
        fs::write(cgroup.join(format!("{controller}.max")), text)
            .with_context(|| format!("cannot set the limit on `{name}`"))?;
    }
    if limits.memory.is_some() {
        // A kernel without swap has no such file.
        let _ = fs::write(cgroup.join("memory.swap.max"), "0");
    }
    Ok(())
}

fn inherited(own: &Path, controller: &str) -> Option<u64> {
    let text = fs::read_to_string(own.join(format!("{controller}.max"))).ok()?;
    let mut numbers = text.split_whitespace().map(str::parse::<u64>);
    let value = numbers.next()?.ok()?;
    Some(
        numbers
            .next()
            .and_then(Result::ok)
            .map_or(value, |period| value.saturating_mul(CPU_PERIOD) / period.max(1)),
    )
}
