/* Preloaded into a test's processes. It notes and refuses each name lookup and each connection but those to
   127.0.0.1:$ALLOWED_PORT, which may be *. Unlike Python's audit hooks, it also sees DuckDB's and Arrow's. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void note(const char *host, const char *port) {
    FILE *log = fopen(getenv("ATTEMPTS"), "a");
    fprintf(log, "%s:%s\n", host, port ? port : "");
    fclose(log);
}

int connect(int socket, const struct sockaddr *address, socklen_t size) {
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (address->sa_family == AF_INET || address->sa_family == AF_INET6) {
        getnameinfo(address, size, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
        if (strcmp(host, "127.0.0.1") || fnmatch(getenv("ALLOWED_PORT"), port, 0)) {
            note(host, port);
            errno = EACCES;
            return -1;
        }
    }
    return ((int (*)(int, const struct sockaddr *, socklen_t))dlsym(RTLD_NEXT, "connect"))(socket, address, size);
}

int getaddrinfo(const char *host, const char *port, const struct addrinfo *hints, struct addrinfo **found) {
    if (host && strcmp(host, "127.0.0.1")) {
        note(host, port);
        return EAI_FAIL;
    }
    return ((typeof(getaddrinfo) *)dlsym(RTLD_NEXT, "getaddrinfo"))(host, port, hints, found);
}
