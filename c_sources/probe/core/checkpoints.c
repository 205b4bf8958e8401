/* Memory over time, in a fixed number of checkpoints. */
#include "../track.h"

#include <fcntl.h>
#include <unistd.h>

/* The clock alone would give a fast loop too few checkpoints to show a trend. So there is also one whenever the
 * work has grown by one part in WORK_STEPS. That makes about 300 in a million calls. */
enum { WORK_STEPS = 32, LEAST_WORK_STEP = 4 };

static struct checkpoints *timeline;
static int64_t last_opened_ns, next_work;

static int64_t work_done(void)
{
    return LOAD(scratch->launches) + LOAD(scratch->copies) + LOAD(scratch->waits);
}

bool track_work_needs_checkpoint(void)
{
    return work_done() > LOAD(next_work);
}

static void begin_work_step(void)
{
    int64_t work = work_done(), step = work / WORK_STEPS;
    STORE(next_work, work + (step > LEAST_WORK_STEP ? step : LEAST_WORK_STEP));
}

/* The scratch file is a shared mapping, so the probe's own memory is in neither figure. */
static void read_host(struct checkpoint *point)
{
    enum { SIZE, RESIDENT, SHARED, CODE, LIBRARIES, DATA, FIELDS };
    char text[256] = "";
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    if (read(fd, text, sizeof text - 1) > 0) {
        const char *rest = text;
        int64_t pages[FIELDS];
        for (int i = 0; i < FIELDS; i++)
            pages[i] = next_number(&rest);
        point->host_private = (pages[RESIDENT] - pages[SHARED]) * getpagesize();
        point->host_data = pages[DATA] * getpagesize();
    }
    close(fd);
}

static void thin_out(void)
{
    for (int i = 1; i < MAX_CHECKPOINTS / 2; i++)
        timeline->points[i] = timeline->points[2 * i];
    timeline->count = MAX_CHECKPOINTS / 2;
    int64_t span = timeline->points[timeline->count - 1].at.ns - timeline->points[0].at.ns;
    timeline->interval_ns = span / timeline->count;
}

int64_t track_checkpoint(struct site *running)
{
    bool ends_work_step = track_work_needs_checkpoint();
    if (ends_work_step)
        begin_work_step();
    if (!timeline && !(timeline = scratch_add(CHUNK_CHECKPOINTS, sizeof *timeline)))
        return 0;
    struct checkpoint point = {
        .at = rough_moment(),
        .total = {scratch->total[METER_DEVICE], scratch->total[METER_PROCESS]},
        .live_bytes = scratch->live_bytes + scratch->pool_reserved + scratch->graph_reserved,
        .site = scratch_position(running),
    };
    point.at.ns = now_ns() - scratch->started_ns;
    read_host(&point);
    bool is_too_soon = timeline->count && point.at.ns - last_opened_ns < timeline->interval_ns;
    if (is_too_soon && !ends_work_step) {
        timeline->points[timeline->count - 1] = point;
    } else {
        if (timeline->count == MAX_CHECKPOINTS)
            thin_out();
        timeline->points[timeline->count] = point;
        STORE(timeline->count, timeline->count + 1);
        last_opened_ns = point.at.ns;
    }
    return timeline->interval_ns;
}
