/* Adding and removing members. The new block is composed from the one in use, a chunk at a time, so
 * it need not be in RAM. Every check comes before the first write, so a refusal changes nothing. */

/* The block in use, with one member's record and name put in, replaced or taken out. */
typedef struct {
    struct rtspk_block head; /* of the new block */
    const struct rtspk_block *old;
    int32_t members_before, speaker;
    int32_t shift;                  /* from a later voice's new number to its old one */
    size_t names, cut, resume, end; /* bytes into `old`: its names, and the one to leave out */
    const char *name;               /* to put in, or NULL */
    size_t name_size;
    workspace *work;
} edit;

/* A block on its way to a writer. */
typedef struct {
    rtspk_writer *write;
    void *context;
    size_t size, written, filled;
    uint32_t chunk[RTSPK_CHUNK / 4];
} output;

static size_t padded(size_t size) { return (size + 3) / 4 * 4; }

static size_t name_at(const struct rtspk_block *b, int32_t speaker)
{
    return (size_t)(name_of(b, speaker) - (const char *)b);
}

/* The number of the member who has that name, or else the number that a new one would get. */
static int32_t find(const struct rtspk_block *b, const char *name)
{
    int32_t speaker = 0;
    while (speaker < b->members && strcmp(name_of(b, speaker), name))
        speaker++;
    return speaker;
}

/* Plan to enrol that name if `adding` is 1, or to remove it if it is 0. */
static rtspk_status plan(edit *d, rtspk_state *s, const char *name, int adding)
{
    const struct rtspk_block *const b = s->block;
    int known;
    if (!name || !*name)
        return RTSPK_NO_NAME;
    d->old = b;
    d->work = workspace_of(s);
    d->members_before = b->members;
    d->speaker = find(b, name);
    known = d->speaker < b->members;
    if (!adding && !known)
        return RTSPK_NO_NAME;
    if (adding && (!s->enrolling || d->work->sums.pieces < FEWEST_PIECES))
        return RTSPK_TOO_LITTLE_SPEECH;
    if (!known && (b->voices >= RTSPK_MAX_VOICES || b->members >= MOST_MEMBERS))
        return RTSPK_TOO_MANY;
    d->shift = known - adding;
    d->names = name_at(b, 0);
    d->cut = name_at(b, d->speaker);
    d->resume = name_at(b, d->speaker + known);
    d->end = name_at(b, b->members);
    d->name = adding ? name : NULL;
    d->name_size = adding ? strlen(name) + 1 : 0;
    d->head = *b;
    d->head.voices -= d->shift;
    d->head.members -= d->shift;
    d->head.size = (uint32_t)padded(sizeof *b + (size_t)d->head.voices * sizeof(voice_record)
                                    + (d->cut - d->names) + d->name_size + (d->end - d->resume));
    return RTSPK_OK;
}

/* The old record of the new block's voice n, or NULL if that is the one being enrolled. */
static const voice_record *kept(const edit *d, int32_t n)
{
    if (d->name && n == d->speaker)
        return NULL;
    return voices_of(d->old) + (n < d->speaker ? n : n + d->shift);
}

/* Sum up the voices that were enrolled here, and fit the thresholds to the new household. */
static void survey(edit *d)
{
    workspace *const w = d->work;
    if (d->name)
        summarise(w);
    memset(&w->home, 0, sizeof w->home);
    for (int32_t n = 0; n < d->head.voices; n++) {
        const voice_record *const voice = kept(d, n);
        if (!voice || !is_exported(voice))
            join(&w->home, voice ? &voice->profile : &w->profile);
    }
    set_thresholds(&d->head, d->members_before, (int32_t)w->home.count);
}

/* Would an average piece of the enrolment itself earn the voice its name? */
static int earns_its_name(const edit *d)
{
    workspace *const w = d->work;
    const voice_scoring *const scoring = &w->scoring;
    const float brief = brevity(PIECE_ROWS);
    float own = 0, others = 0, raw;
    for (int codeword = 0; codeword < CODEWORDS; codeword++) {
        const float *const cepstra = w->sums.cepstra[codeword];
        int16_t row[CEPSTRA];
        table_row(w, codeword, row);
        own += w->unit * times_row(cepstra, row);
        for (int32_t n = 0; n < d->head.voices; n++) {
            const voice_record *const voice = kept(d, n);
            if (voice && !is_exported(voice))
                others += voice->table.unit * times_row(cepstra, voice->table.rows[codeword]);
        }
    }
    normalise(&w->scoring, &w->profile, &w->home);
    raw = (scoring->own_weight * own + scoring->shared_weight * (own + others))
            / (w->sums.rows * w->profile.length)
        + dot(w->profile.mean, scoring->direction, SHAPE);
    return ratio(scoring, raw, brief) >= at(d->head.clip, brief);
}

static void put(output *o, const void *bytes, size_t count)
{
    for (const unsigned char *c = bytes; count; count--) {
        ((unsigned char *)o->chunk)[o->filled++] = *c++;
        if (o->filled == RTSPK_CHUNK || o->written + o->filled == o->size) {
            o->write(o->context, o->written, o->chunk, o->filled);
            o->written += o->filled;
            o->filled = 0;
        }
    }
}

/* The record of a voice that is kept, or of the new one if `voice` is NULL. */
static void put_voice(output *o, const voice_record *voice, workspace *w)
{
    const voice_profile *const profile = voice ? &voice->profile : &w->profile;
    if (voice && is_exported(voice)) {
        put(o, voice, sizeof *voice);
        return;
    }
    normalise(&w->scoring, profile, &w->home);
    put(o, &w->scoring, sizeof w->scoring);
    if (voice)
        put(o, &voice->table, sizeof voice->table);
    else {
        put(o, &w->unit, sizeof w->unit);
        for (int codeword = 0; codeword < CODEWORDS; codeword++) {
            int16_t row[CEPSTRA];
            table_row(w, codeword, row);
            put(o, row, sizeof row);
        }
    }
    put(o, profile, sizeof *profile);
}

/* It reads the old block in order, so the new one may be written over what has been read. */
static void compose(const edit *d, rtspk_writer *write, void *context)
{
    const char *const old = (const char *)d->old;
    output o = {.write = write, .context = context, .size = d->head.size};
    put(&o, &d->head, sizeof d->head);
    for (int32_t n = 0; n < d->head.voices; n++)
        put_voice(&o, kept(d, n), d->work);
    put(&o, old + d->names, d->cut - d->names);
    put(&o, d->name, d->name_size);
    put(&o, old + d->resume, d->end - d->resume);
    while (o.written < o.size)
        put(&o, "", 1);
}

static void to_checksum(void *checksum, size_t offset, const void *bytes, size_t count)
{
    const size_t skipped = offset ? 0 : UNCHECKED;
    uint32_t *const crc = checksum;
    *crc = crc32_of(*crc, (const char *)bytes + skipped, count - skipped);
}

static void to_memory(void *block, size_t offset, const void *bytes, size_t count)
{
    memcpy((char *)block + offset, bytes, count);
}

/* The checksum is in the head, so the block is composed twice. */
static rtspk_status carry_out(edit *d, rtspk_writer *write, void *context)
{
    uint32_t checksum = 0;
    rtspk_status status;
    survey(d);
    status = !d->name || earns_its_name(d) ? RTSPK_OK : RTSPK_POOR_MICROPHONE;
    compose(d, to_checksum, &checksum);
    d->head.checksum = checksum;
    compose(d, write, context);
    return status;
}

/* The block in use is first moved up by as much as it will grow, to keep ahead of the writing. */
static rtspk_status change_in_memory(rtspk_state *s, const char *name, int adding, void *block,
                                     size_t room)
{
    edit d;
    size_t needed;
    rtspk_status status = plan(&d, s, name, adding);
    if (status != RTSPK_OK)
        return status;
    needed = d.head.size > d.end ? d.head.size : padded(d.end);
    if ((uintptr_t)block % sizeof(uint32_t))
        return RTSPK_MISALIGNED;
    if (!block || room < needed)
        return RTSPK_NO_ROOM;
    d.old = memmove((char *)block + needed - padded(d.end), d.old, d.end);
    status = carry_out(&d, to_memory, block);
    memset((char *)block + d.head.size, 0, needed - d.head.size); /* or the last voice would stay */
    s->block = block;
    rtspk_restart(s);
    return status;
}

static rtspk_status change_by_writer(rtspk_state *s, const char *name, int adding, size_t room,
                                     rtspk_writer *write, void *context)
{
    edit d;
    const rtspk_status status = plan(&d, s, name, adding);
    if (status != RTSPK_OK)
        return status;
    return write && room >= d.head.size ? carry_out(&d, write, context) : RTSPK_NO_ROOM;
}

rtspk_status rtspk_enroll_finish(rtspk_state *s, const char *name, void *block, size_t room)
{
    return change_in_memory(s, name, 1, block, room);
}

rtspk_status rtspk_remove(rtspk_state *s, const char *name, void *block, size_t room)
{
    return change_in_memory(s, name, 0, block, room);
}

rtspk_status rtspk_enroll_finish_to(rtspk_state *s, const char *name, size_t room,
                                    rtspk_writer *write, void *context)
{
    return change_by_writer(s, name, 1, room, write, context);
}

rtspk_status rtspk_remove_to(rtspk_state *s, const char *name, size_t room, rtspk_writer *write,
                             void *context)
{
    const rtspk_status status = change_by_writer(s, name, 0, room, write, context);
    if (status == RTSPK_OK)
        rtspk_restart(s); /* the work was done in the tracker's memory */
    return status;
}

void rtspk_clear(rtspk_state *s)
{
    static const struct rtspk_block nobody = {
        .magic = BLOCK_MAGIC, .version = BLOCK_VERSION, .size = sizeof nobody, .model = MODEL_ID};
    s->block = &nobody;
    rtspk_restart(s);
}

size_t rtspk_size(const rtspk_state *s) { return s->block->size; }
