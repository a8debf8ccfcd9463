//! Which program a process runs, and whether other code has been put into it.

use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::SeqCst;

use guard_common::table::Table;
use guard_run::{Program, Run};
use guard_sys::procfs;

/// The variables that put other code into a program, by how their names start.
const INJECTING: [&str; 15] = [
    "LD_",
    "GCONV_PATH=",
    "GLIBC_TUNABLES=",
    "OPENSSL_CONF=",
    "BASH_ENV=",
    "ENV=",
    "PYTHONPATH=",
    "PYTHONHOME=",
    "PYTHONSTARTUP=",
    "NODE_OPTIONS=",
    "NODE_PATH=",
    "PERL5",
    "RUBYOPT=",
    "RUBYLIB=",
    "JAVA_TOOL_OPTIONS=",
];

/// Whether an environment has one of those that the user did not start the run with.
pub fn injects_code(environment: &[Vec<u8>]) -> bool {
    let is_the_users = |setting: &[u8]| {
        std::env::vars_os()
            .any(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat() == setting)
    };
    environment.iter().any(|setting| {
        INJECTING.iter().any(|start| setting.starts_with(start.as_bytes()))
            && !is_the_users(setting)
    })
}

pub fn of(run: &Run, thread: i32) -> Program {
    // Injected code can wipe its environment. It cannot move the place that the kernel noted for it.
    let is_tampered = procfs::environment_start(thread).is_none_or(|start| {
        let (word, bit) = Table::tampered_bit(start);
        run.containment().table().tampered[word].load(SeqCst) & bit != 0
    });
    // With no kernel program, only the tracer sees how a program was started.
    let is_tampered = is_tampered
        || run.containment().unaided().is_some() && !crate::tracer::is_traced_here(thread);
    let program = std::fs::read_link(format!("/proc/{thread}/exe")).ok();
    let program = program.as_ref().map(|path| path.as_os_str().as_bytes());
    // A file that has been deleted may have been anything, so it gets no exemption.
    let former = program.and_then(|path| path.strip_suffix(b" (deleted)"));
    Program {
        path: former.or(program).map(Into::into),
        is_tampered: is_tampered || former.is_some(),
    }
}
