// Runs waves, one after another, through the micro-ops that encoding.py makes of a kernel.
// running.py puts the statements of opcodes.py in place of the marker in `compute`.

#pragma STDC FP_CONTRACT OFF

typedef __UINT8_TYPE__ u8;
typedef __UINT16_TYPE__ u16;
typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;
typedef __INT8_TYPE__ i8;
typedef __INT16_TYPE__ i16;
typedef __INT32_TYPE__ i32;
typedef __INT64_TYPE__ i64;

enum { WAVE_SIZE = 32, SCALARS = 256, EXEC = 126, SPACING = 40, ENDED = -1 };

// An integer is extended to 64 bits, with its sign if it has one. A half is held as a float.
typedef union { u64 u; i64 i; float f; double d; } Value;
typedef Value Lanes[WAVE_SIZE];

// These two structures and their enums mirror those in encoding.py.
typedef enum { NOWHERE, CONSTANT, SCALAR, VECTOR, MASK } Place;
typedef enum { STOP, END, JUMP_IF_ZERO, JUMP_UNLESS_ZERO, LOCATE_GLOBAL, LOCATE_LDS } Control;

typedef struct {
    u64 constant;
    u64 keep, flip;  // the bits to read, and those to invert: the type's width, abs and neg
    u64 sign;        // the sign bit of a signed integer
    u16 place, index;
    u8 bits, shift, is_half, unused;
} Operand;

typedef struct {
    i32 opcode;     // a Control, or a row of opcodes.py after those
    i32 advance;    // the instruction's size on its last micro-op, and 0 on the others
    i32 offset;     // of a jump's target, or of an access from its address
    i32 length;     // of an access
    u8 is_scalar, is_store, source_count, result_count;
    u32 unused;
    Operand sources[3], results[3];
} MicroOp;

typedef struct { u8 *data; i64 size, writable; } Region;

typedef struct {
    u32 *scalars;
    u32 (*vectors)[WAVE_SIZE];
    const Region *buffers;  // by the top bits of an address
    u64 buffer_count;
    Region lds;
    u8 *located[WAVE_SIZE];  // what each lane's access points at, or null if the lane is off
} Wave;

#define EACH_LANE for (int lane = 0; lane < lanes; lane++)
// Vectorising the loop of every opcode would double the time to build this, and gain little.
#define EACH_LANE_IN_TURN _Pragma("clang loop vectorize(disable) unroll(disable)") EACH_LANE

static float from_half(u16 bits) {
    if ((bits & 0x7FFF) > 0x7C00) {  // converting would make a signalling NaN quiet
        return (Value){.u = (bits & 0x8000u) << 16 | 0x7F800000 | (bits & 0x3FF) << 13}.f;
    }
    return __builtin_bit_cast(_Float16, bits);
}

static u16 to_half(float x) { return __builtin_bit_cast(u16, (_Float16)x); }

static void fetch(const Wave *wave, Operand from, int lanes, Value *restrict values) {
    if (from.place == MASK) {
        EACH_LANE values[lane].u = wave->scalars[from.index] >> lane & 1;
        return;
    }
    if (from.place == VECTOR) {
        const u32 *low = wave->vectors[from.index], *high = wave->vectors[from.index + 1];
        EACH_LANE values[lane].u = (u64)high[lane] << 32 | low[lane];
    } else {
        const u32 *words = wave->scalars + from.index;
        u64 same = from.place == SCALAR ? (u64)words[1] << 32 | words[0] : from.constant;
        EACH_LANE values[lane].u = same;
    }
    EACH_LANE {
        u64 bits = (values[lane].u >> from.shift & from.keep) ^ from.flip;
        values[lane].u = (bits ^ from.sign) - from.sign;
    }
    if (from.is_half) EACH_LANE values[lane].f = from_half(values[lane].u);
}

static void put(Wave *wave, Operand to, int lanes, u32 enabled, Value *restrict values) {
    if (to.is_half) EACH_LANE values[lane].u = to_half(values[lane].f);
    if (to.place == MASK) {
        u32 flags = 0;
        EACH_LANE flags |= (u32)values[lane].u << lane;
        wave->scalars[to.index] = flags & enabled;
    } else if (to.place == SCALAR) {
        wave->scalars[to.index] = values[0].u & to.keep;
        if (to.bits == 64) wave->scalars[to.index + 1] = values[0].u >> 32;
    } else if (to.place == VECTOR) {
        u32 *low = wave->vectors[to.index], *high = wave->vectors[to.index + 1];
        EACH_LANE {
            u32 changed = -(enabled >> lane & 1) & to.keep << to.shift;
            low[lane] = low[lane] & ~changed | values[lane].u << to.shift & changed;
        }
        if (to.bits == 64) EACH_LANE if (enabled >> lane & 1) high[lane] = values[lane].u >> 32;
    }
}

// Points each enabled lane at its bytes. Fails where memory.py would raise a Fault.
static int locate(Wave *wave, const MicroOp *op, int lanes, u32 enabled, Lanes *parts) {
    EACH_LANE {
        wave->located[lane] = 0;
        if (!(enabled >> lane & 1)) continue;
        u64 address = parts[0][lane].u + parts[1][lane].u + op->offset;
        const Region *region = &wave->lds;
        i64 start = (u32)address;
        if (op->opcode == LOCATE_GLOBAL) {
            if (address >> SPACING >= wave->buffer_count) return 0;
            region = wave->buffers + (address >> SPACING);
            start = address & ((1ull << SPACING) - 1);
            if (op->is_scalar) start &= op->length < 4 ? -op->length : -4;
        }
        if (start + op->length > region->size) {
            int widened = op->opcode == LOCATE_GLOBAL && !op->is_store && start % op->length == 0;
            if (!widened || start >= region->size) return 0;
        }
        if (op->is_store && !region->writable) return 0;
        wave->located[lane] = region->data + start;
    }
    return 1;
}

// What the statements of opcodes.py call. Each follows its namesake in floats.py or integers.py.

static u64 load(const u8 *at, int length) {
    u32 word = 0;
    if (at) __builtin_memcpy(&word, at, 4);  // every buffer is padded
    return length == 4 ? word : word & ((1u << 8 * length) - 1);
}

static i64 least(i64 a, i64 b) { return a < b ? a : b; }
static i64 greatest(i64 a, i64 b) { return a < b ? b : a; }
static i64 low_24(i64 x, int is_signed) { return is_signed ? (i32)(x << 8) >> 8 : x & 0xFFFFFF; }

static i64 bit_field(i64 x, int start, int length, int is_signed) {
    if (length == 0) return 0;
    u64 top = (u64)(x >> (start & 31)) << (64 - least(length, 32));
    return is_signed ? (i64)top >> (64 - least(length, 32)) : top >> (64 - least(length, 32));
}

static u32 permute_bytes(u64 pair, u32 selectors) {
    u32 result = 0;
    for (int position = 0; position < 32; position += 8) {
        u8 selector = selectors >> position, sign = pair >> (16 * (selector & 3) + 15) & 1;
        u8 byte = selector < 8 ? pair >> 8 * selector : -(selector < 12 ? sign : selector > 12);
        result |= (u32)byte << position;
    }
    return result;
}

static i64 to_integer(double x, double low, double high) {
    return x != x ? 0 : x < low ? low : x > high ? high : x;
}

// From 0 for a signalling NaN and 1 for a quiet one, through 2 for -infinity, to 9 for +infinity.
static int float_class(u64 bits, int width, int fraction_bits) {
    u64 sign = 1ull << (width - 1), magnitude = bits & (sign - 1);
    u64 infinity = sign - (1ull << fraction_bits);
    if (magnitude > infinity) return magnitude >> (fraction_bits - 1) & 1;
    int rank = (magnitude != 0) + (magnitude >> fraction_bits != 0) + (magnitude == infinity);
    return bits & sign ? 5 - rank : 6 + rank;
}

static float flushed(float x) { return __builtin_fabsf(x) < 0x1p-126f ? x * 0 : x; }

// The half nearest to a * b + c, which a double holds with no harmful rounding.
static float fma16(double a, double b, double c) { return (_Float16)(a * b + c); }

#define QUIET(x) ((x) != (x) ? (x) + (x) : (x))
#define LARGER(a, b) ((a) > (b) || ((a) == (b) && __builtin_signbit(b)) ? (a) : (b))
#define MAXIMUM_NUMBER(a, b) ((b) != (b) ? QUIET(a) : LARGER(a, b))
#define MINIMUM_NUMBER(a, b) -MAXIMUM_NUMBER(-(a), -(b))
#define SIGNALLING(x, value, quiet_bit) ((value) != (value) && !((x).u >> (quiet_bit) & 1))

static void compute(Wave *wave, const MicroOp *op, int lanes, u32 enabled,
                    Lanes *restrict sources, Lanes *restrict results) {
    const int count_mask = op->results[0].bits - 1;
    const u64 result_mask = op->results[0].keep;
#define a sources[0][lane]
#define b sources[1][lane]
#define c sources[2][lane]
#define r results[0][lane]
#define s results[1][lane]
#define t results[2][lane]
#define at (wave->located[lane] ? wave->located[lane] + op->offset : 0)
    switch (op->opcode) {
        // OPCODES
    }
}

// Runs one wave from the offset `*place` until it ends or has to stop. Returns its instructions.
static i64 run_wave(Wave *wave, const MicroOp *ops, const i32 *first_ops, i64 code_size,
                    int wave_lanes, i64 limit, i64 *place) {
    Lanes sources[3], results[3];
    i64 done = 0;
    for (; done <= limit && *place >= 0 && *place < code_size; done++) {
        if ((u64)wave->scalars[EXEC] >> wave_lanes) break;  // it woke lanes that are not stored
        for (const MicroOp *op = ops + first_ops[*place / 4];; op++) {
            int lanes = op->is_scalar ? 1 : wave_lanes;
            u32 enabled = op->is_scalar ? 1 : wave->scalars[EXEC];
            for (int i = 0; i < op->source_count; i++) {
                fetch(wave, op->sources[i], lanes, sources[i]);
            }
            switch (op->opcode) {
            case STOP:
                return done;
            case END:
                *place = ENDED;
                return done;
            case JUMP_IF_ZERO:
            case JUMP_UNLESS_ZERO:
                if ((sources[0][0].u == 0) != (op->opcode == JUMP_IF_ZERO)) break;
                if (*place + op->advance + op->offset < 0) return done;
                *place += op->offset;
                break;
            case LOCATE_GLOBAL:
            case LOCATE_LDS:
                if (!locate(wave, op, lanes, enabled, sources)) return done;
                break;
            default:
                compute(wave, op, lanes, enabled, sources, results);
            }
            for (int i = 0; i < op->result_count; i++) {
                put(wave, op->results[i], lanes, enabled, results[i]);
            }
            *place += op->advance;
            if (op->advance) break;
        }
    }
    return done;
}

// Runs each wave whose place is not ENDED. Returns the most instructions that one of them ran, and
// gives up at the first that runs more than `limit`.
i64 run(const MicroOp *ops, const i32 *first_ops, i64 code_size, i64 limit,
        i64 count, i64 lanes, i64 *places, u32 *scalars, u32 *vectors, i64 vector_count,
        const Region *buffers, i64 buffer_count, const Region *lds) {
    i64 longest = 0;
    for (i64 i = 0; i < count && longest <= limit; i++) {
        u32 *own = vectors + i * vector_count * WAVE_SIZE;
        Wave wave = {scalars + i * SCALARS, (u32 (*)[WAVE_SIZE])own, buffers, buffer_count, lds[i]};
        i64 done = run_wave(&wave, ops, first_ops, code_size, lanes, limit, places + i);
        longest = greatest(longest, done);
    }
    return longest;
}
