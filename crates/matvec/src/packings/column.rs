//! The column-order product of "PackVFL: Efficient HE Packing for Vertical Federated Learning", Section
//! 3.1.2: one ciphertext a value and one plaintext a column, with no rotation.

use crate::circuit::{Layout, Problem};
use crate::slots::{Fold, Placement, Slots};

/// A part of a column, repeated to fill the slots.
#[derive(Clone, Debug)]
struct Columns {
    period: usize,
}

impl Placement for Columns {
    fn column(&self, input: usize, _: usize) -> usize {
        input
    }

    fn entry(&self, sum: usize, input: usize, _: usize, slot: usize) -> (usize, usize) {
        (sum * self.period + (slot & (self.period - 1)), input)
    }
}

pub fn layout(problem: Problem, degree: usize) -> Box<dyn Layout> {
    let period = problem.outputs.next_power_of_two().min(degree / 2);
    let (placement, fold) = (
        Columns { period },
        Fold::Lazy {
            rotated: 1,
            period,
            parts: 1,
        },
    );
    Box::new(Slots {
        name: "column",
        problem,
        degree,
        placement,
        inputs: problem.inputs,
        rotations: 1,
        fold,
    })
}
