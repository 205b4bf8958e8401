/* Which streams are capturing a graph. */
#include "decode.h"

#include "driver.h"

static int ever_captured, open_captures;

void capture_began(struct call *call)
{
    (void)call;
    STORE(ever_captured, 1);
    ADD(open_captures, 1);
    ADD(scratch->unfinished_captures, 1);
}

bool is_any_stream_capturing(void)
{
    return LOAD(open_captures) > 0;
}

bool is_capturing(const struct call *call, handle_t stream)
{
    int status;
    if (!LOAD(ever_captured))
        return false;
    if (!stream && call->per_thread)
        stream = STREAM_PER_THREAD;
    return stream && DRIVER(cuStreamIsCapturing, stream, &status) && status;
}

void capture_ends(struct call *call)
{
    if (is_capturing(call, ARGUMENT(call, handle_t, a)))
        ADD(open_captures, -1);
}

void capture_finished(struct call *call)
{
    (void)call;
    ADD(scratch->unfinished_captures, -1);
}
