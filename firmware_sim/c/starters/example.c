/* Reads raw 16-bit little-endian mono samples at RTSPK_RATE on stdin, and prints a line of JSON
 * whenever the identity changes. With --answer, it prints one line for all of the audio instead.
 * It uses the voices that are compiled in, or those of a file such as voices.bin.
 * With --enroll, it adds the speaker to that file, or makes the file. --remove takes one out.
 *
 *     cc -std=c99 -O2 example.c rtspk.c -lm -o example
 *     ./example [--answer] [VOICES] < speech.raw
 *     ./example --enroll NAME VOICES < speech.raw
 *     ./example --remove NAME VOICES
 */
#ifndef ARDUINO /* which compiles every file of a library, and has a main of its own */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rtspk.h"

#define QUOTED(words) #words
#define TEXT(macro) QUOTED(macro)

static rtspk_state state;
static void *voices; /* the block that the state uses, if it came from a file */
static size_t room;  /* in that memory */

static void print_name(const char *name)
{
    if (!name) {
        fputs("null", stdout);
        return;
    }
    putchar('"');
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        if (c[0] == 0xc0 && c[1] == 0x80) { /* which stands for U+0000 */
            fputs("\\u0000", stdout);
            c++;
        } else if (*c < 0x20 || *c == 0x7f || *c == '"' || *c == '\\')
            printf("\\u%04x", (unsigned)*c);
        else
            putchar(*c);
    }
    putchar('"');
}

static void print_identity(rtspk_identity identity)
{
    const char *status = identity.speaker == RTSPK_SILENCE ? "silence" : "unknown";
    fputs("\"speaker\": ", stdout);
    print_name(identity.name);
    printf(", \"status\": \"%s\", \"confidence\": %.4f", identity.name ? "known" : status,
           (double)identity.confidence);
}

static void print_event(double samples)
{
    printf("{\"t\": %.15g, ", samples / RTSPK_RATE);
    print_identity(rtspk_read(&state));
    puts("}");
    fflush(stdout);
}

/* Reads a half-frame, and returns the number of samples, which is less at the end of the audio. */
static size_t read_samples(int16_t *samples)
{
    unsigned char bytes[RTSPK_HALF_FRAME][2];
    const size_t count = fread(bytes, 2, RTSPK_HALF_FRAME, stdin);
    for (size_t i = 0; i < count; i++)
        samples[i] = (int16_t)(bytes[i][0] + 256L * ((bytes[i][1] ^ 0x80) - 0x80));
    return count;
}

static void follow(void)
{
    int16_t samples[RTSPK_HALF_FRAME] = {0};
    double taken = 0; /* in samples */
    size_t count;
    while ((count = read_samples(samples)) == RTSPK_HALF_FRAME) {
        taken += RTSPK_HALF_FRAME;
        if (rtspk_push(&state, samples))
            print_event(taken - RTSPK_DELAY * RTSPK_HALF_FRAME);
    }
    for (int left = RTSPK_DELAY; left--;) /* any samples bring out an answer that is still due */
        if (rtspk_push(&state, samples))
            print_event(taken - left * RTSPK_HALF_FRAME);
    if (rtspk_read(&state).speaker != RTSPK_SILENCE) { /* the end of the audio ends the turn */
        rtspk_restart(&state);
        print_event(taken + (double)count);
    }
}

static void answer(void)
{
    int16_t samples[RTSPK_HALF_FRAME];
    float scores[RTSPK_MAX_VOICES];
    rtspk_identity identity;
    while (read_samples(samples) == RTSPK_HALF_FRAME)
        rtspk_push(&state, samples);
    identity = rtspk_answer(&state, scores);
    putchar('{');
    print_identity(identity);
    fputs(", \"scores\": {", stdout);
    for (int n = 0; identity.speaker != RTSPK_SILENCE && n < rtspk_speakers(&state); n++) {
        fputs(n ? ", " : "", stdout);
        print_name(rtspk_name(&state, n));
        printf(": %.4f", (double)scores[n]);
    }
    puts("}}");
}

/* Switches to a file's voices, with `spare` bytes after them. Returns NULL, or what is wrong. */
static const char *use_file(const char *path, size_t spare)
{
    FILE *const file = fopen(path, "rb");
    rtspk_status status;
    long size = 0;
    int loaded;
    if (!file)
        return "cannot open it";
    loaded = !fseek(file, 0, SEEK_END) && (size = ftell(file)) >= 0 && size < 1L << 30
          && !fseek(file, 0, SEEK_SET) && (voices = malloc(room = (size_t)size + spare + 1)) != NULL
          && fread(voices, 1, (size_t)size, file) == (size_t)size;
    fclose(file);
    if (!loaded)
        return "cannot read it";
    status = rtspk_use(&state, voices, (size_t)size);
    return status == RTSPK_OK ? NULL : rtspk_explain(status);
}

static int complain(const char *subject, const char *problem, int code)
{
    fprintf(stderr, "%s: %s\n", subject, problem);
    return code;
}

#if RTSPK_CAN_ENROLL
static int is_missing(const char *path)
{
    FILE *const file = fopen(path, "rb");
    if (file)
        fclose(file);
    return !file && errno == ENOENT;
}

/* Firmware would write to a spare sector of flash, and only then erase the old one. */
static int save(const char *path)
{
    FILE *const file = fopen(path, "wb");
    const int written = file && fwrite(voices, rtspk_size(&state), 1, file);
    return file && !fclose(file) && written;
}

/* Adds the speaker on stdin to a file of voices, or removes one. Returns the exit code. */
static int change(int adding, const char *name, const char *path)
{
    const size_t spare = RTSPK_ROOM(1) + strlen(name);
    int16_t samples[RTSPK_HALF_FRAME];
    const char *problem;
    rtspk_status status;
    if (adding && is_missing(path)) {
        rtspk_clear(&state);
        voices = malloc(room = spare);
    } else if ((problem = use_file(path, spare)) != NULL)
        return complain(path, problem, 2);
    if (adding) {
        rtspk_enroll_begin(&state);
        while (read_samples(samples) == RTSPK_HALF_FRAME)
            rtspk_push(&state, samples);
        printf("{\"progress\": %.2f}\n", (double)rtspk_enroll_progress(&state));
        status = rtspk_enroll_finish(&state, name, voices, room);
    } else
        status = rtspk_remove(&state, name, voices, room);
    if (status != RTSPK_OK && status != RTSPK_POOR_MICROPHONE)
        return complain(name, rtspk_explain(status), 2);
    if (!save(path))
        return complain(path, "cannot write it", 2);
    return status == RTSPK_OK ? 0 : complain(name, rtspk_explain(status), 0);
}
#else
static int change(int adding, const char *name, const char *path)
{
    (void)adding, (void)name;
    return complain(path, "only the method `compact` can change its voices; export that", 2);
}
#endif

int main(int count, char **arguments)
{
    const char *const option = count > 1 ? arguments[1] : "";
    const int whole = !strcmp(option, "--answer"), adding = !strcmp(option, "--enroll");
    const char *const path = count > 1 + whole ? arguments[1 + whole] : NULL, *problem;
    rtspk_init(&state);
    if (count == 4 && (adding || !strcmp(option, "--remove")))
        return change(adding, arguments[2], arguments[3]);
    if (count > 2 + whole || (path && *path == '-'))
        return complain("usage", "example [--answer] [VOICES] < speech.raw\n"
                          "       example --enroll NAME VOICES < speech.raw\n"
                          "       example --remove NAME VOICES\n"
                          "Speech is 16-bit little-endian mono at " TEXT(RTSPK_RATE) " Hz.", 2);
    if (path && (problem = use_file(path, 0)) != NULL)
        return complain(path, problem, 2);
    if (whole)
        answer();
    else
        follow();
    return ferror(stdin) || fflush(stdout) || ferror(stdout);
}

#endif
