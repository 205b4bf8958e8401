/* What the stand-in, the redirector and the bypass detector know of each other. */
#pragma once

/* The stand-in depends on this name, which the redirector resolves to the real driver. */
#define REAL_DRIVER "libleakcov-driver.so"

/* Returns what the program should call in place of this function of the driver's. */
typedef void *bind_call(const char *name, void *function);

/* Whether the calling thread reached this driver call through the stand-in. */
enum route { NOT_HOOKED, THROUGH, AROUND_IT };
enum route leakcov_route(const char *name);
