// The sum of two float32 arrays, element by element, in vectors on every core.
//
//     conformance kernel examples/kernels/add_threads.c --cases examples/kernels/large_add.py \
//         --case binary/add/float32/16777216-ordinary

#include "threads.h"

enum { LANES = 16 };

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4)));
typedef float Line __attribute__((vector_size(4 * LANES)));  // the output is 64-byte aligned

// An ordinary store first reads the line that it overwrites. That is a quarter of the traffic,
// and buys nothing if the output is too large to stay in the cache.
enum { BYPASS_CACHE = LENGTH0 >= 1 << 22 };

typedef struct {
    float *out;
    const float *a, *b;
    size_t count;
    int threads;
} Task;

static void add(float *restrict out, const float *a, const float *b, size_t count) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        Line sums = *(const Vector *)(a + i) + *(const Vector *)(b + i);
        if (BYPASS_CACHE) __builtin_nontemporal_store(sums, (Line *)(out + i));
        else *(Line *)(out + i) = sums;
    }
    for (; i < count; i++) out[i] = a[i] + b[i];
    if (BYPASS_CACHE) __atomic_thread_fence(__ATOMIC_SEQ_CST);  // such stores are not ordered
}

static void *run(void *argument) {
    Task *task = argument;
    if (task->threads == 1) {
        add(task->out, task->a, task->b, task->count);
        return NULL;
    }
    int threads = task->threads / 2;
    size_t count = task->count / task->threads * threads / LANES * LANES;
    Task left = {task->out, task->a, task->b, count, threads};
    Task right = {task->out + count, task->a + count, task->b + count, task->count - count,
                  task->threads - threads};
    run_both(run, &left, &right);
    return NULL;
}

void kernel(float *restrict out, const float *restrict a, const float *restrict b) {
    run(&(Task){out, a, b, LENGTH0, threads_for(LENGTH0)});
}
