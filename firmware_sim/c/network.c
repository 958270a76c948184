/* The log of each band's power over the running level, to every step-th word; and their mean. */
KERNEL relative_log(rtspk_state *s, float *out, int step, float *power)
{
    float total = TINY, scale;
    for (int k = 0; k < BAND_COUNT; k++)
        total += s->bands[k];
    *power = total * PER_BAND;
    s->level = LEVEL_MEMORY * s->level + (1 - LEVEL_MEMORY) * *power;
    scale = 1 / s->level;
    for (int k = 0; k < BAND_COUNT; k++)
        out[k * step] = logf(s->bands[k] * scale + LOG_DEPTH);
}

#define EIGHT(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7)
#define BEGIN(n) float a##n = biases[column + n], b##n = a##n;
#define ADD_ONE(n) a##n += u * w[n];
#define ADD_TWO(n) a##n += u * w[n], b##n += v * w[n];
#define END_A(n) out[column + n] = larger(a##n, lowest);
#define END_B(n) out[columns + column + n] = larger(b##n, lowest);

/* A convolution or a dense layer. The input at a position is `taps` runs of words, `apart` from
 * each other, and the last row of weights is the bias. Sums for eight columns at two positions
 * stay in registers, so each word that is loaded serves several products. */
KERNEL layer(const float *x, int taps, int apart, int run, int positions, int stride,
             const float *weights, int columns, float lowest, float *out)
{
    const float *const biases = weights + taps * run * columns;
    for (int position = 0; position < positions; position += 2) {
        const int pair = position + 1 < positions;
        for (int column = 0; column < columns; column += 8) {
            const float *w = weights + column;
            EIGHT(BEGIN)
            for (int tap = 0; tap < taps; tap++) {
                const float *p = x + position * stride + tap * apart, *const end = p + run;
                if (pair) {
                    for (const float *q = p + stride; p < end; w += columns) {
                        const float u = *p++, v = *q++;
                        EIGHT(ADD_TWO)
                    }
                } else {
                    for (; p < end; w += columns) {
                        const float u = *p++;
                        EIGHT(ADD_ONE)
                    }
                }
            }
            EIGHT(END_A)
            if (pair) {
                EIGHT(END_B)
            }
        }
        out += pair ? 2 * columns : 0;
    }
}

/* The ranges may overlap, if `to` is the lower. */
KERNEL copy(float *to, const float *from, int count)
{
    while (count--)
        *to++ = *from++;
}
