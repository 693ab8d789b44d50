//! The two inner loops that stream a [`crate::Panel`] from memory, unpacking it on the way.

use super::lanes::{Arithmetic, BATCH, Registers, Task, Vector};
use super::products::{ABREAST, MOST_TERMS, STRIP};
use crate::words::LINE;

/// Bytes past a panel's last residue that a register's load may touch.
pub const SLACK: usize = 64;
/// How many bytes ahead of their use a panel's entries are asked for.
const AHEAD: usize = 8192;

/// A panel's residues, each `BYTES` wide, ordered by strip, row and column.
#[derive(Clone, Copy)]
pub struct Entries<'a, const BYTES: usize> {
    pub modulus: u64,
    pub shape: [usize; 2],
    pub bytes: &'a [u8],
}

impl<'a, const BYTES: usize> Entries<'a, BYTES> {
    /// One entry's strip, with slack.
    #[inline(always)]
    fn strip(self, registers: impl Registers, strip: usize, row: usize, column: usize) -> &'a [u8] {
        let index = (strip * self.shape[0] + row) * self.shape[1] + column;
        let bytes = &self.bytes[index * STRIP * BYTES..][..STRIP * BYTES + SLACK];
        for line in 0..(STRIP * BYTES).div_ceil(64) {
            registers.prefetch(bytes, AHEAD + 64 * line);
        }
        bytes
    }
}

/// Register number `part` of a strip.
#[inline(always)]
fn unpack<A: Arithmetic, const BYTES: usize>(a: A, strip: &[u8], part: usize) -> Vector<A> {
    a.enter(
        a.registers()
            .load_packed::<BYTES>(&strip[part * A::WIDTH * BYTES..]),
    )
}

/// `outputs[r] += sum over c of entries[r][c] * inputs[c]`, for pairs of polynomials.
///
/// The entries stream by once, while the inputs' strip stays in the first-level cache.
pub struct PanelProduct<'a, 'b, const BYTES: usize> {
    pub entries: Entries<'a, BYTES>,
    pub inputs: &'a [[&'a [u64]; 2]],
    pub outputs: &'a mut [[&'b mut [u64]; 2]],
}

impl<const BYTES: usize> Task for PanelProduct<'_, '_, BYTES> {
    type Output = ();

    #[inline(always)]
    fn run<A: Arithmetic>(self, registers: A::Registers) {
        let (a, [rows, columns]) = (A::new(registers, self.entries.modulus), self.entries.shape);
        let parts = STRIP / A::WIDTH;
        let mut gathered = vec![[registers.splat(0); 2]; columns * parts];
        for strip in 0..self.inputs[0][0].len() / STRIP {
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
                // The processor cannot follow so many streams, so each row asks for its own next strip
                // and for its share of the inputs'.
                let mut shares = inputs.chunks(columns.div_ceil(rows));
                for (row, [x, y]) in outputs.iter_mut().enumerate() {
                    let share = shares.next().unwrap_or_default().as_flattened();
                    for stream in share.iter().chain(&[&**x, &**y]) {
                        for line in 0..STRIP / LINE {
                            registers.prefetch(stream, (strip + 1) * STRIP + line * LINE);
                        }
                    }
                    let out = [
                        &mut x[strip * STRIP..][..STRIP],
                        &mut y[strip * STRIP..][..STRIP],
                    ];
                    add_row(a, self.entries, [strip, row], &gathered, out);
                }
            }
        }
    }
}

/// One strip of one row of a [`PanelProduct`].
#[inline(always)]
fn add_row<A: Arithmetic, const BYTES: usize>(
    a: A,
    entries: Entries<BYTES>,
    [strip, row]: [usize; 2],
    inputs: &[[Vector<A>; 2]],
    mut out: [&mut [u64]; 2],
) {
    let (zero, parts) = (a.registers().splat(0), STRIP / A::WIDTH);
    for first in (0..parts / ABREAST).map(|group| group * ABREAST) {
        let mut totals = [[zero; ABREAST]; 2];
        for (totals, out) in totals.iter_mut().zip(&out) {
            for (i, total) in totals.iter_mut().enumerate() {
                *total = a.read(&out[(first + i) * A::WIDTH..]);
            }
        }
        for (batch, inputs) in inputs.chunks(BATCH * parts).enumerate() {
            let mut sums = [[a.start(zero); ABREAST]; 2];
            for (sum, total) in sums
                .as_flattened_mut()
                .iter_mut()
                .zip(totals.as_flattened())
            {
                *sum = a.start(*total);
            }
            for (column, input) in inputs.chunks_exact(parts).enumerate() {
                let packed = entries.strip(a.registers(), strip, row, batch * BATCH + column);
                for (i, [x, y]) in input[first..][..ABREAST].iter().enumerate() {
                    let entry = unpack::<A, BYTES>(a, packed, first + i);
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

/// `outputs[h] += sum over d of entries[d][h] * image(inputs[d])`, and
/// `outputs[0] += image(first) * factor`.
pub struct MappedProduct<'a, const BYTES: usize> {
    pub entries: Entries<'a, BYTES>,
    pub sources: &'a [u16],
    pub first: (&'a [u64], u64),
    pub inputs: &'a [&'a [u64]],
    pub outputs: [&'a mut [u64]; 2],
}

/// The register of the image of `x` whose lanes come from `sources`.
#[inline(always)]
fn image<A: Arithmetic>(a: A, x: &[u64], sources: &[u16]) -> Vector<A> {
    a.registers().shuffle(
        a.read(&x[usize::from(sources[0]) / A::WIDTH * A::WIDTH..]),
        sources,
    )
}

impl<const BYTES: usize> Task for MappedProduct<'_, BYTES> {
    type Output = ();

    #[inline(always)]
    fn run<A: Arithmetic>(self, registers: A::Registers) {
        assert!(self.inputs.len() <= MOST_TERMS);
        let (a, [left, right]) = (A::new(registers, self.entries.modulus), self.outputs);
        let (factor, width) = (a.enter(registers.splat(self.first.1)), ABREAST * A::WIDTH);
        let outputs = left
            .chunks_exact_mut(width)
            .zip(right.chunks_exact_mut(width));
        for (index, ((left, right), sources)) in
            outputs.zip(self.sources.chunks_exact(width)).enumerate()
        {
            let (strip, first) = (index * width / STRIP, index * width % STRIP / A::WIDTH);
            let mut sums = [[a.start(factor); 2]; ABREAST];
            for (i, sums) in sums.iter_mut().enumerate() {
                let (at, start) = (
                    i * A::WIDTH,
                    image(a, self.first.0, &sources[i * A::WIDTH..]),
                );
                *sums = [
                    a.accumulate(a.start(a.read(&left[at..])), start, factor),
                    a.start(a.read(&right[at..])),
                ];
            }
            for (row, input) in self.inputs.iter().enumerate() {
                let pair = [
                    self.entries.strip(registers, strip, row, 0),
                    self.entries.strip(registers, strip, row, 1),
                ];
                for (i, sums) in sums.iter_mut().enumerate() {
                    let x = image(a, input, &sources[i * A::WIDTH..]);
                    sums[0] = a.accumulate(sums[0], x, unpack::<A, BYTES>(a, pair[0], first + i));
                    sums[1] = a.accumulate(sums[1], x, unpack::<A, BYTES>(a, pair[1], first + i));
                }
            }
            for (i, sums) in sums.iter().enumerate() {
                a.write(a.finish(sums[0]), &mut left[i * A::WIDTH..]);
                a.write(a.finish(sums[1]), &mut right[i * A::WIDTH..]);
            }
        }
    }
}
