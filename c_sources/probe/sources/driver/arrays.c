/* CUDA arrays. The driver takes elements and a format, so the bytes are worked out here. */
#include "decode.h"

/* Formats go by value, so that those of a later toolkit are sized whichever header built the probe. */
static int64_t element_bits(unsigned format, unsigned channels)
{
    switch (format) {
    case 0x01: case 0x08: return 8 * channels;             /* 8-bit integers */
    case 0x02: case 0x09: case 0x10: return 16 * channels; /* 16-bit integers, half */
    case 0x03: case 0x0a: case 0x20: return 32 * channels; /* 32-bit integers, float */
    case 0x50: return 32;                                  /* 10:10:10:2 */
    case 0x91: case 0x92: case 0x97: case 0x98: return 4;  /* BC1, BC4 */
    case 0x93 ... 0x96: case 0x99 ... 0x9e: return 8;      /* the other block-compressed ones */
    case 0xb0: return 12;                                  /* NV12 */
    case 0xc0 ... 0xcb:                                    /* normalised, 8 or 16 bits, 1, 2 or 4 wide */
        return ((format - 0xc0) / 3 % 2 ? 16 : 8) << (format - 0xc0) % 3;
    default: return 8 * channels; /* other video formats: a lower bound; the meter shows the rest */
    }
}

static int64_t at_level(size_t extent, unsigned level)
{
    return extent >> level ? (int64_t)(extent >> level) : 1;
}

static int64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR *array, unsigned levels)
{
    if (array->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return 0; /* backed by VMM allocations, which are counted themselves */
    bool layers = array->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    size_t longest = array->Width | array->Height | (layers ? 0 : array->Depth);
    int64_t elements = 0;
    for (unsigned level = 0; level == 0 || (level < levels && longest >> level); level++)
        elements += at_level(array->Width, level) * at_level(array->Height, level) *
                    at_level(array->Depth, layers ? 0 : level);
    return elements * element_bits(array->Format, array->NumChannels) / 8;
}

static void made(struct call *call, const CUDA_ARRAY3D_DESCRIPTOR *array, unsigned levels)
{
    call_made(call, call->hook->kind, *ARGUMENT(call, uint64_t *, a), array_bytes(array, levels), false);
}

void made_array(struct call *call)
{
    const CUDA_ARRAY_DESCRIPTOR *flat = ARGUMENT(call, CUDA_ARRAY_DESCRIPTOR *, b);
    made(call, &(CUDA_ARRAY3D_DESCRIPTOR){.Width = flat->Width, .Height = flat->Height,
                                          .Format = flat->Format, .NumChannels = flat->NumChannels}, 1);
}

void made_array_3d(struct call *call)
{
    made(call, ARGUMENT(call, CUDA_ARRAY3D_DESCRIPTOR *, b), 1);
}

void made_mipmap(struct call *call)
{
    made(call, ARGUMENT(call, CUDA_ARRAY3D_DESCRIPTOR *, b), ARGUMENT(call, unsigned, c));
}
