// The sum of a float32 array on every core.
//
//     conformance kernel examples/kernels/sum_threads.c --case reduce/sum/float32/4096x4096-exact
//
// Each task splits in two until it has a single thread, so threads are started, and their sums
// combined, in a tree.

#include "threads.h"

#define kernel kernel_on_one_thread
#include "sum.c"
#undef kernel

typedef struct {
    const float *x;
    size_t count;
    int threads;
    float sum;
} Task;

static void *run(void *argument) {
    Task *task = argument;
    if (task->threads == 1) {
        task->sum = sum(task->x, task->count);
        return NULL;
    }
    int threads = task->threads / 2;
    size_t count = task->count / task->threads * threads / LANES * LANES;
    Task left = {task->x, count, threads};
    Task right = {task->x + count, task->count - count, task->threads - threads};
    run_both(run, &left, &right);
    task->sum = left.sum + right.sum;
    return NULL;
}

void kernel(float *restrict out, const float *restrict x) {
    Task all = {x, LENGTH1, threads_for(LENGTH1)};
    run(&all);
    *out = all.sum;
}
