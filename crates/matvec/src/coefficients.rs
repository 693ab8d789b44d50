//! The exact packings, which find dot products in the coefficients of a product of polynomials.
//!
//! A plaintext holds `N / width` rows of `width` entries end to end, and a ciphertext holds `width`
//! values at the powers `0, -1, -2, ...`. Their product has each row's dot product at the row's start.
//! Packing `K` such products means summing each over `K` automorphisms, to clear the places between,
//! and shifting it into its own. The first `interleaved` of those act on the inputs and are folded
//! into the plaintexts; PackLWEs does the rest.

use crate::Matrix;
use crate::circuit::{Circuit, Layout, Packing, Problem};
use packfed_ring::{Coefficients, Generator, Kernel, Poly};
use packfed_rlwe::{
    Ciphertext, Demand, ExactEncoder, Packer, Parameters, PublicKey, Released, Residues, SecretKey,
    Sizes, noise,
};
use std::ops::Range;

/// A member of the family. All counts are powers of two.
#[derive(Clone, Copy, Debug)]
pub struct Blocks {
    pub name: &'static str,
    pub problem: Problem,
    pub degree: usize,
    pub width: usize,
    pub interleaved: usize,
    pub levels: u32,
}

impl Blocks {
    /// Each useful width, with no packing.
    pub fn unpacked(
        name: &'static str,
        problem: Problem,
        degree: usize,
    ) -> impl Iterator<Item = Self> {
        let widest = problem.inputs.next_power_of_two().min(degree);
        (0..=widest.ilog2()).map(move |bits| Self {
            name,
            problem,
            degree,
            width: 1 << bits,
            interleaved: 1,
            levels: 0,
        })
    }

    /// The levels that bring everything into the fewest replies.
    pub fn most_levels(&self) -> u32 {
        self.sums().next_power_of_two().min(self.stride()).ilog2()
    }

    /// Rows in a plaintext before interleaving.
    pub fn height(&self) -> usize {
        self.degree / self.width
    }

    /// The distance between results in a sum.
    fn stride(&self) -> usize {
        self.width / self.interleaved
    }

    fn sums(&self) -> usize {
        self.problem
            .outputs
            .div_ceil(self.height() * self.interleaved)
    }

    /// Row `index` of a sum: where in the polynomial it starts.
    fn start(&self, index: usize) -> usize {
        index % self.height() * self.width + index / self.height() * self.stride()
    }

    pub fn build_exact(&self, sizes: Sizes) -> BlockPacking {
        let parameters = Parameters::new(sizes, &self.problem.modulus.primes());
        BlockPacking {
            layout: *self,
            circuit: self.circuit(),
            encoder: ExactEncoder::new(self.problem.modulus, &parameters),
            packer: Packer::new(parameters.full(), self.stride(), self.levels),
            parameters,
        }
    }
}

impl Layout for Blocks {
    fn name(&self) -> &'static str {
        self.name
    }

    fn circuit(&self) -> Circuit {
        let (sums, outputs) = (self.sums(), self.problem.outputs);
        Circuit {
            inputs: self.problem.inputs.div_ceil(self.width),
            hoisted: (0..self.interleaved)
                .map(|k| 1 + 2 * self.height() * k)
                .collect(),
            sums,
            levels: self.levels,
            folding: (0..self.levels)
                .map(|level| Packer::power(self.degree, self.stride(), level))
                .collect(),
            switches: sums - sums.div_ceil(1 << self.levels),
            reply_results: outputs.min((self.height() * self.interleaved) << self.levels),
            results: outputs,
        }
    }

    fn demand(&self) -> Demand {
        let switches_keys = self.interleaved > 1 || self.levels > 0;
        Demand {
            degree: self.degree,
            precision: self.problem.modulus.bits(),
            switches_keys,
            approximate: false,
        }
    }

    /// Every entry of a plaintext meets a different error on its way to a result. The inputs' switching
    /// noise meets plaintexts that are a Fourier transform of `interleaved` others, which multiplies
    /// their total squared norm by that count; and each level of the tree doubles it.
    fn noise_bound(&self, sizes: &Sizes) -> f64 {
        let norm = self.height().min(self.problem.outputs) as f64 * self.problem.row_norm.powi(2);
        let switched = match self.interleaved {
            1 => 0.0,
            count => ((count << self.levels) as f64).powi(2) * sizes.hoisted_switch_noise(),
        };
        let products = norm * (noise::FRESH * sizes.special().powi(2) + switched);
        noise::TAIL * (products + Packer::noise(sizes, self.levels)).sqrt()
    }

    fn build(&self, sizes: Sizes) -> Box<dyn Packing> {
        Box::new(self.build_exact(sizes))
    }
}

pub struct BlockPacking {
    pub layout: Blocks,
    circuit: Circuit,
    parameters: Parameters,
    encoder: ExactEncoder,
    packer: Packer,
}

impl BlockPacking {
    /// The results in one reply, modulo `t`.
    pub fn open_exact(&self, secret: &SecretKey, released: &Released, reply: usize) -> Residues {
        secret.decrypt_exact(released, &self.wanted(reply), self.layout.problem.modulus)
    }

    /// The sum over `i` of `X^(i stride)` times the image of plaintext `i` under `X -> X^power`. The
    /// shifts are made first, by the preimages of those monomials, so that the map is applied once.
    fn interleave(&self, matrix: &Matrix, sum: usize, input: usize, power: usize) -> Vec<i64> {
        let Blocks {
            degree,
            width,
            interleaved,
            ..
        } = self.layout;
        let (height, wrap) = (self.layout.height(), 2 * degree - 1);
        // The odd residues modulo 2N form a group of order N.
        let inverse = power.wrapping_pow(degree as u32 - 1);
        // Powers up to 3N are kept apart, and reduced by `X^N = -1` at the end.
        let mut spread = vec![0i64; if interleaved > 1 { 3 * degree } else { degree }];
        Kernel::best().vectorised(
            #[inline(always)]
            || {
                for index in 0..height * interleaved {
                    let entries = matrix.part(
                        sum * height * interleaved + index,
                        input * width..(input + 1) * width,
                    );
                    let shift =
                        (index / height * self.layout.stride()).wrapping_mul(inverse) & wrap;
                    for (to, &entry) in spread[shift + index % height * width..]
                        .iter_mut()
                        .zip(entries)
                    {
                        *to += i64::from(entry);
                    }
                }
            },
        );
        if interleaved == 1 {
            return spread;
        }
        let mut image = vec![0; degree];
        for from in 0..degree {
            let (value, to) = (
                spread[from] - spread[from + degree] + spread[from + 2 * degree],
                (from * power) & wrap,
            );
            image[to & (degree - 1)] = if to < degree { value } else { -value };
        }
        image
    }
}

impl Packing for BlockPacking {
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
        let values = vector
            .values()
            .chunks(self.layout.width)
            .nth(input)
            .expect("an input holds values");
        self.encoder.message(
            self.encoder.coefficients(values, |index| -(index as isize)),
            generator,
        )
    }

    fn plaintexts(
        &self,
        matrix: &Matrix,
        sum: usize,
        input: usize,
        hoisted: Range<usize>,
    ) -> Vec<Poly<Coefficients>> {
        let ring = self.circuit.ring(&self.parameters);
        let plaintext =
            |&power| Poly::from_small(ring, &self.interleave(matrix, sum, input, power));
        self.circuit.hoisted[hoisted]
            .iter()
            .map(plaintext)
            .collect()
    }

    fn scaled_by(&self) -> usize {
        self.layout.interleaved << self.layout.levels
    }

    fn packer(&self) -> Option<&Packer> {
        Some(&self.packer)
    }

    fn merge(
        &self,
        public: &PublicKey,
        level: u32,
        left: Ciphertext,
        right: Option<Ciphertext>,
    ) -> Ciphertext {
        self.packer.merge(public, level, left, right)
    }

    fn wanted(&self, reply: usize) -> Vec<usize> {
        let rows = self.layout.height() * self.layout.interleaved;
        let place =
            |index: usize| self.layout.start(index % rows) + self.packer.offset(index / rows);
        (0..self.circuit.results_in(reply)).map(place).collect()
    }

    fn open(&self, secret: &SecretKey, released: &Released, reply: usize) -> Vec<f64> {
        self.open_exact(secret, released, reply)
            .centred()
            .map(|value| value as f64)
            .collect()
    }
}
