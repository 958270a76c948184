/* The log of each bin, over a floor that follows their mean. */
KERNEL logarithm(rtspk_state *s, const float *power)
{
    const float lowest = LOG_DEPTH * larger(*power, TINY);
    for (int k = 0; k < FRAME / 2; k++)
        s->bins[k] = logf(s->bins[k] + lowest);
}

/* The scaled squared distance to each point, whose row has the weights of |x|^2, of 1 and of x. */
KERNEL measure(rtspk_state *s)
{
    const float *row = centres, *x = s->features;
    float square = 0;
    for (int k = 0; k < DIMENSIONS; k++)
        square += x[k] * x[k];
    for (int32_t point = 0; point < POINTS; point++, row += 2 + DIMENSIONS) {
        float distance = row[0] * square + row[1];
        for (int k = 0; k < DIMENSIONS; k++)
            distance += row[2 + k] * x[k];
        s->distances[point] = distance;
    }
}

/* The place of the first smallest value. */
static int32_t least(const float *values, int32_t count)
{
    int32_t place = 0;
    float lowest = FAR;
    for (int32_t i = 0; i < count; i++)
        if (values[i] < lowest)
            lowest = values[place = i];
    return place;
}

/* The nearest points choose a voice, and the nearer wins a tie. It gets a 1 in the evidence. */
KERNEL elect(rtspk_state *s)
{
    int32_t winner = -1;
    int most = 0;
    for (int k = 0; k < NEIGHBOURS; k++) {
        const int32_t nearest = least(s->distances, POINTS);
        s->ballots[k] = s->distances[nearest] <= limits[nearest] ? owners[nearest] : -1;
        s->distances[nearest] = FAR;
    }
    for (int k = 0; k < NEIGHBOURS; k++) {
        int count = 0;
        for (int other = k; other < NEIGHBOURS; other++)
            count += s->ballots[other] == s->ballots[k];
        if (count > most) {
            most = count;
            winner = s->ballots[k];
        }
    }
    for (int voice = 0; voice < VOICES; voice++)
        s->evidence[SHAPE + voice] = voice == winner ? 1.0f : 0.0f;
}
