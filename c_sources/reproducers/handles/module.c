/* Code with a 64 MiB global variable is loaded, as a module or as a library, and never unloaded. */
#include <cuda.h>

#include "../common.h"

static const char CODE[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                           ".visible .global .align 4 .b8 table[67108864];\n";

int main(int argc, char **argv)
{
    CUdeviceptr table;
    CUmodule module;
    CUlibrary library;
    start(argv);
    if (given("library")) {
        CHECK(cuLibraryLoadData(&library, CODE, NULL, NULL, 0, NULL, NULL, 0)); /* LEAK */
        CHECK(cuLibraryGetGlobal(&table, NULL, library, "table"));
        if (given("fixed"))
            CHECK(cuLibraryUnload(library));
    } else {
        CHECK(cuModuleLoadData(&module, CODE)); /* LEAK */
        CHECK(cuModuleGetGlobal(&table, NULL, module, "table"));
        if (given("fixed"))
            CHECK(cuModuleUnload(module));
    }
    return finish();
}
