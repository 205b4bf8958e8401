/* Puts the stand-in wherever the loader would have loaded the driver. It is named in LD_AUDIT.
 *
 * The loader shows it each path that it is about to try, so the search is the program's own: an
 * RPATH, an absolute path or a forward-compatibility folder all lead to the driver that they would
 * have. It runs in every process of the program, and so links against nothing, not even libc.
 *
 *   LEAKCOV_PROBE    the stand-in's path
 *   LEAKCOV_SCRATCH  the folder for scratch files, where test runners' journals go too
 */
#include "agent.h"
#include "bare.h"
#include "children.h"
#include "early_malloc.h"
#include "elsewhere.h"
#include "gtest.h"
#include "imports.h"
#include "loader.h"
#include "thread_storage.h"

#define EXPORTED __attribute__((visibility("default")))

static char stand_in[MAX_PATH], driver[MAX_PATH];
static bool opening_stand_in;
static bind_call *bind;
static const struct link_map *stand_in_object, *driver_object;
static bool wants_agent;
/* Before glibc 2.35, a loader with an auditor leaves each call's slot empty, and looks its function up on every call.
 */
static bool leaves_slots_empty;

static const char *file_name(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        if (*path == '/')
            name = path + 1;
    return name;
}

/* A cookie is the loader's own record of the object, unless an auditor changes it. */
static const struct link_map *object_of(const uintptr_t *cookie)
{
    return (const struct link_map *)*cookie;
}

/* Spoils the variable's name, if it names the bypass detector. The array itself cannot shrink: the kernel's data
 * follows it. */
static void withdraw_detector(char **environment, const char *name)
{
    for (; *environment; environment++)
        if (after(*environment, name) && is(file_name(*environment), "libleakcov-detector.so"))
            **environment = '_';
}

/* NVIDIA's profilers refuse to start while another library is to be injected. Kokkos aborts if its two variables
 * name different tools. */
static void give_way_to_profilers(const char *program, char **environment)
{
    if (is(program, "ncu") || is(program, "nsys") || is(program, "compute-sanitizer"))
        withdraw_detector(environment, "CUDA_INJECTION64_PATH=");
    if (value_of(environment, "KOKKOS_PROFILE_LIBRARY="))
        withdraw_detector(environment, "KOKKOS_TOOLS_LIBS=");
}

__attribute__((constructor)) static void start(int count, char **arguments, char **environment)
{
    const char *program = count ? file_name(arguments[0]) : "", *folder = value_of(environment, "LEAKCOV_SCRATCH=");
    storage_start(arguments, environment);
    put(stand_in, stand_in, value_of(environment, "LEAKCOV_PROBE=") ?: "", NULL);
    wants_agent = value_of(environment, "LEAKCOV_AGENT=");
    give_way_to_profilers(program, environment);
    if (!folder)
        return;
    gtest_start(folder);
    children_start(folder);
    if (count)
        elsewhere_check(folder, program, arguments, environment);
}

EXPORTED unsigned la_version(unsigned version)
{
    enum { FIRST_TO_FILL_SLOTS = 2 };
    leaves_slots_empty = version < FIRST_TO_FILL_SLOTS;
    return leaves_slots_empty ? version : FIRST_TO_FILL_SLOTS;
}

EXPORTED char *la_objsearch(const char *path, uintptr_t *cookie, unsigned flag)
{
    (void)cookie, (void)flag;
    const char *name = file_name(path), *version = after(name, "libcuda.so");
    if (after(path, REAL_DRIVER))
        return *driver ? driver : (char *)path;
    bool is_driver = name != path && version && (!*version || *version == '.');
    if (!is_driver || !is_loadable(path) || !is_loadable(stand_in))
        return (char *)path;
    /* Spelt with "./", so that a later request for this very path does not find the driver already loaded. */
    if (!bind)
        put(put(put(driver, driver, path, name), driver, "./", NULL), driver, name, NULL);
    opening_stand_in = !bind;
    return stand_in;
}

/* The stand-in's entry point is its `bind_call`. */
EXPORTED unsigned la_objopen(struct link_map *object, Lmid_t space, uintptr_t *cookie)
{
    (void)space, (void)cookie;
    storage_make_room(object->l_name);
    early_malloc_consider(object, file_name(object->l_name));
    gtest_consider(object, file_name(object->l_name));
    if (wants_agent)
        agent_consider(object, file_name(object->l_name));
    bool is_stand_in = opening_stand_in;
    opening_stand_in = false;
    unsigned every_binding = leaves_slots_empty ? LA_FLG_BINDFROM | LA_FLG_BINDTO : 0;
    if (*driver && is(object->l_name, driver)) {
        driver_object = object;
        return LA_FLG_BINDTO | every_binding;
    }
    if (!is_stand_in)
        return LA_FLG_BINDFROM | every_binding;
    stand_in_object = object;
    bind = (bind_call *)(object->l_addr + ((const ElfW(Ehdr) *)object->l_addr)->e_entry);
    return every_binding;
}

EXPORTED unsigned la_objclose(uintptr_t *cookie)
{
    agent_forget(object_of(cookie));
    return 0;
}

/* The program's `main` is next. */
EXPORTED void la_preinit(uintptr_t *cookie)
{
    children_watch(object_of(cookie));
    agent_prepare();
}

EXPORTED void la_activity(uintptr_t *cookie, unsigned activity)
{
    (void)cookie;
    if (activity != LA_ACT_CONSISTENT)
        return;
    storage_settle();
    early_malloc_finish();
    gtest_prepare();
}

/* Only a symbol that the stand-in does not export can be bound to the driver. It may be a new one. */
EXPORTED uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *from, uintptr_t *to, unsigned *flags,
                                const char *name)
{
    (void)index;
    *flags |= LA_SYMB_NOPLTENTER | LA_SYMB_NOPLTEXIT;
    if (*flags & LA_SYMB_DLSYM && after(name, "Py"))
        agent_prepare(); /* the program has loaded an interpreter, and is about to start it */
    bool from_program = object_of(from) != stand_in_object && object_of(from) != driver_object;
    uintptr_t function = symbol->st_value;
    if (bind && from_program && object_of(to) == driver_object)
        function = (uintptr_t)bind(name, (void *)function);
    if (leaves_slots_empty && !(*flags & LA_SYMB_DLSYM))
        import_settle(object_of(from), name, function);
    return function;
}
