/* The kinds of thing that the driver makes. */
#pragma once

#include "../../track.h"

enum kind_id {
    KIND_NONE,
    KIND_DEVICE,
    KIND_MANAGED,
    KIND_PINNED,
    KIND_POOLED,
    KIND_GRAPH,
    KIND_IPC,
    KIND_REGISTERED,
    KIND_ARRAY,
    KIND_MIPMAP,
    KIND_VMM,
    KIND_IMPORTED,
    KIND_STREAM,
    KIND_EVENT,
    KIND_TEXTURE,
    KIND_SURFACE,
    KIND_MODULE,
    KIND_LIBRARY,
    KIND_GRAPH_EXEC,
    KIND_CONTEXT,
    KIND_GREEN_CONTEXT,
    KIND_POOL,
    KIND_EXTERNAL,
    KIND_POOLED_MANAGED,
    KIND_VMM_MAPPING,
    KIND_PLANNED,
    KIND_CODE_PART,
    KIND_RESERVE,
    KIND_POOL_HOME,
    KIND_RESERVATION,
};

extern const struct kind KINDS[];

struct kind kind_at(enum kind_id id, bool on_host);
bool dies_with_context(enum kind_id id);
