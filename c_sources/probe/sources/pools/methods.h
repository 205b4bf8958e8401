/* Sends a C++ class's virtual calls through the probe, by changing the class's table of virtual functions.
 * That works where a library is linked statically, and so has no table of imports. */
#pragma once

/* A list of these ends with an empty one. */
struct method {
    const char *table, *function; /* mangled names */
    void *replacement;
    void *original; /* points to a function pointer, which is set before the replacement can be called */
};

extern const struct method ARENA_METHODS[];

/* Diverts those that the loader or the program's own symbol table can find. It takes the loader's lock. */
void methods_divert(const struct method *list);
/* Writes to a table in a loaded file, even if that is read-only. */
void slot_overwrite(void **slot, void *function);
