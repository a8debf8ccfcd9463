// `floor COMMAND...` shows what trapping costs by itself: it opens every file for the command, and
// judges and records nothing. It takes the command's working folder to be its own.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define SET_FLAGS _IOW('!', 4, __u64)
#define SYNC_WAKE_UP 1
#define WAIT_KILLABLE_RECV (1 << 5)

static int listener;
static sem_t is_listening;

// A filter is a thread's own, so this one starts the command and the main thread serves it.
static void *launch(void *command) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, __NR_openat, 0, 2),
      // An O_PATH descriptor cannot be handed over.
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_PATH, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
  };
  struct sock_fprog filter = {.len = sizeof code / sizeof *code, .filter = code};
  int flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | WAIT_KILLABLE_RECV, status;
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if ((listener = syscall(__NR_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter)) < 0) _exit(125);
  sem_post(&is_listening);
  pid_t child = fork();
  if (child == 0) execvp(*(char **)command, command), _exit(127);
  waitpid(child, &status, 0);
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 125);
}

// A copy of the descriptor that a path starts from, or AT_FDCWD.
static int start_of(struct seccomp_notif *trap, const char *path) {
  static int pid, pidfd = -1;
  if (*path == '/' || (int)trap->data.args[0] == AT_FDCWD) return AT_FDCWD;
  if (pid != trap->pid) {
    close(pidfd);
    pidfd = syscall(__NR_pidfd_open, pid = trap->pid, 0);
  }
  return syscall(__NR_pidfd_getfd, pidfd, trap->data.args[0], 0);
}

static void serve(struct seccomp_notif *trap) {
  char path[PATH_MAX];
  // Most paths are short, and a read stops at the first page that is not there.
  struct iovec to = {path, 512}, from = {(void *)trap->data.args[1], 512};
  process_vm_readv(trap->pid, &to, 1, &from, 1, 0);
  int start = start_of(trap, path), flags = trap->data.args[2];
  int opened = openat(start, path, flags, trap->data.args[3]);
  struct seccomp_notif_resp failure = {.id = trap->id, .error = -errno};
  struct seccomp_notif_addfd success = {
      .id = trap->id, .flags = SECCOMP_ADDFD_FLAG_SEND, .srcfd = opened, .newfd_flags = flags & O_CLOEXEC};
  if (opened < 0) ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &failure);
  if (opened >= 0) ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &success), close(opened);
  if (start >= 0) close(start);
}

int main(int count, char **words) {
  pthread_t launcher;
  sem_init(&is_listening, 0, 0);
  pthread_create(&launcher, NULL, launch, words + 1);
  sem_wait(&is_listening);
  ioctl(listener, SET_FLAGS, SYNC_WAKE_UP);
  while (1) {
    struct seccomp_notif trap = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &trap) == 0) serve(&trap);
  }
}
