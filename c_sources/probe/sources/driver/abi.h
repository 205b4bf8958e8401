/* The few types and numbers of the driver's interface that the probe reads, so that it builds without a
 * toolkit. They hold from CUDA 11.8 to 13.5. tests/probe/abi.c holds them against cuda.h. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef uint64_t handle_t; /* any handle, or a device address */

enum { NEWEST_CUDA = 13050, OLDEST_CUDA = 3020 }; /* the versions whose signatures the hooks know */
enum { RESULT_INVALID_VALUE = 1, RESULT_OUT_OF_MEMORY = 2, RESULT_NOT_FOUND = 500 };
enum { LOOK_UP_PER_THREAD = 2, STREAM_PER_THREAD = 2, CAPTURE_RELAXED = 2 };
enum { LIMIT_STACK = 0, LIMIT_HEAP = 2 };
enum { ATTRIBUTE_MULTIPROCESSORS = 16, ATTRIBUTE_INTEGRATED = 18, ATTRIBUTE_THREADS_EACH = 39 };
enum { ATTRIBUTE_MAJOR = 75, ATTRIBUTE_MINOR = 76 };
enum { POOL_RESERVED = 5, GRAPH_RESERVED = 2 };
enum {
    NODE_KERNEL,
    NODE_COPY,
    NODE_FILL,
    NODE_HOST,
    NODE_CHILD_GRAPH,
    NODE_EMPTY,
    NODE_WAIT,
    NODE_RECORD,
    NODE_SIGNAL_SEMAPHORE,
    NODE_WAIT_SEMAPHORE,
    NODE_ALLOC,
    NODE_FREE,
    NODE_STREAM_VALUES
};
enum { EXTRA_END, EXTRA_BUFFER, EXTRA_BUFFER_SIZE };
enum { MEMORY_HOST = 1, MEMORY_ARRAY = 3, POINTER_MEMORY_TYPE = 2 };
enum { ARRAY_LAYERED = 0x01, ARRAY_CUBEMAP = 0x04, ARRAY_SPARSE = 0x40, ARRAY_DEFERRED = 0x80 };
enum { LOCATION_DEVICE = 1, LOCATION_PART_OF_DEVICE = 6 };
enum { ALLOCATION_MANAGED = 2, OPERATION_MAP = 1, SUBRESOURCE_TAIL = 1 };

struct location {
    int type, id;
};

/* Negative for the host. Of a part of a device, the first byte of the id says which device. */
static inline int device_at(const struct location *location)
{
    return location->type == LOCATION_DEVICE           ? location->id
           : location->type == LOCATION_PART_OF_DEVICE ? location->id & 0xff
                                                       : -1;
}

/* How the properties of both a VMM allocation and a pool begin. */
struct placement {
    int type, handle_types;
    struct location location;
};

struct alloc_node {
    struct placement pool;
    char rest_of_pool[72];
    const void *access;
    size_t access_count, bytes;
    handle_t address;
};

struct launch_config {
    unsigned shape[7];
    handle_t stream;
};

struct kernel_node {
    handle_t function;
    unsigned shape[7];
    void **parameters, **extra;
    handle_t kernel, context; /* from CUDA 12 on; the kernel stands in for a missing function */
};

/* The source or the destination of a copy in two or three dimensions. */
struct copy_end {
    int type;
    handle_t host, device, array;
};

struct copy_2d {
    struct {
        size_t at[2];
        struct copy_end end;
        size_t pitch;
    } from, to;
};

struct copy_3d {
    struct {
        size_t at[4];
        struct copy_end end;
        size_t rest[3];
    } from, to;
    size_t extent[3];
};

struct batched_copy_3d {
    struct {
        int type;
        handle_t address_or_array;
        size_t rest[3];
    } from, to;
    size_t rest[4];
};

struct fill_node {
    handle_t address;
    size_t rest[4];
};

struct resource {
    int type;
    handle_t address_or_array;
};

struct graph_node {
    int type, reserved[3];
    union {
        struct kernel_node kernel;
        struct {
            int flags[2];
            handle_t context;
            struct copy_3d ends;
        } copy;
        struct fill_node fill;
        handle_t child, event, freed;
        struct alloc_node alloc;
    };
};

struct flat_array {
    size_t width, height;
    unsigned format, channels;
};

struct array {
    size_t width, height, depth;
    unsigned format, channels, flags;
};

struct array_mapping {
    int array_type;
    handle_t array;
    int subresource_type;
    union {
        struct {
            unsigned level, layer, offset[3], extent[3];
        } tiles;
        struct {
            unsigned layer;
            uint64_t offset, bytes;
        } tail;
    };
    int operation, handle_type;
    handle_t allocation;
    uint64_t offset;
    unsigned rest[4];
};
