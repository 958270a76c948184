/* Enrols the speech on stdin again and again, and removes it, with each mistake that firmware could
 * make. Every block's memory ends where its room does, so the sanitizer sees any overrun. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rtspk.h"

static rtspk_state state, taught;

static int is_enrolled(rtspk_status status)
{
    return status == RTSPK_OK || status == RTSPK_POOR_MICROPHONE;
}

/* Take the finished enrolment up again, with the voices that are in use now. */
static void resume(void)
{
    taught.block = state.block;
    state = taught;
}

static size_t flashed;

/* As flash is written: in order, and in whole words. */
static void flash(void *sector, size_t offset, const void *bytes, size_t count)
{
    assert(offset == flashed && offset % RTSPK_CHUNK == 0 && (uintptr_t)bytes % 4 == 0);
    assert(count && count <= RTSPK_CHUNK && count % 4 == 0);
    memcpy((char *)sector + offset, bytes, count);
    flashed += count;
}

/* A writer gets the very block that is made in memory, and the state keeps its voices meanwhile. */
static void try_writer(const char *name, int adding, char *home, size_t room)
{
    char *const sector = malloc(room);
    const struct rtspk_block *const before = state.block;
    rtspk_status status;
    flashed = 0;
    status = adding ? rtspk_enroll_finish_to(&state, name, room, flash, sector)
                    : rtspk_remove_to(&state, name, room, flash, sector);
    assert(is_enrolled(status) && state.block == before);
    assert(status == (adding ? rtspk_enroll_finish : rtspk_remove)(&state, name, home, room));
    assert(flashed == rtspk_size(&state) && !memcmp(sector, home, flashed));
    assert(rtspk_check(sector, room) == RTSPK_OK);
    free(sector);
}

int main(void)
{
    const size_t room = RTSPK_ROOM(RTSPK_MAX_VOICES);
    char *const home = malloc(room), *exact, name[] = "voice 0";
    int16_t samples[RTSPK_HALF_FRAME];
    float progress = 0;
    size_t size;

    rtspk_init(&state);
    assert(rtspk_enroll_finish(&state, "unasked", home, room) == RTSPK_TOO_LITTLE_SPEECH);
    rtspk_enroll_begin(&state);
    while (fread(samples, sizeof samples, 1, stdin)) {
        assert(rtspk_enroll_progress(&state) >= progress);
        if ((progress = rtspk_enroll_progress(&state)) < 0.33f)
            assert(rtspk_enroll_finish(&state, "early", home, room) == RTSPK_TOO_LITTLE_SPEECH);
        assert(!rtspk_push(&state, samples));
    }
    taught = state;

    assert(rtspk_enroll_finish(&state, "", home, room) == RTSPK_NO_NAME);
    assert(rtspk_enroll_finish(&state, NULL, home, room) == RTSPK_NO_NAME);
    assert(rtspk_enroll_finish(&state, "x", NULL, room) == RTSPK_NO_ROOM);
    assert(rtspk_enroll_finish(&state, "x", home + 1, room - 1) == RTSPK_MISALIGNED);
    assert(rtspk_remove(&state, "x", home, room) == RTSPK_NO_NAME);
    assert(rtspk_remove(&state, NULL, home, room) == RTSPK_NO_NAME);
    assert(rtspk_remove(&state, rtspk_names[0], home, 64) == RTSPK_NO_ROOM);
    assert(rtspk_enroll_finish_to(&state, "x", RTSPK_ROOM(1), flash, home) == RTSPK_NO_ROOM);
    assert(rtspk_enroll_finish_to(&state, "x", room, NULL, home) == RTSPK_NO_ROOM);
    assert(rtspk_remove_to(&state, "x", room, flash, home) == RTSPK_NO_NAME);
    assert(rtspk_remove_to(&state, rtspk_names[0], 64, flash, home) == RTSPK_NO_ROOM);
    assert(!flashed && !memcmp(&state, &taught, sizeof state));

    /* It takes the least room that can hold the block, and no less. */
    for (size = RTSPK_ROOM(RTSPK_SPEAKERS + 1) - 200;; size++, free(exact)) {
        const rtspk_status status = rtspk_enroll_finish(&state, "x", exact = malloc(size), size);
        if (status != RTSPK_NO_ROOM)
            break;
    }
    assert(rtspk_size(&state) == size && rtspk_check(exact, size) == RTSPK_OK);
    assert(rtspk_enroll_progress(&state) == 0);

    for (; rtspk_speakers(&state) < RTSPK_MAX_VOICES; name[6]++) { /* all but the first in place */
        resume();
        try_writer(name, 1, home, room);
    }
    size = rtspk_size(&state);
    resume();
    assert(rtspk_enroll_finish(&state, "one more", home, room) == RTSPK_TOO_MANY);
    try_writer(rtspk_name(&state, 4), 1, home, room);
    assert(rtspk_size(&state) == size && rtspk_speakers(&state) == RTSPK_MAX_VOICES);
    assert(!strcmp(rtspk_name(&state, 4), "voice 0"));

    for (int left = RTSPK_MAX_VOICES; left; left--) {
        try_writer(rtspk_name(&state, left / 2), 0, home, room);
        assert(rtspk_speakers(&state) == left - 1);
        assert(rtspk_check(home, rtspk_size(&state)) == RTSPK_OK);
        for (int n = 0; n < 12; n++)
            rtspk_push(&state, samples);
        assert(!rtspk_answer(&state, NULL).name);
    }
    for (size_t at = rtspk_size(&state); at < size; at++)
        assert(!home[at]); /* nothing of a removed voice is left behind */
    free(exact), free(home);
    return 0;
}
