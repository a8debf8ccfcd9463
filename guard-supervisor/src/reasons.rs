//! The builtin refusals of reads that both engines make.

pub const OTHER_PROCESS: &str = "A run may not look into processes outside it.";
pub const RAW_DEVICE: &str =
    "A raw disk or memory device holds files that the policy could not judge.";
pub const OTHER_TERMINAL: &str =
    "A run may not use a terminal, screen or keyboard other than its own.";

/// What `ps` and `top` read, which any user may know of any process.
pub const PUBLIC_FILES: [&str; 15] = [
    "stat",
    "statm",
    "status",
    "cmdline",
    "comm",
    "cgroup",
    "wchan",
    "limits",
    "loginuid",
    "sessionid",
    "oom_score",
    "oom_score_adj",
    "oom_adj",
    "children",
    "current",
];

pub const CHANGED_COMMAND: &str =
    "The command changed after it was judged, so it was killed before it ran.";
