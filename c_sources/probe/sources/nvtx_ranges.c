/* NVTX's ranges. The declarations follow nvToolsExt.h. */
#include <fnmatch.h>
#include <wchar.h>

#include "../suites.h"

enum { NOT_TRACKED = -2 }; /* what a push or a pop returns with no tool */

static struct range_name *name_of_wide(const wchar_t *text)
{
    char narrow[MAX_RANGE_NAME] = "";
    for (size_t i = 0; text && text[i] && i < MAX_RANGE_NAME - 1; i++)
        narrow[i] = (uint32_t)text[i] < 128 ? (char)text[i] : '?';
    return text ? range_named(narrow) : NULL;
}

struct attributes {
    char others[32];
    int32_t type;
    void *message;
};

static struct range_name *name_in(const struct attributes *attributes)
{
    enum { ASCII = 1, WIDE, REGISTERED };
    switch (attributes ? attributes->type : 0) {
    case ASCII: return range_named(attributes->message);
    case WIDE: return name_of_wide(attributes->message);
    case REGISTERED: return attributes->message;
    default: return NULL;
    }
}

static int push(struct range_name *name)
{
    range_push(name);
    return NOT_TRACKED;
}

static int pop(void)
{
    range_pop();
    return NOT_TRACKED;
}

/* The ranges that NVIDIA's libraries put around their own calls say nothing of the program's phases. */
static char library_domain;

static void *create_domain(const char *name)
{
    return name && !fnmatch("@(CCCL|NCCL|librmm|cu[A-Z]*)", name, FNM_EXTMATCH) ? &library_domain : NULL;
}

#define FORMS(verb, result) \
    static result verb##_narrow(const char *text) { return verb(range_named(text)); } \
    static result verb##_wide(const wchar_t *text) { return verb(name_of_wide(text)); } \
    static result verb##_full(const struct attributes *all) { return verb(name_in(all)); } \
    static result verb##_in_domain(void *domain, const struct attributes *all) \
    { \
        return verb(domain == &library_domain ? NULL : name_in(all)); \
    }

FORMS(push, int)
FORMS(range_start, uint64_t)

static void end_in_domain(void *domain, uint64_t id)
{
    (void)domain;
    range_end(id);
}

static struct range_name *register_narrow(void *domain, const char *text)
{
    (void)domain;
    return range_named(text);
}

static struct range_name *register_wide(void *domain, const wchar_t *text)
{
    (void)domain;
    return name_of_wide(text);
}

struct exports {
    size_t size;
    int (*functions_of)(int module, void ****table, unsigned *count);
};

static void fill(const struct exports *exports, int module, void *const *calls, size_t count)
{
    void ***table;
    unsigned room;
    if (!exports->functions_of(module, &table, &room))
        return;
    for (size_t i = 0; i < count && i < room; i++)
        if (calls[i] && table[i])
            *table[i] = calls[i];
}

__attribute__((visibility("default"))) int leakcov_nvtx_ranges(const struct exports *(*export_table)(uint32_t))
{
    enum { CALLBACKS = 1, CORE = 1, DOMAINS = 5 };
    void *const core[] = {[4] = range_start_full,
                          range_start_narrow,
                          range_start_wide,
                          range_end,
                          push_full,
                          push_narrow,
                          push_wide,
                          pop};
    void *const domains[] = {[2] = range_start_in_domain, end_in_domain, push_in_domain, pop,
                             [10] = register_narrow,      register_wide, create_domain};
    const struct exports *exports = export_table(CALLBACKS);
    if (!exports)
        return 0;
    fill(exports, CORE, core, COUNT_OF(core));
    fill(exports, DOMAINS, domains, COUNT_OF(domains));
    return 1;
}
