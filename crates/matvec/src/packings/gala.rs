//! GALA's product, as "PackVFL: Efficient HE Packing for Vertical Federated Learning" describes it in
//! Section 3.1.3: the same diagonals as `packvfl`, but the products are rotated, so none is hoisted.

use super::packvfl::Diagonals;
use crate::circuit::{Layout, Problem};
use crate::slots::Placement;

/// Diagonal `k`, moved `k` slots to the right.
#[derive(Clone, Debug)]
struct Moved(Diagonals);

impl Placement for Moved {
    fn column(&self, input: usize, slot: usize) -> usize {
        self.0.column(input, slot)
    }

    fn entry(&self, sum: usize, input: usize, _: usize, slot: usize) -> (usize, usize) {
        let Diagonals { slots, count, .. } = self.0;
        let (block, diagonal) = (sum >> count.ilog2(), sum & (count - 1));
        self.0.entry(
            block,
            input,
            diagonal,
            (slot + slots - diagonal) & (slots - 1),
        )
    }
}

pub fn layout(problem: Problem, degree: usize) -> Box<dyn Layout> {
    let diagonals = Diagonals::new(problem, degree);
    Box::new(diagonals.layout("gala", problem, Moved(diagonals), 1))
}
