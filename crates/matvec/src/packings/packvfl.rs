//! The product of "PackVFL: Efficient HE Packing for Vertical Federated Learning", Section 4:
//! diagonals times hoisted rotations of the input.
//!
//! The paper's lazy rotate-and-sum opens every slot, which are partial sums. Here slot `j` belongs to
//! row `j mod period`, so the fold is a trace, and only the totals are released.

use crate::circuit::{Layout, Problem};
use crate::slots::{Fold, Placement, Slots};

/// Diagonals of blocks of `period` rows by `width` columns (input partitioning), several to a
/// plaintext when a block is smaller than the slots (input packing). All are powers of two.
#[derive(Clone, Copy, Debug)]
pub struct Diagonals {
    pub slots: usize,
    pub period: usize,
    width: usize,
    /// Plaintexts in a block.
    pub count: usize,
}

impl Diagonals {
    pub fn new(problem: Problem, degree: usize) -> Self {
        let slots = degree / 2;
        let period = problem.outputs.next_power_of_two().min(slots);
        let width = problem
            .inputs
            .next_power_of_two()
            .clamp(slots / period, slots);
        Self {
            slots,
            period,
            width,
            count: period * width / slots,
        }
    }

    /// The layout that rotates the inputs `rotations` ways, and the sums the rest.
    pub fn layout<P>(
        self,
        name: &'static str,
        problem: Problem,
        placement: P,
        rotations: usize,
    ) -> Slots<P> {
        let fold = Fold::Lazy {
            rotated: self.count / rotations,
            period: self.period,
            parts: self.slots / self.period,
        };
        Slots {
            name,
            problem,
            degree: 2 * self.slots,
            placement,
            inputs: problem.inputs.div_ceil(self.width),
            rotations,
            fold,
        }
    }
}

impl Placement for Diagonals {
    /// Each run of `period` slots repeats its own `count` values, so the windows of `count` slots
    /// that one row sees, a period apart, hold every value once.
    fn column(&self, input: usize, slot: usize) -> usize {
        input * self.width + (slot & (self.count - 1)) + (slot >> self.period.ilog2()) * self.count
    }

    fn entry(&self, sum: usize, input: usize, rotation: usize, slot: usize) -> (usize, usize) {
        (
            sum * self.period + (slot & (self.period - 1)),
            self.column(input, (slot + rotation) & (self.slots - 1)),
        )
    }
}

pub fn layout(problem: Problem, degree: usize) -> Box<dyn Layout> {
    let diagonals = Diagonals::new(problem, degree);
    Box::new(diagonals.layout("packvfl", problem, diagonals, diagonals.count))
}
