; Products with whole numbers that are stored two to a word, which is slower and saves memory.
; A word is 2^n a + b. As a float it stands for 2^n a, as b is less than a's rounding.
; Both kernels begin with the same arguments: x, pairs in a row, the rows, and each row's unit.

        .text
; add_packed x, pairs, rows, units, columns, out: add a layer's products to its output. n is 24.
add_packed:
        ldi     *+ar6(2), r1
        ldi     *+ar6(4), r2
        ldi     *+ar6(5), r3
        ldi     r3, ar3
        ldi     24, r5
        ldf     1.0, r6
        br      unpack

; add_tables cepstra, pairs, rows, units, closeness, codewords
; Add to each voice's score the length of the shape, times the cepstra, times the voice's row for
; the closest codeword. The rows are [codewords, voices], and n is 16.
add_tables:
        ldi     @evidence, ar0
        call    length_squared
        ldi     ar0, ar3
        ldi     @scores, ar2
        pushf   r0
        call    score                   ; only for its 1 / length
        popf    r6
        mpyf    r3, r6
        ldi     *+ar6(4), ar0
        ldi     *+ar6(5), rc
        subi    1, rc
        negf    @far, r0
        rptb    closer
        cmpf    *ar0, r0
        ldilt   ar0, r1
closer: ldflt   *ar0++, r0
        subi    *+ar6(4), r1            ; the closest codeword
        ldi     @voices, r2
        mpyi    r2, r1
        mpyi    *+ar6(1), r1
        addi    *+ar6(2), r1
        ldi     16, r5

; To R2 words from AR3 on, add R6 times the products of x with the rows from R1 on. R5 is n.
unpack: ldi     r1, ar1
        ldi     *+ar6(3), ar2
        subi    1, r2
        ldi     r2, ar4
packed_row: ldi *ar6, ar0
        ldi     *+ar6(1), rc
        subi    1, rc
        ldf     0.0, r2
        rptb    paired
        float   *ar1, r0
        mpyf    *ar0++, r0
        addf    r0, r2
        lsh3    r5, *ar1++, r0
        float   r0, r0
        mpyf    *ar0++, r0
paired: addf    r0, r2
        mpyf    *ar2++, r2
        dbud    ar4, packed_row
        mpyf    r6, r2
        addf    *ar3, r2
        stf     r2, *ar3++
        addi    6, ar6
        retsu
