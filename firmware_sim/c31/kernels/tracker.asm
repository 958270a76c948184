; The tracker. A row of evidence is a shape, a score for each voice, and a 1,
; so a sum of rows ends in their count. An answer is a voice's number, -1 (unknown) or -2 (silence).
; A score is the log odds of a voice against a guest.

        .data
evidence: .word 0
shape:  .word 0
voices: .word 0
members: .word 0
width:  .word 0                 ; of a row
period: .word 0                 ; seconds a row
past:   .word 0                 ; a ring of ticks of speech: each is a row, and the pause before it
past_words: .word 0
head:   .word 0                 ; the place in it of the present tick
whole:  .word 0                 ; the sum of the turn,
square: .word 0                 ; and the squared length of its shape
bias:   .word 0
scores: .word 0                 ; room for two of each voice
gain:   .word 0
gain_short: .word 0
offset: .word 0
offset_short: .word 0
needed: .word 0
needed_short: .word 0
slack:  .word 0
tie:    .word 0
hide_odds: .word 0
show_odds: .word 0
doubt:  .word 0                 ; the odds of a change, which fall by no more than this a tick:
calming: .word 0
quiet_rows: .word 0
pause_rows: .word 0
shortest_rows: .word 0
patience_rows: .word 0
tick_rows: .word 0
longest_pause: .word 0
per_usual_turn: .word 0
quiet:  .word 0                 ; rows since the last speech
silent: .word 0                 ; the same when the last tick ended; under `tick_rows` if it had any
ticks:  .word 0                 ; of speech in the turn
named:  .word 0
shown:  .word 0
        .space  1               ; `logs` touches a word on either side
hazard: .word 0                 ; how much less likely the turn is to end, for its length
        .space  1
hazard_at: .word hazard
epsilon: .float 1e-20
fraction: .word 0x7fffff
seed:   .word -1133000
first_aim: .float 1.50089
second_aim: .float 1.5000007

        .text
; Add a row of speech to its tick.
gather: ldi     @quiet, r3
        ldi     @speech, r0
        bnz     spoken
        cmpi    0x7fff, r3
        retsge
        addi    1, r3
        sti     r3, @quiet
        retsu
spoken: ldi     @past, ar1
        addi    @head, ar1
        ldi     @evidence, ar0
        ldi     ar1, ar2
        addi    @width, ar2
        ldi     0, r0
        sti     r0, @quiet
        ldf     *-ar2(1), r0            ; the tick's first row sets the pause
        bnz     adding
        float   r3, r0
        mpyf    @period, r0
        cmpf    @longest_pause, r0
        ldfgt   @longest_pause, r0
        stf     r0, *ar2

; Add the row at AR0 to that at AR1.
adding: ldi     @width, rc
        subi    2, rc
        addf3   *ar0++, *ar1, r0
        rptb    added
        ldf     *ar0++, r1
added:  addf3   *+ar1(1), r1, r0
||      stf     r0, *ar1++
        stf     r0, *ar1
        retsu

; Clear the row at AR1.
clear:  ldi     @width, rc
        subi    1, rc
        ldf     0.0, r0
        rptb    cleared
cleared: stf    r0, *ar1++
        retsu

; Score each voice on the sum whose scores are at AR0, to AR2 and on. R0 is the squared length of
; its shape. R3 = 1 / that length, R6 = its brevity, which is 1 / (1 + seconds), and IR0 = the
; number of voices. One inverse square root gives both R3 and R6.
score:  ldi     @voices, ir0
        cmpf    @epsilon, r0
        ldflt   @epsilon, r0
        ldf     *+ar0(ir0), r3
        mpyf    @period, r3
        addf    1.0, r3
        mpyf3   r3, r0, r6
        mpyf3   r3, r6, r0
        pushf   r0                      ; R0 = 1 / sqrt(R0). The first guess halves and negates the
        pop     r1                      ; word's exponent and fraction, as if they were a logarithm.
        ldi     r1, r2
        and     @fraction, r2
        addi    r2, r1
        ash     -1, r1
        subri   @seed, r1
        ldi     r1, r2
        lsh     8, r2
        lsh     -9, r2
        subi    r2, r1
        push    r1
        ldf     r0, r2
        mpyf    0.5, r2
        popf    r0
        mpyf3   r2, r0, r1              ; two steps of Newton's method, aimed a little high
        mpyf    r0, r1                  ; because each would end low
        subrf   @first_aim, r1
        mpyf    r1, r0
        mpyf3   r2, r0, r1
        mpyf    r0, r1
        subrf   @second_aim, r1
        mpyf    r1, r0
        ldi     @bias, ar1
        mpyf    r0, r3
        mpyf    r0, r6
        mpyf    r0, r6
        ldf     @gain_short, r4
        mpyf    r6, r4
        addf    @gain, r4
        ldf     @offset_short, r5
        mpyf    r6, r5
        addf    @offset, r5
        ldi     -1, rc
        addi    @voices, rc
        mpyf3   *ar0++, r3, r0
        rptb    scored
        subf3   *ar1++, r0, r1
        mpyf    r4, r1
        addf    r5, r1
scored: mpyf3   *ar0++, r3, r0
||      stf     r1, *ar2++
        retsu

; R0 = the squared length of the shape at AR0, which moves past it.
length_squared: ldi @shape, r1
        subi    1, r1
        ldf     0.0, r0
        ldf     0.0, r2
        rpts    r1
        mpyf3   *ar0, *ar0++, r0
||      addf3   r0, r2, r2
        addf    r2, r0
        retsu

; End a tick. If it had speech, add it to the turn, and get ready to try each lag.
advance: ldi    @quiet, r0
        sti     r0, @silent
        cmpi    @tick_rows, r0
        retsge
        ldi     @head, r3
        ldi     @past, ar0
        addi    r3, ar0
        ldi     @whole, ar1
        call    adding
        ldi     @whole, ar0
        call    length_squared
        stf     r0, @square
        addi    @width, r3
        addi    1, r3
        cmpi    @past_words, r3
        ldige   0, r3
        sti     r3, @head
        sti     r3, @place
        addi    @past, r3
        ldi     r3, ar1
        call    clear
        ldi     @recent, ar1
        call    clear
        negf    @far, r0
        stf     r0, @change
        ldi     @ticks, r0
        addi    1, r0
        sti     r0, @ticks
        float   r0, r0
        mpyf    @per_usual_turn, r0
        stf     r0, @hazard
        brd     logs
        ldi     @hazard_at, ar5
        ldi     1, r6
        ldf     1.0, r0

; Set the answer that is shown.
decide: ldi     @silent, r0
        cmpi    @tick_rows, r0
        blt     verdict
        ldi     @shown, r1
        cmpi    @quiet_rows, r0
        ldige   -2, r1
        sti     r1, @shown
        cmpi    @pause_rows, r0
        retslt
        ldi     0, r0
        sti     r0, @ticks
        ldi     -1, r0
        sti     r0, @named
        ldi     @whole, ar1
        br      clear
verdict: call   cut_turn
        ldi     @whole, ar0
        call    length_squared
        ldi     @scores, ar2
        call    score
        fix     *-ar0(1), ar3           ; the rows of the turn
        ldi     @scores, ar2
        ldi     -1, rc
        addi    @voices, rc
        negf    @far, r2                ; the best score
        ldf     r2, r3                  ; and the next
        rptb    ranked
        ldf     *ar2++, r0
        cmpf    r0, r3
        ldflt   r0, r3
        cmpf    r0, r2
        ldilt   ar2, r1
        ldflt   r2, r3
ranked: ldflt   r0, r2
        subi    @scores, r1
        subi    1, r1                   ; the best voice, and from here on the answer
        mpyf    @needed_short, r6
        addf    @needed, r6
        cmpi    @members, r1
        ldige   -1, r1
        cmpf    r6, r2
        ldilt   -1, r1
        cmpi    @shortest_rows, ar3
        ldilt   -1, r1
        subf3   r3, r2, r3
        cmpf    @tie, r3
        ldilt   -1, r1
        ldi     @named, r4
        bltd    wary
        ldi     @scores, ar2
        addi    r4, ar2
        subf    @slack, r6
        cmpf    r2, r6                  ; a name is kept on weaker evidence than it needed
        ldflt   r2, r6
        cmpf    *ar2, r6
        ldile   r4, r1
wary:   ldf     @change, r2
        ldf     @doubt, r3
        subf    @calming, r3
        cmpf    r2, r3
        ldflt   r2, r3
        negf    @far, r0                ; a new turn starts with no doubt
        cmpf    r0, r2
        ldfle   r2, r3
        stf     r3, @doubt
        cmpi    @shown, r1
        ldfz    @hide_odds, r0
        ldfnz   @show_odds, r0
        ldfnz   r3, r2
        cmpf    r2, r0
        ldige   r1, r4
        ldilt   -1, r1
        sti     r4, @named
        ldi     r1, r1
        bge     answer
        ldi     @shown, r0
        cmpi    -2, r0
        bnz     answer
        ldi     r4, r4                  ; too soon to call anyone a stranger
        retsge
        cmpi    @patience_rows, ar3
        retslt
answer: sti     r1, @shown
        retsu
