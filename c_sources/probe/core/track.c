/* Opens the capture. */
#include "../track.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "beacon.h"
#include "journal.h"
#include "python.h"

void track_prepare(void)
{
    python_start();
}

/* Under torchrun, or an MPI launcher that the program itself started. */
static int64_t worker_rank(void)
{
    const char *rank = getenv("LOCAL_RANK") ? getenv("RANK") : getenv("OMPI_COMM_WORLD_RANK") ?: getenv("PMI_RANK");
    return rank ? next_number(&rank) : -1;
}

/* loader/children.h says what becomes of this file. */
static void note_running(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/running-%d", folder, (int)getpid());
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (file >= 0)
        close(file);
}

bool track_open(const char *folder)
{
    bool opened = scratch_open(folder);
    beacon_send(opened ? "recording" : "no-scratch");
    if (!opened)
        return false;
    scratch->python_unread = python_unread();
    scratch->worker = worker_rank();
    note_running(folder);
    journal_expect(folder);
    /* A forked child must not write to its parent's capture. */
    pthread_atfork(NULL, NULL, scratch_forget);
    return true;
}

bool track_recording(void)
{
    struct header *header = LOAD(scratch);
    return header && LOAD(header->status) == STATUS_ATTACHED && !LOAD(header->frozen);
}
