/* The collector's lists of objects include tuples that other threads are still filling. Such a tuple must have no
 * second owner, or its thread's `tuple(...)` raises. Only native code can drop them before that thread gets a turn. */
#include <dlfcn.h>

#include "python_pools.h"

/* Calls a function that returns a new list, and puts None in place of each plain tuple. The caller holds the GIL. */
EXPORTED void *leakcov_without_tuples(void *function, void *arguments)
{
    void *(*call)(void *, void *) = dlsym(RTLD_DEFAULT, "PyObject_CallObject");
    intptr_t (*length_of)(void *) = dlsym(RTLD_DEFAULT, "PyList_Size");
    void *(*item_of)(void *, intptr_t) = dlsym(RTLD_DEFAULT, "PyList_GetItem");
    int (*set_item)(void *, intptr_t, void *) = dlsym(RTLD_DEFAULT, "PyList_SetItem");
    void *(*type_of)(void *) = dlsym(RTLD_DEFAULT, "PyObject_Type");
    void (*hold)(void *) = dlsym(RTLD_DEFAULT, "Py_IncRef");
    void (*drop)(void *) = dlsym(RTLD_DEFAULT, "Py_DecRef");
    void *tuple = dlsym(RTLD_DEFAULT, "PyTuple_Type");
    void *none = dlsym(RTLD_DEFAULT, "_Py_NoneStruct");

    void *list = call(function, arguments);
    for (intptr_t i = 0, length = list ? length_of(list) : 0; i < length; i++) {
        void *type = type_of(item_of(list, i));
        if (type == tuple) {
            hold(none);
            set_item(list, i, none);
        }
        drop(type);
    }
    return list;
}
