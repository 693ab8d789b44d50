//! The only code that depends on the processor: products and table scans across lanes.
//!
//! Operands are words laid out as digit, limb, lane, aligned to 64 bytes.

mod montgomery;
pub(crate) mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::RangeInclusive;
use zeroize::Zeroizing;

/// The most bits of an exponent that one table scan covers.
pub(crate) const MAX_WINDOW: usize = 6;
/// R ≥ 2^SPARE_BITS·m, which lets products skip their final subtraction.
const SPARE_BITS: usize = 10;

/// An odd m in a kernel's limbs. It may be a secret prime.
pub(crate) struct Modulus {
    pub radix: usize,
    pub limbs: Zeroizing<Vec<u64>>,
    /// (1 − R) mod m.
    pub offset: Zeroizing<Vec<u64>>,
    /// −1/m mod 2^radix.
    pub negated_inverse: Zeroizing<u64>,
}

type Product = fn(&Modulus, &[u64], &[u64], &mut [u64]);
type Scan = fn(&[u64], &[u64], &mut [u64]);

/// One instruction set's routines.
pub(crate) struct Kernel {
    pub lanes: usize,
    /// A shared table has a multiple of this many entries.
    pub span: usize,
    tile: usize,
    radices: RangeInclusive<usize>,
    sum_bits: usize,
    pub multiply: Product,
    pub square: Product,
    pub choose_own: Scan,
    pub choose_shared: Scan,
}

impl Kernel {
    /// The routines on the instructions that `chosen` uses.
    pub fn of(chosen: packfed_ring::Kernel) -> &'static Self {
        let found = match chosen.name() {
            #[cfg(target_arch = "x86_64")]
            "ifma" => x86::ifma(),
            #[cfg(target_arch = "x86_64")]
            "avx512" => x86::avx512(),
            #[cfg(target_arch = "x86_64")]
            "avx2" => x86::avx2(),
            _ => None,
        };
        found.unwrap_or(&portable::PORTABLE)
    }

    /// The radix and the number of limbs for a modulus of `bits`.
    ///
    /// A column takes 3·limbs products. Two more limbs and the carry are less than one product.
    pub fn shape(&self, bits: usize) -> (usize, usize) {
        let limbs = |radix| {
            (bits + SPARE_BITS)
                .div_ceil(radix)
                .next_multiple_of(self.tile)
        };
        let fits = |&radix: &usize| 3 * limbs(radix) < 1 << (self.sum_bits - 2 * radix);
        let radix = self.radices.clone().rfind(fits);
        let radix = radix.expect("the smallest radix suits every key size");
        (radix, limbs(radix))
    }
}
