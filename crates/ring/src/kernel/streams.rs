//! The inner loops that stream a [`crate::Panel`] from memory, unpacking it on the way.

use super::lanes::{Arithmetic, BATCH, Registers, Task, Vector};
use super::products::{ABREAST, MOST_TERMS, STRIP};
use crate::words::LINE;
use crate::{Digits, SwitchKey};

/// Bytes past a panel's last residue that a register's load may touch.
pub const SLACK: usize = 64;
/// How many bytes ahead of their use a panel's entries are asked for.
const AHEAD: usize = 8192;
/// The same for a key, of which many are read side by side.
const KEY_AHEAD: usize = 2048;

/// A panel's residues, each `BYTES` wide, ordered by strip, row and column.
#[derive(Clone, Copy)]
pub struct Entries<'a, const BYTES: usize> {
    pub modulus: u64,
    pub shape: [usize; 2],
    pub bytes: &'a [u8],
}

impl<'a, const BYTES: usize> Entries<'a, BYTES> {
    /// One entry's strip, with slack. It asks for the bytes that lie `ahead`.
    #[inline(always)]
    fn strip(
        self,
        registers: impl Registers,
        [strip, row, column]: [usize; 3],
        ahead: usize,
    ) -> &'a [u8] {
        let index = (strip * self.shape[0] + row) * self.shape[1] + column;
        let bytes = &self.bytes[index * STRIP * BYTES..][..STRIP * BYTES + SLACK];
        for line in 0..(STRIP * BYTES).div_ceil(64) {
            registers.prefetch(bytes, ahead + 64 * line);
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

/// One vector's pairs of polynomials, one for each column of a panel.
#[derive(Clone, Copy)]
pub enum Inputs<'a> {
    /// Pairs that are in memory.
    Stored(&'a [[&'a [u64]; 2]]),
    /// Images of one ciphertext, each made as it is multiplied and never stored.
    Switched(&'a Digits<'a>, &'a [SwitchKey<'a>]),
}

/// `outputs[r] += sum over c of entries[r][c] * inputs[c]`, for each vector's inputs and run of outputs.
///
/// The entries stream by once, while the inputs' strip stays in the first-level cache.
pub struct PanelProduct<'a, 'b, const BYTES: usize> {
    pub entries: Entries<'a, BYTES>,
    pub vectors: &'a [Inputs<'a>],
    pub outputs: &'a mut [[&'b mut [u64]; 2]],
}

impl<const BYTES: usize> Task for PanelProduct<'_, '_, BYTES> {
    type Output = ();

    #[inline(always)]
    fn run<A: Arithmetic>(self, registers: A::Registers) {
        let (a, [rows, columns]) = (A::new(registers, self.entries.modulus), self.entries.shape);
        let mut gathered = vec![[registers.splat(0); 2]; columns * STRIP / A::WIDTH];
        for strip in 0..self.outputs[0][0].len() / STRIP {
            for (&inputs, outputs) in self.vectors.iter().zip(self.outputs.chunks_mut(rows)) {
                gather::<A, BYTES>(a, inputs, strip, &mut gathered);
                // The processor cannot follow so many streams, so each row asks for its own next strip
                // and for its share of the inputs'.
                let stored = if let Inputs::Stored(pairs) = inputs {
                    pairs
                } else {
                    &[]
                };
                let mut shares = stored.chunks(columns.div_ceil(rows));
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

/// One strip of each of the inputs, as entered residues.
#[inline(always)]
fn gather<A: Arithmetic, const BYTES: usize>(
    a: A,
    inputs: Inputs,
    strip: usize,
    out: &mut [[Vector<A>; 2]],
) {
    let columns = out.chunks_exact_mut(STRIP / A::WIDTH);
    match inputs {
        Inputs::Stored(pairs) => {
            for (column, [x, y]) in columns.zip(pairs) {
                let (x, y) = (&x[strip * STRIP..][..STRIP], &y[strip * STRIP..][..STRIP]);
                for (i, to) in column.iter_mut().enumerate() {
                    *to = [a.read(&x[i * A::WIDTH..]), a.read(&y[i * A::WIDTH..])];
                }
            }
        }
        Inputs::Switched(digits, keys) => {
            for (column, key) in columns.zip(keys) {
                for (group, to) in column.as_chunks_mut::<ABREAST>().0.iter_mut().enumerate() {
                    let zeros = [[a.registers().splat(0); 2]; ABREAST];
                    *to = switch::<A, BYTES>(
                        a,
                        digits,
                        key,
                        strip * STRIP + group * ABREAST * A::WIDTH,
                        zeros,
                    );
                    for x in to.as_flattened_mut() {
                        *x = a.enter(a.leave(*x));
                    }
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
                let packed =
                    entries.strip(a.registers(), [strip, row, batch * BATCH + column], AHEAD);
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

/// The register of the image of `x` whose lanes come from `sources`.
#[inline(always)]
fn image<A: Arithmetic>(a: A, x: &[u64], sources: &[u16]) -> Vector<A> {
    a.registers().shuffle(
        a.read(&x[usize::from(sources[0]) / A::WIDTH * A::WIDTH..]),
        sources,
    )
}

/// `totals` plus the registers, from residue `at`, of a ciphertext's image under `key`.
#[inline(always)]
fn switch<A: Arithmetic, const BYTES: usize>(
    a: A,
    digits: &Digits,
    key: &SwitchKey,
    at: usize,
    mut totals: [[Vector<A>; 2]; ABREAST],
) -> [[Vector<A>; 2]; ABREAST] {
    let (registers, factor) = (a.registers(), a.enter(a.registers().splat(digits.factor)));
    let mut sums = [[a.start(factor); 2]; ABREAST];
    for (sum, total) in sums
        .as_flattened_mut()
        .iter_mut()
        .zip(totals.as_flattened())
    {
        *sum = a.start(*total);
    }
    match key {
        SwitchKey::Identity => {
            for (i, sums) in sums.iter_mut().enumerate() {
                sums[0] = a.accumulate(sums[0], a.read(&digits.b[at + i * A::WIDTH..]), factor);
                sums[1] = a.accumulate(sums[1], a.read(&digits.a[at + i * A::WIDTH..]), factor);
            }
        }
        SwitchKey::Galois(map, panel) => {
            const { assert!(MOST_TERMS < BATCH) };
            let (sources, entries) = (
                &map.sources[at..][..ABREAST * A::WIDTH],
                panel.entries::<BYTES>(),
            );
            registers.prefetch(sources, 2 * STRIP);
            let (strip, first) = (at / STRIP, at % STRIP / A::WIDTH);
            for (i, sums) in sums.iter_mut().enumerate() {
                sums[0] = a.accumulate(
                    sums[0],
                    image(a, digits.b, &sources[i * A::WIDTH..]),
                    factor,
                );
            }
            for (row, digit) in digits.digits.iter().enumerate() {
                let pair = [
                    entries.strip(registers, [strip, row, 0], KEY_AHEAD),
                    entries.strip(registers, [strip, row, 1], KEY_AHEAD),
                ];
                for (i, sums) in sums.iter_mut().enumerate() {
                    let x = image(a, digit, &sources[i * A::WIDTH..]);
                    sums[0] = a.accumulate(sums[0], x, unpack::<A, BYTES>(a, pair[0], first + i));
                    sums[1] = a.accumulate(sums[1], x, unpack::<A, BYTES>(a, pair[1], first + i));
                }
            }
        }
    }
    for (total, sum) in totals
        .as_flattened_mut()
        .iter_mut()
        .zip(sums.as_flattened())
    {
        *total = a.finish(*sum);
    }
    totals
}

/// Adds a ciphertext's image under `key` to `outputs`.
pub struct AddImage<'a, const BYTES: usize> {
    pub modulus: u64,
    pub digits: &'a Digits<'a>,
    pub key: SwitchKey<'a>,
    pub outputs: [&'a mut [u64]; 2],
}

impl<const BYTES: usize> Task for AddImage<'_, BYTES> {
    type Output = ();

    #[inline(always)]
    fn run<A: Arithmetic>(self, registers: A::Registers) {
        let (a, [left, right], width) = (
            A::new(registers, self.modulus),
            self.outputs,
            ABREAST * A::WIDTH,
        );
        for (index, (left, right)) in left
            .chunks_exact_mut(width)
            .zip(right.chunks_exact_mut(width))
            .enumerate()
        {
            let mut totals = [[registers.splat(0); 2]; ABREAST];
            for (i, total) in totals.iter_mut().enumerate() {
                *total = [
                    a.read(&left[i * A::WIDTH..]),
                    a.read(&right[i * A::WIDTH..]),
                ];
            }
            totals = switch::<A, BYTES>(a, self.digits, &self.key, index * width, totals);
            for (i, [x, y]) in totals.into_iter().enumerate() {
                a.write(x, &mut left[i * A::WIDTH..]);
                a.write(y, &mut right[i * A::WIDTH..]);
            }
        }
    }
}
