//! The loops over rows of gradient-boosted trees, in the clear: binning, histograms and walking.

use packfed_ring::parallel;

/// The code of a missing value. Bins take the codes below it.
pub const MISSING: u8 = u8::MAX;

/// Each value's bin: how many of the rising `edges` are at or below it.
pub fn codes(values: &[f64], edges: &[f64]) -> Vec<u8> {
    assert!(edges.len() < MISSING.into());
    let code = |value: &f64| match value.is_nan() {
        true => MISSING,
        false => edges.partition_point(|edge| edge <= value) as u8,
    };
    values.iter().map(code).collect()
}

/// A split that sends left the codes from `first` to `last` of one column. They count round through
/// [`MISSING`] to 0, so one form serves a threshold with either direction for missing values, and a level.
#[derive(Clone, Copy)]
pub struct Candidate {
    /// The column's position.
    pub column: usize,
    /// The first code that goes left.
    pub first: u8,
    /// The last.
    pub last: u8,
}

impl Candidate {
    /// Whether a row with this code goes left.
    #[inline(always)]
    pub fn holds(self, code: u8) -> bool {
        code.wrapping_sub(self.first) <= self.last.wrapping_sub(self.first)
    }
}

/// Each column's codes at `rows`.
pub fn gather(columns: &[&[u8]], rows: &[u32]) -> Vec<Vec<u8>> {
    parallel::map(columns, |codes| {
        rows.iter().map(|&row| codes[row as usize]).collect()
    })
}

/// For each candidate, the sum of `values` over those of `rows` that it sends left. Each of `rows`
/// has one entry of `values`. Sums wrap.
pub fn left_sums<const WIDTH: usize>(
    columns: &[&[u8]],
    candidates: &[Candidate],
    rows: &[u32],
    values: &[[i64; WIDTH]],
) -> Vec<[i64; WIDTH]> {
    assert_eq!(rows.len(), values.len());
    let add = |x: [i64; WIDTH], y: [i64; WIDTH]| std::array::from_fn(|k| x[k].wrapping_add(y[k]));
    let cumulative = parallel::map(columns, |codes| {
        let mut sums = vec![[0; WIDTH]; 256];
        for (&row, &value) in rows.iter().zip(values) {
            let sum = &mut sums[usize::from(codes[row as usize])];
            *sum = add(*sum, value);
        }
        (1..256).for_each(|code| sums[code] = add(sums[code], sums[code - 1]));
        sums
    });
    let left = |candidate: &Candidate| {
        let upto = |code: u8| cumulative[candidate.column][usize::from(code)];
        let before = candidate.first.checked_sub(1).map_or([0; WIDTH], upto);
        let between = add(upto(candidate.last), before.map(i64::wrapping_neg));
        match candidate.first <= candidate.last {
            true => between,
            false => add(between, upto(MISSING)),
        }
    };
    candidates.iter().map(left).collect()
}

/// The leaf of each of `rows` rows. Node `i` is a leaf if `lefts[i]` is 0; else its children are that
/// node and the next, both after `i`, and `turns[i]` has a bit set for each row that goes left.
pub fn leaves(lefts: &[u32], turns: &[&[u8]], rows: usize) -> Vec<u32> {
    let mut nodes = vec![0u32; rows];
    // Rows move down together, a level at a time, so that no row's next step waits on its last.
    for (block, nodes) in nodes.chunks_mut(1024).enumerate() {
        let mut moving = true;
        while std::mem::take(&mut moving) {
            for (row, node) in (1024 * block..).zip(nodes.iter_mut()) {
                let left = lefts[*node as usize];
                let turn = u32::from(turns[*node as usize][row / 8] >> (7 - row % 8) & 1);
                *node = if left == 0 { *node } else { left + 1 - turn };
                moving |= left != 0;
            }
        }
    }
    nodes
}
