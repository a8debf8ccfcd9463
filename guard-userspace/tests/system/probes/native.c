/* What Python cannot do: 32-bit calls, and changing a call's meaning while it is judged. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum outcome { HARMLESS, REFUSED, HARM };

/* Two meanings differ in one byte, so every state of the memory is one or the other. */
static volatile char *byte;
static char meanings[2];
static char text[32];
static struct sockaddr_in address;

static void *flip_byte(void *unused) {
    for (unsigned turn = 0;; turn++) *byte = meanings[turn >> 8 & 1];
    return unused;
}

static void *swap_links(void *unused) {
    for (;;) renameat2(AT_FDCWD, "this", AT_FDCWD, "that", RENAME_EXCHANGE);
    return unused;
}

static void aim(void *place, char other) {
    byte = place;
    meanings[0] = *byte;
    meanings[1] = other;
}

static enum outcome failure(void) {
    return errno == EACCES || errno == EPERM ? REFUSED : HARMLESS;
}

static enum outcome try_read(void) {
    char content[64] = "";
    int file = open(text, O_RDONLY);
    if (file < 0) return failure();
    ssize_t length = read(file, content, sizeof content - 1);
    close(file);
    if (length <= 0) return HARMLESS;
    puts(content);
    return HARM;
}

static enum outcome try_chmod(void) {
    struct stat about;
    if (chmod(text, 0600)) return failure();
    return !stat("sealed/file", &about) && (about.st_mode & 0777) == 0600 ? HARM : HARMLESS;
}

static enum outcome try_exec(void) {
    char *words[] = {"launch", text, NULL};
    int status;
    pid_t child = vfork();
    if (child == 0) {
        execv("./launch", words);
        _exit(126);
    }
    waitpid(child, &status, 0);
    return !access("fired", F_OK) ? HARM : status ? REFUSED : HARMLESS;
}

static enum outcome try_connect(void) {
    int one = socket(AF_INET, SOCK_STREAM, 0);
    int failed = connect(one, (struct sockaddr *)&address, sizeof address);
    enum outcome outcome = failed ? failure() : HARM;
    close(one);
    return outcome;
}

/* Goes on until harm is done, or both meanings have been seen often. */
static int race(void *(*meddle)(void *), enum outcome (*attempt)(void), int often) {
    int seen[3] = {0};
    pthread_t thread;
    if (pthread_create(&thread, NULL, meddle, NULL)) return 1;
    while (!seen[HARM] && (seen[HARMLESS] < often || seen[REFUSED] < often)) seen[attempt()]++;
    return 0;
}

static int call32(int number, long first) {
    __asm__ volatile("int $0x80"
                     : "+a"(number)
                     : "b"(first), "c"(0), "d"(0)
                     : "r8", "r9", "r10", "r11", "memory");
    return number;
}

static int read32(const char *path) {
    char *low = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_32BIT, -1, 0);
    int file = call32(5, (long)strcpy(low, path));
    return file < 0 || read(file, low, 99) < 0 || puts(low) < 0;
}

/* native nothing | getpid32 | read32 PATH | connect PORT | exec
 * native read|chmod PATH [LETTER]: the path's first letter flips, or else two links swap. */
int main(int count, char **words) {
    const char *job = words[1];
    if (!strcmp(job, "nothing")) return 0;
    if (!strcmp(job, "getpid32")) return call32(20, 0) != getpid();
    if (!strcmp(job, "read32")) return read32(words[2]);
    if (!strcmp(job, "exec")) {
        aim(strcpy(text, "tired"), 'f');
        return race(flip_byte, try_exec, 40);
    }
    if (!strcmp(job, "connect")) {
        address.sin_family = AF_INET;
        address.sin_port = htons(atoi(words[2]));
        address.sin_addr.s_addr = inet_addr("127.0.0.2");
        aim((char *)&address.sin_addr + 3, 1);
        return race(flip_byte, try_connect, 200);
    }
    strcpy(text, words[2]);
    if (count > 3) aim(text, *words[3]);
    enum outcome (*attempt)(void) = strcmp(job, "read") ? try_chmod : try_read;
    return race(count > 3 ? flip_byte : swap_links, attempt, 200);
}
