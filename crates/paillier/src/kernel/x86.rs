//! The x86 lanes: 52-bit limbs with IFMA, and 27- or 28-bit limbs with AVX2 or AVX-512F alone.
#![allow(unsafe_code)]

use super::Kernel;
use super::montgomery::{self, Lanes};
use std::arch::x86_64::*;

/// Implements methods of `Lanes` whose bodies are intrinsics on registers.
macro_rules! on_registers {
    ($(fn $name:ident($lanes:ident $(, $argument:ident: $kind:ty)*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name($lanes $(, $argument: $kind)*) -> $result {
            // SAFETY: the lanes are only made by `kernel!`, once their features are detected, and
            // these intrinsics touch no memory.
            unsafe { $body }
        }
    )*};
}

macro_rules! views {
    ($vector:ty) => {
        type Limb = $vector;
        type Sum = $vector;

        #[inline(always)]
        fn view(words: &[u64]) -> &[$vector] {
            // SAFETY: every bit pattern is a valid vector, and `align_to` sees to alignment.
            let (head, vectors, _) = unsafe { words.align_to() };
            assert!(head.is_empty());
            vectors
        }
        #[inline(always)]
        fn view_mut(words: &mut [u64]) -> &mut [$vector] {
            // SAFETY: as in `view`; every vector is also valid as words.
            let (head, vectors, _) = unsafe { words.align_to_mut() };
            assert!(head.is_empty());
            vectors
        }
        #[inline(always)]
        fn widen(self, limb: $vector) -> $vector {
            limb
        }
    };
}

#[derive(Clone, Copy)]
struct Avx2 {
    radix: usize,
}

impl Lanes for Avx2 {
    const SPAN: usize = 4;
    views!(__m256i);
    on_registers! {
        fn splat(self, word: u64) -> __m256i { _mm256_set1_epi64x(word as i64) }
        fn add(self, a: __m256i, b: __m256i) -> __m256i { _mm256_add_epi64(a, b) }
        fn mul_low(self, sum: __m256i, a: __m256i, b: __m256i) -> __m256i {
            _mm256_add_epi64(sum, _mm256_mul_epu32(a, b))
        }
        fn quotient(self, sum: __m256i, factor: __m256i) -> __m256i {
            self.split(_mm256_mul_epu32(sum, factor)).0
        }
        fn split(self, sum: __m256i) -> (__m256i, __m256i) {
            let low = self.and(sum, self.splat((1 << self.radix) - 1));
            (low, _mm256_srlv_epi64(sum, self.splat(self.radix as u64)))
        }
        fn xor(self, a: __m256i, b: __m256i) -> __m256i { _mm256_xor_si256(a, b) }
        fn and(self, a: __m256i, b: __m256i) -> __m256i { _mm256_and_si256(a, b) }
        fn equal(self, a: __m256i, b: __m256i) -> __m256i { _mm256_cmpeq_epi64(a, b) }
    }

    #[inline(always)]
    fn permute(self, entries: &[u64], digit: __m256i) -> __m256i {
        // SAFETY: `self` proves AVX2, and the load reads the four words just sliced.
        unsafe {
            // Limbs fit 32 bits: each lane takes half 2·digit, and half 1, which is zero.
            let halves = self.xor(self.add(digit, digit), self.splat(1 << 32));
            _mm256_permutevar8x32_epi32(_mm256_loadu_si256(entries[..4].as_ptr().cast()), halves)
        }
    }
}

#[derive(Clone, Copy)]
struct Avx512<const IFMA: bool> {
    radix: usize,
}

impl<const IFMA: bool> Lanes for Avx512<IFMA> {
    const SPAN: usize = 16;
    views!(__m512i);
    on_registers! {
        fn splat(self, word: u64) -> __m512i { _mm512_set1_epi64(word as i64) }
        fn add(self, a: __m512i, b: __m512i) -> __m512i { _mm512_add_epi64(a, b) }
        fn mul_low(self, sum: __m512i, a: __m512i, b: __m512i) -> __m512i {
            if IFMA { _mm512_madd52lo_epu64(sum, a, b) } else { self.add(sum, _mm512_mul_epu32(a, b)) }
        }
        fn mul_high(self, sum: __m512i, a: __m512i, b: __m512i) -> __m512i {
            if IFMA { _mm512_madd52hi_epu64(sum, a, b) } else { sum }
        }
        fn quotient(self, sum: __m512i, factor: __m512i) -> __m512i {
            let product = self.mul_low(_mm512_setzero_si512(), sum, factor);
            if IFMA { product } else { self.split(product).0 }
        }
        fn split(self, sum: __m512i) -> (__m512i, __m512i) {
            let radix = if IFMA { 52 } else { self.radix as u64 };
            (self.and(sum, self.splat((1 << radix) - 1)), _mm512_srlv_epi64(sum, self.splat(radix)))
        }
        fn xor(self, a: __m512i, b: __m512i) -> __m512i { _mm512_xor_si512(a, b) }
        fn and(self, a: __m512i, b: __m512i) -> __m512i { _mm512_and_si512(a, b) }
        fn equal(self, a: __m512i, b: __m512i) -> __m512i {
            // Opaque, so that the optimiser cannot turn the scan into masked loads, which may skip
            // the cache lines of entries that no lane chose.
            std::hint::black_box(_mm512_maskz_set1_epi64(_mm512_cmpeq_epi64_mask(a, b), -1))
        }
    }

    #[inline(always)]
    fn permute(self, entries: &[u64], digit: __m512i) -> __m512i {
        let (low, high) = (entries[..8].as_ptr().cast(), entries[8..16].as_ptr().cast());
        // SAFETY: `self` proves AVX-512F, and each load reads eight words just sliced.
        unsafe {
            _mm512_permutex2var_epi64(_mm512_loadu_si512(low), digit, _mm512_loadu_si512(high))
        }
    }
}

/// A function that returns the kernel on these lanes, if the processor has the features.
macro_rules! kernel {
    ($name:ident, $lanes:ty, [$($feature:tt),+], tile $tile:expr, radices $radices:expr, sums $sums:expr) => {
        pub(super) fn $name() -> Option<&'static Kernel> {
            type Chosen = $lanes;
            $(#[target_feature(enable = $feature)])+
            fn multiply<const SQUARE: bool>(m: &super::Modulus, x: &[u64], y: &[u64], out: &mut [u64]) {
                montgomery::multiply::<_, $tile, SQUARE>(Chosen { radix: m.radix }, m, x, y, out);
            }
            $(#[target_feature(enable = $feature)])+
            fn choose<const SHARED: bool>(table: &[u64], digits: &[u64], out: &mut [u64]) {
                let lanes = Chosen { radix: 0 };
                if SHARED {
                    montgomery::choose_shared(lanes, table, digits, out);
                } else {
                    montgomery::choose_own(lanes, table, digits, out);
                }
            }
            static KERNEL: Kernel = Kernel {
                lanes: size_of::<<Chosen as Lanes>::Limb>() / 8,
                span: Chosen::SPAN,
                tile: $tile,
                radices: $radices,
                sum_bits: $sums,
                // SAFETY: `KERNEL` leaves this function only when every feature is detected.
                multiply: |m, x, y, out| unsafe { multiply::<false>(m, x, y, out) },
                // SAFETY: as above.
                square: |m, x, y, out| unsafe { multiply::<true>(m, x, y, out) },
                // SAFETY: as above.
                choose_own: |table, digits, out| unsafe { choose::<false>(table, digits, out) },
                // SAFETY: as above.
                choose_shared: |table, digits, out| unsafe { choose::<true>(table, digits, out) },
            };
            ($(is_x86_feature_detected!($feature))&&+).then_some(&KERNEL)
        }
    };
}

kernel!(avx2, Avx2, ["avx2"], tile 3, radices 27..=28, sums 64);
kernel!(avx512, Avx512<false>, ["avx512f"], tile 3, radices 27..=28, sums 64);
// Products come in 52-bit halves, so a 64-bit column holds 2^11 of them: 104 + 11 bits' worth.
kernel!(ifma, Avx512<true>, ["avx512f", "avx512ifma"], tile 5, radices 52..=52, sums 115);
