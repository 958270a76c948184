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

#if RTSPK_MAX_VOICES < BUILT_IN_VOICES
#error "RTSPK_MAX_VOICES is less than the number of voices that were exported"
#endif

#ifdef __GNUC__ /* kernels stay apart, so that a profiler can tell them apart */
#define KERNEL static __attribute__((noinline)) void
#else
#define KERNEL static void
#endif

#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__OPTIMIZE_SIZE__)
#define UNROLLED _Pragma("GCC unroll 4")
#else
#define UNROLLED
#endif

$kernels
static void begin(rtspk_state *s, const struct rtspk_block *block)
{
    memset(s, 0, sizeof *s);
    s->block = block;
$first_values
}

void rtspk_init(rtspk_state *s) { begin(s, (const void *)built_in); }

void rtspk_restart(rtspk_state *s) { begin(s, s->block); }

rtspk_status rtspk_use(rtspk_state *s, const void *block, size_t size)
{
    const rtspk_status status = rtspk_check(block, size);
    if (status == RTSPK_OK)
        begin(s, block);
    return status;
}

/* `phase` counts half-frames. It is negative until the first frame is whole. */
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
    identity.name = rtspk_name(s, identity.speaker);
    identity.confidence = s->confidence;
    return identity;
}

rtspk_identity rtspk_answer(rtspk_state *s, float *scores)
{
    rtspk_identity identity;
    while (s->phase >= $phases) /* the last whole tick is still being worked on */
        rtspk_push(s, s->samples); /* any will do, as they belong to the next tick */
    end_turn(s);
    s->shown = s->loudest > 0 ? verdict(s, s->pooled, s->block->clip) : RTSPK_SILENCE;
    if (s->shown >= 0 && s->lead[s->shown] < 0) /* a mix of voices is somewhat like each */
        s->shown = RTSPK_UNKNOWN;
    s->confidence = s->loudest > 0 ? confidence(s, s->shown) : 1;
    for (int speaker = 0; scores && speaker < s->block->members; speaker++)
        scores[speaker] = s->loudest > 0 ? s->scores[speaker] - s->block->prior : 0;
    identity = rtspk_read(s);
    rtspk_restart(s);
    return identity;
}
