//! Arithmetic on 52-bit integer multipliers, by Shoup's product and Harvey's lazy butterflies.
//!
//! Values stay in `[0, 4q)`, which fits the multiplier's 52 bits as `q < 2^50`. A reduced value is
//! in `[0, 2q)`.

use super::lanes::{Arithmetic, BATCH, Constant, Registers, Vector};

pub const LOW_BITS: u64 = (1 << 52) - 1;

/// The integer instructions of AVX-512 IFMA. Sums wrap, and products read 52 bits of each factor.
pub trait Integers: Registers {
    fn add(self, x: Self::Vector, y: Self::Vector) -> Self::Vector;
    fn sub(self, x: Self::Vector, y: Self::Vector) -> Self::Vector;
    fn min(self, x: Self::Vector, y: Self::Vector) -> Self::Vector;
    /// `x mod 2^52`.
    fn low(self, x: Self::Vector) -> Self::Vector;
    /// `x >> 52`.
    fn high(self, x: Self::Vector) -> Self::Vector;
    /// `sum + (x y mod 2^52)`.
    fn add_low_product(self, sum: Self::Vector, x: Self::Vector, y: Self::Vector) -> Self::Vector;
    /// `sum + (x y >> 52)`.
    fn add_high_product(self, sum: Self::Vector, x: Self::Vector, y: Self::Vector) -> Self::Vector;
}

#[derive(Clone, Copy)]
pub struct Shoup<R: Integers> {
    r: R,
    q: R::Vector,
    twice_q: R::Vector,
    minus_q: R::Vector,
    one: [R::Vector; 2],
    radix: [R::Vector; 2],
}

impl<R: Integers> Shoup<R> {
    /// `x mod bound` for `x < 2 bound`: a negative difference wraps past `x`.
    #[inline(always)]
    fn below(self, x: R::Vector, bound: R::Vector) -> R::Vector {
        self.r.min(x, self.r.sub(x, bound))
    }
}

impl<R: Integers> Arithmetic for Shoup<R> {
    type Registers = R;
    /// The low and the high halves of the products, summed apart.
    type Sum = [R::Vector; 2];

    #[inline(always)]
    fn new(r: R, q: u64) -> Self {
        let (one, radix) = (Self::constant(q, 1), Self::constant(q, (1 << 52) % q));
        Self {
            r,
            q: r.splat(q),
            twice_q: r.splat(2 * q),
            minus_q: r.splat(q.wrapping_neg() & LOW_BITS),
            one: [r.splat(one[0]), r.splat(one[1])],
            radix: [r.splat(radix[0]), r.splat(radix[1])],
        }
    }

    #[inline(always)]
    fn registers(self) -> R {
        self.r
    }

    fn constant(q: u64, w: u64) -> [u64; 2] {
        [w, ((u128::from(w) << 52) / u128::from(q)) as u64]
    }

    #[inline(always)]
    fn enter(self, word: Vector<Self>) -> Vector<Self> {
        word
    }

    #[inline(always)]
    fn leave(self, x: Vector<Self>) -> Vector<Self> {
        self.below(self.below(x, self.twice_q), self.q)
    }

    /// For `x < 2^52` the quotient falls short of `x w / q` by less than 2, so the remainder is in
    /// `[0, 2q)` and its low 52 bits are all of it.
    #[inline(always)]
    fn scale(self, x: Vector<Self>, w: Constant<Self>) -> Vector<Self> {
        let (r, zero) = (self.r, self.r.splat(0));
        let quotient = r.add_high_product(zero, x, w[1]);
        r.low(r.add_low_product(r.add_low_product(zero, x, w[0]), quotient, self.minus_q))
    }

    #[inline(always)]
    fn forward(self, [x, y]: [Vector<Self>; 2], w: Constant<Self>, _: bool) -> [Vector<Self>; 2] {
        let (r, x, product) = (self.r, self.below(x, self.twice_q), self.scale(y, w));
        [r.add(x, product), r.sub(r.add(x, self.twice_q), product)]
    }

    /// Inputs and outputs are reduced.
    #[inline(always)]
    fn inverse(self, [x, y]: [Vector<Self>; 2], w: Constant<Self>, _: bool) -> [Vector<Self>; 2] {
        let r = self.r;
        [
            self.below(r.add(x, y), self.twice_q),
            self.scale(r.sub(r.add(x, self.twice_q), y), w),
        ]
    }

    #[inline(always)]
    fn start(self, x: Vector<Self>) -> Self::Sum {
        [x, self.r.splat(0)]
    }

    #[inline(always)]
    fn accumulate(self, [low, high]: Self::Sum, x: Vector<Self>, y: Vector<Self>) -> Self::Sum {
        [
            self.r.add_low_product(low, x, y),
            self.r.add_high_product(high, x, y),
        ]
    }

    /// Each high half is below 2^48, so a batch of them and the carry stay below 2^52.
    #[inline(always)]
    fn finish(self, [low, high]: Self::Sum) -> Vector<Self> {
        const { assert!(BATCH < 16) };
        let r = self.r;
        let high = r.add(high, r.high(low));
        r.add(
            self.scale(r.low(low), self.one),
            self.scale(high, self.radix),
        )
    }
}
