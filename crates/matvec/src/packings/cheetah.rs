//! Cheetah's product, as "PackVFL: Efficient HE Packing for Vertical Federated Learning" describes it
//! in Section 3.2: blocks of the matrix as coefficients, and no key switching.
//!
//! The results of one product share their `a`, so a reply sends it once, not once for each result.

use crate::circuit::Problem;
use crate::coefficients::Blocks;

pub fn layouts(problem: Problem, degree: usize) -> Vec<Blocks> {
    Blocks::unpacked("cheetah", problem, degree).collect()
}
