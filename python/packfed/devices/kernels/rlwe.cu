// The encrypted product, on polynomials laid out as [polynomial][prime][degree].
//
// A thread never reads what another of its launch writes, so there are no barriers and no shared
// memory. Every argument is 64 bits wide, and every residue read or written is in [0, q).

typedef unsigned long long u64;

#define KERNEL extern "C" __global__ void
#define THREAD(name) \
    const u64 name = (u64)blockIdx.x * blockDim.x + threadIdx.x; \
    if (name >= threads) return

// A prime below 2^50. R is 2^64, P is the special prime, and a "factor" is a residue times R.
struct Prime {
    u64 q;
    u64 inverse;          // 1/q mod R
    u64 r_factor;         // R, as a factor
    u64 degree_inverse;   // 1/N, as a factor
    u64 special;          // P, as a factor
    u64 special_inverse;  // 1/P, as a factor

    __device__ u64 add(u64 x, u64 y) const { return x + y >= q ? x + y - q : x + y; }
    __device__ u64 sub(u64 x, u64 y) const { return x < y ? x + q - y : x - y; }

    // (high R + low) / R, for high < q. The low words of it and of m q cancel exactly.
    __device__ u64 reduce(u64 high, u64 low) const {
        return sub(high, __umul64hi(low * inverse, q));
    }
    // For any 64-bit x: the product is below R q.
    __device__ u64 times(u64 x, u64 factor) const {
        return reduce(__umul64hi(x, factor), x * factor);
    }
    __device__ u64 residue(u64 x) const { return times(reduce(0, x), r_factor); }

    // Of the integer nearest to zero that is x modulo `source`.
    __device__ u64 centred(u64 x, u64 source) const {
        return x > source / 2 ? sub(0, residue(source - x)) : residue(x);
    }
};

// A sum of products. Each is below 2^100, so 2^28 of them fit.
struct Wide {
    u64 low = 0, high = 0;

    __device__ void add(u64 x, u64 y) {
        const u64 product = x * y;
        low += product;
        high += __umul64hi(x, y) + (low < product);
    }
    __device__ u64 value(const Prime& p) const {
        return p.times(p.reduce(p.residue(high), low), p.r_factor);
    }
};

// BITS stages of the transform, from stage `first`, on 2^BITS values held in registers. `roots`
// has the powers of the root in bit-reversed order, as factors.
template <int BITS, bool FORWARD>
__device__ void stages(u64* out, const u64* in, const Prime& p, const u64* roots, u64 degree,
                       u64 first, u64 place) {
    const u64 stride = degree >> (first + BITS), group = place / stride;
    const u64 start = (group * stride << BITS) + place % stride;
    u64 x[1 << BITS];
#pragma unroll
    for (int k = 0; k < 1 << BITS; k++) x[k] = in[start + k * stride];
#pragma unroll
    for (int step = 0; step < BITS; step++) {
        const int stage = FORWARD ? step : BITS - 1 - step, half = 1 << (BITS - 1 - stage);
#pragma unroll
        for (int k = 0; k < 1 << BITS; k++) {
            if (k & half) continue;
            const u64 root = roots[(((1ull << first) + group) << stage) + (k >> (BITS - stage))];
            const u64 a = x[k], b = FORWARD ? p.times(x[k + half], root) : x[k + half];
            x[k] = p.add(a, b);
            x[k + half] = FORWARD ? p.sub(a, b) : p.times(p.sub(a, b), root);
        }
    }
#pragma unroll
    for (int k = 0; k < 1 << BITS; k++)
        out[start + k * stride] = FORWARD || first ? x[k] : p.times(x[k], p.degree_inverse);
}

template <bool FORWARD>
__device__ void transform(u64 thread, u64* out, const u64* in, const Prime* ring, const u64* roots,
                          u64 degree, u64 primes, u64 first, u64 bits) {
    const u64 row = thread / (degree >> bits), place = thread % (degree >> bits);
    const Prime p = ring[row % primes];
    out += row * degree, in += row * degree, roots += row % primes * degree;
    if (bits == 4) stages<4, FORWARD>(out, in, p, roots, degree, first, place);
    if (bits == 3) stages<3, FORWARD>(out, in, p, roots, degree, first, place);
}

KERNEL forward(u64 threads, const Prime* ring, u64 degree, u64* out, const u64* in,
               const u64* roots, u64 primes, u64 first, u64 bits) {
    THREAD(thread);
    transform<true>(thread, out, in, ring, roots, degree, primes, first, bits);
}

KERNEL backward(u64 threads, const Prime* ring, u64 degree, u64* out, const u64* in,
                const u64* roots, u64 primes, u64 first, u64 bits) {
    THREAD(thread);
    transform<false>(thread, out, in, ring, roots, degree, primes, first, bits);
}

// sums[offset + s] += the sum over t of matrix[s][t] inputs[t]. A thread makes one residue of four
// sums, so that the inputs are read a quarter as often as the matrix.
KERNEL multiply_add(u64 threads, const Prime* ring, u64 degree, u64* sums_b, u64* sums_a,
                    const u64* matrix, const u64* b, const u64* a, u64 primes, u64 offset,
                    u64 sums, u64 terms) {
    THREAD(thread);
    const u64 size = primes * degree, place = thread % size, first = thread / size * 4;
    Wide of_b[4], of_a[4];
    for (u64 term = 0; term < terms; term++) {
        const u64 x = b[term * size + place], y = a[term * size + place];
#pragma unroll
        for (int k = 0; k < 4; k++) {
            if (first + k >= sums) continue;
            const u64 entry = matrix[((first + k) * terms + term) * size + place];
            of_b[k].add(entry, x), of_a[k].add(entry, y);
        }
    }
    const Prime p = ring[place / degree];
#pragma unroll
    for (int k = 0; k < 4; k++) {
        if (first + k >= sums) continue;
        const u64 at = (offset + first + k) * size + place;
        sums_b[at] = p.add(sums_b[at], of_b[k].value(p));
        sums_a[at] = p.add(sums_a[at], of_a[k].value(p));
    }
}

// From the base ring to the full one, times P.
KERNEL raise_by_special(u64 threads, const Prime* ring, u64 degree, u64* out, const u64* in,
                        u64 full) {
    THREAD(thread);
    const u64 row = thread / degree, prime = row % full;
    const Prime p = ring[prime];
    const u64 from = (row / full * (full - 1) + prime) * degree + thread % degree;
    out[thread] = prime + 1 == full ? 0 : p.times(in[from], p.special);
}

// A polynomial of the full ring for each digit of each of `in`: its centred coefficients modulo
// one base prime, after dividing by P if `in` is in the full ring too.
KERNEL decompose(u64 threads, const Prime* ring, u64 degree, u64* out, const u64* in, u64 primes,
                 u64 full) {
    THREAD(thread);
    const u64 digits = full - 1, row = thread / degree, digit = row % digits;
    const u64 place = thread % degree, first = row / digits * primes * degree + place;
    const Prime own = ring[digit];
    u64 x = in[first + digit * degree];
    if (primes == full) {
        const u64 excess = own.centred(in[first + digits * degree], ring[digits].q);
        x = own.times(own.sub(x, excess), own.special_inverse);
    }
    for (u64 prime = 0; prime < full; prime++)
        out[(row * full + prime) * degree + place] = ring[prime].centred(x, own.q);
}

// out[c][k] += the image of ciphertext c under key k. A key is its automorphism's sources, then
// [digit][b, a] polynomials; a null one is the identity.
KERNEL add_images(u64 threads, const Prime* ring, u64 degree, u64* out_b, u64* out_a, const u64* b,
                  const u64* a, const u64* digits, const u64* const* keys, u64 count, u64 primes,
                  u64 full) {
    THREAD(thread);
    const u64 place = thread % degree, prime = thread / degree % full, size = full * degree;
    const u64 ciphertext = thread / size / count;
    const u64* key = keys[thread / size % count];
    const Prime p = ring[prime];
    const u64 source = key ? key[place] : place;
    Wide of_b, of_a;
    for (u64 digit = 0; key && digit + 1 < full; digit++) {
        const u64 x = digits[(ciphertext * (full - 1) + digit) * size + prime * degree + source];
        const u64* sample = key + degree + 2 * digit * size + prime * degree + place;
        of_b.add(x, sample[0]), of_a.add(x, sample[size]);
    }
    u64 new_b = of_b.value(p), new_a = of_a.value(p);
    if (prime < primes) {
        const u64 at = (ciphertext * primes + prime) * degree + source;
        new_b = p.add(new_b, primes == full ? b[at] : p.times(b[at], p.special));
        if (!key) new_a = p.times(a[at], p.special);
    }
    out_b[thread] = p.add(out_b[thread], new_b);
    out_a[thread] = p.add(out_a[thread], new_a);
}

// sums[i], differences[i] = nodes[2i] +- shift nodes[2i + 1]. A last node with no pair is doubled.
KERNEL butterfly(u64 threads, const Prime* ring, u64 degree, u64* sums, u64* differences,
                 const u64* nodes, const u64* shift, u64 count, u64 full) {
    THREAD(thread);
    const u64 size = full * degree, pair = thread / size, place = thread % size;
    const Prime p = ring[place / degree];
    const u64 left = nodes[2 * pair * size + place];
    if (2 * pair + 1 == count) {
        sums[thread] = p.add(left, left);
        return;
    }
    const u64 factor = p.times(shift[place], p.r_factor);
    const u64 right = p.times(nodes[(2 * pair + 1) * size + place], factor);
    sums[thread] = p.add(left, right);
    differences[thread] = p.sub(left, right);
}
