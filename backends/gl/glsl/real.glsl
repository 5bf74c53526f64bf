// The float functions that GLSL lacks. T is float or double, with DIGITS significant bits.
//
// GLSL bounds the error of log near 1, and of the hyperbolic functions near 0, only in absolute
// terms, so nothing here relies on them there. `precise` stops at a function's edge: a function
// whose order of operations matters says so itself.

T infinity() {
    return T(uintBitsToFloat(0x7F800000u));
}

T not_a_number() {
    return T(uintBitsToFloat(0x7FC00000u));
}

T copysign(T x, T y) {
    return signbit(y) ? -abs(x) : abs(x);
}

// x / y, also where 1 / y is subnormal, for which GLSL's division has no bound.
T ratio(T x, T y) {
    T scale = abs(y) > 1.0e30 ? 0.25 : 1.0;
    precise T quotient = (x * scale) / (y * scale);
    return quotient;
}

// The distance from |x| to the multiple of |y| below it, or above it. This is long division of the
// significands, a bit at a time, so every step is exact and none is subnormal.
T residue(T x, T y, bool above) {
    if (isnan(x) || isnan(y) || isinf(x) || y == 0.0) return not_a_number();
    if (abs(x) < abs(y)) return above && x != 0.0 ? abs(y) - abs(x) : abs(x);
    int x_exponent, y_exponent;
    precise T rest = frexp(abs(x), x_exponent);
    T divisor = frexp(abs(y), y_exponent);
    for (int place = x_exponent; place > y_exponent; place--) {
        rest = 2.0 * (rest >= divisor ? rest - divisor : rest);
    }
    if (rest >= divisor) rest -= divisor;
    if (rest == 0.0) return 0.0;  // Mesa 22's ldexp of a double zero is not zero
    return ldexp(above ? divisor - rest : rest, y_exponent);
}

T fmod(T x, T y) {
    return copysign(residue(x, y, false), x);
}

T remainder(T x, T y) {
    return copysign(residue(x, y, (x < 0.0) != (y < 0.0)), y);
}

// x less its remainder is a multiple of y, so rounding the quotient undoes the division's error.
T floor_divide(T x, T y) {
    if (y == 0.0) return x / y;
    T scale = abs(y) < 1.0e-20 && abs(x) < 1.0e20 ? 1.152921504606846976e18 : 1.0;
    precise T top = x * scale, bottom = y * scale;  // by 2^60, lest the remainder be flushed
    T rest = fmod(top, bottom);
    precise T quotient = ratio(top - rest, bottom) - T(rest != 0.0 && (x < 0.0) != (y < 0.0));
    return floor(quotient) + T(fract(quotient) > 0.5);
}

// pow is undefined for a negative base, and for a zero base unless the exponent is positive.
T power(T x, T y) {
    if (y == 0.0 || x == 1.0) return 1.0;
    if (x < 0.0 && y != floor(y)) return not_a_number();  // llvmpipe has a faulty trunc
    T size = x == 0.0 && y < 0.0 ? infinity() : pow(abs(x), y);
    return signbit(x) && fract(0.5 * y) == 0.5 ? -size : size;
}

// atan is undefined at the origin.
T atan2(T y, T x) {
    if (x == 0.0 && y == 0.0) return copysign(signbit(x) ? 3.1415926535897932 : 0.0, y);
    return atan(y, x);
}

T hypot(T x, T y) {
    T large = max(abs(x), abs(y));
    if (large == 0.0 || isinf(large)) return large;
    T slope = ratio(min(abs(x), abs(y)), large);
    return large * sqrt(1.0 + slope * slope);
}

// A small x is scaled, since a driver may flush a subnormal in one step and not in the next. One
// step of Newton's method then squares the error of the estimate.
T cbrt(T x) {
    T scale = abs(x) < 1.0e-30 ? 1048576.0 : 1.0;
    precise T size = abs(x) * (scale * scale * scale);
    if (size == 0.0 || isinf(size)) return x;
    T estimate = exp2(log2(size) / 3.0);
    precise T root = estimate - (estimate - size / (estimate * estimate)) / 3.0;
    return copysign(root / scale, x);
}

// Taylor's series, for |x| <= 1/2.
T expm1_series(T x) {
    T sum = 1.0;
    for (int n = DIGITS / 4 + 3; n > 1; n--) sum = 1.0 + sum * x * (1.0 / T(n));
    return x * sum;
}

T expm1(T x) {
    return abs(x) <= 0.5 ? expm1_series(x) : exp(x) - 1.0;
}

// 2 atanh(x / (2 + x)) by its series, for x from -1/2 to 1.
T log1p_series(T x) {
    T s = x / (2.0 + x);
    T tail = 0.0;
    for (int n = DIGITS / 3; n > 0; n--) tail = (tail + 2.0 / T(2 * n + 1)) * (s * s);
    precise T result = x - s * (x - tail);  // 2 s is x - s x
    return result;
}

T log1p(T x) {
    return x >= -0.5 && x <= 1.0 ? log1p_series(x) : log(1.0 + x);
}

// Taylor's series, for |x| <= 1.
T erf_series(T x) {
    T sum = 0.0;
    for (int n = DIGITS / 4 + 5; n > 0; n--) {
        sum = (sum + 1.0 / T(2 * n + 1)) * (x * x) * (-1.0 / T(n));
    }
    return 1.1283791670955126 * x * (1.0 + sum);
}

// Laplace's continued fraction, for x >= 1.
T erfc_fraction(T x) {
    x = min(x, 30.0);
    T fraction = x;
    for (int n = DIGITS * DIGITS / 14; n > 0; n--) fraction = x + 0.5 * T(n) / fraction;
    return 0.56418958354775629 * exp(-x * x) / fraction;
}

T erf(T x) {
    return abs(x) > 1.0 ? copysign(1.0 - erfc_fraction(abs(x)), x) : erf_series(x);
}

T erfc(T x) {
    return x > 1.0 ? erfc_fraction(x) : 1.0 - erf(x);
}

T gelu(T x) {
    T z = 0.70710678118654752 * x;
    if (abs(z) <= 1.0) return 0.5 * x * (1.0 + erf_series(z));
    T tail = 0.5 * erfc_fraction(abs(z));
    return x * (x < 0.0 ? tail : 1.0 - tail);
}

T sigmoid(T x) {
    T small = exp(-abs(x));
    return (x < 0.0 ? small : 1.0) / (1.0 + small);
}

T silu(T x) {
    return x * sigmoid(x);
}

// (1 + tanh(u)) / 2 is sigmoid(2 u), which does not cancel.
T gelu_tanh(T x) {
    T bounded = clamp(x, -100.0, 100.0);
    return x * sigmoid(1.5957691216057307 * bounded * (1.0 + 0.044715 * bounded * bounded));
}

T softplus(T x) {
    return max(x, 0.0) + log1p(exp(-abs(x)));
}

T logaddexp(T x, T y) {
    return max(x, y) + log1p(x == y ? 1.0 : exp(-abs(x - y)));
}

// tanh(log(1 + e)) is n / (n + 2), where n = e (e + 2).
T mish(T x) {
    if (x > 20.0) return x;
    T e = exp(x);
    T n = e * (e + 2.0);
    precise T result = x * (n / (n + 2.0));
    return result;
}

// x + 3 is exact near -3, where x / 6 + 1 / 2 would cancel.
T hardsigmoid(T x) {
    if (x >= 3.0) return 1.0;
    precise T result = max(x + 3.0, 0.0) / 6.0;
    return result;
}
