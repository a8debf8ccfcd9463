//! Puts a request into a question.

use std::path::Path;

use guard_audit::Process;
use guard_protocol::Question;
use guard_sys::procfs;

use crate::commands::look_up;
use crate::containment::Contained;
use crate::note::Note;
use crate::redact::{self, clip, clip_argv};

const MAX_PARENTS: usize = 8;

pub fn new(
    run: &Contained,
    workspace: &Path,
    key: &str,
    process: &Process,
    note: &Note,
) -> Question {
    let path = |path: &Path| clip(path.as_os_str().as_encoded_bytes(), 512);
    let parent_of = |pid: &i32| procfs::parent(*pid as u32).map(|pid| pid as i32);
    let chain = std::iter::successors(parent_of(&(process.pid as i32)), parent_of);
    let chain = chain.take_while(|pid| run.contains(*pid) == Some(true)).take(MAX_PARENTS);
    Question {
        run_id: None,
        deadline: None,
        id: String::new(),
        run: String::new(),
        kind: note.kind,
        target: clip(&note.target, 1024),
        argv: clip_argv(&process.argv, 4096),
        rule: note.rule.clone(),
        reason: note.reason.clone(),
        operation: note.operation,
        folder: path(&std::fs::read_link(format!("/proc/{}/cwd", process.pid)).unwrap_or_default()),
        parents: chain.map(|pid| clip_argv(&look_up(pid, pid).argv, 100).join(" ")).collect(),
        workspace: path(workspace),
        key: key.to_owned(),
    }
}

/// As it is to be stored. While it waits, a person must see all that they would consent to.
pub fn masked(question: &Question) -> Question {
    let mut this = question.clone();
    redact::argv(&mut this.argv);
    this.parents.iter_mut().chain([&mut this.target, &mut this.folder]).for_each(redact::text);
    this
}
