// What the threaded kernels use of Linux's C library, declared here so that they build on a
// machine that has no system headers.

#include <stddef.h>

typedef unsigned long pthread_t;
int pthread_create(pthread_t *thread, const void *options, void *(*run)(void *), void *argument);
int pthread_join(pthread_t thread, void **result);
int get_nprocs(void);

// One thread for each core, as long as each has enough elements to repay starting it.
static int threads_for(size_t count) {
    static int cores;
    if (!cores) cores = get_nprocs();
    size_t worthwhile = count >> 19;
    return worthwhile < 1 ? 1 : worthwhile < (size_t)cores ? (int)worthwhile : cores;
}

// Run two tasks at once, or in turn if no thread can be had.
static void run_both(void *(*run)(void *), void *first, void *second) {
    pthread_t thread;
    int failed = pthread_create(&thread, NULL, run, second);
    run(first);
    if (failed) run(second);
    else pthread_join(thread, NULL);
}
