// clang may call these even from freestanding code, and emulated code has no C library.

typedef __SIZE_TYPE__ size_t;

__attribute__((weak)) void *memset(void *to, int byte, size_t size) {
    for (size_t i = 0; i < size; i++) ((char *)to)[i] = byte;
    return to;
}

__attribute__((weak)) void *memmove(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++) {
        size_t at = to < from ? i : size - 1 - i;
        ((char *)to)[at] = ((const char *)from)[at];
    }
    return to;
}

__attribute__((weak)) void *memcpy(void *to, const void *from, size_t size) {
    return memmove(to, from, size);
}
