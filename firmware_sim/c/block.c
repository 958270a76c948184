/* A block of voices is this head, a record for each voice, one for each stored point, and then the
 * members' names, each ended by a zero. Members come before the strangers who are enrolled.
 * A pair (a, b) stands for a + b / (1 + seconds of speech). */
struct rtspk_block {
    uint32_t magic, version;
    uint32_t checksum; /* zlib's CRC-32 of all that follows it */
    uint32_t size, model;
    int32_t voices, members, points;
    float clip[2], live[2]; /* the ratio that names a voice: in an utterance, and in a turn */
    float prior;            /* the log odds of one member against a guest */
};

#define UNCHECKED offsetof(struct rtspk_block, size) /* bytes that the checksum leaves out */

/* The part of a voice that depends on who else is enrolled. */
typedef struct {
    float gain[2], offset[2], bias; /* a log-likelihood ratio is gain * (score - bias) + offset */
#if RTSPK_CAN_ENROLL
    float direction[SHAPE];          /* for the shape to meet */
    float own_weight, shared_weight; /* of its table, and of the sum of all that a board enrolled */
#endif
} voice_scoring;

#if RTSPK_CAN_ENROLL
typedef struct {
    float unit; /* of the values */
    int16_t rows[CODEWORDS][CEPSTRA];
} voice_table;

/* Of the pieces that a board enrolled a voice from, or zeros: one over their number, their mean
 * length, and the mean of their unit vectors. */
typedef struct {
    float brevity, length, mean[SHAPE];
} voice_profile;

typedef struct {
    voice_scoring scoring;
    voice_table table;
    voice_profile profile;
} voice_record;

typedef char room_is_right[RTSPK_ROOM(1) == sizeof(struct rtspk_block) + sizeof(voice_record) + 32
                               ? 1 : -1];

static int is_exported(const voice_record *voice) { return voice->profile.brevity <= 0; }
#else
typedef struct {
    voice_scoring scoring;
} voice_record;
#endif

typedef struct {
    int32_t owner; /* a voice, or -1 for the background */
    float limit;   /* of the distance at which it still speaks for its owner */
    float square, constant, weights[DIMENSIONS ? DIMENSIONS : 1]; /* of |x|^2, of 1 and of x */
} point_record;

static const voice_record *voices_of(const struct rtspk_block *b)
{
    return (const voice_record *)(b + 1);
}

static const point_record *points_of(const struct rtspk_block *b)
{
    return (const point_record *)(voices_of(b) + b->voices);
}

static const char *name_of(const struct rtspk_block *b, int32_t speaker)
{
    const char *name = (const char *)(points_of(b) + b->points);
    while (speaker)
        speaker -= !*name++;
    return name;
}

/* Carry a CRC-32, which begins at 0, over some more bytes. */
static uint32_t crc32_of(uint32_t crc, const void *bytes, size_t count)
{
    crc = ~crc;
    for (const unsigned char *c = bytes; count; count--) {
        crc ^= *c++;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
    return ~crc;
}

/* Do the records and the names that the head counts all lie within the block? */
static int is_whole(const struct rtspk_block *b)
{
    const uint64_t records = (uint64_t)(uint32_t)b->voices * sizeof(voice_record)
                           + (uint64_t)(uint32_t)b->points * sizeof(point_record);
    int32_t names = 0;
    if (records > b->size - sizeof *b || b->members < 0 || b->members > b->voices
        || (b->points && !DIMENSIONS))
        return 0;
    for (const char *c = name_of(b, 0); c < (const char *)b + b->size; c++)
        names += !*c;
    return names >= b->members;
}

rtspk_status rtspk_check(const void *block, size_t size)
{
    const struct rtspk_block *b;
    if ((uintptr_t)block % sizeof(uint32_t))
        return RTSPK_MISALIGNED;
    b = block;
    if (!b || size < sizeof *b || b->magic != BLOCK_MAGIC)
        return RTSPK_DAMAGED;
    if (b->version != BLOCK_VERSION)
        return RTSPK_OTHER_VERSION;
    if (b->size < sizeof *b || b->size > size
        || b->checksum != crc32_of(0, (const char *)b + UNCHECKED, b->size - UNCHECKED))
        return RTSPK_DAMAGED;
    if (b->model != MODEL_ID)
        return RTSPK_OTHER_MODEL;
    if (!is_whole(b))
        return RTSPK_DAMAGED;
    return b->voices > RTSPK_MAX_VOICES ? RTSPK_TOO_MANY : RTSPK_OK;
}

const char *rtspk_explain(rtspk_status status)
{
    switch (status) {
    case RTSPK_OK: return "the voices are usable";
    case RTSPK_DAMAGED: return "this is not a block of voices, or it is damaged";
    case RTSPK_OTHER_VERSION: return "the voices have another version's format; export them again";
    case RTSPK_OTHER_MODEL: return "the voices belong to another model; export them again";
    case RTSPK_TOO_MANY: return "there are too many voices; raise RTSPK_MAX_VOICES";
    case RTSPK_MISALIGNED: return "the block must start at a multiple of four bytes";
    case RTSPK_NO_ROOM: return "there is too little room for the block, which holds every voice";
    case RTSPK_NO_NAME: return "the name is empty, or nobody has it";
    case RTSPK_TOO_LITTLE_SPEECH: return "there was too little speech to enrol";
    case RTSPK_POOR_MICROPHONE: return "enrolled, but the sound is too poor to be named often";
    }
    return "unknown status";
}

int rtspk_speakers(const rtspk_state *s) { return (int)s->block->members; }

const char *rtspk_name(const rtspk_state *s, int speaker)
{
    return speaker >= 0 && speaker < s->block->members ? name_of(s->block, speaker) : NULL;
}
