//! What the approximate packings share: CKKS scales, noise, and how slots are folded and read.
//!
//! Bounds here take both operands to lie within 1, which is [`UNIT`] as an integer. A plaintext whose
//! slots lie within 1 has a 2-norm of at most 1.

use crate::Matrix;
use crate::circuit::{Circuit, Layout, Packing, Problem};
use packfed_ring::{Coefficients, Generator, Poly};
use packfed_rlwe::{
    Ciphertext, Demand, Parameters, PublicKey, Released, Residues, SecretKey, Sizes, SlotEncoder,
    noise,
};
use std::fmt::Debug;
use std::ops::Range;

/// The integer that stands for an operand's bound.
pub const UNIT: i32 = 1 << 30;
/// The deviation of a result's error that is aimed for, over the root of the inputs.
const TYPICAL_ERROR: f64 = 1e-5;
/// The share of the modulus, on each side of zero, that results may fill.
const FILL: f64 = 0.499;

/// Which entry lies in which slot.
pub trait Placement: Clone + Debug + Send + Sync + 'static {
    /// The value in `slot` of request ciphertext `input`.
    fn column(&self, input: usize, slot: usize) -> usize;
    /// The row and column in `slot` of the plaintext for `input`, rotated by `rotation`, in `sum`.
    fn entry(&self, sum: usize, input: usize, rotation: usize, slot: usize) -> (usize, usize);
}

/// How sums become replies.
#[derive(Clone, Copy, Debug)]
pub enum Fold {
    /// Each run of `rotated` sums is added, the `k`-th rotated by `k`. Then slot `j` belongs to row
    /// `j mod period`, whose result is `parts` times the mean of its slots.
    Lazy {
        rotated: usize,
        period: usize,
        parts: usize,
    },
    /// Each sum is one row, repeated with this `period`. Rotate-and-sum makes it a constant
    /// polynomial, which a monomial then moves to the row's own coefficient.
    Eager { period: usize },
}

#[derive(Clone, Debug)]
pub struct Slots<P> {
    pub name: &'static str,
    pub problem: Problem,
    pub degree: usize,
    pub placement: P,
    pub inputs: usize,
    /// Each input is multiplied under the rotations by `0..rotations`.
    pub rotations: usize,
    pub fold: Fold,
}

impl<P: Placement> Slots<P> {
    /// What a released coefficient is multiplied by, and what its error's variance is, in a result.
    fn gains(&self) -> (f64, f64) {
        match self.fold {
            Fold::Lazy { period, parts, .. } => (parts as f64, (2 * period - 1) as f64),
            Fold::Eager { .. } => (1.0, 1.0),
        }
    }

    /// A bound on a released coefficient.
    fn range(&self) -> f64 {
        self.problem.inputs as f64 / self.gains().0
    }

    /// The deviation of a result's error: from two floods of `2^-(precision + 2)`, and a quarter of
    /// that for rounding the reply, each uniform.
    fn deviation(&self, precision: u32) -> f64 {
        let coefficient = (-f64::from(precision + 2)).exp2() * (33.0f64 / 16.0 / 3.0).sqrt();
        coefficient * self.problem.inputs as f64 / FILL * self.gains().1.sqrt()
    }

    /// The noise that the matrix's scale multiplies, that which the vector's does, and the rest.
    fn noise_terms(&self, sizes: &Sizes) -> [f64; 3] {
        // Terms that meet the same error are added in the worst case, and the others as variances.
        let (inputs, rotations) = (self.inputs as f64, self.rotations as f64);
        let (coherent, independent, switches) = match self.fold {
            Fold::Lazy { rotated, .. } => (rotated as f64, rotated as f64, rotated as f64 - 1.0),
            Fold::Eager { period } => {
                let (rows, period) = (self.problem.outputs.min(self.degree) as f64, period as f64);
                (
                    rows * period,
                    rows * period * period,
                    rows * period * period,
                )
            }
        };
        let switched = (rotations - 1.0) * sizes.hoisted_switch_noise() / sizes.special().powi(2);
        let request =
            inputs * (noise::FRESH * rotations * rotations + switched) * coherent * coherent;
        let folding = switches * sizes.switch_noise() / sizes.special().powi(2);
        [request, inputs * rotations * independent / 4.0, folding]
            .map(|variance| noise::TAIL * variance.sqrt())
    }

    /// The scales of the matrix and the vector, which share what the modulus leaves so that their
    /// noises are equal.
    fn scales(&self, sizes: &Sizes) -> [f64; 2] {
        let modulus = 0.99 * f64::from(sizes.widths().iter().sum::<u32>()).exp2();
        let (product, [request, rounding, _]) =
            (FILL * modulus / self.range(), self.noise_terms(sizes));
        let matrix = (product * rounding / request).sqrt();
        [matrix, product / matrix]
    }
}

impl<P: Placement> Layout for Slots<P> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn circuit(&self) -> Circuit {
        let (outputs, rotation) = (self.problem.outputs, |steps| {
            SlotEncoder::rotation(self.degree, steps)
        });
        let (sums, levels, steps, switches, reply_results, results) = match self.fold {
            Fold::Lazy {
                rotated, period, ..
            } => {
                let replies = outputs.div_ceil(period);
                (
                    replies * rotated,
                    rotated.ilog2(),
                    rotated,
                    replies * (rotated - 1),
                    period,
                    replies * period,
                )
            }
            Fold::Eager { period } => {
                let together = outputs.next_power_of_two().min(self.degree);
                (
                    outputs,
                    together.ilog2(),
                    period,
                    outputs * period.ilog2() as usize,
                    outputs.min(together),
                    outputs,
                )
            }
        };
        let hoisted = (0..self.rotations).map(rotation).collect();
        let folding = (0..steps.ilog2())
            .map(|level| rotation(1 << level))
            .collect();
        Circuit {
            inputs: self.inputs,
            hoisted,
            sums,
            levels,
            folding,
            switches,
            reply_results,
            results,
        }
    }

    fn demand(&self) -> Demand {
        let allowed = TYPICAL_ERROR * (self.problem.inputs as f64).sqrt();
        let precision = (0..)
            .find(|&bits| self.deviation(bits) <= allowed)
            .expect("the error halves with each bit");
        Demand {
            degree: self.degree,
            precision,
            switches_keys: !self.circuit().powers().is_empty(),
            approximate: true,
        }
    }

    fn noise_bound(&self, sizes: &Sizes) -> f64 {
        let ([matrix, vector], [request, rounding, folding]) =
            (self.scales(sizes), self.noise_terms(sizes));
        if matrix.max(vector) > SlotEncoder::MAX_SCALE {
            return f64::INFINITY;
        }
        // The encoder's own error meets the other operand's 1-norm, in every term of every row folded.
        let terms = (self.inputs * self.rotations) as f64
            * match self.fold {
                Fold::Lazy { rotated, .. } => rotated as f64,
                Fold::Eager { period } => (period * self.problem.outputs.min(self.degree)) as f64,
            };
        let bias = 2.0 * SlotEncoder::BIAS * matrix * vector * (self.degree as f64).sqrt() * terms;
        sizes.special() * ((matrix * request).hypot(vector * rounding) + folding + bias)
    }

    /// Ten deviations, which a result passes with probability below 2^-70.
    fn error_bound(&self) -> f64 {
        10.0 * self.deviation(self.demand().precision) / 0.99
    }

    fn build(&self, sizes: Sizes) -> Box<dyn Packing> {
        let (scales, circuit) = (
            self.scales(&sizes).map(|scale| scale / f64::from(UNIT)),
            self.circuit(),
        );
        let parameters = Parameters::new(sizes, &[]);
        let eager = matches!(self.fold, Fold::Eager { .. });
        let shifts = (0..circuit.levels)
            .filter(|_| eager)
            .map(|level| Poly::monomial(parameters.full(), 1 << level));
        let (layout, encoder) = (self.clone(), SlotEncoder::new(self.degree));
        Box::new(SlotPacking {
            shifts: shifts.collect(),
            layout,
            circuit,
            parameters,
            encoder,
            scales,
        })
    }
}

struct SlotPacking<P> {
    layout: Slots<P>,
    circuit: Circuit,
    parameters: Parameters,
    encoder: SlotEncoder,
    /// What an integer entry, and an integer value, is multiplied by.
    scales: [f64; 2],
    shifts: Vec<Poly>,
}

impl<P: Placement> Packing for SlotPacking<P> {
    fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn circuit(&self) -> &Circuit {
        &self.circuit
    }

    fn message(
        &self,
        vector: &Residues,
        input: usize,
        generator: &mut Generator,
    ) -> Poly<Coefficients> {
        let slot = |slot| {
            vector
                .centred_at(self.layout.placement.column(input, slot))
                .unwrap_or(0) as i32
        };
        self.encoder
            .encode(self.parameters.base(), slot, self.scales[1], generator)
    }

    fn plaintexts(
        &self,
        matrix: &Matrix,
        sum: usize,
        input: usize,
        hoisted: Range<usize>,
    ) -> Vec<Poly<Coefficients>> {
        let (ring, mut generator) = (self.circuit.ring(&self.parameters), Generator::fresh());
        let plaintext = |rotation| {
            let slot = |slot| {
                let (row, column) = self.layout.placement.entry(sum, input, rotation, slot);
                matrix.get(row, column)
            };
            self.encoder
                .encode(ring, slot, self.scales[0], &mut generator)
        };
        hoisted.map(plaintext).collect()
    }

    fn leaf(&self, public: &PublicKey, mut sum: Ciphertext) -> Ciphertext {
        if let Fold::Eager { .. } = self.layout.fold {
            for &power in &self.circuit.folding {
                let copy = sum.clone();
                public.add_image(&mut sum, copy, power);
            }
        }
        sum
    }

    fn merge(
        &self,
        public: &PublicKey,
        level: u32,
        mut left: Ciphertext,
        right: Option<Ciphertext>,
    ) -> Ciphertext {
        match (right, self.layout.fold) {
            (None, _) => {}
            (Some(right), Fold::Lazy { .. }) => {
                public.add_image(&mut left, right, self.circuit.folding[level as usize])
            }
            (Some(right), Fold::Eager { .. }) => {
                left.add_products(&[(&right, &self.shifts[level as usize])])
            }
        }
        left
    }

    fn wanted(&self, reply: usize) -> Vec<usize> {
        match self.layout.fold {
            Fold::Lazy { period, .. } => self.encoder.trace(period),
            Fold::Eager { .. } => (0..self.circuit.results_in(reply)).collect(),
        }
    }

    fn open(&self, secret: &SecretKey, released: &Released, reply: usize) -> Vec<f64> {
        self.decode(secret.decrypt_approximate(released, &self.wanted(reply)))
    }

    fn decode(&self, mut coefficients: Vec<f64>) -> Vec<f64> {
        let modulus: f64 = self
            .parameters
            .base()
            .moduli()
            .map(|prime| prime.value() as f64)
            .product();
        let unit = self.layout.gains().0 * modulus / (self.scales[0] * self.scales[1]);
        coefficients.iter_mut().for_each(|x| *x *= unit);
        match self.layout.fold {
            Fold::Lazy { .. } => self.encoder.decode_means(coefficients),
            Fold::Eager { .. } => coefficients,
        }
    }
}
