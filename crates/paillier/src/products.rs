//! Products of many residues, and inverses.

use crate::group::{Group, Residues};
use crate::natural::Natural;

/// The most factors that one lane multiplies in a row. Longer products go round again, so that
/// the lanes stay full however unequal the products are.
const RUN: usize = 32;

impl Group {
    /// For each of `count` targets, the product of the residues that `pairs` (source, target)
    /// send there.
    pub fn scatter(
        &self,
        from: &Residues,
        mut pairs: Vec<(usize, usize)>,
        count: usize,
    ) -> Residues {
        pairs.sort_by_key(|&(_, target)| target);
        let by_target = pairs.chunk_by(|a, b| a.1 == b.1);
        let mut runs: Vec<_> = by_target.flat_map(|same| same.chunks(RUN)).collect();
        runs.sort_by_key(|run| std::cmp::Reverse(run.len()));
        let partial = self.map(runs.len(), |lanes| {
            let runs = &runs[lanes];
            let mut product = self.product(self.gather(from, runs.iter().map(|run| run[0].0)));
            let mut factor = self.bundle();
            for step in 1..runs[0].len() {
                let sources = runs.iter().map(|run| run.get(step).map(|pair| pair.0));
                self.gather_into(&mut factor, from, sources);
                product.times(&factor);
            }
            product.value
        });
        let next: Vec<_> = runs.iter().map(|run| run[0].1).enumerate().collect();
        let mut sources = vec![None; count];
        if next
            .iter()
            .any(|&(run, target)| sources[target].replace(run).is_some())
        {
            return self.scatter(&partial, next, count);
        }
        self.map(count, |lanes| {
            let mut bundle = self.bundle();
            self.gather_into(&mut bundle, &partial, sources[lanes].iter().copied());
            bundle
        })
    }

    /// The product of all the residues, as an integer.
    pub fn total(&self, of: &Residues) -> Natural {
        let total = self.scatter(of, (0..of.len()).map(|i| (i, 0)).collect(), 1);
        self.export(&self.gather(&total, [0]), 1).remove(0)
    }

    /// The inverse of a unit: Newton's step y·(2 − x·y) lifts the inverse modulo m to m².
    pub fn invert_one(&self, unit: &Natural) -> Natural {
        let low = unit
            .inverse(&self.root)
            .expect("ciphertexts are checked to be units");
        let step =
            Natural::power_of_two(1).sub_mod(&unit.mul_mod(&low, &self.square), &self.square);
        low.mul_mod(&step, &self.square)
    }

    /// Every unit's inverse, for three products each and one true inversion (Montgomery's trick).
    pub fn invert(&self, units: &Residues) -> Residues {
        let count = units.len();
        if count <= 1 {
            return self.map(count, |_| {
                self.import(&[self.invert_one(&self.total(units))])
            });
        }
        let pairs = (0..count).map(|i| (i, i / 2)).collect();
        let inverses = self.invert(&self.scatter(units, pairs, count.div_ceil(2)));
        self.map(count, |lanes| {
            let mut partners = self.bundle();
            let partner = |i: usize| Some(i ^ 1).filter(|&j| j < count);
            self.gather_into(&mut partners, units, lanes.clone().map(partner));
            self.mul(&partners, &self.gather(&inverses, lanes.map(|i| i / 2)))
        })
    }
}
