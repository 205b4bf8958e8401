/* CUDA arrays. The driver takes elements and a format, so the bytes are worked out here. */
#include "decode.h"

/* Formats go by value, so that those of a later toolkit are sized too. */
static int64_t element_bits(unsigned format, unsigned channels)
{
    switch (format) {
    case 0x01:
    case 0x08: return 8 * channels; /* 8-bit integers */
    case 0x02:
    case 0x09:
    case 0x10: return 16 * channels; /* 16-bit integers, half */
    case 0x03:
    case 0x0a:
    case 0x20: return 32 * channels; /* 32-bit integers, float */
    case 0x50: return 32;            /* 10:10:10:2 */
    case 0x91:
    case 0x92:
    case 0x97:
    case 0x98: return 4; /* BC1, BC4 */
    case 0x93 ... 0x96:
    case 0x99 ... 0x9e: return 8; /* the other block-compressed ones */
    case 0xb0: return 12;         /* NV12 */
    case 0xc0 ... 0xcb:           /* normalised, 8 or 16 bits, 1, 2 or 4 wide */
        return ((format - 0xc0) / 3 % 2 ? 16 : 8) << (format - 0xc0) % 3;
    default: return 8 * channels; /* other video formats: a lower bound; the meter shows the rest */
    }
}

static int64_t at_level(size_t extent, unsigned level)
{
    return extent >> level ? (int64_t)(extent >> level) : 1;
}

static int64_t array_bytes(const struct array *array, unsigned levels)
{
    if (array->flags & (ARRAY_SPARSE | ARRAY_DEFERRED))
        return 0; /* backed by VMM allocations, which are counted themselves */
    bool layers = array->flags & (ARRAY_LAYERED | ARRAY_CUBEMAP);
    size_t longest = array->width | array->height | (layers ? 0 : array->depth);
    int64_t elements = 0;
    for (unsigned level = 0; level == 0 || (level < levels && longest >> level); level++)
        elements +=
            at_level(array->width, level) * at_level(array->height, level) * at_level(array->depth, layers ? 0 : level);
    return elements * element_bits(array->format, array->channels) / 8;
}

static void note_allocated(struct call *call, const struct array *array, unsigned levels)
{
    struct entry *entry =
        call_allocated(call, call->hook->kind, *ARGUMENT(call, handle_t *, a), array_bytes(array, levels), false);
    if (entry && array->flags & ARRAY_DEFERRED)
        entry->target = entry; /* it is mapped whole; see bindings.c */
}

void allocated_array(struct call *call)
{
    const struct flat_array *flat = ARGUMENT(call, struct flat_array *, b);
    note_allocated(
        call,
        &(struct array){
            .width = flat->width, .height = flat->height, .format = flat->format, .channels = flat->channels},
        1);
}

void allocated_array_3d(struct call *call)
{
    note_allocated(call, ARGUMENT(call, struct array *, b), 1);
}

void allocated_mipmap(struct call *call)
{
    note_allocated(call, ARGUMENT(call, struct array *, b), ARGUMENT(call, unsigned, c));
}
