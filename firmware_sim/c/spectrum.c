KERNEL take(rtspk_state *s, const int16_t *samples)
{
    UNROLLED
    for (int i = 0; i < FRAME - HOP; i++)
        s->samples[i] = s->samples[HOP + i];
    UNROLLED
    for (int i = 0; i < HOP; i++)
        s->samples[FRAME - HOP + i] = samples[i];
}

/* a and b become their sum and their difference. */
KERNEL fold(float *a, float *b, int count)
{
    for (int i = 0; i < count; i++) {
        const float x = a[i], y = b[i];
        a[i] = x + y;
        b[i] = x - y;
    }
}

typedef struct {
    float re, im;
} number;

/* a and b become a + b w and a - b w. */
static inline void butterfly(number *a, number *b, number w)
{
    const number was = *a, turned = {b->re * w.re - b->im * w.im, b->re * w.im + b->im * w.re};
    *a = (number){was.re + turned.re, was.im + turned.im};
    *b = (number){was.re - turned.re, was.im - turned.im};
}

static inline number twiddle(int block)
{
    return (number){twiddles[2 * block - 2], twiddles[2 * block - 1]};
}

/* Halve block 1, which is 4 q words from word 4 q on. */
static void halve_first(float *x, int q)
{
    for (float *p = x + 4 * q; p < x + 5 * q; p++) {
        number a = {p[0], p[2 * q]}, b = {p[q], p[3 * q]};
        butterfly(&a, &b, twiddle(1));
        p[0] = a.re, p[q] = a.im, p[2 * q] = b.re, p[3 * q] = b.im;
    }
}

/* Halve each block of 8 q words twice, which takes half as many loads and stores as two passes. */
static inline void quarter_all(float *x, int q)
{
    for (int block = 1; block < FRAME / (8 * q); block++) {
        const number w = twiddle(block), low = twiddle(2 * block), high = twiddle(2 * block + 1);
        for (float *p = x + 8 * q * block, *end = p + q; p < end; p++) {
            number a = {p[0], p[4 * q]}, b = {p[q], p[5 * q]};
            number c = {p[2 * q], p[6 * q]}, d = {p[3 * q], p[7 * q]};
            butterfly(&a, &c, w);
            butterfly(&b, &d, w);
            butterfly(&a, &b, low);
            butterfly(&c, &d, high);
            p[0] = a.re, p[q] = a.im, p[2 * q] = b.re, p[3 * q] = b.im;
            p[4 * q] = c.re, p[5 * q] = c.im, p[6 * q] = d.re, p[7 * q] = d.im;
        }
    }
}

/* The power in each bin of the frame, less its mean and under the window; and the mean power.
 *
 * The FFT splits the frame by remainders, in place. Folds halve the real part, and leave complex
 * blocks, real half first, which butterflies halve until each is one bin. */
KERNEL spectrum(rtspk_state *s, float *power)
{
    float *const x = s->scratch;
    float mean, total = 0;
    int32_t sum = 0;
    UNROLLED
    for (int i = 0; i < FRAME; i += 2)
        sum += s->samples[i] + s->samples[i + 1];
    mean = (float)sum * PER_FRAME;
    for (int i = 0; i < FRAME / 2; i++) {
        const float a = ((float)s->samples[i] - mean) * window[i];
        const float b = ((float)s->samples[i + FRAME / 2] - mean) * window[i + FRAME / 2];
        x[i] = a + b;
        x[i + FRAME / 2] = a - b;
    }
    for (int half = FRAME / 4; half; half /= 2)
        fold(x, x + half, half);
    UNROLLED
    for (int q = FRAME & 0x5555 ? FRAME / 16 : FRAME / 8; q; q /= 4) { /* from a power of four */
        quarter_all(x, q);
        halve_first(x, q);
    }
    x[0] = 0; /* bin 0 shares its place with the last */
    UNROLLED
    for (int k = 0; k < FRAME / 2; k++) {
        const float *bin = x + order[k];
        total += s->bins[k] = bin[0] * bin[0] + bin[1] * bin[1];
    }
    *power = 2 * PER_FRAME * total;
}

/* Each output weighs one span (first, length) of x. */
KERNEL sparse(const float *x, const int32_t *spans, const float *weights, int count, float *out)
{
    for (int i = 0; i < count; i++, spans += 2) {
        float sum = 0;
        for (const float *p = x + spans[0], *end = p + spans[1]; p < end; p++)
            sum += *p * *weights++;
        out[i] = sum;
    }
}
