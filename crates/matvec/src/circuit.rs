//! What a packing is: a [`Layout`] that can be costed from public values, and the [`Packing`] it builds.

use crate::Matrix;
use packfed_ring::{Coefficients, Generator, Poly, Ring};
use packfed_rlwe::{
    Ciphertext, Demand, Packer, Parameters, PlainModulus, PublicKey, Released, Residues, SecretKey,
    Sizes,
};
use std::fmt::Debug;
use std::ops::Range;

/// Sums that are multiplied side by side.
pub const TILE_SUMS: usize = 32;

/// The public shape and bounds of a product of integers.
#[derive(Clone, Copy, Debug)]
pub struct Problem {
    pub outputs: usize,
    pub inputs: usize,
    /// Exact packings compute modulo this.
    pub modulus: PlainModulus,
    /// A bound on the 2-norm of each row.
    pub row_norm: f64,
}

/// The sizes of one vector's evaluation.
#[derive(Clone, Debug, PartialEq)]
pub struct Circuit {
    /// Ciphertexts in a request.
    pub inputs: usize,
    /// The automorphisms under which each is multiplied, the identity first.
    pub hoisted: Vec<usize>,
    /// Sums of products, each over every input under every automorphism.
    pub sums: usize,
    /// Levels of the tree that folds each run of `2^levels` sums into a reply.
    pub levels: u32,
    /// The automorphisms that folding uses.
    pub folding: Vec<usize>,
    /// How many times folding applies one.
    pub switches: usize,
    /// Released coefficients in each reply but the last.
    pub reply_results: usize,
    /// Released coefficients in all.
    pub results: usize,
}

impl Circuit {
    /// Ciphertexts in a reply.
    pub fn replies(&self) -> usize {
        self.sums.div_ceil(1 << self.levels)
    }

    /// Products of a plaintext and a ciphertext.
    pub fn multiplications(&self) -> usize {
        self.sums * self.inputs * self.hoisted.len()
    }

    /// Automorphisms of the inputs, which share their digits. Each tile of sums makes its own.
    pub fn hoisted_switches(&self) -> usize {
        self.inputs * (self.hoisted.len() - 1) * self.sums.div_ceil(TILE_SUMS)
    }

    /// The automorphisms that need a key.
    pub fn powers(&self) -> Vec<usize> {
        self.hoisted[1..]
            .iter()
            .chain(&self.folding)
            .copied()
            .collect()
    }

    pub(crate) fn results_in(&self, reply: usize) -> usize {
        self.reply_results
            .min(self.results - reply * self.reply_results)
    }

    /// The wire size of one vector's released ciphertexts.
    pub(crate) fn reply_bytes(&self, sizes: &Sizes) -> usize {
        let whole = self.replies() - 1;
        whole * sizes.released_bytes(self.reply_results)
            + sizes.released_bytes(self.results_in(whole))
    }

    /// The ring of the plaintexts: automorphisms leave the inputs in the full one.
    pub(crate) fn ring<'a>(&self, parameters: &'a Parameters) -> &'a Ring {
        if self.hoisted.len() > 1 {
            parameters.full()
        } else {
            parameters.base()
        }
    }
}

/// One way to pack a [`Problem`]. Its `Debug` form names it on the wire.
pub trait Layout: Debug + Send + Sync {
    fn name(&self) -> &'static str;
    fn circuit(&self) -> Circuit;
    fn demand(&self) -> Demand;
    /// The largest noise of a released coefficient, in the full ring.
    fn noise_bound(&self, sizes: &Sizes) -> f64;
    /// The largest error of a result, in units of the product of the operands' bounds.
    fn error_bound(&self) -> f64 {
        0.0
    }
    fn build(&self, sizes: Sizes) -> Box<dyn Packing>;
}

/// A [`Layout`] with its primes and tables.
pub trait Packing: Send + Sync {
    fn parameters(&self) -> &Parameters;
    fn circuit(&self) -> &Circuit;
    /// The message of ciphertext number `input` of a request.
    fn message(
        &self,
        vector: &Residues,
        input: usize,
        generator: &mut Generator,
    ) -> Poly<Coefficients>;
    /// The factors of `input` in `sum`, one for each of the `hoisted` automorphisms in that range.
    fn plaintexts(
        &self,
        matrix: &Matrix,
        sum: usize,
        input: usize,
        hoisted: Range<usize>,
    ) -> Vec<Poly<Coefficients>>;
    /// What the circuit multiplies its results by, and so what the inputs are divided by.
    fn scaled_by(&self) -> usize {
        1
    }
    /// Readies a sum, of the full ring, for the tree.
    fn leaf(&self, _public: &PublicKey, sum: Ciphertext) -> Ciphertext {
        sum
    }
    /// The tree, if it is PackLWEs on the sums as they are, which a device can do.
    fn packer(&self) -> Option<&Packer> {
        None
    }
    /// One node of the tree.
    fn merge(
        &self,
        public: &PublicKey,
        level: u32,
        left: Ciphertext,
        right: Option<Ciphertext>,
    ) -> Ciphertext;
    /// The coefficients that a reply releases.
    fn wanted(&self, reply: usize) -> Vec<usize>;
    /// The results in one reply, which may end in padding.
    fn open(&self, secret: &SecretKey, released: &Released, reply: usize) -> Vec<f64>;
    /// An approximate packing's results, from a reply's coefficients as fractions of the modulus.
    fn decode(&self, fractions: Vec<f64>) -> Vec<f64> {
        fractions
    }
}
