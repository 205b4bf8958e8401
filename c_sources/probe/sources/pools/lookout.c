/* A program that is killed never reaches the search for holders at its end. So when a site keeps gaining tensors,
 * Python's main thread is asked to look now. It does that between two instructions, as it would run a signal handler.
 */
#include "lookout.h"

#include <dlfcn.h>

#include "../../core/python.h"
#include "../../core/spin.h"

#define SECOND 1000000000LL
enum { LEAST_RISES = 16, GAIN_BETWEEN_LOOKS = 4, REST = 100 }; /* so looking takes at most a hundredth of the run */

static int (*add_pending_call)(int (*)(void *), void *);
static void *(*import)(const char *), *(*call_method)(void *, const char *, const char *, ...);
static void (*release)(void *), (*clear_error)(void);
static int64_t not_before; /* INT64_MAX while a look is pending, or if none is possible */

void lookout_prepare(void)
{
    import = dlsym(RTLD_DEFAULT, "PyImport_ImportModule");
    call_method = dlsym(RTLD_DEFAULT, "PyObject_CallMethod");
    release = dlsym(RTLD_DEFAULT, "Py_DecRef");
    clear_error = dlsym(RTLD_DEFAULT, "PyErr_Clear");
    STORE(add_pending_call, python_interpreter() ? dlsym(RTLD_DEFAULT, "Py_AddPendingCall") : NULL);
    dlerror();
}

/* An error of the call is the program's own, such as a KeyboardInterrupt, and is passed on. */
static int look(void *unused)
{
    (void)unused;
    int64_t began = now_ns();
    void *agent = import("_leakcov.ending");
    if (!agent) {
        clear_error();
        return 0;
    }
    void *result = call_method(agent, "look_while_running", NULL);
    release(agent);
    release(result);
    STORE(not_before, now_ns() + SECOND + REST * (now_ns() - began));
    return result ? 0 : -1;
}

/* The last allocation must have set a new high, and a second must have passed since the first. */
static bool takes_a_look(struct site *site)
{
    const struct high *highs = scratch_at(site->highs);
    bool has_just_risen = highs[(site->rises - 1) >> site->high_shift].at.allocations == site->last.allocations;
    int64_t allowed = LOAD(not_before);
    if (!has_just_risen || site->last.ns - site->first.ns < SECOND || rough_ns() < allowed)
        return false;
    if (!__atomic_compare_exchange_n(&not_before, &allowed, INT64_MAX, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return false;
    site->next_look = GAIN_BETWEEN_LOOKS * site->live.count;
    return true;
}

void lookout_consider(struct site *site)
{
    if (!site || LOAD(site->rises) < LEAST_RISES || !LOAD(add_pending_call))
        return;
    spin_lock(&site->lock);
    bool looks = site->live.count >= site->next_look && takes_a_look(site);
    spin_unlock(&site->lock);
    if (looks && add_pending_call(look, NULL))
        STORE(not_before, 0);
}
