//! The cleartext operand.

use crate::{Error, Result};
use packfed_ring::Kernel;
use std::borrow::Cow;
use std::ops::Range;

/// Fixed-point entries, row by row. Beyond its edges it reads as zero.
#[derive(Clone)]
pub struct Matrix<'a> {
    rows: usize,
    columns: usize,
    entries: Cow<'a, [i32]>,
}

impl<'a> Matrix<'a> {
    /// A matrix of `rows * columns` entries.
    pub fn new(rows: usize, columns: usize, entries: impl Into<Cow<'a, [i32]>>) -> Self {
        let entries = entries.into();
        assert_eq!(entries.len(), rows * columns);
        Self {
            rows,
            columns,
            entries,
        }
    }

    /// Its rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.rows, self.columns)
    }

    /// Its rows.
    pub fn rows(&self) -> impl Iterator<Item = &[i32]> {
        (0..self.rows).map(|row| self.part(row, 0..self.columns))
    }

    /// What exists of `columns` in `row`.
    pub(crate) fn part(&self, row: usize, columns: Range<usize>) -> &[i32] {
        if row >= self.rows {
            return &[];
        }
        &self.entries[row * self.columns..]
            [columns.start.min(self.columns)..columns.end.min(self.columns)]
    }

    pub(crate) fn get(&self, row: usize, column: usize) -> i32 {
        self.part(row, column..column + 1)
            .first()
            .copied()
            .unwrap_or(0)
    }

    /// Refuses another `shape`, or an entry past `bound`.
    pub(crate) fn check(&self, shape: (usize, usize), bound: i32) -> Result<()> {
        Error::check_count("rows", self.shape().0, shape.0)?;
        Error::check_count("columns", self.shape().1, shape.1)?;
        let largest = self.largest();
        if largest <= bound.unsigned_abs() {
            return Ok(());
        }
        Err(Error::PastBound {
            what: "an operand".into(),
            found: largest.into(),
            limit: bound.into(),
        })
    }

    /// The largest magnitude.
    pub(crate) fn largest(&self) -> u32 {
        Kernel::best().vectorised(
            #[inline(always)]
            || {
                self.entries
                    .iter()
                    .fold(0, |largest, x| largest.max(x.unsigned_abs()))
            },
        )
    }

    /// Each row's sum of squares.
    pub(crate) fn squared_norms(&self) -> Vec<u128> {
        // The halves of the squares are summed apart, so that neither overflows in 2^32 columns.
        let norm = |row: &[i32]| {
            let (high, low) = Kernel::best().vectorised(
                #[inline(always)]
                || {
                    let squares = row.iter().map(|x| u64::from(x.unsigned_abs()).pow(2));
                    squares.fold((0, 0), |(high, low), x| {
                        (high + (x >> 32), low + u64::from(x as u32))
                    })
                },
            );
            (u128::from(high) << 32) + u128::from(low)
        };
        self.rows().map(norm).collect()
    }

    /// The same, holding its own entries.
    pub fn into_owned(self) -> Matrix<'static> {
        Matrix::new(self.rows, self.columns, self.entries.into_owned())
    }
}
