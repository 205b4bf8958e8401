#include "unknown.h"

#include "decode.h"

enum { MAX_UNKNOWN = 64, MAX_NAME = 64 };

static const char *const SUSPECT[] = {"Alloc", "Create",      "Load",    "Register", "Import", "Open",    "Retain",
                                      "Map",   "Instantiate", "Reserve", "Bind",     "Free",   "Destroy", "Release"};
static const char *const HARMLESS[] = {
    /* Queries */
    "Get",
    "IsLoaded",
    /* Objects on the host */
    "cuLink",
    "cuTexRef",
    "cuSurfRef",
    "UserObject",
    "cuLogs",
    "cuCoredump",
    "cuGraphCreate",
    "cuGraphDestroy",
    "ConditionalHandle",
    "cuTensorMap",
    "cuLogicalEndpointId",
    "AsyncNotification",
    "ExternalSemaphore",
    /* Graphics interoperation: the other API owns the memory */
    "cuGL",
    "cuEGL",
    "cuVDPAU",
    "cuGraphics",
    "cuEventCreateFrom",
    /* Found by walking the graph when it is instantiated */
    "cuGraphAddMemFreeNode",
};

static struct unknown {
    struct hook hook;
    char name[MAX_NAME];
} unknowns[MAX_UNKNOWN];
static int unknown_count;

EARLY static bool has_any(const char *name, const char *const *words, size_t count)
{
    for (; *name; name++) {
        for (size_t i = 0; i < count; i++) {
            size_t same = 0;
            while (words[i][same] && words[i][same] == name[same])
                same++;
            if (!words[i][same])
                return true;
        }
    }
    return false;
}

EARLY bool unknown_may_allocate(const char *name)
{
    bool is_public = name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
    return is_public && has_any(name, SUSPECT, COUNT_OF(SUSPECT)) && !has_any(name, HARMLESS, COUNT_OF(HARMLESS));
}

static void called(struct call *call)
{
    call_site(call);
}

EARLY const struct hook *unknown_hook(const char *name)
{
    int index = ADD(unknown_count, 1) - 1;
    if (index >= MAX_UNKNOWN)
        return NULL;
    struct unknown *unknown = &unknowns[index];
    for (int i = 0; name[i] && i < MAX_NAME - 1; i++)
        STORE(unknown->name[i], name[i]);
    unknown->hook.name = unknown->name;
    unknown->hook.policy = BATCHED;
    unknown->hook.cause = "unknown";
    unknown->hook.after = called;
    unknown->hook.names = "";
    return &unknown->hook;
}
