//! A Fourier transform in pairs of doubles, good to about 100 bits.
//!
//! An encoding error is a function of the evaluator's matrix, so it must lie 40 bits under the
//! flood. A single double's does not.

use packfed_ring::Kernel;
use std::ops::{Add, Mul, Neg, Sub};

/// The unevaluated sum of a double and a far smaller one.
#[derive(Clone, Copy, Default)]
pub struct Double(pub f64, pub f64);

impl Double {
    #[inline(always)]
    fn normalised(high: f64, low: f64) -> Self {
        let sum = high + low;
        Self(sum, low - (sum - high))
    }
}

impl From<f64> for Double {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self(value, 0.0)
    }
}

impl Add for Double {
    type Output = Self;

    /// Knuth's two-sum. The error is small against the operands, which is all that a transform needs.
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let sum = self.0 + other.0;
        let part = sum - self.0;
        Self::normalised(
            sum,
            (self.0 - (sum - part)) + (other.0 - part) + (self.1 + other.1),
        )
    }
}

impl Neg for Double {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

impl Sub for Double {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Double {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let product = self.0 * other.0;
        let error = self.0.mul_add(other.0, -product);
        Self(
            product,
            self.0.mul_add(other.1, self.1.mul_add(other.0, error)),
        )
    }
}

type Complex = [Double; 2];

#[inline(always)]
fn times([a, b]: Complex, [c, d]: Complex) -> Complex {
    [a * c - b * d, a * d + b * c]
}

/// Complex numbers in four planes, so that loops over them vectorise.
struct Planes([Vec<f64>; 4]);

#[inline(always)]
fn get(planes: &[impl AsRef<[f64]>; 4], i: usize) -> Complex {
    let [a, b, c, d] = planes;
    [
        Double(a.as_ref()[i], b.as_ref()[i]),
        Double(c.as_ref()[i], d.as_ref()[i]),
    ]
}

impl Planes {
    fn zeros(len: usize) -> Self {
        Self([(); 4].map(|()| vec![0.0; len]))
    }

    #[inline(always)]
    fn set(&mut self, i: usize, [real, imaginary]: Complex) {
        [self.0[0][i], self.0[1][i], self.0[2][i], self.0[3][i]] =
            [real.0, real.1, imaginary.0, imaginary.1];
    }

    /// `LANES` numbers from `at`.
    #[inline(always)]
    fn load<const LANES: usize>(&self, at: usize) -> [[f64; LANES]; 4] {
        let mut lanes = [[0.0; LANES]; 4];
        for (lanes, plane) in lanes.iter_mut().zip(&self.0) {
            lanes.copy_from_slice(&plane[at..at + LANES]);
        }
        lanes
    }

    /// `LANES` butterflies between `at` and `at + half`.
    #[inline(always)]
    fn butterflies<const LANES: usize>(
        &mut self,
        at: usize,
        half: usize,
        twiddles: [[f64; LANES]; 4],
    ) {
        let (mut x, mut y) = (self.load::<LANES>(at), self.load::<LANES>(at + half));
        for i in 0..LANES {
            let ([a, b], [c, d]) = (get(&x, i), times(get(&y, i), get(&twiddles, i)));
            (Double(x[0][i], x[1][i]), Double(x[2][i], x[3][i])) = (a + c, b + d);
            (Double(y[0][i], y[1][i]), Double(y[2][i], y[3][i])) = (a - c, b - d);
        }
        for ((plane, x), y) in self.0.iter_mut().zip(x).zip(y) {
            plane[at..at + LANES].copy_from_slice(&x);
            plane[at + half..at + half + LANES].copy_from_slice(&y);
        }
    }
}

/// Cosine transforms of sizes up to a limit.
pub struct Cosines {
    /// Entry `h + j` is `exp(i pi j / h)`, for each power of two `h`.
    roots: Planes,
}

impl Cosines {
    /// For sizes up to `limit`, a power of two.
    pub fn new(limit: usize) -> Self {
        let mut roots = Planes::zeros(4 * limit);
        roots.set(1, [1.0.into(), 0.0.into()]);
        let mut step = [Double::from(-1.0), 0.0.into()];
        for half in (1..=limit.ilog2() + 1).map(|level| 1 << level) {
            // Newton's method for the square root of the last step, whose conjugate is its inverse.
            let (sin, cos) = (std::f64::consts::PI / half as f64).sin_cos();
            let mut root = [Double::from(cos), sin.into()];
            for _ in 0..2 {
                let square = times(root, root);
                let change = times(
                    [step[0] - square[0], step[1] - square[1]],
                    [root[0], -root[1]],
                );
                root = [0, 1].map(|part| root[part] + change[part] * 0.5.into());
            }
            step = root;
            for j in 0..half / 2 {
                let even = get(&roots.0, half / 2 + j);
                roots.set(half + 2 * j, even);
                roots.set(half + 2 * j + 1, times(even, step));
            }
        }
        Self { roots }
    }

    /// The discrete Fourier transform of `input(k)`, with the positive sign.
    fn fourier(&self, size: usize, input: impl Fn(usize) -> Complex) -> Planes {
        const LANES: usize = 8;
        let mut x = Planes::zeros(size);
        for k in 0..size {
            x.set(
                k.reverse_bits().unbounded_shr(usize::BITS - size.ilog2()),
                input(k),
            );
        }
        Kernel::best().vectorised(
            #[inline(always)]
            || {
                for level in 0..size.ilog2() {
                    let half = 1 << level;
                    for start in (0..size).step_by(2 * half) {
                        for j in (0..half).step_by(if half < LANES { 1 } else { LANES }) {
                            if half < LANES {
                                x.butterflies::<1>(start + j, half, self.roots.load(half + j));
                            } else {
                                x.butterflies::<LANES>(start + j, half, self.roots.load(half + j));
                            }
                        }
                    }
                }
            },
        );
        x
    }

    /// `sum over k of values[k] cos(pi i (4k + 1) / (2 size))`, for each `i < size`.
    pub fn analyse(&self, values: &[f64]) -> Vec<Double> {
        let size = values.len();
        let sums = self.fourier(size, |k| [values[k].into(), Double::default()]);
        let mut out = vec![Double::default(); size];
        Kernel::best().vectorised(
            #[inline(always)]
            || {
                for (i, out) in out.iter_mut().enumerate() {
                    *out = times(get(&sums.0, i), get(&self.roots.0, 2 * size + i))[0];
                }
            },
        );
        out
    }

    /// The transpose: `sum over i of values[i] cos(pi i (4k + 1) / (2 size))`, for each `k < size`.
    pub fn synthesise(&self, values: &[f64]) -> Vec<f64> {
        let size = values.len();
        let twisted =
            |i: usize| get(&self.roots.0, 2 * size + i).map(|part| (part.0 * values[i]).into());
        let Planes([real, ..]) = self.fourier(size, twisted);
        real
    }
}
