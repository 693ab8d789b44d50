//! The product of "SAFE: A Scalable Homomorphic Encryption Accelerator for Vertical Federated
//! Learning", Section III: whole rows as coefficients, and PackLWEs to gather the results.
//!
//! Its three modes follow from the shape. Short rows share a plaintext (compressed); a row of `N`
//! fills one (vanilla); the parts of a longer row are summed before packing (concatenated).

use crate::circuit::Problem;
use crate::coefficients::Blocks;

pub fn layouts(problem: Problem, degree: usize) -> Vec<Blocks> {
    let name = match problem.inputs {
        inputs if inputs <= degree / 2 => "safe (compressed)",
        inputs if inputs <= degree => "safe (vanilla)",
        _ => "safe (concatenated)",
    };
    let widest = Blocks::unpacked(name, problem, degree).last();
    widest
        .map(|blocks| Blocks {
            levels: blocks.most_levels(),
            ..blocks
        })
        .into_iter()
        .collect()
}
