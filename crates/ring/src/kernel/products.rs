//! Sums of products, reduced once a batch. Every slice's length is a multiple of [`STRIP`].

use super::lanes::{Arithmetic, BATCH, Registers, Task, Vector};

/// Residues that the inner loops take at a time.
pub const STRIP: usize = 32;
/// The most terms of a [`Combine`] or of [`MappedProducts`], which are each one batch.
pub const MOST_TERMS: usize = BATCH - 1;
/// Registers summed side by side, to hide the multipliers' latency.
const ABREAST: usize = 4;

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

/// `outputs += sum of image(x) * pair`, and `outputs[0] += image(first) * factor`.
pub struct MappedProducts<'a> {
    pub modulus: u64,
    pub sources: &'a [u16],
    pub outputs: [&'a mut [u64]; 2],
    pub first: (&'a [u64], u64),
    pub terms: &'a [(&'a [u64], [&'a [u64]; 2])],
}

impl Task for MappedProducts<'_> {
    type Output = ();

    #[inline(always)]
    fn run<A: Arithmetic>(self, registers: A::Registers) {
        assert!(self.terms.len() <= MOST_TERMS);
        let (a, [left, right]) = (A::new(registers, self.modulus), self.outputs);
        let factor = a.enter(registers.splat(self.first.1));
        let outputs = left
            .chunks_exact_mut(A::WIDTH)
            .zip(right.chunks_exact_mut(A::WIDTH));
        for (index, ((left, right), sources)) in
            outputs.zip(self.sources.chunks_exact(A::WIDTH)).enumerate()
        {
            let (at, from) = (
                index * A::WIDTH,
                usize::from(sources[0]) / A::WIDTH * A::WIDTH,
            );
            let first = registers.shuffle(a.read(&self.first.0[from..]), sources);
            let mut sums = [
                a.accumulate(a.start(a.read(left)), first, factor),
                a.start(a.read(right)),
            ];
            for (x, pair) in self.terms {
                let x = registers.shuffle(a.read(&x[from..]), sources);
                sums[0] = a.accumulate(sums[0], x, a.read(&pair[0][at..]));
                sums[1] = a.accumulate(sums[1], x, a.read(&pair[1][at..]));
            }
            a.write(a.finish(sums[0]), left);
            a.write(a.finish(sums[1]), right);
        }
    }
}

/// `outputs[r] += sum over c of entries[r][c] * inputs[c]`, for pairs of polynomials.
///
/// `entries` is ordered by strip, row and column, so it streams from memory once while the inputs'
/// strip stays in the first-level cache.
pub struct PanelProduct<'a, 'b> {
    pub modulus: u64,
    pub shape: [usize; 2],
    pub entries: &'a [[u64; STRIP]],
    pub inputs: &'a [[&'a [u64]; 2]],
    pub outputs: &'a mut [[&'b mut [u64]; 2]],
}

impl Task for PanelProduct<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<A: Arithmetic>(self, registers: A::Registers) {
        let (a, [rows, columns]) = (A::new(registers, self.modulus), self.shape);
        let parts = STRIP / A::WIDTH;
        let mut gathered = vec![[registers.splat(0); 2]; columns * parts];
        for (strip, entries) in self.entries.chunks_exact(rows * columns).enumerate() {
            for (inputs, outputs) in self
                .inputs
                .chunks(columns)
                .zip(self.outputs.chunks_mut(rows))
            {
                for (to, [x, y]) in gathered.chunks_exact_mut(parts).zip(inputs) {
                    let (x, y) = (&x[strip * STRIP..][..STRIP], &y[strip * STRIP..][..STRIP]);
                    for (i, to) in to.iter_mut().enumerate() {
                        *to = [a.read(&x[i * A::WIDTH..]), a.read(&y[i * A::WIDTH..])];
                    }
                }
                for (row, [x, y]) in entries.chunks_exact(columns).zip(outputs) {
                    let out = [
                        &mut x[strip * STRIP..][..STRIP],
                        &mut y[strip * STRIP..][..STRIP],
                    ];
                    add_row(a, row, &gathered, out);
                }
            }
        }
    }
}

/// One strip of one row of a [`PanelProduct`].
#[inline(always)]
fn add_row<A: Arithmetic>(
    a: A,
    row: &[[u64; STRIP]],
    inputs: &[[Vector<A>; 2]],
    mut out: [&mut [u64]; 2],
) {
    let (zero, parts) = (a.registers().splat(0), STRIP / A::WIDTH);
    for first in (0..parts).step_by(ABREAST) {
        let mut totals = [[zero; ABREAST]; 2];
        for (totals, out) in totals.iter_mut().zip(&out) {
            for (i, total) in totals.iter_mut().enumerate() {
                *total = a.read(&out[(first + i) * A::WIDTH..]);
            }
        }
        for (entries, inputs) in row.chunks(BATCH).zip(inputs.chunks(BATCH * parts)) {
            let mut sums = [[a.start(zero); ABREAST]; 2];
            for (sum, total) in sums
                .as_flattened_mut()
                .iter_mut()
                .zip(totals.as_flattened())
            {
                *sum = a.start(*total);
            }
            for (entry, input) in entries.iter().zip(inputs.chunks_exact(parts)) {
                for (i, [x, y]) in input[first..][..ABREAST].iter().enumerate() {
                    let entry = a.read(&entry[(first + i) * A::WIDTH..]);
                    sums[0][i] = a.accumulate(sums[0][i], entry, *x);
                    sums[1][i] = a.accumulate(sums[1][i], entry, *y);
                }
            }
            for (total, sum) in totals
                .as_flattened_mut()
                .iter_mut()
                .zip(sums.as_flattened())
            {
                *total = a.finish(*sum);
            }
        }
        for (totals, out) in totals.iter().zip(&mut out) {
            for (i, total) in totals.iter().enumerate() {
                a.write(*total, &mut out[(first + i) * A::WIDTH..]);
            }
        }
    }
}
