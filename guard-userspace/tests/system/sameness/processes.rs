//! Processes: starting, signalling and terminals.

use super::{probed, same, same_from_outside};
use crate::harness::needs::{NO_FILTER, SYSTEM_V, TRACING};
use crate::harness::{Case, probe, py};

pub fn cases() -> Vec<Case> {
    let rewrite = "for n in {1..40}; do cp /bin/true t; ./t || echo busy; done; echo done";
    let own_memory = "s = call('shmget', 0, 99, 0o600); \
        print(reap(fork(lambda: call('shmat', s))), call('shmctl', s, 0))";
    vec![
        probed("tasks", "shebangs"),
        probed("tasks", "shebang_chains"),
        probed("tasks", "failing_execs"),
        probed("tasks", "odd_argv"),
        probed("tasks", "exec_from_a_thread"),
        probed("tasks", "thread_with_own_folder").needs(&NO_FILTER),
        probed("tasks", "signal_own_children"),
        probed("tasks", "trace_own_child").needs(&TRACING),
        probed("ttys", "own_terminal"),
        same("many_arguments", "/bin/echo {1..60000} | cksum"),
        same("long_arguments", "a=$(printf %0131000d 0); /bin/echo $a $a $a $a $a $a | cksum"),
        same("arguments_that_are_not_text", r"/bin/echo $'\xff\x01' '' $'\n' | od -c"),
        same("memfd_program", py("os.execve(in_memory('/bin/echo'), ['echo', 'ran'], {})")),
        same("script_by_descriptor", "echo '#!/bin/cat' > s; chmod +x s; /dev/fd/3 3< s"),
        same("own_executable", "sh -c 'exec /proc/self/exe -c \"echo again\"'"),
        same("write_then_exec", rewrite),
        same("running_program_is_busy", "cp /bin/dash d; ./d -c 'echo >> d'; echo $?"),
        same("ps", "ps -o comm= -p $$; ps -o pid= -p 1; ps -e > /dev/null; echo $?"),
        same(
            "own_limits_and_priority",
            "renice -n 19 $$ > /dev/null; prlimit -p $$ -n77; nice; ulimit -n",
        ),
        same("own_shared_memory", py(own_memory)).needs(&SYSTEM_V),
        same("broken_pipeline", "yes | head -n 1; echo ${PIPESTATUS[@]}"),
        same_from_outside("job_control", probe("ttys", "job_control")),
        same_from_outside("environment", "A=$'x\\ny' EMPTY= $PREFIX printenv A EMPTY PATH"),
        same_from_outside(
            "signal_dispositions",
            "env --ignore-signal=HUP,PIPE --block-signal=USR1 \
             $PREFIX grep '^Sig[BI]' /proc/self/status",
        ),
        same_from_outside(
            "resource_limits",
            "ulimit -Sn 200; $PREFIX cat /proc/self/limits | grep -v 'file locks'",
        ),
        same_from_outside("binary_input", "printf 'a\\0b' | $PREFIX cat | od -c"),
    ]
}
