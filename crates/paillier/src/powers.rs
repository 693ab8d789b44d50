//! Powers with secret exponents. The sequence of products and of memory reads depends on the
//! exponents' public length alone: digits choose their entries by scanning whole tables.

use crate::device::Resident;
use crate::group::{Bundle, Group, Residues};
use crate::integers::Integers;
use crate::kernel::MAX_WINDOW;
use crate::natural::Natural;
use rayon::prelude::*;
use std::ops::Range;

/// The bases whose tables a thread holds at a time in a multi-exponentiation: about 2.6 MB.
const BLOCK: usize = 64;

/// A base's powers 0 to 2^window − 1, for all lanes to choose from.
struct SharedTable(Bundle);

/// Reads tables, one digit a lane.
struct Scanner<'a> {
    group: &'a Group,
    digits: Bundle,
    chosen: Bundle,
}

impl<'a> Scanner<'a> {
    fn new(group: &'a Group) -> Self {
        let digits = Bundle::zeros(group.kernel.lanes);
        Self {
            group,
            digits,
            chosen: group.bundle(),
        }
    }

    fn digits(&mut self, lanes: Range<usize>, digit: impl Fn(usize) -> u64) -> &mut Self {
        self.digits
            .iter_mut()
            .zip(lanes)
            .for_each(|(place, i)| *place = digit(i));
        self
    }

    fn own(&mut self, table: &Bundle) -> &Bundle {
        (self.group.kernel.choose_own)(table, &self.digits, &mut self.chosen);
        &self.chosen
    }

    fn shared(&mut self, table: &SharedTable) -> &Bundle {
        (self.group.kernel.choose_shared)(&table.0, &self.digits, &mut self.chosen);
        &self.chosen
    }
}

impl Group {
    /// The window that makes a table and `uses` exponents of `bits` cheapest, when a scan reads
    /// `span` entries at a time. Reading one costs about 2/stride of a product.
    fn window(&self, bits: usize, uses: usize, span: usize) -> usize {
        let product = self.stride() * span / 2;
        let cost = |&w: &usize| (product << w) + uses * bits.div_ceil(w) * (product + (1 << w));
        (1..=MAX_WINDOW)
            .min_by_key(cost)
            .expect("the range is not empty")
    }

    fn small_powers(&self, base: &Bundle, window: usize) -> Vec<Bundle> {
        let mut powers = vec![self.one().clone(), base.clone()];
        for exponent in 2..1 << window {
            powers.push(self.mul(&powers[exponent - 1], base));
        }
        powers
    }

    fn own_table(&self, entries: &[Bundle]) -> Bundle {
        let lanes = self.kernel.lanes;
        let mut table = Bundle::zeros(entries.len() * self.stride() * lanes);
        for (limb, row) in table.chunks_exact_mut(entries.len() * lanes).enumerate() {
            for (place, entry) in row.chunks_exact_mut(lanes).zip(entries) {
                place.copy_from_slice(&entry[limb * lanes..][..lanes]);
            }
        }
        table
    }

    fn shared_tables(
        &self,
        bases: &Residues,
        which: Range<usize>,
        window: usize,
    ) -> Vec<SharedTable> {
        let (lanes, entries) = (self.kernel.lanes, self.kernel.span.max(1 << window));
        let tables = |run: Range<usize>| {
            let base = self.gather(bases, run.clone().map(|i| which.start + i));
            let powers = self.small_powers(&base, window);
            (0..run.len()).map(move |lane| {
                let mut table = Bundle::zeros(entries * self.stride());
                for (limb, row) in table.chunks_exact_mut(entries).enumerate() {
                    for (place, power) in row.iter_mut().zip(&powers) {
                        *place = power[limb * lanes + lane];
                    }
                }
                SharedTable(table)
            })
        };
        self.runs(which.len()).flat_map_iter(tables).collect()
    }

    /// start^(2^bits)·base^e in each lane, where `digit(lane, first bit, count)` reads its e.
    fn ladder(
        &self,
        start: Bundle,
        base: &Bundle,
        bits: usize,
        digit: impl Fn(usize, usize, usize) -> u64,
    ) -> Bundle {
        let window = self.window(bits, 1, 1);
        let table = self.own_table(&self.small_powers(base, window));
        let (mut scanner, mut product) = (Scanner::new(self), self.product(start));
        for first in (0..bits).step_by(window).rev() {
            let count = window.min(bits - first);
            scanner.digits(0..self.kernel.lanes, |lane| digit(lane, first, count));
            product.square(count).times(scanner.own(&table));
        }
        product.value
    }

    /// Every lane to the same power.
    pub fn power(&self, base: &Bundle, exponent: &Natural) -> Bundle {
        let digit = |_, first, count| exponent.field(first, count);
        self.ladder(self.one().clone(), base, exponent.width(), digit)
    }

    /// Every base to the same power.
    pub fn same_powers(
        &self,
        device: Option<Resident>,
        bases: &Residues,
        exponent: &Natural,
    ) -> Residues {
        match device {
            Some(device) => device.same_powers(bases, exponent),
            None => self.map(bases.len(), |run| {
                self.power(&self.gather(bases, run), exponent)
            }),
        }
    }

    /// Each base to its own signed power. Two's complement makes e = −sign·2^bits + its low bits.
    pub fn powers(
        &self,
        device: Option<Resident>,
        bases: &Residues,
        exponents: &Integers,
    ) -> Residues {
        let (inverses, bits) = (self.invert(bases), exponents.bits());
        if let Some(device) = device {
            return device.powers(bases, &inverses, exponents);
        }
        self.map(bases.len(), |run| {
            let signs = self.own_table(&[self.one().clone(), self.gather(&inverses, run.clone())]);
            let mut scanner = Scanner::new(self);
            scanner.digits(run.clone(), |i| exponents.field(i, bits, 1));
            let row = |lane: usize| (run.start + lane).min(run.end - 1);
            let digit = |lane, first, count| exponents.field(row(lane), first, count);
            let start = scanner.own(&signs).clone();
            self.ladder(start, &self.gather(bases, run.clone()), bits, digit)
        })
    }

    /// Straus's multi-exponentiation: the product over j of base j to the power `matrix[i, j]`,
    /// for each of `rows`. The lanes run across rows, which share each base's table.
    ///
    /// Exponents are raised by 2^bits to make them non-negative, and one inverse takes that back.
    pub fn multi_powers(
        &self,
        device: Option<Resident>,
        bases: &Residues,
        matrix: &Integers,
        rows: usize,
    ) -> Residues {
        let (columns, bits) = (bases.len(), matrix.bits());
        let window = self.window(bits + 1, rows, self.kernel.span);
        let block = |start: usize| {
            let tables = self.shared_tables(bases, start..columns.min(start + BLOCK), window);
            self.map(rows, |run| {
                let (mut scanner, mut product) =
                    (Scanner::new(self), self.product(self.one().clone()));
                for first in (0..bits + 1).step_by(window).rev() {
                    let count = window.min(bits + 1 - first);
                    let top = first + count > bits;
                    let flip = u64::from(top) << (count - 1);
                    product.square(if top { 0 } else { count });
                    for (j, table) in (start..).zip(&tables) {
                        scanner.digits(run.clone(), |i| {
                            matrix.field(i * columns + j, first, count) ^ flip
                        });
                        product.times(scanner.shared(table));
                    }
                }
                product.value
            })
        };
        let mut excess = self.product(self.import(&[self.invert_one(&self.total(bases))]));
        excess.square(bits);
        let excess = self.map(1, |_| excess.value.clone());
        let excess = self.map(rows, |run| self.gather(&excess, run.map(|_| 0)));
        let join = |a: Residues, b: Residues| {
            self.map(rows, |run| {
                self.mul(&self.gather(&a, run.clone()), &self.gather(&b, run))
            })
        };
        if let Some(device) = device {
            return device
                .raised_multi_powers(bases, matrix, rows)
                .into_iter()
                .fold(excess, join);
        }
        let blocks = (0..columns).into_par_iter().step_by(BLOCK).map(block);
        blocks.reduce_with(join).into_iter().fold(excess, join)
    }
}

/// Powers of one base with no squarings: a table for each window of the exponent.
pub(crate) struct Comb {
    bases: Residues,
    tables: Vec<SharedTable>,
}

impl Comb {
    /// For exponents of `bits`, of the base in the first lane.
    pub fn new(group: &Group, base: Bundle, bits: usize) -> Self {
        let mut power = group.product(base);
        let mut next = |_| {
            let this = power.value.clone();
            power.square(MAX_WINDOW);
            this
        };
        let bases: Vec<_> = (0..bits.div_ceil(MAX_WINDOW)).map(&mut next).collect();
        let lanes = group.kernel.lanes;
        let bases = group.map(bases.len(), |run| {
            let mut bundle = group.bundle();
            for (lane, base) in bases[run].iter().enumerate() {
                for (to, from) in bundle.chunks_exact_mut(lanes).zip(base.chunks_exact(lanes)) {
                    to[lane] = from[0];
                }
            }
            bundle
        });
        let tables = group.shared_tables(&bases, 0..bases.len(), MAX_WINDOW);
        Self { bases, tables }
    }

    /// The base to each exponent, in bundles. A few bundles take each table in turn while it is
    /// in the cache: all the tables come to 7 MB or more.
    pub fn powers(
        &self,
        group: &Group,
        device: Option<Resident>,
        exponents: &[Natural],
    ) -> Vec<Bundle> {
        if let Some(device) = device {
            let powers = device.comb_powers(&self.bases, exponents);
            return group
                .runs(powers.len())
                .map(|run| group.gather(&powers, run))
                .collect();
        }
        let lanes = group.kernel.lanes;
        let together = exponents
            .len()
            .div_ceil(lanes * rayon::current_num_threads())
            .clamp(1, 8);
        let powers = |exponents: &[Natural]| {
            let mut scanner = Scanner::new(group);
            let one = |_| group.product(group.one().clone());
            let mut products: Vec<_> = exponents.chunks(lanes).map(one).collect();
            for (i, table) in self.tables.iter().enumerate() {
                for (product, exponents) in products.iter_mut().zip(exponents.chunks(lanes)) {
                    let digit = |lane: usize| exponents[lane].field(i * MAX_WINDOW, MAX_WINDOW);
                    product.times(scanner.digits(0..exponents.len(), digit).shared(table));
                }
            }
            products.into_iter().map(|product| product.value)
        };
        exponents
            .par_chunks(together * lanes)
            .flat_map_iter(powers)
            .collect()
    }
}
