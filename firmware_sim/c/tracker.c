/* Is this row speech? It must stand over the noise floor, and not lie far under the recent peak. */
KERNEL gate(rtspk_state *s, const float *powers, int count, float per_count, const float *odds)
{
    float power = 0, low = FAR, high = 0;
    for (int i = 0; i < count; i++)
        power += powers[i] * per_count;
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

/* A row of evidence is a shape, a score for each voice, and a 1, so a sum of rows ends in their
 * count. `past` is a ring of ticks of speech: each is such a sum, and then the pause before it.
 * A score is the log odds of a voice against a guest. */
#define COUNT (WIDTH - 1)
#define PAUSE WIDTH

static void add(float *sum, const float *row)
{
    for (int k = 0; k < WIDTH; k++)
        sum[k] += row[k];
}

static float dot(const float *a, const float *b)
{
    float sum = 0;
    for (int k = 0; k < SHAPE; k++)
        sum += a[k] * b[k];
    return sum;
}

static float brevity(const float *sum) { return 1 / (1 + sum[COUNT] * PERIOD); }

/* Score each voice on a sum of rows, and return 1 / the length of its shape. */
static float score(const float *sum, float *scores)
{
    const float scale = 1 / sqrtf(dot(sum, sum) + 1e-20f), brief = brevity(sum);
    const float gain = GAIN + GAIN_SHORT * brief, offset = OFFSET + OFFSET_SHORT * brief;
    for (int voice = 0; voice < VOICES; voice++)
        scores[voice] = gain * (sum[SHAPE + voice] * scale - bias[voice]) + offset;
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
    memset(s->past + s->head, 0, sizeof s->whole);
    memset(s->recent, 0, sizeof s->recent);
    s->ticks += s->ticks < INT32_MAX;
    s->hazard = logf(1 + (float)s->ticks * PER_USUAL_TURN);
    s->change = -FAR;
}

/* Weigh the cues that the voice changed `lag` ticks of speech ago, which is `more` ticks further
 * back than the last try. They compare the speech since then with the turn before it. */
KERNEL try_lag(rtspk_state *s, int more, int32_t lag, const float *weights)
{
    float *const a = s->scores, *const b = s->scores + VOICES;
    float best_new = 0, best_old = 0, best_both = 0, support = 0; /* a guest's score is 0 */
    float likeness, brief, odds;
    if (s->silent >= TICK_ROWS || lag >= s->ticks)
        return;
    while (more--) {
        s->place = (s->place ? s->place : PAST_WORDS) - WIDTH - 1;
        add(s->recent, s->past + s->place);
    }
    for (int k = 0; k < WIDTH; k++)
        s->before[k] = s->whole[k] - s->recent[k];
    likeness = dot(s->recent, s->before) * score(s->recent, a) * score(s->before, b);
    brief = brevity(s->before);
    for (int voice = 0; voice < VOICES; voice++) {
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
        memcpy(s->since, s->recent, sizeof s->since);
    }
}

/* Score each voice on the turn, and return the one that may be named, if any. */
static int32_t verdict(rtspk_state *s)
{
    const float needed = NEEDED + NEEDED_SHORT * brevity(s->whole);
    float top = -FAR, second = -FAR;
    int32_t best = 0;
    score(s->whole, s->scores);
    for (int voice = 0; voice < VOICES; voice++) {
        second = larger(second, smaller(top, s->scores[voice]));
        if (s->scores[voice] > top)
            top = s->scores[best = voice];
    }
    if (s->named >= 0 && s->scores[s->named] >= larger(needed - SLACK, top))
        return s->named; /* a name is kept on weaker evidence than it needed */
    if (best >= MEMBERS || top < needed || top - second < TIE || s->whole[COUNT] < SHORTEST_ROWS)
        return RTSPK_UNKNOWN;
    return best;
}

/* The answer's posterior, if a guest is as likely as all the members together. */
static float confidence(const rtspk_state *s, int32_t answer)
{
    float chosen = answer < 0 ? 1.0f : 0.0f, everyone = 1;
    for (int voice = 0; voice < VOICES; voice++) {
        const float odds = expf(smaller(s->scores[voice], 80));
        everyone += odds;
        if (voice == answer || (answer < 0 && voice >= MEMBERS))
            chosen += odds;
    }
    return chosen / everyone;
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
        if (s->silent >= PAUSE_ROWS) {
            memset(s->whole, 0, sizeof s->whole);
            s->ticks = 0;
            s->named = RTSPK_UNKNOWN;
        }
        return;
    }
    if (s->change > CUT_ODDS && s->lag >= SHORTEST_CUT && s->lag <= s->ticks - SHORTEST_CUT) {
        memcpy(s->whole, s->since, sizeof s->whole);
        s->ticks = s->lag;
        s->named = RTSPK_UNKNOWN;
        s->change = -FAR;
    }
    answer = verdict(s);
    if (s->change > (answer == s->shown ? HIDE_ODDS : SHOW_ODDS))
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
