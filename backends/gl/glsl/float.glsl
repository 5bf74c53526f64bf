// Functions for float alone.

bool signbit(float x) {
    return floatBitsToInt(x) < 0;
}

// To nearest, ties to even. A NaN is set apart, since rounding could carry it into infinity.
uint to_bfloat16(float x) {
    uint bits = floatBitsToUint(x);
    if ((bits & 0x7FFFFFFFu) > 0x7F800000u) return bits >> 16 | 0x40u;
    return (bits + 0x7FFFu + (bits >> 16 & 1u)) >> 16;
}
