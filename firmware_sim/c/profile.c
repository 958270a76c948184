/* What an enrolment adds up. */
typedef struct {
    float rows, pieces;
    float piece[SHAPE];        /* the sum of the shapes of the piece that is being heard */
    float mean[SHAPE], length; /* the sums of the finished pieces' unit vectors and lengths */
    float cepstra[CODEWORDS][CEPSTRA]; /* the sum of the weighted ones closest to each codeword */
} enrolment;

/* The tracker rests while the voices change, so this is kept in its ring of ticks. */
typedef struct {
    enrolment sums;
    voice_profile profile; /* of the new voice, */
    float weight, unit;    /* with the weight of all its cepstra, and the unit of its table */
    household home;
    voice_scoring scoring; /* of the voice that is being written */
} workspace;

typedef char workspace_fits[sizeof(workspace) <= sizeof((rtspk_state *)0)->past ? 1 : -1];

static workspace *workspace_of(rtspk_state *s) { return (workspace *)s->past; }

/* Take a step of speech from the tracker, and add it to the enrolment. */
static void learn(rtspk_state *s, int codeword, const float *cepstra, float weight)
{
    enrolment *const e = &workspace_of(s)->sums;
    s->speech = 0;
    for (int k = 0; k < CEPSTRA; k++)
        e->cepstra[codeword][k] += weight * cepstra[k];
    for (int k = 0; k < SHAPE; k++)
        e->piece[k] += s->evidence[k];
    if (++e->rows == (e->pieces + 1) * PIECE_ROWS) {
        const float length = sqrtf(larger(square_of(e->piece), 1e-20f)), scale = 1 / length;
        for (int k = 0; k < SHAPE; k++) {
            e->mean[k] += e->piece[k] * scale;
            e->piece[k] = 0;
        }
        e->length += length / PIECE_ROWS;
        e->pieces++;
    }
}

/* A codeword's row of the voice's table. Times a step's cepstra, it is the log-likelihood ratio of
 * the codeword as MAP adaptation to this voice moves it, against the codeword itself. */
static void adapt(const workspace *w, int codeword, float *row)
{
    const float *const sums = w->sums.cepstra[codeword], weight = sums[CEPSTRA - 1];
    const float scale = 1 / (weight + w->weight * RELEVANCE / w->sums.pieces);
    row[CEPSTRA - 1] = 0;
    for (int k = 0; k < CEPSTRA - 1; k++) {
        const float usual = weight_of(weights_closeness, terms_closeness, CEPSTRA, k, codeword);
        row[k] = (sums[k] - weight * usual) * scale;
        row[CEPSTRA - 1] -= row[k] * (usual + row[k] / 2);
    }
}

/* The same, to the nearest unit. */
static void table_row(const workspace *w, int codeword, int16_t *rounded)
{
    float row[CEPSTRA];
    adapt(w, codeword, row);
    for (int k = 0; k < CEPSTRA; k++)
        rounded[k] = (int16_t)(row[k] / w->unit + (row[k] < 0 ? -.5f : .5f));
}

/* Set the new voice's profile, weight and unit from the sums. */
static void summarise(workspace *w)
{
    const enrolment *const e = &w->sums;
    float row[CEPSTRA], peak = TINY;
    w->profile.brevity = 1 / e->pieces;
    w->profile.length = e->length / e->pieces;
    for (int k = 0; k < SHAPE; k++)
        w->profile.mean[k] = e->mean[k] / e->pieces;
    w->weight = TINY;
    for (int codeword = 0; codeword < CODEWORDS; codeword++)
        w->weight += e->cepstra[codeword][CEPSTRA - 1];
    for (int codeword = 0; codeword < CODEWORDS; codeword++) {
        adapt(w, codeword, row);
        for (int k = 0; k < CEPSTRA; k++)
            peak = larger(peak, larger(row[k], -row[k]));
    }
    w->unit = peak / INT16_MAX;
}

void rtspk_enroll_begin(rtspk_state *s)
{
    rtspk_restart(s);
    s->enrolling = 1;
}

float rtspk_enroll_progress(const rtspk_state *s)
{
    const float rows = s->enrolling ? ((const workspace *)s->past)->sums.rows : 0;
    return smaller(rows / (ENOUGH_PIECES * PIECE_ROWS), 1);
}
