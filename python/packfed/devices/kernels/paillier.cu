// Montgomery arithmetic modulo an odd number of LIMBS 32-bit limbs, with one thread a result.
//
// Exponents and the modulus may be secret: no branch or address depends on them. A thread never
// reads what another of its launch writes. Every argument is 64 bits wide.

typedef unsigned long long u64;
typedef unsigned int u32;

#define KERNEL extern "C" __global__ void
#define THREAD(name) \
    const u64 name = (u64)blockIdx.x * blockDim.x + threadIdx.x; \
    if (name >= threads) return

struct Number {
    u32 limbs[LIMBS];
};

// R is 2^(32 LIMBS).
struct Modulus {
    Number m;
    Number radix_powers[3];  // 1, R and R^2, modulo m
    u32 negated_inverse;     // -1/m mod 2^32
};

// x = x y / R, for operands below m, which may be the same one. After each limb of y, the
// running value is below 2m.
__device__ __noinline__ void multiply(Number& x, const Number& y, const Modulus& modulus) {
    const u32* m = modulus.m.limbs;
    u32 t[LIMBS] = {}, top = 0;
#pragma unroll 1
    for (int i = 0; i < LIMBS; i++) {
        const u32 limb = y.limbs[i];
        u64 product = (u64)x.limbs[0] * limb + t[0];
        const u32 quotient = (u32)product * modulus.negated_inverse;
        u64 reduced = (u64)m[0] * quotient + (u32)product;
#pragma unroll
        for (int j = 1; j < LIMBS; j++) {
            product = (u64)x.limbs[j] * limb + t[j] + (product >> 32);
            reduced = (u64)m[j] * quotient + (u32)product + (reduced >> 32);
            t[j - 1] = (u32)reduced;
        }
        const u64 carries = top + (product >> 32) + (reduced >> 32);
        t[LIMBS - 1] = (u32)carries, top = (u32)(carries >> 32);
    }
    u64 borrow = 0;
#pragma unroll
    for (int j = 0; j < LIMBS; j++) {
        const u64 difference = (u64)t[j] - m[j] - borrow;
        x.limbs[j] = (u32)difference, borrow = difference >> 63;
    }
    const u32 keep = top - (u32)borrow;  // all ones if t was below m, else zero
#pragma unroll
    for (int j = 0; j < LIMBS; j++) x.limbs[j] ^= (x.limbs[j] ^ t[j]) & keep;
}

// Into Montgomery's form with `power` 2, and out of it with 0.
KERNEL convert(u64 threads, const Modulus* modulus, Number* values, u64 power) {
    THREAD(thread);
    Number x = values[thread];
    multiply(x, modulus->radix_powers[power], *modulus);
    values[thread] = x;
}

// Each base's powers 0 to 2^window - 1.
KERNEL tabulate(u64 threads, const Modulus* modulus, Number* tables, const Number* bases,
                u64 window) {
    THREAD(thread);
    Number x = modulus->radix_powers[1];
    tables[thread << window] = x;
    for (u64 entry = 1; entry < 1ull << window; entry++) {
        multiply(x, bases[thread], *modulus);
        tables[(thread << window) + entry] = x;
    }
}

// Straus's method. out[part][row] is the product, over that part's `terms` columns, of a column's
// base to the row's exponent for it. An exponent is `windows` digits of a byte each. With a step of
// zero, all rows share their tables, or their digits.
KERNEL powers(u64 threads, const Modulus* modulus, Number* out, const Number* tables,
              const unsigned char* digits, u64 window, u64 windows, u64 rows, u64 columns,
              u64 terms, u64 table_step, u64 digit_step) {
    THREAD(thread);
    const u64 row = thread % rows, first = thread / rows * terms;
    const u64 end = first + terms < columns ? first + terms : columns;
    Number x = modulus->radix_powers[1];
    for (u64 w = windows; w--;) {
        for (u64 bit = 0; w + 1 < windows && bit < window; bit++) multiply(x, x, *modulus);
        for (u64 column = first; column < end; column++) {
            const u32 digit = digits[row * digit_step + column * windows + w];
            const Number* table = tables + ((row * table_step + column) << window);
            Number chosen = {};
            for (u32 entry = 0; entry < 1u << window; entry++) {
                u32 mask = 0 - (((entry ^ digit) - 1) >> 31);
                asm volatile("" : "+r"(mask));  // or the scan may become one indexed read
#pragma unroll 8
                for (int j = 0; j < LIMBS; j++) chosen.limbs[j] |= table[entry].limbs[j] & mask;
            }
            multiply(x, chosen, *modulus);
        }
    }
    out[thread] = x;
}

// The product of the values that each run of `sources` names.
KERNEL products(u64 threads, const Modulus* modulus, Number* out, const Number* values,
                const u64* sources, const u64* starts) {
    THREAD(thread);
    Number x = modulus->radix_powers[1];
    for (u64 i = starts[thread]; i < starts[thread + 1]; i++)
        multiply(x, values[sources[i]], *modulus);
    out[thread] = x;
}
