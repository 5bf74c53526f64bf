// Integer functions. T is int, uint, int64_t or uint64_t, and U is its unsigned counterpart.

// GLSL leaves % undefined for negatives, so signed division works on magnitudes.
U magnitude(T x) {
    return x < T(0) ? -U(x) : U(x);
}

T fmod(T x, T y) {
    T rest = T(magnitude(x) % magnitude(y));
    return x < T(0) ? -rest : rest;
}

T remainder(T x, T y) {
    T rest = fmod(x, y);
    return rest != T(0) && (x < T(0)) != (y < T(0)) ? rest + y : rest;
}

T floor_divide(T x, T y) {
    U quotient = magnitude(x) / magnitude(y);
    if ((x < T(0)) == (y < T(0))) return T(quotient);
    return -T(quotient) - T(quotient * magnitude(y) != magnitude(x));
}

T power(T x, T y) {
    if (y < T(0) && magnitude(x) != U(1)) return T(0);
    T result = T(1);
    for (U exponent = U(y); exponent != U(0); exponent >>= 1) {
        if ((exponent & U(1)) != U(0)) result *= x;
        x *= x;
    }
    return result;
}

// GLSL leaves a shift by the width or more undefined. In NumPy it shifts every bit out.
T left_shift(T x, T y) {
    return U(y) < U(DIGITS) ? x << uint(y) : T(0);
}

T right_shift(T x, T y) {
    return U(y) < U(DIGITS) ? x >> uint(y) : -T(x < T(0));
}
