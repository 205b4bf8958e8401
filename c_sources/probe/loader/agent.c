/* Every Python tries to import `sitecustomize` as it starts. So it is given a built-in module of that name, through
 * the call that embedding programs use. That module starts the agent, gives up the name, and imports the real one. */
#include "agent.h"

#include "bare.h"
#include "imports.h"

/* It always raises, since it has no module to return. `site` takes this error to mean that there was none. */
static const char BOOT[] =
    "import os, sys\n"
    "sys.builtin_module_names = tuple(n for n in sys.builtin_module_names if n != 'sitecustomize')\n"
    "__file__ = os.environ.get('LEAKCOV_AGENT', '')\n"
    "if os.access(__file__, os.R_OK):\n"
    "    with open(__file__, 'rb') as script:\n"
    "        exec(compile(script.read(), __file__, 'exec'))\n"
    "import sitecustomize\n"
    "raise ModuleNotFoundError(name='sitecustomize')\n";

static char module_name[] = "sitecustomize";
static const struct link_map *python, *waiting;

static void *boot(void)
{
    enum { AS_A_FILE = 257 };
    void *(*new_dictionary)(void) = export_of(python, "PyDict_New");
    void *(*run)(const char *, int, void *, void *, void *) = export_of(python, "PyRun_StringFlags");
    module_name[0] = '_';
    void *globals = new_dictionary();
    return globals ? run(BOOT, AS_A_FILE, globals, globals, NULL) : NULL;
}

/* The agent needs CPython 3.9, which was the first to have PyFrame_GetBack. */
void agent_consider(const struct link_map *object, const char *file_name)
{
    bool may_be_python = !*file_name || after(file_name, "libpython");
    if (!python && may_be_python && export_of(object, "PyFrame_GetBack"))
        waiting = object;
}

void agent_forget(const struct link_map *object)
{
    if (waiting == object)
        waiting = NULL;
}

void agent_prepare(void)
{
    const struct link_map *found = waiting;
    if (!found)
        return;
    waiting = NULL;
    python = found;
    int (*is_running)(void) = export_of(python, "Py_IsInitialized");
    int (*add_module)(const char *, void *(*)(void)) = export_of(python, "PyImport_AppendInittab");
    if (is_running && add_module && !is_running())
        add_module(module_name, boot);
}
