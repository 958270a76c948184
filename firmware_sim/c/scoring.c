/* Score normalisation for the voices that were enrolled here. They share a microphone, so each is
 * judged against the others. The voices that a host exported stay as they are. */
enum { FACTORS = 4 };

typedef struct {
    float others, own, own_by[FACTORS]; /* of the other voices' sum, and of the voice's own */
} mixture;

typedef struct {
    float own_and_others, own_and_own; /* of two products that shift the score */
    mixture direction;
} part;

/* How many voices were enrolled here, and the sum of their means, each less the centre. */
typedef struct {
    float count, sum[SHAPE];
} household;

static void join(household *home, const voice_profile *voice)
{
    home->count++;
    for (int k = 0; k < SHAPE; k++)
        home->sum[k] += voice->mean[k] - centre[k];
}

static void normalise(voice_scoring *out, const voice_profile *voice, const household *home)
{
    const mixture *const table = (const mixture *)codebook_weights;
    const float alone = 1 / (home->count + 2), brief = voice->brevity;
    const float consistency = (square_of(voice->mean) - brief) / (1.01f - smaller(brief, 1)) - 0.5f;
    const float factors[FACTORS] = {brief, alone, voice->length / USUAL_LENGTH - 1, consistency};
    float sound = 0;
    out->bias = -dot(factor_weights, factors, FACTORS);
    for (int k = 0; k < SHAPE; k++) {
        const part *const w = (const part *)part_weights + (k >= SOUND_START);
        const float own = voice->mean[k] - centre[k], others = (home->sum[k] - own) * alone;
        out->direction[k] = own * (w->direction.own + dot(w->direction.own_by, factors, FACTORS))
                          + others * w->direction.others;
        out->bias += out->direction[k] * centre[k]
                   - own * (own * w->own_and_own + others * w->own_and_others);
        sound += k >= SOUND_START ? own * own : 0;
    }
    /* A microphone that colours speech strongly makes everyone alike, so it must earn more. */
    out->bias += POOR_SLOPE * larger(sqrtf(sound) * voice->length - POOR_SOUND, 0);
    out->shared_weight = table->others * alone;
    out->own_weight = table->own + dot(table->own_by, factors, FACTORS) - out->shared_weight;
    copy(out->gain, llr_line, 2);
    copy(out->offset, llr_line + 2, 2);
}

static const float *threshold_for(int32_t members)
{
    return thresholds + 2 * (members < MOST_MEMBERS ? members : MOST_MEMBERS);
}

/* Fit a head to its members, of whom there were `before`. Of its voices, `local` were enrolled
 * here. Exported voices keep their own threshold, if it is higher. */
static void set_thresholds(struct rtspk_block *b, int32_t before, int32_t local)
{
    for (int i = 0; i < 2; i++) {
        const float ours = threshold_for(b->members)[i];
        const float theirs = b->clip[i] + ours - threshold_for(before)[i];
        b->clip[i] = local == b->voices ? ours : local ? larger(ours, theirs) : theirs;
        b->live[i] = b->clip[i] + live_margin[i];
    }
    b->prior = -quick_log(larger((float)b->members, 1));
}
