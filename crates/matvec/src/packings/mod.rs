//! The packings. Each lists its layouts of a problem at a degree, and the planner picks among them.

mod cheetah;
mod column;
mod gala;
mod naive;
mod packvfl;
mod safe;
mod split_point;

use crate::circuit::{Layout, Problem};
use crate::coefficients::Blocks;
use crate::{Error, Result};

/// A packing's layouts.
#[derive(Clone, Copy)]
pub enum Family {
    Exact(fn(Problem, usize) -> Vec<Blocks>),
    Approximate(fn(Problem, usize) -> Box<dyn Layout>),
}

impl Family {
    /// Its layouts of `problem` at `degree`.
    pub fn layouts(self, problem: Problem, degree: usize) -> Vec<Box<dyn Layout>> {
        match self {
            Self::Exact(layouts) => layouts(problem, degree)
                .into_iter()
                .map(|x| Box::new(x) as Box<dyn Layout>)
                .collect(),
            Self::Approximate(layout) => vec![layout(problem, degree)],
        }
    }
}

const PACKINGS: [(&str, Family); 7] = [
    ("auto", Family::Exact(every_exact_layout)),
    ("safe", Family::Exact(safe::layouts)),
    ("cheetah", Family::Exact(cheetah::layouts)),
    ("packvfl", Family::Approximate(packvfl::layout)),
    ("gala", Family::Approximate(gala::layout)),
    ("naive", Family::Approximate(naive::layout)),
    ("column", Family::Approximate(column::layout)),
];

fn every_exact_layout(problem: Problem, degree: usize) -> Vec<Blocks> {
    [safe::layouts, cheetah::layouts, split_point::layouts]
        .iter()
        .flat_map(|list| list(problem, degree))
        .collect()
}

/// The packings' names.
pub fn names() -> impl Iterator<Item = &'static str> {
    PACKINGS.iter().map(|(name, _)| *name)
}

pub fn find(name: &str) -> Result<Family> {
    let found = PACKINGS
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(_, family)| *family);
    found.ok_or_else(|| Error::Unsupported(format!("there is no packing {name:?}")))
}
