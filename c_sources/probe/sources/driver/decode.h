/* Decoders: each turns a driver call into live table operations. The comments name the arguments that
 * a row of the hook table must give, in order. */
#pragma once

#include "hooks.h"

/* A site's first few calls are metered at once, so that a small program that dies has a reading
 * from after its last allocation. */
enum { FRESH_CALLS = 8 };

/* calls.c. The call is about this device, whichever is current. It comes before the call's site is asked for. */
void call_is_for(struct call *call, int device);
struct site *call_site(struct call *call);
struct site *call_site_as(struct call *call, struct kind kind);
struct entry *call_allocated(struct call *call, enum kind_id kind, uint64_t key, int64_t bytes, bool on_host);

/* failures.c */
void ran_out(struct call *call);
void note_if_bad_free(struct call *call);

/* blocks.c */
void created_handle(struct call *);    /* where the handle is returned */
void allocated_block(struct call *);   /* where the address is returned, bytes */
void allocated_pitched(struct call *); /* where the address is returned, where the pitch is, height */
void registered(struct call *);        /* address, bytes */
void opened_ipc(struct call *);        /* where the address is returned */
void take(struct call *);              /* address or handle; goes before `dropped` */
void dropped(struct call *);
void created_texture(struct call *); /* where the handle is returned, resource */

/* naming.c */
void use_what_it_names(struct call *); /* goes after every call */
void used_unseen(struct call *);
void hid_address(struct call *); /* address or array */
void hid_event(struct call *);   /* event */
void copied(struct call *);      /* destination, source, bytes */
void copied_batch(struct call *);
void copied_batch_3d(struct call *);
void copied_3d(struct call *);
void use_handle(enum kind_id kind, handle_t handle);
handle_t named_by(const struct copy_end *end);

/* launches.c */
void launched(struct call *);             /* a kernel or function, parameters, extra (0 if it has none) */
void launched_with_config(struct call *); /* the same; the configuration is the first argument */
/* Shows `visit` each of a launch's parameters. False if their sizes cannot be known. */
typedef void parameter_visitor(const void *value, size_t size, void *data);
bool each_parameter(handle_t code, void **parameters, void **extra, parameter_visitor *visit, void *data);

/* code.c */
void uses_code(struct call *);          /* a module, library, kernel or function */
void launches_code(struct call *);      /* a kernel or function */
void found_part(struct call *);         /* one of those, where a part of it is returned */
void found_kernel(struct call *);       /* a library, where its kernel is returned */
struct entry *code_part(handle_t code); /* NULL unless its look-up was seen, and it is still loaded */
void forget_parts(struct entry *whole);
const char *kernel_name(handle_t code); /* NULL before CUDA 12.3 */

/* contexts.c */
void contexts_notice(struct call *);  /* goes before every call */
void created_context(struct call *);  /* where the handle is returned */
void dropped_context(struct call *);  /* handle; goes after `take` */
void retained_primary(struct call *); /* where the handle is returned, device */
void released_primary(struct call *); /* device */
void reset_primary(struct call *);    /* device */

/* bindings.c. A multicast object or a logical endpoint is always the first argument. */
void mapped_arrays(struct call *);    /* list, count */
void bound_allocation(struct call *); /* offset, bytes, allocation */
void bound_address(struct call *);    /* offset, bytes, address */
void unbound(struct call *);          /* offset, bytes, device */
void unbound_everything(struct call *);
void unbind_all(struct call *, handle_t owner);
void call_freed(struct call *, struct entry *entry);
void vmm_unreference(struct call *, struct entry *allocation);

/* arrays.c */
void allocated_array(struct call *);    /* where the handle is returned, descriptor */
void allocated_array_3d(struct call *); /* the same */
void allocated_mipmap(struct call *);   /* the same, levels */

/* vmm.c */
void vmm_reserved(struct call *); /* where the address is returned, bytes, the address that was asked for */
void vmm_created(struct call *);  /* where the handle is returned, bytes, properties */
void vmm_retained(struct call *); /* where the handle is returned */
void vmm_release(struct call *);  /* handle; goes before `vmm_released` */
void vmm_released(struct call *);
void vmm_mapped(struct call *); /* address, bytes, handle */
void vmm_unmap(struct call *);  /* address, bytes; goes before `vmm_unmapped` */
void vmm_unmapped(struct call *);
void vmm_exported(struct call *); /* handle */

/* pools.c */
void allocated_async(struct call *);     /* where the address is returned, bytes, stream */
void allocated_from_pool(struct call *); /* the same; the pool is the argument after the bytes */
void take_async(struct call *);          /* address, stream; goes before `dropped` */
void created_pool(struct call *);        /* where the handle is returned, properties */
void found_pool(struct call *);          /* where the handle is returned, location, type of allocation */
void take_pool(struct call *);           /* handle; goes before `dropped` */

/* stream_captures.c */
void capture_began(struct call *);
void capture_ends(struct call *); /* stream; goes before `capture_finished` */
void capture_finished(struct call *);
bool is_capturing(const struct call *, handle_t stream);
bool is_any_stream_capturing(void);

/* graphs.c */
void graph_plan(struct call *, uint64_t address, int64_t bytes, bool on_host);
void added_alloc_node(struct call *); /* parameters */
void added_node(struct call *);       /* parameters */
void instantiated(struct call *);     /* where the executable is returned, graph */
void graph_updated(struct call *);    /* executable, graph */
void uses_graph(struct call *);       /* executable */
void graph_launched(struct call *);   /* executable */
void graph_dropped(struct call *);    /* executable; goes after `take` */

/* graph_nodes.c */
/* Shows `visit` each node of the graph, and of its children. False if one of them cannot be read. */
typedef void node_visitor(handle_t handle, const struct graph_node *node, void *data);
bool each_node(handle_t graph, node_visitor *visit, void *data);
/* From now on, each launch of the executable uses what this graph's nodes name. */
void refer_to_graph(handle_t executable, handle_t graph);
void set_kernel_node(struct call *); /* executable, node, parameters; and the same for the others */
void set_copy_node(struct call *);
void set_fill_node(struct call *);
void set_child_node(struct call *);
void set_any_node(struct call *);
