//! The x86 registers: the crate's only unsafe code.
//!
//! An intrinsic is sound wherever the processor has it. Each type here has a private field, and is
//! made only by its `detect`, so holding one proves that.
#![allow(unsafe_code)]

use super::float::{Floats, Fma};
use super::integer::{Integers, LOW_BITS, Shoup};
use super::lanes::{Registers, Task};
use std::arch::x86_64::*;

/// Declares a proof of `features`, whose `run` compiles a task with them.
macro_rules! instruction_set {
    ($name:ident, $arithmetic:ident, $($feature:tt),+) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct $name(());

        impl $name {
            pub fn detect() -> Option<Self> {
                ($(is_x86_feature_detected!($feature))&&+).then_some(Self(()))
            }

            pub fn run<T: Task>(self, task: T) -> T::Output {
                $(#[target_feature(enable = $feature)])+
                fn enabled<T: Task>(registers: $name, task: T) -> T::Output {
                    task.run::<$arithmetic<$name>>(registers)
                }
                // SAFETY: `self` proves the features.
                unsafe { enabled(self, task) }
            }
        }
    };
}

instruction_set!(Avx2, Fma, "avx2", "fma", "bmi2", "popcnt");
instruction_set!(
    Avx512, Fma, "avx512f", "avx512dq", "avx512bw", "avx512vl", "bmi2", "popcnt"
);
instruction_set!(
    Ifma,
    Shoup,
    "avx512ifma",
    "avx512dq",
    "avx512bw",
    "avx512vl",
    "avx512vpopcntdq",
    "bmi2",
    "popcnt"
);

/// Methods from registers to a register.
macro_rules! methods {
    ($($name:ident($($argument:ident),+) = $body:expr;)+) => {$(
        #[inline(always)]
        fn $name(self, $($argument: Self::Vector),+) -> Self::Vector {
            // SAFETY: `self` proves the features, and no memory is touched.
            unsafe { $body }
        }
    )+};
}

/// Loads, stores and broadcasts, for a register of `$width` lanes.
macro_rules! memory {
    ($vector:ty, $width:literal) => {
        const WIDTH: usize = $width;
        type Vector = $vector;

        #[inline(always)]
        fn load(self, words: &[u64]) -> $vector {
            bytemuck::pod_read_unaligned(bytemuck::cast_slice(&words[..$width]))
        }

        #[inline(always)]
        fn store(self, x: $vector, words: &mut [u64]) {
            let words = &mut words[..$width];
            // SAFETY: the slice has the register's size, and the write needs no alignment.
            unsafe { words.as_mut_ptr().cast::<$vector>().write_unaligned(x) }
        }

        #[inline(always)]
        fn prefetch<T>(self, items: &[T], ahead: usize) {
            // SAFETY: a prefetch reads nothing and cannot fault, whatever the address.
            unsafe { _mm_prefetch::<_MM_HINT_T1>(items.as_ptr().wrapping_add(ahead).cast()) }
        }

        #[inline(always)]
        fn splat(self, word: u64) -> $vector {
            bytemuck::cast([word; $width])
        }
    };
}

/// The two shuffles that spread integers of `bytes` each over a register of `N` bytes. The first
/// brings each 128-bit lane the four 32-bit words that hold its two integers, and the second picks
/// their bytes, and zeros.
const fn spreading<const N: usize>(bytes: usize) -> [[u8; N]; 2] {
    let (mut words, mut picks, mut i) = ([0; N], [0x80; N], 0);
    while i < N {
        let start = i / 16 * 2 * bytes;
        if i % 4 == 0 {
            words[i] = (start / 4 + i % 16 / 4) as u8;
        }
        if i % 8 < bytes {
            picks[i] = (start % 4 + i % 16 / 8 * bytes + i % 8) as u8;
        }
        i += 1;
    }
    [words, picks]
}

impl Registers for Avx2 {
    memory!(__m256d, 4);

    #[inline(always)]
    fn load_packed<const BYTES: usize>(self, bytes: &[u8]) -> __m256d {
        let [words, picks] = bytemuck::cast(const { spreading::<32>(BYTES) });
        let x = bytemuck::pod_read_unaligned(&bytes[..32]);
        // SAFETY: `self` proves the features, and no memory is touched.
        bytemuck::cast(unsafe { _mm256_shuffle_epi8(_mm256_permutevar8x32_epi32(x, words), picks) })
    }

    #[inline(always)]
    fn shuffle(self, x: __m256d, indices: &[u16]) -> __m256d {
        let indices = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&indices[..4]));
        // SAFETY: `self` proves the features, and no memory is touched.
        unsafe {
            // Lane `i` is the 32-bit lanes `2i` and `2i + 1`.
            let twice = _mm256_slli_epi64::<1>(_mm256_cvtepu16_epi64(_mm_cvtsi64_si128(indices)));
            let halves = _mm256_or_si256(
                _mm256_shuffle_epi32::<0xa0>(twice),
                _mm256_set1_epi64x(1 << 32),
            );
            _mm256_castps_pd(_mm256_permutevar8x32_ps(_mm256_castpd_ps(x), halves))
        }
    }

    #[inline(always)]
    fn transpose(self, mut x: [__m256d; 8]) -> [__m256d; 8] {
        for at in [0, 4] {
            // SAFETY: `self` proves the features, and no memory is touched.
            unsafe {
                let even = [
                    _mm256_unpacklo_pd(x[at], x[at + 1]),
                    _mm256_unpacklo_pd(x[at + 2], x[at + 3]),
                ];
                let odd = [
                    _mm256_unpackhi_pd(x[at], x[at + 1]),
                    _mm256_unpackhi_pd(x[at + 2], x[at + 3]),
                ];
                x[at] = _mm256_permute2f128_pd::<0x20>(even[0], even[1]);
                x[at + 1] = _mm256_permute2f128_pd::<0x20>(odd[0], odd[1]);
                x[at + 2] = _mm256_permute2f128_pd::<0x31>(even[0], even[1]);
                x[at + 3] = _mm256_permute2f128_pd::<0x31>(odd[0], odd[1]);
            }
        }
        x
    }
}

impl Floats for Avx2 {
    methods! {
        add(x, y) = _mm256_add_pd(x, y);
        sub(x, y) = _mm256_sub_pd(x, y);
        mul(x, y) = _mm256_mul_pd(x, y);
        xor(x, y) = _mm256_xor_pd(x, y);
        mul_add(x, y, z) = _mm256_fmadd_pd(x, y, z);
        mul_sub(x, y, z) = _mm256_fmsub_pd(x, y, z);
        neg_mul_add(x, y, z) = _mm256_fnmadd_pd(x, y, z);
        add_if_negative(x, y) = _mm256_add_pd(x, _mm256_and_pd(y, _mm256_cmp_pd::<_CMP_LT_OQ>(x, _mm256_setzero_pd())));
    }
}

/// The registers of both AVX-512 kernels.
macro_rules! wide_registers {
    ($name:ident, $vector:ty) => {
        impl Registers for $name {
            memory!($vector, 8);

            #[inline(always)]
            fn load_packed<const BYTES: usize>(self, bytes: &[u8]) -> $vector {
                let [words, picks] = bytemuck::cast(const { spreading::<64>(BYTES) });
                let x = bytemuck::pod_read_unaligned(&bytes[..64]);
                // SAFETY: `self` proves the features, and no memory is touched.
                bytemuck::cast(unsafe {
                    _mm512_shuffle_epi8(_mm512_permutexvar_epi32(words, x), picks)
                })
            }

            #[inline(always)]
            fn shuffle(self, x: $vector, indices: &[u16]) -> $vector {
                let indices = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&indices[..8]));
                // SAFETY: `self` proves the features, and no memory is touched.
                bytemuck::cast(unsafe {
                    _mm512_permutexvar_pd(_mm512_cvtepu16_epi64(indices), bytemuck::cast(x))
                })
            }

            /// Exchanges lanes, then pairs of lanes, then pairs of pairs.
            #[inline(always)]
            fn transpose(self, rows: [$vector; 8]) -> [$vector; 8] {
                let mut x: [__m512d; 8] = bytemuck::cast(rows);
                // SAFETY: `self` proves the features, and no memory is touched.
                unsafe {
                    for (i, j) in [(0, 1), (2, 3), (4, 5), (6, 7)] {
                        let even = _mm512_unpacklo_pd(x[i], x[j]);
                        (x[i], x[j]) = (even, _mm512_unpackhi_pd(x[i], x[j]));
                    }
                    for (i, j) in [
                        (0, 2),
                        (1, 3),
                        (4, 6),
                        (5, 7),
                        (0, 4),
                        (1, 5),
                        (2, 6),
                        (3, 7),
                    ] {
                        let even = _mm512_shuffle_f64x2::<0x88>(x[i], x[j]);
                        (x[i], x[j]) = (even, _mm512_shuffle_f64x2::<0xdd>(x[i], x[j]));
                    }
                }
                bytemuck::cast(x)
            }
        }
    };
}

wide_registers!(Avx512, __m512d);
wide_registers!(Ifma, __m512i);

impl Floats for Avx512 {
    methods! {
        add(x, y) = _mm512_add_pd(x, y);
        sub(x, y) = _mm512_sub_pd(x, y);
        mul(x, y) = _mm512_mul_pd(x, y);
        xor(x, y) = _mm512_xor_pd(x, y);
        mul_add(x, y, z) = _mm512_fmadd_pd(x, y, z);
        mul_sub(x, y, z) = _mm512_fmsub_pd(x, y, z);
        neg_mul_add(x, y, z) = _mm512_fnmadd_pd(x, y, z);
        add_if_negative(x, y) = _mm512_mask_add_pd(x, _mm512_cmplt_pd_mask(x, _mm512_setzero_pd()), x, y);
    }
}

impl Integers for Ifma {
    methods! {
        add(x, y) = _mm512_add_epi64(x, y);
        sub(x, y) = _mm512_sub_epi64(x, y);
        min(x, y) = _mm512_min_epu64(x, y);
        low(x) = _mm512_and_si512(x, _mm512_set1_epi64(LOW_BITS as i64));
        high(x) = _mm512_srli_epi64::<52>(x);
        add_low_product(sum, x, y) = _mm512_madd52lo_epu64(sum, x, y);
        add_high_product(sum, x, y) = _mm512_madd52hi_epu64(sum, x, y);
    }
}
