//! Starting a program. The call must go on in the caller, so the kernel checks what then starts.

use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;

use guard_audit::{Kind, Process};
use guard_common::table::TAMPERED;
use guard_host::command::{Chain, HEAD_BYTES, Program};
use guard_host::files::path_of;
use guard_policy::{Access, Action, Change};
use guard_run::redact::{STARTED_ARGV_BYTES, TEXT_BYTES, WORKING_ARGV_BYTES, clip, clip_argv};
use guard_run::{Note, Origin};
use guard_sys::seccomp::Answer;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, readlinkat};
use nix::unistd::{AccessFlags, faccessat, read};

use super::files::resolve;
use crate::call::{Call, Outcome, Starting};
use crate::held::Object;
use crate::programs;

pub fn exec(call: &Call, folder: i32, path_index: usize, flags: i32) -> Outcome {
    let (path, argv) = (call.path(path_index)?, call.argv(path_index + 1)?);
    let (supervisor, policy) = (call.supervisor, call.supervisor.run.policy());
    let find = |folder, path: &[u8], flags| {
        let _still = supervisor.tree.read().unwrap();
        resolve::object_at(call, folder, path, flags)
    };
    let program = examine(call, find(folder, &path, flags)?)?;
    // The name by which the kernel hands a script to its interpreter.
    let called = match (folder, path.first()) {
        (libc::AT_FDCWD, _) | (_, Some(b'/')) => path,
        (_, None) => format!("/dev/fd/{folder}").into(),
        (_, Some(_)) => [format!("/dev/fd/{folder}/").into(), path].concat(),
    };
    let interpreter = |name: &[u8]| examine(call, find(libc::AT_FDCWD, name, 0)?);
    let chain = Chain::follow(&supervisor.formats, program, called, argv, interpreter)?;
    let locate = |word: &[u8]| Some(find(libc::AT_FDCWD, word, 0).ok()?.path);
    let mut verdict = chain.decide(&policy, call.facts(), &locate);
    let databases = supervisor.run.databases();
    if !verdict.action.permits()
        && policy.heeds(verdict.rule, Change::Own)
        && databases.are_own(chain.first().1, path_of(&find(libc::AT_FDCWD, b".", 0)?.path))
    {
        verdict = chain.decide(&policy, call.facts() | Change::Own.fact(), &locate);
    }

    let describe = |(path, argv): (&[u8], &[Vec<u8>]), limit| {
        let (pid, argv) = (call.caller.pid() as u32, clip_argv(argv, limit));
        Arc::new(Process { pid, program: clip(path, TEXT_BYTES), argv })
    };
    let (path, process) = (chain.first().0, describe(chain.first(), STARTED_ARGV_BYTES));
    let parent = supervisor.run.commands().parent(process.pid);
    let link = |name| {
        let link = format!("{}/{name}", call.caller.thread);
        readlinkat(&supervisor.own.proc, &*link).unwrap_or_default().into_vec()
    };
    let origin = Some(Box::new(Origin { parent, folder: link("cwd"), caller: link("exe") }));
    let note = Note { origin, ..Note::new(Kind::Exec, verdict, path) };
    supervisor.run.check_limits()?;
    supervisor.run.starting(process.pid, parent, chain.first().1, chain.last().0);
    let exact = match verdict.action {
        Action::Ask => exactly(&find(libc::AT_FDCWD, b".", 0)?.path, chain.first().1),
        _ => Vec::new(),
    };
    // After `EACCES`, `execvp` would try the next folder on the PATH.
    call.obey_as(&process, note, &exact).map_err(|_| Errno::EPERM)?;
    databases.starting(process.pid, chain.first().1);

    let mut facts = 0;
    if policy.has_program_conditions() {
        let is_tampered = programs::injects_code(&call.argv(path_index + 2)?);
        let [clean, own] =
            [false, is_tampered].map(|it| policy.program_facts(Some(chain.last().0), it));
        facts = if own == clean { own } else { own | TAMPERED };
    }
    let approval = supervisor.run.containment().approve(&|key| chain.digest(key), facts);
    let process = describe(chain.last(), WORKING_ARGV_BYTES);
    supervisor.run.commands().remember(approval.number, &process);
    call.starting.set(Some(Starting { process, approval }));
    Ok(supervisor.between_answers(|| Answer::Continue))
}

/// What an answer about a program holds for: the working folder, the name that it is called by,
/// which picks the applet of a multi-call program, and its arguments.
fn exactly(folder: &[u8], argv: &[Vec<u8>]) -> Vec<u8> {
    let name = argv[0].rsplit(|byte| *byte == b'/').next().unwrap_or_default();
    let words = [folder, name].into_iter().chain(argv[1..].iter().map(Vec::as_slice));
    words.flat_map(|word| word.iter().chain(&[0])).copied().collect()
}

/// Fails as the kernel would on a file that cannot be started, before any rule is consulted.
fn examine(call: &Call, file: Object) -> nix::Result<Program> {
    match file.kind() {
        libc::S_IFREG => faccessat(
            &file.file,
            "",
            AccessFlags::X_OK,
            AtFlags::AT_EMPTY_PATH | AtFlags::AT_EACCESS,
        )?,
        libc::S_IFLNK => return Err(Errno::ELOOP),
        _ => return Err(Errno::EACCES),
    }
    // Starting a file puts its contents in the run's memory.
    if let Some(note) =
        call.judge(Access::Read, &file, None).filter(|it| it.is_notable() || it.labels != 0)
    {
        let reason =
            "A file with secrets cannot be started. Give it to its interpreter, as in `sh FILE`.";
        match note.action {
            Action::Redact => call.refuse_with_secrets(&file, note, reason),
            _ => call.obey(note),
        }
        .map_err(|_| Errno::EPERM)?;
    }
    let mut head = [0; HEAD_BYTES];
    let _ = call
        .supervisor
        .own
        .reopen(&file, OFlag::O_RDONLY)
        .and_then(|opened| read(opened, &mut head));
    Ok(Program { path: file.path, head })
}
