//! Arithmetic on slices of residues modulo one prime. None of it branches on a residue.

use crate::Modulus;
use crate::kernel::products::{AddProducts, Combine, STRIP};

/// `x` brought from `[-q, q)` into `[0, q)`.
#[inline(always)]
fn wrap(x: i64, q: u64) -> u64 {
    (x + (q as i64 & (x >> 63))) as u64
}

impl Modulus {
    /// `out = f(out, x)`, for `f` in `[-q, q)`.
    #[inline(always)]
    fn update<T: Copy>(self, out: &mut [u64], x: &[T], f: impl Fn(i64, T) -> i64) {
        assert_eq!(out.len(), x.len());
        let q = self.value();
        self.kernel.vectorised(
            #[inline(always)]
            move || {
                for (out, &x) in out.iter_mut().zip(x) {
                    *out = wrap(f(*out as i64, x), q);
                }
            },
        );
    }

    /// `out += x`.
    pub fn add_slice(self, out: &mut [u64], x: &[u64]) {
        let q = self.value() as i64;
        self.update(out, x, move |out, x| out + x as i64 - q);
    }

    /// `out -= x`.
    pub fn sub_slice(self, out: &mut [u64], x: &[u64]) {
        self.update(out, x, |out, x| out - x as i64);
    }

    /// `(x, y) = (x + w y, x - w y)`, element by element. The length is a multiple of 32.
    pub(crate) fn butterfly(self, x: &mut [u64], y: &mut [u64], w: &[u64]) {
        const CHUNK: usize = 512;
        let mut product = [0; CHUNK];
        for ((x, y), w) in x
            .chunks_mut(CHUNK)
            .zip(y.chunks_mut(CHUNK))
            .zip(w.chunks(CHUNK))
        {
            let product = &mut product[..x.len()];
            product.fill(0);
            self.add_products(product, &[[y, w]]);
            y.copy_from_slice(x);
            self.sub_slice(y, product);
            self.add_slice(x, product);
        }
    }

    /// `out = x + (q - 1) / 2`. As integers, that is the centred `x` raised by `(q - 1) / 2`, which
    /// is how [`Self::combine`] carries centred values to another modulus.
    pub(crate) fn raise_centred(self, out: &mut [u64], x: &[u64]) {
        let shift = self.value().div_ceil(2) as i64;
        self.update(out, x, move |_, x| x as i64 - shift);
    }

    /// `out = x`, for centred residues `x` of a `source` below `2q`.
    pub(crate) fn lift_centred(self, out: &mut [u64], x: &[u64], source: Self) {
        let p = source.value() as i64;
        self.update(out, x, move |_, x| {
            x as i64 - (p & ((p / 2 - x as i64) >> 63))
        });
    }

    /// `out = x`, for `|x| < q`.
    pub fn lift_small(self, out: &mut [u64], x: &[i64]) {
        debug_assert!(x.iter().all(|x| x.unsigned_abs() < self.value()));
        self.update(out, x, |_, x| x);
    }

    /// `out += x`, for `|x| < q`.
    pub fn add_small(self, out: &mut [u64], x: &[i64]) {
        let q = self.value();
        debug_assert!(x.iter().all(|x| x.unsigned_abs() < q));
        self.update(out, x, move |out, x| out + wrap(x, q) as i64 - q as i64);
    }

    /// `out = x`, for any `x`.
    pub fn lift(self, out: &mut [u64], x: &[i64]) {
        const CHUNK: usize = 512;
        assert_eq!(out.len(), x.len());
        let (radix, offset) = (self.residue(1 << 32), self.residue(i64::MIN.into()));
        let (mut low, mut high) = ([0; CHUNK], [0; CHUNK]);
        for (out, x) in out.chunks_mut(CHUNK).zip(x.chunks(CHUNK)) {
            for ((low, high), &x) in low.iter_mut().zip(&mut high).zip(x) {
                let raised = (x ^ i64::MIN) as u64;
                (*low, *high) = (raised & u64::from(u32::MAX), raised >> 32);
            }
            self.combine(&mut low, 1, offset, &[(&high, radix)]);
            out.copy_from_slice(&low[..out.len()]);
        }
    }

    /// `out = out * factor + offset + sum of x * c`, over at most [`crate::MOST_TERMS`].
    ///
    /// The scalars are residues. `out` and each `x` may hold any integers below 2^50, and their
    /// length is a multiple of 32.
    pub fn combine(self, out: &mut [u64], factor: u64, offset: u64, terms: &[(&[u64], u64)]) {
        assert!(out.len().is_multiple_of(STRIP) && terms.iter().all(|(x, _)| x.len() == out.len()));
        self.kernel.run(Combine {
            modulus: self.value(),
            out,
            factor,
            offset,
            terms,
        });
    }

    /// `out += sum of x * y`, element by element. The length is a multiple of 32.
    pub fn add_products(self, out: &mut [u64], terms: &[[&[u64]; 2]]) {
        assert!(out.len().is_multiple_of(STRIP));
        assert!(terms.as_flattened().iter().all(|x| x.len() == out.len()));
        self.kernel.run(AddProducts {
            modulus: self.value(),
            out,
            terms,
        });
    }
}
