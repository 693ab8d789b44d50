//! Where a job's rows lie in its plaintexts, and its results in the packed ciphertext.

use packfed_ring::Ring;
use packfed_rlwe::Packer;

/// The paper's three modes, as the mode register numbers them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// A row in each plaintext.
    Vanilla,
    /// Several rows in each plaintext.
    Compressed,
    /// Several plaintexts for each row.
    Concatenated,
}

/// One engine's product.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    /// `N`.
    pub degree: usize,
    /// How rows fill plaintexts.
    pub mode: Mode,
    /// At most `N`.
    pub rows: usize,
    /// The length of the vector.
    pub columns: usize,
}

impl Job {
    /// The job in the mode that suits its shape, as the `safe` packing picks it.
    pub fn new(degree: usize, rows: usize, columns: usize) -> Self {
        let mode = match columns {
            _ if columns <= degree / 2 => Mode::Compressed,
            _ if columns <= degree => Mode::Vanilla,
            _ => Mode::Concatenated,
        };
        Self {
            degree,
            mode,
            rows,
            columns,
        }
    }

    /// The coefficients that a row takes in a plaintext.
    pub fn width(&self) -> usize {
        match self.mode {
            Mode::Compressed => self.columns.next_power_of_two(),
            _ => self.degree,
        }
    }

    /// The rows in a plaintext.
    pub fn height(&self) -> usize {
        self.degree / self.width()
    }

    /// The plaintexts in a row.
    pub fn parts(&self) -> usize {
        self.columns.div_ceil(self.degree)
    }

    /// The ciphertexts that PackLWEs merges.
    pub fn leaves(&self) -> usize {
        self.rows.div_ceil(self.height())
    }

    /// The depth of its tree.
    pub fn levels(&self) -> u32 {
        self.leaves().next_power_of_two().ilog2()
    }

    /// Each leaf's plaintexts in turn, for the matrix with these entries in row order.
    pub fn plaintexts(&self, matrix: &[i32]) -> Vec<Vec<i32>> {
        assert_eq!(matrix.len(), self.rows * self.columns);
        let mut plaintexts = vec![vec![0; self.degree]; self.leaves() * self.parts()];
        for (index, row) in matrix.chunks(self.columns).enumerate() {
            let (leaf, start) = (index / self.height(), index % self.height() * self.width());
            for (part, entries) in row.chunks(self.degree).enumerate() {
                plaintexts[leaf * self.parts() + part][start..][..entries.len()]
                    .copy_from_slice(entries);
            }
        }
        plaintexts
    }

    /// The coefficient of each row's result, which is where the software's [`Packer`] puts it.
    pub fn places(&self, ring: &Ring) -> Vec<usize> {
        let packer = Packer::new(ring, self.width(), self.levels());
        let place = |row| row % self.height() * self.width() + packer.offset(row / self.height());
        (0..self.rows).map(place).collect()
    }
}
