static float times_row(const float *cepstra, const int16_t *row)
{
    float sum = 0;
    UNROLLED
    for (int k = 0; k < CEPSTRA; k++)
        sum += cepstra[k] * (float)row[k];
    return sum;
}

/* Add to each voice's score `weight` times some cepstra, times its table's row for a codeword.
 * A voice that was enrolled here also takes a share of what all such voices' tables give. */
static void add_tables(const struct rtspk_block *b, int codeword, const float *cepstra,
                       float weight, float *scores)
{
    const voice_record *const voices = voices_of(b);
    float everyone = 0;
    for (int n = 0; n < b->voices; n++) {
        const voice_table *const table = &voices[n].table;
        const float sum = times_row(cepstra, table->rows[codeword]) * (weight * table->unit);
        scores[n] += voices[n].scoring.own_weight * sum;
        everyone += is_exported(voices + n) ? 0 : sum;
    }
    for (int n = 0; n < b->voices; n++)
        scores[n] += voices[n].scoring.shared_weight * everyone;
}

/* Add each voice's score to the shape in the evidence. The cepstra count by the shape's length,
 * which is short where noise or an echo hides the voice. */
KERNEL compare(rtspk_state *s, const float *cepstra, const float *closeness)
{
    const float length = sqrtf(square_of(s->evidence));
    int closest = 0;
    if (!s->speech)
        return;
    for (int codeword = 1; codeword < CODEWORDS; codeword++)
        closest = closeness[codeword] > closeness[closest] ? codeword : closest;
    if (s->enrolling) {
        learn(s, closest, cepstra, length);
        return;
    }
    for (int n = 0; n < s->block->voices; n++)
        s->evidence[SHAPE + n] = dot(s->evidence, voices_of(s->block)[n].scoring.direction, SHAPE);
    add_tables(s->block, closest, cepstra, length, s->evidence + SHAPE);
}
