/* What a graph's nodes name. An executable refers to all of that, so each of its launches uses it. */
#include <stdio.h>
#include <stdlib.h>

#include "decode.h"
#include "driver.h"

/* The driver does not say what the body of a conditional node is. */
static bool read_node(handle_t handle, struct graph_node *node)
{
    if (!DRIVER(cuGraphNodeGetType, handle, &node->type))
        return false;
    switch (node->type) {
    case NODE_KERNEL: return DRIVER(cuGraphKernelNodeGetParams_v2, handle, &node->kernel);
    case NODE_COPY: return DRIVER(cuGraphMemcpyNodeGetParams, handle, &node->copy.ends);
    case NODE_FILL: return DRIVER(cuGraphMemsetNodeGetParams, handle, &node->fill);
    case NODE_CHILD_GRAPH: return DRIVER(cuGraphChildGraphNodeGetGraph, handle, &node->child);
    case NODE_WAIT: return DRIVER(cuGraphEventWaitNodeGetEvent, handle, &node->event);
    case NODE_RECORD: return DRIVER(cuGraphEventRecordNodeGetEvent, handle, &node->event);
    case NODE_ALLOC: return DRIVER(cuGraphMemAllocNodeGetParams, handle, &node->alloc);
    case NODE_FREE: return DRIVER(cuGraphMemFreeNodeGetParams, handle, &node->freed);
    default: return node->type <= NODE_STREAM_VALUES;
    }
}

bool each_node(handle_t graph, node_visitor *visit, void *data)
{
    size_t count = 0;
    if (!DRIVER(cuGraphGetNodes, graph, NULL, &count))
        return false;
    if (!count)
        return true;
    handle_t *handles = calloc(count, sizeof *handles);
    bool is_listed = handles && DRIVER(cuGraphGetNodes, graph, handles, &count), is_whole = is_listed;
    for (size_t i = 0; is_listed && i < count; i++) {
        struct graph_node node = {0};
        if (!read_node(handles[i], &node))
            is_whole = false;
        else if (node.type == NODE_CHILD_GRAPH)
            is_whole &= each_node(node.child, visit, data);
        else
            visit(handles[i], &node, data);
    }
    free(handles);
    return is_whole;
}

static void write_words(const void *value, size_t size, void *words)
{
    fwrite(value, sizeof(handle_t), size / sizeof(handle_t), words);
}

/* A launch does not name its graph's code and events again, so sight of those is lost. */
static bool write_names(const struct graph_node *node, FILE *words)
{
    if (node->type == NODE_KERNEL) {
        handle_t code = node->kernel.function ?: node->kernel.kernel;
        track_lose_sight(code_part(code));
        return each_parameter(code, node->kernel.parameters, node->kernel.extra, write_words, words);
    }
    if (node->type == NODE_COPY) {
        handle_t ends[] = {named_by(&node->copy.ends.from.end), named_by(&node->copy.ends.to.end)};
        write_words(ends, sizeof ends, words);
    }
    if (node->type == NODE_FILL)
        write_words(&node->fill.address, sizeof(handle_t), words);
    if (node->type == NODE_WAIT || node->type == NODE_RECORD)
        track_lose_sight(track_find(KINDS[KIND_EVENT], node->event));
    return true;
}

/* An executable whose own use is unknown is one with a node that could not be read. */
static void refer_to_node(handle_t handle, const struct graph_node *node, void *executable)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *words = open_memstream(&bytes, &size);
    bool is_read = words && write_names(node, words);
    if (words && !fclose(words) && is_read)
        track_refer(executable, handle, bytes, size);
    else
        track_lose_sight(executable);
    free(bytes);
}

/* NULL in a tool's pass, which has no need of uses. */
static struct entry *to_follow(handle_t executable)
{
    return scratch->unmetered ? NULL : track_find(KINDS[KIND_GRAPH_EXEC], executable);
}

static void refer_to_nodes(struct entry *executable, handle_t graph)
{
    if (executable && !each_node(graph, refer_to_node, executable))
        track_lose_sight(executable);
}

void refer_to_graph(handle_t handle, handle_t graph)
{
    struct entry *executable = to_follow(handle);
    track_refer(executable, EVERY_PLACE, NULL, 0);
    refer_to_nodes(executable, graph);
}

static void set_node(struct call *call, const struct graph_node *node)
{
    struct entry *executable = to_follow(ARGUMENT(call, handle_t, a));
    if (node->type == NODE_CHILD_GRAPH)
        refer_to_nodes(executable, node->child);
    else if (executable)
        refer_to_node(ARGUMENT(call, handle_t, b), node, executable);
}

/* The older version of these parameters ends before the kernel, and always has a function. */
void set_kernel_node(struct call *call)
{
    const struct kernel_node *given = ARGUMENT(call, struct kernel_node *, c);
    struct kernel_node kernel = {given->function ?: given->kernel, .parameters = given->parameters,
                                 .extra = given->extra};
    set_node(call, &(struct graph_node){NODE_KERNEL, .kernel = kernel});
}

void set_copy_node(struct call *call)
{
    set_node(call, &(struct graph_node){NODE_COPY, .copy.ends = *ARGUMENT(call, struct copy_3d *, c)});
}

void set_fill_node(struct call *call)
{
    set_node(call, &(struct graph_node){NODE_FILL, .fill = *ARGUMENT(call, struct fill_node *, c)});
}

void set_child_node(struct call *call)
{
    set_node(call, &(struct graph_node){NODE_CHILD_GRAPH, .child = ARGUMENT(call, handle_t, c)});
}

void set_any_node(struct call *call)
{
    set_node(call, ARGUMENT(call, struct graph_node *, c));
}
