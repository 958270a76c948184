/* $marker */
#include "rtspk.h"

#include <math.h>
#include <string.h>

#ifdef RTSPK_TABLES_IN_RAM /* for slow flash: the start-up code copies this section to RAM */
#define TABLE static __attribute__((section(".data.rtspk")))
#else
#define TABLE static const
#endif

#include "rtspk_model.h"

#ifdef __GNUC__ /* kernels stay apart, so that a profiler can tell them apart */
#define KERNEL static __attribute__((noinline)) void
#else
#define KERNEL static void
#endif

static float larger(float a, float b) { return a > b ? a : b; }
static float smaller(float a, float b) { return a < b ? a : b; }

$kernels
void rtspk_init(rtspk_state *s)
{
    memset(s, 0, sizeof *s);
    s->phase = 1 - HOPS; /* the first frame is not whole until then */
    s->confidence = 1;
$first_values
}

int rtspk_push(rtspk_state *s, const int16_t *samples)
{
    const int32_t before = s->shown;
    take(s, samples);
    switch (s->phase) {
$schedule
    default:
        break;
    }
    s->phase = s->phase == $loop_last ? $loop_first : s->phase + 1;
    return s->shown != before;
}

rtspk_identity rtspk_read(const rtspk_state *s)
{
    rtspk_identity identity;
    identity.speaker = (int)s->shown;
    identity.name = s->shown >= 0 ? rtspk_names[s->shown] : NULL;
    identity.confidence = s->confidence;
    return identity;
}
