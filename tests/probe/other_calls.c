/* Calls between libraries that have nothing to do with the GPU. An old loader with an auditor may spoil or slow them.
 */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef int vector __attribute__((vector_size(16)));
struct words {
    long word[4];
};

#ifdef LIBRARY
vector twice(vector numbers)
{
    return numbers + numbers;
}
struct words counted(long first)
{
    return (struct words){{first, first + 1, first + 2, first + 3}};
}
void never_defined(void);
void never_called(void)
{
    never_defined();
}
#else
vector twice(vector numbers);
struct words counted(long first);
extern void *_GLOBAL_OFFSET_TABLE_[];

/* After a first call, the function's address stands in the program's own table, and the loader is no longer asked. */
static int is_bound(const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    for (int slot = 3; slot < 16; slot++)
        if (_GLOBAL_OFFSET_TABLE_[slot] == function)
            return 1;
    return 0;
}

int main(int argc, char **argv)
{
    vector doubled = twice((vector){1, 2, 3, 4});
    printf("%d %d %d %d, %ld, %.1Lf, %.2f", doubled[0], doubled[1], doubled[2], doubled[3], counted(5).word[3],
           strtold("1.5", NULL), exp(1 + (argv[0] == NULL)));
    if (argc > 1)
        printf(", %s", is_bound(argv[1]) ? "bound" : "looked up on each call");
    return 0;
}
#endif
