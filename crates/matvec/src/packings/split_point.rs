//! The layouts between `safe` and `cheetah`, and those that move the first levels of the packing
//! tree to the input, where the automorphisms are hoisted.
//!
//! Packing `K` products then takes about `2 sqrt(K)` key switches in place of `K`.

use crate::circuit::Problem;
use crate::coefficients::Blocks;

/// Each automorphism of the input has a key of its own, of half a megabyte.
const MOST_INTERLEAVED: usize = 32;

pub fn layouts(problem: Problem, degree: usize) -> Vec<Blocks> {
    let mut layouts = Vec::new();
    for unpacked in Blocks::unpacked("split-point", problem, degree) {
        for bits in 0..=unpacked.most_levels().min(MOST_INTERLEAVED.ilog2()) {
            let blocks = Blocks {
                interleaved: 1 << bits,
                ..unpacked
            };
            let fewest = u32::from(bits == 0);
            layouts
                .extend((fewest..=blocks.most_levels()).map(|levels| Blocks { levels, ..blocks }));
        }
    }
    layouts
}
