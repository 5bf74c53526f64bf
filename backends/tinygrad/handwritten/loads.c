// Reads memory and does nothing with it: about the best that a kernel on one thread can do.
// How many streams read fastest depends on the CPU's prefetcher, so the caller tries each.

typedef __SIZE_TYPE__ size_t;
typedef long long Line __attribute__((vector_size(64)));

static inline void load(volatile Line *lines, size_t size, size_t streams) {
    size_t count = size / 64, length = count / streams;
    Line line;  // clang drops a volatile vector that is only cast to void
    for (size_t i = 0; i < length; i++) {
#pragma unroll
        for (size_t stream = 0; stream < streams; stream++) line = lines[stream * length + i];
    }
    for (size_t i = streams * length; i < count; i++) line = lines[i];
    for (size_t i = 64 * count; i < size; i++) (void)((volatile char *)lines)[i];
}

void load_1(Line *lines, size_t size) { load(lines, size, 1); }
void load_2(Line *lines, size_t size) { load(lines, size, 2); }
void load_4(Line *lines, size_t size) { load(lines, size, 4); }
void load_8(Line *lines, size_t size) { load(lines, size, 8); }
