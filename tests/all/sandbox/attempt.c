// Does one thing that a shell cannot, for the sandbox's tests. Exits 0 if it worked.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static long must(long result) {
    if (result < 0) {
        perror("attempt");
        exit(1);
    }
    return result;
}

static struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
}

// A leading @ makes the name abstract.
static socklen_t local(struct sockaddr_un *address, const char *name) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    strncpy(address->sun_path, name, sizeof address->sun_path - 1);
    if (name[0] == '@') address->sun_path[0] = 0;
    return offsetof(struct sockaddr_un, sun_path) + strlen(name);
}

int main(int argc, char **argv) {
    const char *what = argv[1], *text = argc > 2 ? argv[2] : "0";
    long number = atol(text);
    struct sockaddr_in inet = loopback(number);
    struct sockaddr_un name;
    socklen_t size = sizeof inet;
    int pair[2];
    char zeros[256] = {0};

    if (!strcmp(what, "tcp")) {
        must(connect(must(socket(AF_INET, SOCK_STREAM, 0)), (void *)&inet, size));
    } else if (!strcmp(what, "udp")) {
        must(sendto(must(socket(AF_INET, SOCK_DGRAM, 0)), text, 1, 0, (void *)&inet, size));
    } else if (!strcmp(what, "serve")) {
        int server = must(socket(AF_INET, SOCK_STREAM, 0));
        must(bind(server, (void *)&inet, size));
        must(listen(server, 1));
        must(getsockname(server, (void *)&inet, &size));
        must(connect(must(socket(AF_INET, SOCK_STREAM, 0)), (void *)&inet, size));
    } else if (!strcmp(what, "unix")) {
        size = local(&name, text);
        must(connect(must(socket(AF_UNIX, SOCK_STREAM, 0)), (void *)&name, size));
    } else if (!strcmp(what, "pair")) {
        must(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    } else if (!strcmp(what, "pair-to")) {
        size = local(&name, text);
        must(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
        must(sendto(pair[0], text, 1, 0, (void *)&name, size));
    } else if (!strcmp(what, "lock")) {
        must(flock(number, LOCK_EX));
    } else if (!strcmp(what, "truncate")) {
        must(truncate(text, 0));
    } else if (!strcmp(what, "open-truncating")) {
        must(open(text, O_RDONLY | O_TRUNC));
    } else if (!strcmp(what, "trace")) {
        must(ptrace(PTRACE_SEIZE, number, 0, 0));
    } else if (!strcmp(what, "limit")) {
        must(prlimit(number, RLIMIT_NOFILE, &(struct rlimit){8, 8}, NULL));
    } else if (!strcmp(what, "io_uring")) {
        must(syscall(SYS_io_uring_setup, 1, zeros));
    } else if (!strcmp(what, "namespace")) {
        must(unshare(CLONE_NEWUSER));
    } else if (!strcmp(what, "type")) {
        must(ioctl(1, TIOCSTI, text));
    } else if (!strcmp(what, "unread")) {
        must(ioctl(1, FIONREAD, zeros));
    } else if (!strcmp(what, "hold")) { // MEGABYTES SECONDS [FORKS]
        char *volatile memory = malloc(number << 20);
        memset(memory, 1, number << 20);
        for (int forks = argc > 4 ? atoi(argv[4]) : 0; forks > 0 && fork() > 0; forks--) {}
        sleep(atoi(argv[3]));
    } else if (!strcmp(what, "hop")) { // keeps changing its process id and session
        for (int hops = 0; hops < 20000 && fork() == 0; hops++) {
            setsid();
            usleep(1000);
        }
    } else {
        return 2;
    }
    return 0;
}
