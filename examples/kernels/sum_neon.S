// The sum of a float32 array in AArch64 assembly: sum.c's four streams, in sixteen accumulators.
//
//     conformance kernel examples/kernels/sum_neon.S --case reduce/sum/float32/4096x4096-exact
//
// void kernel(float *out, const float *x)
// v8 to v15 belong to the caller, so the accumulators are v16 to v31.

.set LINES, LENGTH1 / 64  // in each stream; a line is 16 floats
.set TAIL, LENGTH1 % 64

.macro add_line pointer, a, b, c, d
    ld1     {v0.4s-v3.4s}, [\pointer], #64
    fadd    v\a\().4s, v\a\().4s, v0.4s
    fadd    v\b\().4s, v\b\().4s, v1.4s
    fadd    v\c\().4s, v\c\().4s, v2.4s
    fadd    v\d\().4s, v\d\().4s, v3.4s
.endm

.macro combine into, a, b, c, d
    fadd    v\a\().4s, v\a\().4s, v\b\().4s
    fadd    v\c\().4s, v\c\().4s, v\d\().4s
    fadd    v\into\().4s, v\a\().4s, v\c\().4s
.endm

    .text
    .globl  kernel
    .p2align 4
kernel:
    .irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    movi    v\n\().4s, #0
    .endr
    ldr     x5, =LINES
    add     x2, x1, x5, lsl #6          // x1 to x4 walk the four streams
    add     x3, x2, x5, lsl #6
    add     x4, x3, x5, lsl #6
    cbz     x5, 2f

1:  add_line x1, 16, 17, 18, 19
    add_line x2, 20, 21, 22, 23
    add_line x3, 24, 25, 26, 27
    add_line x4, 28, 29, 30, 31
    subs    x5, x5, #1
    b.ne    1b

2:  combine 0, 16, 17, 18, 19
    combine 1, 20, 21, 22, 23
    combine 2, 24, 25, 26, 27
    combine 3, 28, 29, 30, 31
    combine 0, 0, 1, 2, 3
    faddp   v0.4s, v0.4s, v0.4s
    faddp   s0, v0.2s

    mov     x5, #TAIL                   // which begins where the last stream ended
    cbz     x5, 4f
3:  ldr     s1, [x4], #4
    fadd    s0, s0, s1
    subs    x5, x5, #1
    b.ne    3b

4:  str     s0, [x0]
    ret
