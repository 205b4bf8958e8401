/* Shows on a GPU that the stand-in misses no call. CUPTI reports every driver call, however the program
 * reached it; this asks the stand-in whether each one that it hooks came through it.
 *
 *   ORACLE_LOG  the file that gets a line for each process, and one for each call that went round
 */
#include <cupti.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../c_sources/probe/loader/loader.h"

static __typeof__(leakcov_route) *route;
static char reported[CUPTI_DRIVER_TRACE_CBID_SIZE];

static void report(const char *word, const char *name)
{
    FILE *log = fopen(getenv("ORACLE_LOG"), "a");
    fprintf(log, "%s %s %s\n", word, name, program_invocation_short_name);
    fclose(log);
}

static void CUPTIAPI on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    const CUpti_CallbackData *call = data;
    const char *name;
    (void)unused;
    if (call->callbackSite != CUPTI_API_ENTER || id >= sizeof reported || cuptiGetCallbackName(domain, id, &name))
        return;
    enum route taken = route(name);
    if (taken != NOT_HOOKED && !(__atomic_fetch_or(&reported[id], 1 << taken, __ATOMIC_RELAXED) & 1 << taken))
        report(taken == THROUGH ? "seen" : "missed", name);
}

int InitializeInjection(void)
{
    CUpti_SubscriberHandle subscriber;
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    route = library ? dlsym(library, "leakcov_route") : NULL;
    if (!route)
        return 1; /* one of leakcov's own processes */
    bool attached =
        !cuptiSubscribe(&subscriber, on_call, NULL) && !cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
    report(attached ? "process" : "unattached", "-");
    return 1;
}
