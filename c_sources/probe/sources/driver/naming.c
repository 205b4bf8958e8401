/* What calls other than launches use: the addresses and handles in their arguments. */
#include "decode.h"
#include "driver.h"

static void use_address(handle_t address)
{
    track_use(&address, sizeof address);
}

void use_handle(enum kind_id kind, handle_t handle)
{
    if (handle > STREAM_PER_THREAD) /* the default streams are nobody's */
        track_use_entry(track_find(KINDS[kind], handle));
}

handle_t named_by(const struct copy_end *end)
{
    return end->type == MEMORY_HOST ? end->host : end->type == MEMORY_ARRAY ? end->array : end->device;
}

static void use_ends(const struct copy_end *from, const struct copy_end *to)
{
    use_address(named_by(from));
    use_address(named_by(to));
}

void use_what_it_names(struct call *call)
{
    for (int i = 0; call->hook->names[i]; i++) {
        uint64_t word = call->words[i];
        switch (call->hook->names[i]) {
        case 'p': use_address(word); break; /* or an array */
        case 's': use_handle(KIND_STREAM, word); break;
        case 'e': use_handle(KIND_EVENT, word); break;
        case '2': use_ends(&((struct copy_2d *)word)->from.end, &((struct copy_2d *)word)->to.end); break;
        case '3': use_ends(&((struct copy_3d *)word)->from.end, &((struct copy_3d *)word)->to.end); break;
        }
    }
}

void used_unseen(struct call *call)
{
    (void)call;
    track_use_everything();
}

void hid_address(struct call *call)
{
    track_lose_sight(track_at(ARGUMENT(call, handle_t, a)));
}

void hid_event(struct call *call)
{
    track_lose_sight(track_find(KINDS[KIND_EVENT], ARGUMENT(call, handle_t, a)));
}

/* Whatever a call's name says, its source may be on a device. Memory that the driver does not know is the host's
 * own, and the copy has just shown that it is there. */
static bool is_readable(handle_t address)
{
    const struct entry *block = track_at(address);
    if (block)
        return block->traits & ON_HOST;
    int attribute = POINTER_MEMORY_TYPE;
    unsigned type = 0;
    return DRIVER(cuPointerGetAttributes, 1, &attribute, (void *[]){&type}, address) && !type;
}

static void carry_pointers(handle_t to, handle_t from, size_t size)
{
    if (!scratch->unmetered)
        track_copy(to, from, size, size >= sizeof(handle_t) && is_readable(from));
}

void copied(struct call *call)
{
    carry_pointers(ARGUMENT(call, handle_t, a), ARGUMENT(call, handle_t, b), ARGUMENT(call, size_t, c));
}

void copied_batch(struct call *call)
{
    const handle_t *to = (handle_t *)call->words[0], *from = (handle_t *)call->words[1];
    const size_t *sizes = (size_t *)call->words[2], count = call->words[3];
    for (size_t i = 0; i < count; i++) {
        use_address(to[i]);
        use_address(from[i]);
        carry_pointers(to[i], from[i], sizes[i]);
    }
}

static void use_3d_copies(const struct batched_copy_3d *copies, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        use_address(copies[i].from.address_or_array);
        use_address(copies[i].to.address_or_array);
    }
}

void copied_batch_3d(struct call *call)
{
    use_3d_copies((struct batched_copy_3d *)call->words[1], call->words[0]);
}

void copied_3d(struct call *call)
{
    use_3d_copies((struct batched_copy_3d *)call->words[0], 1);
}
