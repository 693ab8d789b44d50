//! An owner's normal equations, summed exactly from decimal text.

use num_bigint::BigInt;
use packfed_exact::{Decimals, MOST_DIGITS, System, residue, ten_to};
use packfed_ring::{Modulus, parallel};
use packfed_rlwe::{Error, Result};

/// Some rows of a table. Each column is its numbers, with a space between each two.
#[derive(Default)]
pub struct Rows<'a> {
    /// `X`.
    pub columns: Vec<&'a str>,
    /// `y`.
    pub label: &'a str,
    /// Taken from `y`.
    pub offset: Option<&'a str>,
    /// Counts a row that many times; never negative.
    pub weight: Option<&'a str>,
    /// What every number is first rounded to.
    pub decimals: Option<u32>,
}

/// What an owner publishes of its sums: each is a multiple of `10^-decimals`, and below `2^bits`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    /// After the point.
    pub decimals: u32,
    /// Before the point.
    pub bits: u32,
}

/// The unknowns that come before the coefficients `w`: `s = y^T y - b^T w`, from which the loss
/// follows, and the rows' total weight `n`.
pub const TOTALS: usize = 2;

/// An owner's part of this system, whose two ones come with the [penalty](Self::penalty):
///
/// ```text
/// | 1 0 b^T | | s |   | y^T y |
/// | 0 1 0   | | n | = | n     |
/// | 0 0 A   | | w |   | b     |
/// ```
pub struct Sums {
    decimals: u32,
    /// With the right-hand side last, and times `10^decimals`.
    rows: Vec<Vec<BigInt>>,
    /// How often each unknown's column of `X` is other than 0, and how often it is 1.
    tallies: Vec<[usize; 2]>,
}

fn parse(text: &str, decimals: Option<u32>) -> Result<Decimals> {
    Decimals::parse(text, decimals).map_err(|_| {
        Error::Mismatch(format!(
            "a cell is no number of at most {MOST_DIGITS} digits on each side of its point"
        ))
    })
}

impl Sums {
    /// Of no rows, for `size` unknowns: the [`TOTALS`], and one for each column of `X`.
    pub fn new(size: usize) -> Self {
        Self {
            decimals: 0,
            rows: vec![vec![BigInt::ZERO; size + 1]; size],
            tallies: vec![[0; 2]; size],
        }
    }

    /// The aggregator's part: the two ones, and `l2` on the diagonal from unknown number `first`.
    pub fn penalty(size: usize, l2: &str, first: usize) -> Result<Self> {
        let (l2, one, mut sums) = (parse(l2, None)?, parse("1", None)?, Self::new(size));
        Error::check_count("penalties", l2.rows(), 1)?;
        sums.decimals = l2.decimals();
        for i in (0..size).filter(|&i| i < TOTALS || i >= first) {
            sums.rows[i][i] = one.dot(if i < TOTALS { &one } else { &l2 }, sums.decimals);
        }
        Ok(sums)
    }

    /// The number of unknowns.
    pub fn size(&self) -> usize {
        self.rows.len()
    }

    /// Adds `rows`.
    pub fn add(&mut self, rows: &Rows) -> Result<()> {
        let size = self.size();
        Error::check_count("unknowns", TOTALS + rows.columns.len(), size)?;
        let mut label = parse(rows.label, rows.decimals)?;
        let height = label.rows();
        let read = |text: &str| {
            let column = parse(text, rows.decimals)?;
            Error::check_count("rows", column.rows(), height).map(|()| column)
        };
        if let Some(offset) = rows.offset {
            label = label.minus(read(offset)?);
        }
        let columns = parallel::map(rows.columns.iter().copied(), read).into_iter();
        let columns = columns.chain([Ok(label)]).collect::<Result<Vec<_>>>()?;
        let (ones, weight) = (
            read(&vec!["1"; height].join(" "))?,
            rows.weight.map(read).transpose()?,
        );
        let weighted = (weight.as_ref()).map(|weight| parallel::map(&columns, |x| x.times(weight)));
        let (weight, weighted) = (
            weight.as_ref().unwrap_or(&ones),
            weighted.as_ref().unwrap_or(&columns),
        );

        let most = |all: &[Decimals]| all.iter().map(Decimals::decimals).max().unwrap_or(0);
        let decimals = (most(&columns) + most(weighted))
            .max(weight.decimals())
            .max(self.decimals);
        let finer = ten_to(decimals - std::mem::replace(&mut self.decimals, decimals));
        self.rows
            .iter_mut()
            .flatten()
            .for_each(|sum| *sum *= &finer);
        let gram = parallel::map(weighted.iter().enumerate(), |(i, left)| {
            let products = columns[..=i].iter().map(|right| left.dot(right, decimals));
            products.collect::<Vec<_>>()
        });
        for i in 0..columns.len() {
            // The label is the last of the columns, and its row is the system's first.
            let row = &mut self.rows[(TOTALS + i) % size];
            for (j, sum) in row[TOTALS..].iter_mut().enumerate() {
                *sum += &gram[i.max(j)][i.min(j)];
            }
        }
        self.rows[1][size] += weight.dot(&ones, decimals);
        for (tally, column) in self.tallies[TOTALS..].iter_mut().zip(&columns) {
            let [zeros, ones] = column.zeros_and_ones();
            *tally = [tally[0] + height - zeros, tally[1] + ones];
        }
        Ok(())
    }

    /// Its public bounds.
    pub fn extent(&self) -> Extent {
        let largest = self.rows.iter().flatten().map(BigInt::magnitude).max();
        let whole = largest.map(|sum| sum / ten_to(self.decimals).magnitude());
        Extent {
            decimals: self.decimals,
            bits: whole.map_or(0, |whole| whole.bits() as u32),
        }
    }

    /// An entry, times `10^decimals`. The right-hand side is column number `size`.
    pub(crate) fn entry(&self, row: usize, column: usize) -> &BigInt {
        &self.rows[row][column]
    }

    pub(crate) fn tallies(&self, column: usize) -> [usize; 2] {
        self.tallies[column]
    }

    /// The system modulo `prime`.
    pub fn modulo(&self, prime: Modulus) -> System {
        let (size, unit) = (self.size(), power_of_ten(prime, -(self.decimals as i32)));
        let entry = |at| prime.mul(residue(self.entry(at % size, at / size), prime), unit);
        System {
            prime,
            size,
            columns: (0..size * (size + 1)).map(entry).collect(),
        }
    }
}

/// `10^exponent` modulo `prime`.
pub(crate) fn power_of_ten(prime: Modulus, exponent: i32) -> u64 {
    let base = if exponent < 0 { prime.inverse(10) } else { 10 };
    prime.pow(base, exponent.unsigned_abs().into())
}
