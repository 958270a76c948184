/* A row of evidence is a shape, a score for each voice, its power, and a 1, so a sum of rows ends
 * in their count. `past` is a ring of ticks of speech: each is such a sum, and then the pause
 * before it. A score is the log odds of a voice against a guest. */
#define POWER (SHAPE + RTSPK_MAX_VOICES)
#define COUNT (POWER + 1)
#define WIDTH (COUNT + 1)
#define PAUSE WIDTH
#define PAST_WORDS (PAST_TICKS * (WIDTH + 1))

/* Is this row speech? It must stand over the noise floor, and not lie far under the recent peak. */
KERNEL gate(rtspk_state *s, const float *powers, int count, float per_count, const float *odds)
{
    float power = 0, low = FAR, high = 0;
    for (int i = 0; i < count; i++)
        power += powers[i] * per_count;
    s->evidence[POWER] = power;
    s->evidence[COUNT] = 1;
    s->speech = 0;
    if (power <= TINY)
        return;
    s->lows[0] = smaller(s->lows[0], power);
    s->highs[0] = larger(s->highs[0], power);
    for (int k = 0; k < SPANS; k++) {
        low = smaller(low, s->lows[k]);
        high = larger(high, s->highs[k]);
    }
    s->speech = *odds > LEAST_ODDS && power >= larger(low * MARGIN, high * GATE_DEPTH);
    if (++s->span_fill == SPAN_ROWS) {
        for (int k = SPANS - 1; k > 0; k--) {
            s->lows[k] = s->lows[k - 1];
            s->highs[k] = s->highs[k - 1];
        }
        s->lows[0] = FAR;
        s->highs[0] = 0;
        s->span_fill = 0;
    }
}

static void add(float *restrict sum, const float *restrict row)
{
    UNROLLED
    for (int k = 0; k < WIDTH; k++)
        sum[k] += row[k];
}

static void clear(float *sum)
{
    UNROLLED
    for (int k = 0; k < WIDTH; k++)
        sum[k] = 0;
}

static float square_of(const float *sum) { return dot(sum, sum, SHAPE); }
static float brevity(float rows) { return 1 / (1 + rows * PERIOD); }
static float at(const float *pair, float brief) { return pair[0] + pair[1] * brief; }

/* A raw score as a log-likelihood ratio. */
static float ratio(const voice_scoring *voice, float raw, float brief)
{
    return at(voice->gain, brief) * (raw - voice->bias) + at(voice->offset, brief);
}

/* Score each voice on a sum of rows, from the squared length of its shape and the `tail` after it.
 * Returns 1 / that length. */
static float score(const struct rtspk_block *b, float square, const float *tail, float *scores)
{
    const float scale = 1 / sqrtf(larger(square, 1e-20f)), brief = brevity(tail[COUNT - SHAPE]);
    const voice_record *voice = voices_of(b);
    for (int n = 0; n < b->voices; n++, voice++)
        scores[n] = ratio(&voice->scoring, tail[n] * scale, brief) + b->prior;
    return scale;
}

/* Add a row of speech to its tick. */
KERNEL gather(rtspk_state *s)
{
    float *const tick = s->past + s->head;
    if (!s->speech) {
        s->quiet += s->quiet < INT16_MAX;
        return;
    }
    if (tick[COUNT] == 0)
        tick[PAUSE] = smaller((float)s->quiet * PERIOD, LONGEST_PAUSE);
    add(tick, s->evidence);
    s->quiet = 0;
}

/* End a tick. If it had speech, add it to the turn, and get ready to try each lag. The next tick
 * is gathered meanwhile, so `silent` keeps the rows without speech at the end of this one. */
KERNEL advance(rtspk_state *s)
{
    s->silent = s->quiet;
    if (s->silent >= TICK_ROWS)
        return;
    add(s->whole, s->past + s->head);
    s->place = s->head = (s->head + WIDTH + 1) % PAST_WORDS;
    clear(s->past + s->head);
    clear(s->recent);
    s->square = square_of(s->whole);
    s->ticks += s->ticks < INT32_MAX;
    s->hazard = quick_log(1 + (float)s->ticks * PER_USUAL_TURN);
    s->change = -FAR;
}

/* Weigh the cues that the voice changed `lag` ticks of speech ago, which is `more` ticks further
 * back than the last try. They compare the speech since then with the turn before it. */
KERNEL try_lag(rtspk_state *s, int more, int32_t lag, const float *weights)
{
    float *const a = s->scores, *const b = s->scores + RTSPK_MAX_VOICES;
    float best_new = 0, best_old = 0, best_both = 0, support = 0; /* a guest's score is 0 */
    float recent = 0, shared = 0, likeness, brief, odds;
    if (s->silent >= TICK_ROWS || lag >= s->ticks)
        return;
    while (more--) {
        s->place = (s->place ? s->place : PAST_WORDS) - WIDTH - 1;
        add(s->recent, s->past + s->place);
    }
    UNROLLED
    for (int k = 0; k < SHAPE; k++) {
        recent += s->recent[k] * s->recent[k];
        shared += s->recent[k] * s->whole[k];
    }
    for (int k = SHAPE; k < WIDTH; k++) /* those two sums give all that is needed of its shape */
        s->before[k - SHAPE] = s->whole[k] - s->recent[k];
    likeness = (shared - recent) * score(s->block, recent, s->recent + SHAPE, a)
             * score(s->block, s->square - 2 * shared + recent, s->before, b);
    brief = brevity(s->before[COUNT - SHAPE]);
    for (int voice = 0; voice < s->block->voices; voice++) {
        best_new = larger(best_new, a[voice]);
        best_old = larger(best_old, b[voice]);
        best_both = larger(best_both, a[voice] + b[voice]);
        support = larger(support, smaller(a[voice], b[voice]));
    }
    odds = weights[0] + weights[1] * s->past[s->place + PAUSE] + weights[2] * likeness
         + weights[3] * brief + weights[4] * likeness * brief
         + weights[5] * smaller(best_new + best_old - best_both, SURE) /* conflict */
         + weights[6] * smaller(support, SURE) - s->hazard;
    if (odds > s->change) {
        s->change = odds;
        s->lag = lag;
        copy(s->since, s->recent, WIDTH);
    }
}

/* Score each voice on a sum of rows, and return the one that may be named, if any. */
static int32_t verdict(rtspk_state *s, const float *sum, const float *threshold)
{
    const float needed = at(threshold, brevity(sum[COUNT])) + s->block->prior;
    float top = -FAR, second = -FAR;
    int32_t best = 0;
    score(s->block, square_of(sum), sum + SHAPE, s->scores);
    for (int voice = 0; voice < s->block->voices; voice++) {
        second = larger(second, smaller(top, s->scores[voice]));
        if (s->scores[voice] > top)
            top = s->scores[best = voice];
    }
    if (s->named >= 0 && s->scores[s->named] >= larger(needed - SLACK, top))
        return s->named; /* a name is kept on weaker evidence than it needed */
    if (best >= s->block->members || top < needed || top - second < TIE
        || sum[COUNT] * PERIOD < SHORTEST)
        return RTSPK_UNKNOWN;
    return best;
}

/* The answer's posterior, if a guest is as likely as all the members together. */
static float confidence(const rtspk_state *s, int32_t answer)
{
    float chosen = answer < 0 ? 1.0f : 0.0f, everyone = 1;
    for (int voice = 0; voice < s->block->voices; voice++) {
        const float odds = expf(smaller(s->scores[voice], 80));
        everyone += odds;
        if (voice == answer || (answer < 0 && voice >= s->block->members))
            chosen += odds;
    }
    return chosen / everyone;
}

/* End the turn, and move its speech to the pool of the utterance. There it counts by its mean
 * power, so that a command outweighs a television behind it. A voice's `lead` is the pooled speech
 * that is likelier its own than a guest's, less the rest. */
static void end_turn(rtspk_state *s)
{
    if (s->whole[COUNT] > 0) {
        const float loudness = larger(s->whole[POWER] / s->whole[COUNT], 1e-30f);
        const float loudest = larger(s->loudest, loudness);
        const float older = s->loudest / loudest, newer = loudness / loudest;
        for (int k = 0; k < WIDTH; k++)
            s->pooled[k] = older * s->pooled[k] + newer * s->whole[k];
        const float weight = s->whole[COUNT] * PERIOD < SHORTEST ? 0 : newer * s->whole[COUNT];
        score(s->block, square_of(s->whole), s->whole + SHAPE, s->scores);
        for (int n = 0; n < s->block->voices; n++)
            s->lead[n] = older * s->lead[n] + (s->scores[n] > s->block->prior ? weight : -weight);
        s->loudest = loudest;
        clear(s->whole);
    }
    s->ticks = 0;
    s->named = RTSPK_UNKNOWN;
}

/* End or cut the turn if that is due, and set the answer that is shown. */
KERNEL decide(rtspk_state *s)
{
    int32_t answer;
    if (s->silent >= TICK_ROWS) {
        if (s->silent >= QUIET_ROWS) {
            s->shown = RTSPK_SILENCE;
            s->confidence = 1;
        }
        if (s->silent >= PAUSE_ROWS)
            end_turn(s);
        return;
    }
    if (s->change > CUT_ODDS && s->lag >= SHORTEST_CUT && s->lag <= s->ticks - SHORTEST_CUT) {
        for (int k = 0; k < WIDTH; k++)
            s->whole[k] -= s->since[k];
        end_turn(s);
        copy(s->whole, s->since, WIDTH);
        s->ticks = s->lag;
        s->change = -FAR;
    }
    answer = verdict(s, s->whole, s->block->live);
    /* The odds dip while a change lies between two lags, and that must not bring a name back. */
    s->doubt = s->change > -FAR ? larger(s->change, s->doubt - CALMING) : -FAR;
    if (answer == s->shown ? s->change > HIDE_ODDS : s->doubt > SHOW_ODDS)
        answer = RTSPK_UNKNOWN;
    else
        s->named = answer;
    if (answer < 0 && s->shown == RTSPK_SILENCE
        && (s->named >= 0 || s->whole[COUNT] < PATIENCE_ROWS))
        return; /* too soon to call anyone a stranger */
    if (answer != s->shown)
        s->confidence = confidence(s, answer);
    s->shown = answer;
}
