#include "beacon.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

void beacon_send(const char *word)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *name = getenv("LEAKCOV_BEACON");
    int beacon =
        name && strlen(name) < sizeof address.sun_path - 1 ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;
    if (beacon < 0)
        return;
    strcpy(address.sun_path + 1, name);
    char program[256] = "", message[320];
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        strcpy(program, "?");
    int length = snprintf(message, sizeof message, "%s %d %s", word, (int)getpid(), program);
    /* The queue is short, so wait for room, but not for a wrapper that has stopped listening. */
    setsockopt(beacon, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 2}, sizeof(struct timeval));
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));
    sendto(beacon, message, (size_t)length, MSG_NOSIGNAL, (struct sockaddr *)&address, size);
    close(beacon);
}
