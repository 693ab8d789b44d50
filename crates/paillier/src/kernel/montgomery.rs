//! Montgomery products modulo m², written once over a trait of lanes.
//!
//! A residue is kept as two digits, x0 + x1·m. With R = 2^(radix·limbs), and q the quotient that
//! makes x0·y0 + q·m = z0·R,
//!
//! ```text
//! x·y/R = z0 + m·(x0·y1 + x1·y0 − q)/R   (mod m²)
//! ```
//!
//! so a product takes five half-size multiplications where one modulo m² as a whole takes eight,
//! and a square 3.5 in place of 6.
//!
//! No step subtracts conditionally. R ≥ 2^10·m, so digits below 16m give
//! z0 < 256m²/R + m < 2m and z1 < (512m² + R + m)/R + m < 2m.

use super::{MAX_WINDOW, Modulus};

/// One limb of several independent residues. A value of the type proves that the processor has
/// the instructions.
pub(super) trait Lanes: Copy {
    /// How many entries `permute` chooses among.
    const SPAN: usize;
    /// A limb in each lane.
    type Limb: Copy;
    /// A column's sum of limb products in each lane.
    type Sum: Copy;

    fn view(words: &[u64]) -> &[Self::Limb];
    fn view_mut(words: &mut [u64]) -> &mut [Self::Limb];
    fn splat(self, word: u64) -> Self::Limb;
    fn widen(self, limb: Self::Limb) -> Self::Sum;
    fn add(self, a: Self::Sum, b: Self::Sum) -> Self::Sum;
    /// Adds the part of a·b that stays in its column.
    fn mul_low(self, sum: Self::Sum, a: Self::Limb, b: Self::Limb) -> Self::Sum;
    /// Adds the part of a·b that goes to the next column, where products come in halves.
    #[inline(always)]
    fn mul_high(self, sum: Self::Sum, _: Self::Limb, _: Self::Limb) -> Self::Sum {
        sum
    }
    /// sum·factor mod 2^radix.
    fn quotient(self, sum: Self::Sum, factor: Self::Limb) -> Self::Limb;
    /// sum mod 2^radix, and sum / 2^radix.
    fn split(self, sum: Self::Sum) -> (Self::Limb, Self::Sum);
    fn xor(self, a: Self::Limb, b: Self::Limb) -> Self::Limb;
    fn and(self, a: Self::Limb, b: Self::Limb) -> Self::Limb;
    /// All ones in the lanes where a = b.
    fn equal(self, a: Self::Limb, b: Self::Limb) -> Self::Limb;
    /// `entries[digit % SPAN]` in each lane, chosen inside registers.
    fn permute(self, entries: &[u64], digit: Self::Limb) -> Self::Limb;
}

/// The 2T columns that a product of two tiles of T limbs touches. They stay in registers.
struct Columns<L: Lanes, const T: usize> {
    lanes: L,
    sums: [[L::Sum; T]; 2],
}

impl<L: Lanes, const T: usize> Columns<L, T> {
    #[inline(always)]
    fn new(lanes: L) -> Self {
        let sums = [[lanes.widen(lanes.splat(0)); T]; 2];
        Self { lanes, sums }
    }

    #[inline(always)]
    fn add(&mut self, column: usize, sum: L::Sum) {
        let place = &mut self.sums[column / T][column % T];
        *place = self.lanes.add(*place, sum);
    }

    #[inline(always)]
    fn row(&mut self, first: usize, a: L::Limb, b: &[L::Limb; T]) {
        for (j, &b) in b.iter().enumerate() {
            let low = &mut self.sums[(first + j) / T][(first + j) % T];
            *low = self.lanes.mul_low(*low, a, b);
            let high = &mut self.sums[(first + j + 1) / T][(first + j + 1) % T];
            *high = self.lanes.mul_high(*high, a, b);
        }
    }

    #[inline(always)]
    fn tile(&mut self, a: &[L::Limb; T], b: &[L::Limb; T]) {
        for (i, &a) in a.iter().enumerate() {
            self.row(i, a, b);
        }
    }

    #[inline(always)]
    fn double(&mut self) {
        for column in 0..2 * T {
            self.add(column, self.sums[column / T][column % T]);
        }
    }

    #[inline(always)]
    fn splat(&self, words: &[u64; T]) -> [L::Limb; T] {
        let mut limbs = [self.lanes.splat(0); T];
        for (limb, &word) in limbs.iter_mut().zip(words) {
            *limb = self.lanes.splat(word);
        }
        limbs
    }

    /// Finishes tile `k` of a reduction, leaving in `carried` what the next one starts from.
    ///
    /// The first half of the tiles put the quotient in `out`. The second half overwrite it with
    /// the result, each tile just after its last use.
    #[inline(always)]
    fn reduce(
        mut self,
        modulus: &Modulus,
        k: usize,
        carried: &mut [L::Sum; T],
        out: &mut [[L::Limb; T]],
    ) {
        let (lanes, tiles) = (self.lanes, out.len());
        let m = &modulus.limbs.as_chunks::<T>().0[..tiles];
        for i in (k + 1).saturating_sub(tiles)..k.min(tiles) {
            self.tile(&out[i], &self.splat(&m[k - i]));
        }
        for (t, &sum) in carried.iter().enumerate() {
            self.add(t, sum);
        }
        if k < tiles {
            let (lowest, factor) = (self.splat(&m[0]), lanes.splat(*modulus.negated_inverse));
            for (t, quotient) in out[k].iter_mut().enumerate() {
                *quotient = lanes.quotient(self.sums[0][t], factor);
                self.row(t, *quotient, &lowest);
                self.add(t + 1, lanes.split(self.sums[0][t]).1);
            }
        } else {
            for (t, limb) in out[k - tiles].iter_mut().enumerate() {
                let (low, carry) = lanes.split(self.sums[0][t]);
                *limb = low;
                self.add(t + 1, carry);
            }
        }
        *carried = self.sums[1];
    }
}

/// `out` = x·y/R in each lane. With `SQUARE`, y must be x.
///
/// A column sums at most 3·limbs products, two limbs and a carry; `Kernel::shape` leaves the room.
/// The two digits advance together, so that one's chain of quotients overlaps the other's products.
#[inline(always)]
pub(super) fn multiply<L: Lanes, const T: usize, const SQUARE: bool>(
    lanes: L,
    modulus: &Modulus,
    x: &[u64],
    y: &[u64],
    out: &mut [u64],
) {
    let tiles = modulus.limbs.len() / T;
    let (x0, x1) = L::view(x).as_chunks::<T>().0[..2 * tiles].split_at(tiles);
    let (y0, y1) = L::view(y).as_chunks::<T>().0[..2 * tiles].split_at(tiles);
    let (z0, z1) = L::view_mut(out).as_chunks_mut::<T>().0[..2 * tiles].split_at_mut(tiles);
    let offset = modulus.offset.as_chunks::<T>().0;
    let ones = lanes.splat((1 << modulus.radix) - 1);
    let [mut carried0, mut carried1] = Columns::<L, T>::new(lanes).sums;
    for k in 0..2 * tiles {
        let (first, end) = ((k + 1).saturating_sub(tiles), (k + 1).min(tiles));
        let mut low = Columns::<L, T>::new(lanes);
        if SQUARE {
            for i in first..k.div_ceil(2) {
                low.tile(&x0[i], &x0[k - i]);
            }
            low.double();
            if k % 2 == 0 {
                low.tile(&x0[k / 2], &x0[k / 2]);
            }
        } else {
            for i in first..end {
                low.tile(&x0[i], &y0[k - i]);
            }
        }
        low.reduce(modulus, k, &mut carried0, z0);

        let mut high = Columns::<L, T>::new(lanes);
        for i in first..end {
            high.tile(&x0[i], &y1[k - i]);
        }
        if SQUARE {
            high.double();
        } else {
            for i in first..end {
                high.tile(&x1[i], &y0[k - i]);
            }
        }
        if k < tiles {
            // −q = (R − 1 − q) + (1 − R), and both terms are non-negative modulo m.
            for t in 0..T {
                high.add(t, lanes.widen(lanes.xor(z0[k][t], ones)));
                high.add(t, lanes.widen(lanes.splat(offset[k][t])));
            }
        }
        high.reduce(modulus, k, &mut carried1, z1);
    }
}

/// Each lane's entry of a table laid out as limb, entry, lane. Every entry is read.
#[inline(always)]
pub(super) fn choose_own<L: Lanes>(lanes: L, table: &[u64], digits: &[u64], out: &mut [u64]) {
    let (table, digits, out) = (L::view(table), L::view(digits)[0], L::view_mut(out));
    let entries = table.len() / out.len();
    let mut masks = [lanes.splat(0); 1 << MAX_WINDOW];
    for (entry, mask) in masks[..entries].iter_mut().enumerate() {
        *mask = lanes.equal(digits, lanes.splat(entry as u64));
    }
    for (limb, row) in out.iter_mut().zip(table.chunks_exact(entries)) {
        let mut chosen = lanes.splat(0);
        for (&entry, &mask) in row.iter().zip(&masks) {
            chosen = lanes.xor(chosen, lanes.and(entry, mask));
        }
        *limb = chosen;
    }
}

/// Each lane's entry of one table for all lanes, laid out as limb, entry. Every entry is read.
#[inline(always)]
pub(super) fn choose_shared<L: Lanes>(lanes: L, table: &[u64], digits: &[u64], out: &mut [u64]) {
    let (digits, out) = (L::view(digits)[0], L::view_mut(out));
    let entries = table.len() / out.len();
    let starts = lanes.and(digits, lanes.splat(!(L::SPAN as u64 - 1)));
    let mut masks = [lanes.splat(0); 1 << MAX_WINDOW];
    for (span, mask) in masks[..entries / L::SPAN].iter_mut().enumerate() {
        *mask = lanes.equal(starts, lanes.splat((span * L::SPAN) as u64));
    }
    for (limb, row) in out.iter_mut().zip(table.chunks_exact(entries)) {
        let mut chosen = lanes.splat(0);
        for (span, &mask) in row.chunks_exact(L::SPAN).zip(&masks) {
            chosen = lanes.xor(chosen, lanes.and(lanes.permute(span, digits), mask));
        }
        *limb = chosen;
    }
}
