//! The row-order product of "PackVFL: Efficient HE Packing for Vertical Federated Learning", Section
//! 3.1.1: one plaintext a row, and rotate-and-sum on each product.

use crate::circuit::{Layout, Problem};
use crate::slots::{Fold, Placement, Slots};

/// A part of a row, repeated to fill the slots.
#[derive(Clone, Debug)]
struct Rows {
    period: usize,
}

impl Placement for Rows {
    fn column(&self, input: usize, slot: usize) -> usize {
        input * self.period + (slot & (self.period - 1))
    }

    fn entry(&self, sum: usize, input: usize, _: usize, slot: usize) -> (usize, usize) {
        (sum, self.column(input, slot))
    }
}

pub fn layout(problem: Problem, degree: usize) -> Box<dyn Layout> {
    let period = problem.inputs.next_power_of_two().min(degree / 2);
    let (inputs, fold) = (problem.inputs.div_ceil(period), Fold::Eager { period });
    Box::new(Slots {
        name: "naive",
        problem,
        degree,
        placement: Rows { period },
        inputs,
        rotations: 1,
        fold,
    })
}
