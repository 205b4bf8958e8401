/* Carries one hooked call to the real driver, and its effect to the capture.
 *
 *   LEAKCOV_SCRATCH      the folder for the scratch file; without it the stand-in only passes calls on
 *   LEAKCOV_UNMETERED  read no meter, because a tool in this process uses GPU memory itself
 *   LEAKCOV_IDLE         record nothing, so that a benchmark can time the stand-in alone
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "../frameworks.h"
#include "../pools/lookout.h"
#include "decode.h"
#include "driver.h"
#include "metering.h"
#include "nvml.h"

static int pass_on(const struct slot *slot, const uint64_t *words)
{
#define FROM_WORDS(n) words[n]
    return slot->real ? slot->real(EACH_WORD(FROM_WORDS)) : RESULT_NOT_FOUND;
}

static void at_exit(int status, void *unused)
{
    (void)unused;
    if (call_in_progress || !track_recording())
        return;
    scratch->exit_status = status & 0xff;
    call_in_progress = "exit";
    metering_exit();
    call_in_progress = NULL;
}

static void open_capture(void)
{
    if (!track_open(getenv("LEAKCOV_SCRATCH")))
        return;
    scratch->frozen = getenv("LEAKCOV_IDLE") != NULL;
    scratch->unmetered = getenv("LEAKCOV_UNMETERED") != NULL;
    on_exit(at_exit, NULL);
    STORE(scratch->status, STATUS_ATTACHED);
}

/* What needs the loader's lock comes first: another thread may hold that while it waits to open the capture. */
static int start(const struct slot *slot, const uint64_t *words)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static bool prepared;
    int result = pass_on(slot, words), saved_errno = errno;
    if (!result && !LOAD(prepared) && getenv("LEAKCOV_SCRATCH")) {
        track_prepare();
        lookout_prepare();
        if (!getenv("LEAKCOV_UNMETERED"))
            nvml_start();
        pthread_once(&once, open_capture);
        STORE(prepared, true);
        frameworks_patch();
    }
    errno = saved_errno;
    return result;
}

static int record(const struct slot *slot, const uint64_t *words)
{
    const struct hook *hook = slot->hook;
    int saved_errno = errno;
    struct call call = {hook, words, driver_current_context(), .per_thread = slot->per_thread};
    contexts_notice(&call);
    metering_decide(&call);
    if (hook->before)
        hook->before(&call);
    metering_before(&call);

    errno = saved_errno;
    int result = pass_on(slot, words);
    saved_errno = errno;

    /* A process that is being stopped must not seem to have tidied up. */
    if (result == 0 && track_recording()) {
        use_what_it_names(&call);
        if (hook->after)
            hook->after(&call);
    }
    if (result == RESULT_OUT_OF_MEMORY)
        ran_out(&call);
    if (result == RESULT_INVALID_VALUE)
        note_if_bad_free(&call);
    if (result && (call.metered || hook->policy == BATCHED))
        metering_checkpoint(&call); /* the program may be about to die */
    if (call.taken)
        track_put_back(call.taken);
    metering_after(&call);
    if (call.metered || call.fresh)
        frameworks_patch(); /* a framework may have been loaded since the driver started */
    errno = saved_errno;
    return result;
}

int dispatch(const struct slot *slot, const uint64_t *words)
{
    const struct hook *hook = slot->hook;
    if (!hook || call_in_progress)
        return pass_on(slot, words);
    call_in_progress = hook->name;
    int result;
    if (hook->policy == STARTS)
        result = start(slot, words);
    else if (hook->policy != HANDS_OUT && track_recording())
        result = record(slot, words);
    else
        result = pass_on(slot, words);
    call_in_progress = NULL;
    return result;
}
