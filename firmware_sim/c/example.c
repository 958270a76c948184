/* Reads raw 16-bit little-endian mono samples at RTSPK_RATE on stdin, and prints a line of JSON
 * whenever the identity changes.
 *
 *     cc -std=c99 -O2 example.c rtspk.c -lm -o example
 *     ./example < speech.raw
 */
#include <stdio.h>

#include "rtspk.h"

static void print_name(const char *name)
{
    if (!name) {
        fputs("null", stdout);
        return;
    }
    putchar('"');
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        if (*c == 0xc0 && *++c) /* C0 80 stands for U+0000 */
            fputs("\\u0000", stdout);
        else if (*c < 0x20 || *c == 0x7f || *c == '"' || *c == '\\')
            printf("\\u%04x", (unsigned)*c);
        else
            putchar(*c);
    }
    putchar('"');
}

static void print_identity(double samples, rtspk_identity identity)
{
    const char *status = identity.speaker == RTSPK_SILENCE ? "silence" : "unknown";
    printf("{\"t\": %.15g, \"speaker\": ", samples / RTSPK_RATE);
    print_name(identity.name);
    printf(", \"status\": \"%s\", \"confidence\": %.4f}\n", identity.name ? "known" : status,
           (double)identity.confidence);
    fflush(stdout);
}

int main(void)
{
    static rtspk_state state;
    unsigned char bytes[RTSPK_HALF_FRAME][2];
    int16_t samples[RTSPK_HALF_FRAME] = {0};
    double taken = 0, decided = -RTSPK_DELAY * RTSPK_HALF_FRAME; /* in samples */
    rtspk_init(&state);
    for (;;) {
        const size_t count = fread(bytes, 2, RTSPK_HALF_FRAME, stdin);
        taken += (double)count;
        if (count < RTSPK_HALF_FRAME)
            break;
        for (int i = 0; i < RTSPK_HALF_FRAME; i++)
            samples[i] = (int16_t)(bytes[i][0] + 256L * ((bytes[i][1] ^ 0x80) - 0x80));
        decided += RTSPK_HALF_FRAME;
        if (rtspk_push(&state, samples))
            print_identity(decided, rtspk_read(&state));
    }
    for (int i = 0; i < RTSPK_DELAY; i++) { /* any samples bring out an answer that is still due */
        decided += RTSPK_HALF_FRAME;
        if (rtspk_push(&state, samples))
            print_identity(decided, rtspk_read(&state));
    }
    if (rtspk_read(&state).speaker != RTSPK_SILENCE) { /* the end of the audio ends the turn */
        rtspk_init(&state);
        print_identity(taken, rtspk_read(&state));
    }
    return ferror(stdin) || ferror(stdout);
}
