//! One prime modulus, its scalar arithmetic, and the search for primes.

use crate::Kernel;

/// Every modulus is below `2^MAX_BITS`.
pub const MAX_BITS: u32 = 50;

/// An odd prime below 2^50, with the kernel that computes on slices of its residues.
///
/// The scalar methods divide, so they are for constants and public values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Modulus {
    value: u64,
    pub(crate) kernel: Kernel,
}

impl Modulus {
    /// The modulus `value`, on this processor's best kernel.
    pub fn new(value: u64) -> Self {
        Self::with_kernel(value, Kernel::best())
    }

    /// The modulus `value`, on `kernel`.
    pub fn with_kernel(value: u64, kernel: Kernel) -> Self {
        assert!(value > 2 && value % 2 == 1 && value >> MAX_BITS == 0);
        Self { value, kernel }
    }

    /// The prime.
    #[inline(always)]
    pub fn value(self) -> u64 {
        self.value
    }

    /// The width of a residue.
    pub fn bits(self) -> u32 {
        self.value.ilog2() + 1
    }

    /// The residue of `x`.
    pub fn residue(self, x: i128) -> u64 {
        x.rem_euclid(self.value.into()) as u64
    }

    /// `-x`.
    pub fn neg(self, x: u64) -> u64 {
        self.residue(-i128::from(x))
    }

    /// `x * y`.
    pub fn mul(self, x: u64, y: u64) -> u64 {
        mul(x, y, self.value)
    }

    /// The product of `factors`.
    pub fn product(self, factors: impl IntoIterator<Item = u64>) -> u64 {
        factors.into_iter().fold(1, |x, y| self.mul(x, y))
    }

    /// `base ^ exponent`.
    pub fn pow(self, base: u64, exponent: u64) -> u64 {
        pow(base, exponent, self.value)
    }

    /// `1 / x`.
    pub fn inverse(self, x: u64) -> u64 {
        assert!(!x.is_multiple_of(self.value), "zero has no inverse");
        self.pow(x, self.value - 2)
    }

    /// A root of unity of exactly `order`, a power of two; the same one on every machine.
    pub fn root_of_unity(self, order: u64) -> u64 {
        assert!(order.is_power_of_two() && (self.value - 1).is_multiple_of(order));
        (2..)
            .map(|base| self.pow(base, (self.value - 1) / order))
            .find(|&root| self.pow(root, order / 2) == self.value - 1)
            .expect("half of all residues are non-squares")
    }
}

fn mul(x: u64, y: u64, modulus: u64) -> u64 {
    (u128::from(x) * u128::from(y) % u128::from(modulus)) as u64
}

fn pow(base: u64, exponent: u64, modulus: u64) -> u64 {
    (0..u64::BITS - exponent.leading_zeros())
        .rev()
        .fold(1, |power, bit| {
            let square = mul(power, power, modulus);
            if exponent >> bit & 1 == 1 {
                mul(square, base, modulus)
            } else {
                square
            }
        })
}

/// Miller-Rabin for odd `n > 23`. These bases have no common liar below 3.8e18 (OEIS A014233).
fn is_prime(n: u64) -> bool {
    let twos = (n - 1).trailing_zeros();
    [2, 3, 5, 7, 11, 13, 17, 19, 23].into_iter().all(|base| {
        let first = pow(base, (n - 1) >> twos, n);
        let squares = std::iter::successors(Some(first), |&x| Some(mul(x, x, n)));
        first == 1 || squares.take(twos as usize).any(|x| x == n - 1)
    })
}

/// The primes of exactly `bits` bits that have an NTT of every degree to 16384, largest first.
pub fn ntt_primes(bits: u32) -> impl Iterator<Item = u64> {
    const ORDER_BITS: u32 = 15;
    assert!(bits > ORDER_BITS && bits <= MAX_BITS);
    let multiples = 1u64 << (bits - ORDER_BITS);
    let candidates = (multiples / 2..multiples)
        .rev()
        .map(|k| (k << ORDER_BITS) + 1);
    candidates.filter(|&n| is_prime(n))
}
