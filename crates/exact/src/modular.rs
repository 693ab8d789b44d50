//! Square linear systems modulo one prime.

use num_bigint::{BigInt, Sign};
use packfed_ring::{MAX_BITS, Modulus, ntt_primes};

/// The kernels work on rows of a multiple of this length.
const STRIP: usize = 32;

/// The primes that systems are solved modulo, largest first. The first million exceed 2^49.99.
pub fn primes() -> impl Iterator<Item = Modulus> {
    ntt_primes(MAX_BITS).map(Modulus::new)
}

/// `x` modulo `prime`.
pub fn residue(x: &BigInt, prime: Modulus) -> u64 {
    let word = |high: u64, low: u64| prime.residue(i128::from(high) << 64 | i128::from(low));
    let magnitude = x.iter_u64_digits().rev().fold(0, word);
    match x.sign() {
        Sign::Minus => prime.neg(magnitude),
        _ => magnitude,
    }
}

/// `A w = b` modulo a prime.
#[derive(Clone, Debug, PartialEq)]
pub struct System {
    /// The modulus.
    pub prime: Modulus,
    /// The number of unknowns.
    pub size: usize,
    /// The columns of `A`, one after another, and then `b`.
    pub columns: Vec<u64>,
}

impl System {
    /// `w`, unless `A` is singular modulo the prime.
    pub fn solve(&self) -> Option<Vec<u64>> {
        let size = self.size;
        let (rows, pivots) = self.reduce(size + 1, |row, column| column * size + row);
        (pivots.len() == size).then(|| rows.iter().map(|row| row[size]).collect())
    }

    /// For each row of `A` that earlier ones determine: those of them that it needs, then itself.
    /// Multiplying `A` on the right by an invertible matrix changes none of this.
    pub fn dependent_rows(&self) -> Vec<Vec<usize>> {
        let size = self.size;
        let (rows, pivots) = self.reduce(size, |row, column| row * size + column);
        let relation = |free: usize| {
            let needed = pivots.iter().zip(&rows).filter(|(_, row)| row[free] != 0);
            needed.map(|(&pivot, _)| pivot).chain([free]).collect()
        };
        let free = (0..size).filter(|column| !pivots.contains(column));
        free.map(relation).collect()
    }

    /// Gauss-Jordan elimination over the first `size` of `width` columns, whose entries lie at
    /// `place(row, column)`: the reduced rows, and the column of each one's pivot.
    fn reduce(
        &self,
        width: usize,
        place: impl Fn(usize, usize) -> usize,
    ) -> (Vec<Vec<u64>>, Vec<usize>) {
        let (prime, size) = (self.prime, self.size);
        assert_eq!(self.columns.len(), size * (size + 1));
        let row = |row| {
            let mut entries: Vec<_> = (0..width).map(|at| self.columns[place(row, at)]).collect();
            entries.resize(width.next_multiple_of(STRIP), 0);
            entries
        };
        let (mut rows, mut pivots): (Vec<_>, _) = ((0..size).map(row).collect(), Vec::new());
        for column in 0..size {
            let rank = pivots.len();
            let Some(found) = (rank..size).find(|&row| rows[row][column] != 0) else {
                continue;
            };
            let mut pivot = rows.remove(found);
            let inverse = prime.inverse(pivot[column]);
            prime.combine(&mut pivot, inverse, 0, &[]);
            for row in &mut rows {
                let factor = prime.neg(row[column]);
                prime.combine(row, 1, 0, &[(&pivot, factor)]);
            }
            rows.insert(rank, pivot);
            pivots.push(column);
        }
        (rows, pivots)
    }
}
