/* $marker
 *
 * Says who is speaking, by the method `$method`. C99, with no heap and no library but libm.
 *
 *     static rtspk_state state;
 *     rtspk_init(&state);
 *     for (;;)
 *         if (rtspk_push(&state, next_half_frame()))
 *             show(rtspk_read(&state));
 *
 * A state must be begun by rtspk_init, rtspk_use or rtspk_clear before any other call takes it.
 * Calls on one state must not interrupt each other. States share nothing that is written.
 */
#ifndef RTSPK_H
#define RTSPK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RTSPK_RATE $rate /* mono samples a second */
#define RTSPK_HALF_FRAME $hop /* samples in 16 ms */
#define RTSPK_DELAY $delay /* half-frames by which an answer follows the audio that decided it */
#define RTSPK_SPEAKERS $members /* that are compiled in */
#define RTSPK_CAN_ENROLL $enrols /* only `compact` can */

/* The most voices that a state can use, enrolled strangers included. It sets the state's size, so
 * every file that includes this one must be compiled with the same value. */
#ifndef RTSPK_MAX_VOICES
#define RTSPK_MAX_VOICES $room
#endif

enum { RTSPK_SILENCE = -2, RTSPK_UNKNOWN = -1 };

typedef struct {
    int speaker;      /* from 0, or RTSPK_UNKNOWN or RTSPK_SILENCE */
    const char *name; /* in UTF-8, within the block in use; or NULL if no speaker is named */
    float confidence; /* the chance that this answer was right, when it last changed */
} rtspk_identity;

/* Whether a block of voices can be used, or could be made. */
typedef enum {
    RTSPK_OK,
    RTSPK_DAMAGED,
    RTSPK_OTHER_VERSION,
    RTSPK_OTHER_MODEL,
    RTSPK_TOO_MANY,
    RTSPK_MISALIGNED,
    RTSPK_NO_ROOM,
    RTSPK_NO_NAME,
    RTSPK_TOO_LITTLE_SPEECH,
    RTSPK_POOR_MICROPHONE /* only a warning: the voice is enrolled */
} rtspk_status;

/* All that one stream needs. It points to its voices, and its fields are private. */
typedef struct {
$fields
    const struct rtspk_block *block;
} rtspk_state;

#if RTSPK_SPEAKERS
extern const char *const rtspk_names[RTSPK_SPEAKERS]; /* of the voices that are compiled in */
#endif

/* Begins a stream with the voices that are compiled in. */
void rtspk_init(rtspk_state *state);

/* Begins a stream with a block of voices, such as voices.bin, in flash or RAM. It is not copied, so
 * it must stay as it is while the state uses it. It must start at a multiple of four bytes, and
 * `size` may be more than its length. If it is refused, the state is left as it was. */
rtspk_status rtspk_use(rtspk_state *state, const void *block, size_t size);

/* What rtspk_use would return. */
rtspk_status rtspk_check(const void *block, size_t size);

/* A status in words. */
const char *rtspk_explain(rtspk_status status);

/* Begins again with the same voices. Call it after any gap in the audio. */
void rtspk_restart(rtspk_state *state);

/* Takes RTSPK_HALF_FRAME samples. Returns 1 if the identity has changed, and otherwise 0. */
int rtspk_push(rtspk_state *state, const int16_t *samples);

/* Who is speaking now. */
rtspk_identity rtspk_read(const rtspk_state *state);

/* Gives one answer from all the speech since the stream began, and begins it again. Unless `scores`
 * is NULL, it gets each speaker's log-likelihood ratio against a guest, or zeros for silence.
 * That is rtspk_speakers floats, so RTSPK_MAX_VOICES are always enough. */
rtspk_identity rtspk_answer(rtspk_state *state, float *scores);

/* The number of speakers that the state can name, and the name of one, or NULL if there is none. */
int rtspk_speakers(const rtspk_state *state);
const char *rtspk_name(const rtspk_state *state, int speaker);

#if RTSPK_CAN_ENROLL

/* Bytes that hold a block of so many voices, if their names average 31 bytes or fewer.
 * Count those that are in use already, such as the ones that are compiled in. */
#define RTSPK_ROOM(voices) ($head_bytes + (voices) * (size_t)($voice_bytes + 32))

/* Begins to enrol. Now rtspk_push learns one voice from all that it hears, and names nobody.
 * Any call that begins a stream, such as rtspk_restart or rtspk_answer, gives the enrolment up. */
void rtspk_enroll_begin(rtspk_state *state);

/* The share of a good enrolment's speech that has been heard, from 0 to 1. A third is the least. */
float rtspk_enroll_progress(const rtspk_state *state);

/* Writes the voices in use and the new one to `block`, which has `room` bytes, and begins a stream
 * with them. `block` may be the one in use, if that is in RAM. The new voice replaces any that has
 * its name. Unless the status is RTSPK_OK or RTSPK_POOR_MICROPHONE, nothing has changed, and the
 * enrolment goes on. */
rtspk_status rtspk_enroll_finish(rtspk_state *state, const char *name, void *block, size_t room);

/* The same, for the voices in use without that one. There must be room for them all.
 * Those after it move up by one number. */
rtspk_status rtspk_remove(rtspk_state *state, const char *name, void *block, size_t room);

/* Stores the `count` bytes of a block that begin at `offset`, in flash for example. It gets them in
 * order, aligned, and RTSPK_CHUNK at a time. The last chunk may be shorter, in whole words. */
typedef void rtspk_writer(void *context, size_t offset, const void *bytes, size_t count);
#define RTSPK_CHUNK 32

/* As rtspk_enroll_finish and rtspk_remove, with no block in RAM: they give it to `write`, which
 * must not touch the block in use. The state keeps its voices until rtspk_use is given the new
 * block, and that finds any write that failed. Until then an enrolment goes on, and can be
 * finished again. A removal begins the stream again. */
rtspk_status rtspk_enroll_finish_to(rtspk_state *state, const char *name, size_t room,
                                    rtspk_writer *write, void *context);
rtspk_status rtspk_remove_to(rtspk_state *state, const char *name, size_t room, rtspk_writer *write,
                             void *context);

/* Begins a stream with no voices. */
void rtspk_clear(rtspk_state *state);

/* The length of the block in use, which is how many of its bytes to save. */
size_t rtspk_size(const rtspk_state *state);

#endif

#ifdef __cplusplus
}
#endif

#endif
