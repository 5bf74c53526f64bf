// The sum of a float32 array on one thread, in portable vector C.
//
//     conformance kernel examples/kernels/sum.c --case reduce/sum/float32/4096x4096-exact
//
// A single accumulator makes each addition wait for the last. With that gone, the limit is how
// many cache lines are on their way from memory, and the prefetcher keeps more in flight for
// several streams than for one.

#include <stddef.h>

enum { LANES = 16, STREAMS = 4 };  // a vector is one cache line, and clang splits it as need be

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4)));

static float sum(const float *x, size_t count) {
    size_t length = count / (STREAMS * LANES) * LANES;  // of each stream
    Vector sums[STREAMS] = {0};
    for (size_t i = 0; i < length; i += LANES) {
#pragma unroll
        for (int stream = 0; stream < STREAMS; stream++) {
            sums[stream] += *(const Vector *)(x + stream * length + i);
        }
    }

    Vector lanes = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    float total = 0;
    for (int lane = 0; lane < LANES; lane++) total += lanes[lane];
    for (size_t i = STREAMS * length; i < count; i++) total += x[i];
    return total;
}

void kernel(float *restrict out, const float *restrict x) { *out = sum(x, LENGTH1); }
