//! Arithmetic on doubles, whose fused multiply-add gives exact products.
//!
//! Values are signed integers. Bounds below are in units of `B = 2^50 > q`; a double holds every
//! integer to `8B`, and `scale` takes any to `4B` and gives at most `1/2 + |x|/32`.
//!
//! Forward butterflies add that to a value at each stage: from a residue, 1, 1.54, 2.08, 2.65; from
//! a reducing stage, 1.13, 1.67, 2.22, 2.79, 3.38, 3.99. Inverse butterflies enter a pass at 1 and
//! so subtract to at most 4.

use super::lanes::{Arithmetic, BATCH, Constant, Registers, Vector};

/// Adding this leaves no bits for a fraction, which rounds whatever is within 2^51 of zero.
const ROUNDER: f64 = (3u64 << 51) as f64;
/// Adding this to an integer in `[0, 2^52)` leaves that integer as the mantissa.
const MANTISSA: f64 = (1u64 << 52) as f64;

/// Double-precision instructions, on the lanes' bits.
pub trait Floats: Registers {
    fn add(self, x: Self::Vector, y: Self::Vector) -> Self::Vector;
    fn sub(self, x: Self::Vector, y: Self::Vector) -> Self::Vector;
    fn mul(self, x: Self::Vector, y: Self::Vector) -> Self::Vector;
    fn xor(self, x: Self::Vector, y: Self::Vector) -> Self::Vector;
    /// `x y + z`, rounded once.
    fn mul_add(self, x: Self::Vector, y: Self::Vector, z: Self::Vector) -> Self::Vector;
    /// `x y - z`, rounded once.
    fn mul_sub(self, x: Self::Vector, y: Self::Vector, z: Self::Vector) -> Self::Vector;
    /// `z - x y`, rounded once.
    fn neg_mul_add(self, x: Self::Vector, y: Self::Vector, z: Self::Vector) -> Self::Vector;
    /// `x + y` where `x < 0`, else `x`.
    fn add_if_negative(self, x: Self::Vector, y: Self::Vector) -> Self::Vector;
}

#[derive(Clone, Copy)]
pub struct Fma<R: Floats> {
    r: R,
    q: R::Vector,
    reciprocal: R::Vector,
}

impl<R: Floats> Fma<R> {
    /// The integer nearest to `x y`.
    #[inline(always)]
    fn round_product(self, x: R::Vector, y: R::Vector) -> R::Vector {
        let rounder = self.r.splat(ROUNDER.to_bits());
        self.r.sub(self.r.mul_add(x, y, rounder), rounder)
    }

    /// To within `q/2`, and a little.
    #[inline(always)]
    fn reduce(self, x: R::Vector) -> R::Vector {
        self.r
            .neg_mul_add(self.round_product(x, self.reciprocal), self.q, x)
    }

    /// `x y - quotient q` exactly, given `rounded = x y`: both parts are integers below 2^53.
    #[inline(always)]
    fn remainder(
        self,
        [x, y]: [R::Vector; 2],
        rounded: R::Vector,
        quotient: R::Vector,
    ) -> R::Vector {
        let r = self.r;
        r.add(
            r.neg_mul_add(quotient, self.q, rounded),
            r.mul_sub(x, y, rounded),
        )
    }
}

impl<R: Floats> Arithmetic for Fma<R> {
    type Registers = R;
    type Sum = R::Vector;

    #[inline(always)]
    fn new(r: R, q: u64) -> Self {
        let q = q as f64;
        Self {
            r,
            q: r.splat(q.to_bits()),
            reciprocal: r.splat(q.recip().to_bits()),
        }
    }

    #[inline(always)]
    fn registers(self) -> R {
        self.r
    }

    /// Centred, so that the quotient is at most 1/2 and within 2^-55 of its true value.
    fn constant(q: u64, w: u64) -> [u64; 2] {
        let centred = w as f64 - if w > q / 2 { q as f64 } else { 0.0 };
        [centred.to_bits(), (centred / q as f64).to_bits()]
    }

    #[inline(always)]
    fn enter(self, word: Vector<Self>) -> Vector<Self> {
        let mantissa = self.r.splat(MANTISSA.to_bits());
        self.r.sub(self.r.xor(word, mantissa), mantissa)
    }

    #[inline(always)]
    fn leave(self, x: Vector<Self>) -> Vector<Self> {
        let (r, mantissa) = (self.r, self.r.splat(MANTISSA.to_bits()));
        r.xor(
            r.add(r.add_if_negative(self.reduce(x), self.q), mantissa),
            mantissa,
        )
    }

    #[inline(always)]
    fn scale(self, x: Vector<Self>, w: Constant<Self>) -> Vector<Self> {
        self.remainder([x, w[0]], self.r.mul(x, w[0]), self.round_product(x, w[1]))
    }

    #[inline(always)]
    fn forward(
        self,
        [x, y]: [Vector<Self>; 2],
        w: Constant<Self>,
        reduce: bool,
    ) -> [Vector<Self>; 2] {
        let (x, product) = (if reduce { self.reduce(x) } else { x }, self.scale(y, w));
        [self.r.add(x, product), self.r.sub(x, product)]
    }

    #[inline(always)]
    fn inverse(
        self,
        [x, y]: [Vector<Self>; 2],
        w: Constant<Self>,
        reduce: bool,
    ) -> [Vector<Self>; 2] {
        let sum = self.r.add(x, y);
        [
            if reduce { self.reduce(sum) } else { sum },
            self.scale(self.r.sub(x, y), w),
        ]
    }

    #[inline(always)]
    fn start(self, x: Vector<Self>) -> Self::Sum {
        x
    }

    /// The quotient is below 2^50 and has two roundings of 2^-53 in it, so a term is at most 3/4.
    #[inline(always)]
    fn accumulate(self, sum: Self::Sum, x: Vector<Self>, y: Vector<Self>) -> Self::Sum {
        const { assert!(4 + 3 * BATCH <= 4 * 8) };
        let rounded = self.r.mul(x, y);
        let quotient = self.round_product(rounded, self.reciprocal);
        self.r.add(sum, self.remainder([x, y], rounded, quotient))
    }

    #[inline(always)]
    fn finish(self, sum: Self::Sum) -> Vector<Self> {
        self.reduce(sum)
    }
}
