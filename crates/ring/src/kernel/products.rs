//! Sums of products, reduced once a batch. Every slice's length is a multiple of [`STRIP`].

use super::lanes::{Arithmetic, BATCH, Registers, Task};

/// Residues that the inner loops take at a time.
pub const STRIP: usize = 32;
/// The most terms of a sum that is one batch, with the value that it starts from.
pub const MOST_TERMS: usize = BATCH - 1;
/// Registers summed side by side, to hide the multipliers' latency.
pub const ABREAST: usize = 4;

/// `out += sum of x * y`, element by element.
pub struct AddProducts<'a> {
    pub modulus: u64,
    pub out: &'a mut [u64],
    pub terms: &'a [[&'a [u64]; 2]],
}

impl Task for AddProducts<'_> {
    type Output = ();

    #[inline(always)]
    fn run<A: Arithmetic>(self, registers: A::Registers) {
        let (a, width) = (A::new(registers, self.modulus), ABREAST * A::WIDTH);
        for batch in self.terms.chunks(BATCH) {
            for (index, out) in self.out.chunks_exact_mut(width).enumerate() {
                let mut sums = [a.start(registers.splat(0)); ABREAST];
                for (i, sum) in sums.iter_mut().enumerate() {
                    *sum = a.start(a.read(&out[i * A::WIDTH..]));
                }
                for [x, y] in batch {
                    let (x, y) = (&x[index * width..][..width], &y[index * width..][..width]);
                    for (i, sum) in sums.iter_mut().enumerate() {
                        *sum = a.accumulate(
                            *sum,
                            a.read(&x[i * A::WIDTH..]),
                            a.read(&y[i * A::WIDTH..]),
                        );
                    }
                }
                for (i, sum) in sums.into_iter().enumerate() {
                    a.write(a.finish(sum), &mut out[i * A::WIDTH..]);
                }
            }
        }
    }
}

/// `out = out * factor + offset + sum of x * c`, for scalars `factor`, `offset` and `c`.
pub struct Combine<'a> {
    pub modulus: u64,
    pub out: &'a mut [u64],
    pub factor: u64,
    pub offset: u64,
    pub terms: &'a [(&'a [u64], u64)],
}

impl Task for Combine<'_> {
    type Output = ();

    #[inline(always)]
    fn run<A: Arithmetic>(self, registers: A::Registers) {
        assert!(self.terms.len() <= MOST_TERMS);
        let (a, width) = (A::new(registers, self.modulus), ABREAST * A::WIDTH);
        let offset = a.start(a.enter(registers.splat(self.offset)));
        let factor = a.enter(registers.splat(self.factor));
        for (index, out) in self.out.chunks_exact_mut(width).enumerate() {
            let mut sums = [offset; ABREAST];
            if self.factor != 0 {
                for (i, sum) in sums.iter_mut().enumerate() {
                    *sum = a.accumulate(*sum, a.read(&out[i * A::WIDTH..]), factor);
                }
            }
            for &(x, c) in self.terms {
                let (x, c) = (&x[index * width..][..width], a.enter(registers.splat(c)));
                for (i, sum) in sums.iter_mut().enumerate() {
                    *sum = a.accumulate(*sum, a.read(&x[i * A::WIDTH..]), c);
                }
            }
            for (i, sum) in sums.into_iter().enumerate() {
                a.write(a.finish(sum), &mut out[i * A::WIDTH..]);
            }
        }
    }
}
