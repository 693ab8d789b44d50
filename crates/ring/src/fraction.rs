//! Fixed-point fractions modulo 1, which turn residues into a share of their modulus.

/// A number in `[0, 1)`, to 192 bits.
#[derive(Clone, Copy)]
pub struct Fraction {
    top: u128,
    bottom: u64,
}

impl Fraction {
    /// `numerator / denominator` modulo 1, for a denominator below 2^96.
    pub fn new(numerator: u128, denominator: u128) -> Self {
        assert!(denominator >> 96 == 0);
        let mut rest = numerator % denominator;
        let mut digits = |count| {
            (0..count).fold(0, |digits, _| {
                let digit = (rest << 32) / denominator;
                rest = (rest << 32) % denominator;
                digits << 32 | digit
            })
        };
        Self {
            top: digits(4),
            bottom: digits(2) as u64,
        }
    }

    /// `x` times this, modulo 1, in units of 2^-128. It falls short by less than two units.
    #[inline(always)]
    pub fn times(self, x: u64) -> u128 {
        let x = u128::from(x);
        x.wrapping_mul(self.top)
            .wrapping_add((x * u128::from(self.bottom)) >> 64)
    }
}
