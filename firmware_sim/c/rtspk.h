/* $marker
 *
 * Says who is speaking, by the method `$method`. C99, with no heap and no library but libm.
 *
 *     static rtspk_state state;
 *     rtspk_init(&state);
 *     for (;;)
 *         if (rtspk_push(&state, next_half_frame()))
 *             show(rtspk_read(&state));
 */
#ifndef RTSPK_H
#define RTSPK_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RTSPK_RATE $rate /* mono samples a second */
#define RTSPK_HALF_FRAME $hop /* samples in 16 ms */
#define RTSPK_DELAY $delay /* half-frames by which an answer follows the audio that decided it */
#define RTSPK_SPEAKERS $members

enum { RTSPK_SILENCE = -2, RTSPK_UNKNOWN = -1 };

typedef struct {
    int speaker;      /* from 0, or RTSPK_UNKNOWN or RTSPK_SILENCE */
    const char *name; /* in UTF-8, or NULL if no speaker is named */
    float confidence; /* from 0 to 1, when the answer last changed */
} rtspk_identity;

/* All that one stream needs. It holds no pointers, and its fields are private. */
typedef struct {
$fields
    float confidence;
    int32_t phase;
    float frame[$frame];
} rtspk_state;

extern const char *const rtspk_names[RTSPK_SPEAKERS];

/* Call before the first push, and after any gap in the audio. */
void rtspk_init(rtspk_state *state);

/* Takes RTSPK_HALF_FRAME samples. Returns 1 if the identity has changed, and otherwise 0. */
int rtspk_push(rtspk_state *state, const int16_t *samples);

rtspk_identity rtspk_read(const rtspk_state *state);

#ifdef __cplusplus
}
#endif

#endif
