// Functions for double alone. GLSL has no transcendental function of a double, so these stand in
// for them, in double arithmetic. Every literal here is read as a double.

bool signbit(double x) {
    return int(unpackDouble2x32(x).y) < 0;
}

// e^rest 2^exponent, in two steps because ldexp is undefined where it would overflow.
double scaled_exp(double rest, double exponent) {
    int first = int(exponent) / 2;
    precise double result =
        ldexp(1.0 + expm1_series(rest), first) * ldexp(1.0, int(exponent) - first);
    return result;
}

// log(2) is split so that its first part times the exponent is exact.
double exp_f64(double x) {
    if (isnan(x)) return x;
    x = clamp(x, -750.0, 750.0);
    double exponent = roundEven(x * 1.4426950408889634);
    precise double rest = x - exponent * 0.693145751953125 - exponent * 1.4286068203094173e-6;
    return scaled_exp(rest, exponent);
}

double exp2_f64(double x) {
    if (isnan(x)) return x;
    x = clamp(x, -1100.0, 1100.0);
    double exponent = roundEven(x);
    return scaled_exp((x - exponent) * 0.69314718055994531, exponent);
}

// A small x is scaled, since frexp may flush a subnormal that a comparison does not.
double log2_f64(double x) {
    int shift = x < 1.0e-300 ? 60 : 0;
    precise double scaled = x * ldexp(1.0, shift);
    if (scaled == 0.0) return -infinity();
    if (x < 0.0 || isnan(x)) return not_a_number();
    if (isinf(x)) return x;
    int exponent;
    double significand = frexp(scaled, exponent);
    if (significand < 0.7) {
        significand *= 2.0;
        exponent--;
    }
    return double(exponent - shift) + log1p_series(significand - 1.0) * 1.4426950408889634;
}

double log_f64(double x) {
    return log2(x) * 0.69314718055994531;
}

double pow_f64(double x, double y) {
    return exp2(y * log2(x));
}

// sin(x + quarters pi / 2). The products with the first two parts of pi / 2 are exact up to about
// |x| = 1e8, and accuracy falls away beyond that.
double shifted_sin(double x, double quarters) {
    double turns = roundEven(x * 0.63661977236758134);
    precise double rest = x - turns * 1.5707963109016418 - turns * 1.5893254712295857e-8
        - turns * 6.123233995736766e-17;
    int quadrant = int(4.0 * fract(0.25 * (turns + quarters)));
    int odd = 1 - (quadrant & 1);  // the sine's series has the odd powers
    double sum = 1.0;
    for (int n = 18; n > 0; n -= 2) {
        sum = 1.0 - sum * rest * rest / double((n + odd) * (n + odd - 1));
    }
    if (odd == 1) sum *= rest;
    return quadrant >= 2 ? -sum : sum;
}

double sin_f64(double x) {
    return shifted_sin(x, 0.0);
}

double cos_f64(double x) {
    return shifted_sin(x, 1.0);
}

double tan_f64(double x) {
    return sin(x) / cos(x);
}

// The angle of (x, y). In the first octant, halving it twice makes the series converge quickly.
double atan_f64(double y, double x) {
    if (isnan(x) || isnan(y)) return x + y;
    double slope = ratio(min(abs(x), abs(y)), max(abs(x), abs(y)));
    double small = slope / (1.0 + sqrt(1.0 + slope * slope));
    small /= 1.0 + sqrt(1.0 + small * small);
    double sum = 0.0;
    for (int n = 11; n >= 0; n--) sum = 1.0 / double(2 * n + 1) - sum * small * small;
    double result = slope < 1.0e-9 ? slope : 4.0 * small * sum;
    if (abs(y) > abs(x)) result = 1.5707963267948966 - result;
    return copysign(x < 0.0 ? 3.1415926535897932 - result : result, y);
}

double asin_f64(double x) {
    return atan(x, sqrt((1.0 - x) * (1.0 + x)));
}

double acos_f64(double x) {
    return atan(sqrt((1.0 - x) * (1.0 + x)), x);
}

// The square root of e^|x| stays finite for as long as the result does.
double cosh_f64(double x) {
    double root = exp(0.5 * abs(x));
    precise double result = 0.5 * root * root + 0.5 / root / root;
    return result;
}

double sinh_f64(double x) {
    if (abs(x) > 20.0) return copysign(cosh(x), x);
    double excess = expm1(abs(x));
    return copysign(0.5 * (excess + excess / (excess + 1.0)), x);
}

double tanh_f64(double x) {
    double deficit = expm1(-2.0 * abs(x));
    return copysign(deficit / (deficit + 2.0), x);
}

double asinh_f64(double x) {
    if (abs(x) > 1.0e9) return copysign(log(abs(x)) + 0.69314718055994531, x);
    return copysign(log1p(abs(x) + x * x / (1.0 + sqrt(1.0 + x * x))), x);
}

double acosh_f64(double x) {
    if (x > 1.0e9) return log(x) + 0.69314718055994531;
    precise double excess = x - 1.0;
    return x < 1.0 ? not_a_number() : log1p(excess + sqrt(excess * (x + 1.0)));
}

double atanh_f64(double x) {
    return copysign(0.5 * log1p(2.0 * abs(x) / (1.0 - abs(x))), x);
}
