//! `X @ [[v]]` modulo `t`, block of columns by block, left as additive shares.

use crate::circuit::{Packing, Problem};
use crate::coefficients::BlockPacking;
use crate::evaluate;
use crate::message::{HEADER_BYTES, Keys, Kind, Origin, Public, Secret, malformed};
use crate::packings::{self, Family};
use crate::prepared::Prepared;
use crate::{Error, Matrix, Result, planner};
use packfed_ring::{Generator, Seed, parallel};
use packfed_rlwe::wire::Wire;
use packfed_rlwe::{Ciphertext, Fresh, PlainModulus, Released, Residues};

/// A plan for the product of a matrix whose rows' 2-norms have a public bound.
pub struct Product {
    packing: BlockPacking,
    keys: Keys,
}

/// The product with some of the blocks. It cannot be sent.
#[derive(Clone)]
pub struct Partial {
    origin: Origin,
    sums: Vec<Ciphertext>,
    /// Each row's squared norm so far, which the noise grows with.
    norms: Vec<u128>,
}

impl Partial {
    /// Adds the product with other blocks. Each must have met its own request, or their noises would
    /// add in step.
    pub fn add(&mut self, other: &Self) -> Result<()> {
        self.origin
            .check(other.origin, "the other product")
            .map_err(malformed)?;
        parallel::map(self.sums.iter_mut().zip(&other.sums), |(sum, other)| {
            *sum += other
        });
        self.norms
            .iter_mut()
            .zip(&other.norms)
            .for_each(|(norm, other)| *norm = norm.saturating_add(*other));
        Ok(())
    }
}

/// A block of the matrix's columns.
pub struct Block<'a> {
    prepared: Prepared<'a>,
    norms: Vec<u128>,
}

impl Block<'_> {
    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.prepared.bytes()
    }
}

impl Product {
    /// The cheapest plan under `packing`. It hoists nothing, so blocks multiply with no key at hand.
    pub fn new(
        modulus: PlainModulus,
        (outputs, inputs): (usize, usize),
        row_norm: f64,
        packing: &str,
    ) -> Result<Self> {
        let Family::Exact(layouts) = packings::find(packing)? else {
            return Err(Error::Unsupported(format!(
                "the packing {packing:?} is approximate, so it cannot make shares"
            )));
        };
        let problem = Problem {
            outputs,
            inputs,
            modulus,
            row_norm,
        };
        let unhoisted = |degree| {
            layouts(problem, degree)
                .into_iter()
                .filter(|x| x.interleaved == 1)
                .map(Box::new)
                .collect()
        };
        let (layout, sizes) = planner::cheapest(problem, unhoisted)?;
        let packing = layout.build_exact(sizes);
        Ok(Self {
            keys: Keys::new(
                ("product", layout),
                packing.parameters(),
                packing.circuit().powers(),
            ),
            packing,
        })
    }

    /// Its keys.
    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    /// Blocks of a multiple of this many columns fill their ciphertexts.
    pub fn block(&self) -> usize {
        self.packing.layout.degree
    }

    fn ciphertexts(&self, columns: usize) -> usize {
        columns.div_ceil(self.packing.layout.width)
    }

    /// The wire size of the request for a block of `columns`.
    pub fn request_bytes(&self, columns: usize) -> usize {
        HEADER_BYTES + self.ciphertexts(columns) * self.packing.parameters().sizes().fresh_bytes()
    }

    /// The wire size of the reply.
    pub fn reply_bytes(&self) -> usize {
        HEADER_BYTES
            + self
                .packing
                .circuit()
                .reply_bytes(self.packing.parameters().sizes())
    }

    /// The request for one block of the vector.
    pub fn encrypt(&self, secret: &Secret, values: &Residues, seed: &Seed) -> Result<Vec<u8>> {
        self.keys.plan.check(secret.origin.plan, "the secret key")?;
        values.check_modulus(self.packing.layout.problem.modulus)?;
        let columns = values.values().len();
        let mut out = secret
            .origin
            .header(Kind::Request, self.request_bytes(columns));
        let request = evaluate::encrypt(
            &self.packing,
            &secret.key,
            values,
            self.ciphertexts(columns),
            &mut Generator::new(seed),
        );
        request
            .iter()
            .for_each(|ciphertext| ciphertext.write(&mut out));
        Ok(out)
    }

    /// Readies a block, transforming as much of it as fits in `cap` bytes.
    pub fn prepare<'a>(&self, matrix: Matrix<'a>, cap: usize) -> Result<Block<'a>> {
        let (rows, columns) = matrix.shape();
        Error::check_count("rows", rows, self.packing.layout.problem.outputs)?;
        let norms = matrix.squared_norms();
        Ok(Block {
            prepared: Prepared::new(
                self.keys.plan,
                &self.packing,
                matrix,
                self.ciphertexts(columns),
                cap,
            ),
            norms,
        })
    }

    /// The product of a block with the request for it.
    pub fn multiply(&self, block: &Block, request: &[u8]) -> Result<Partial> {
        self.keys.plan.check(block.prepared.plan, "the matrix")?;
        let (origin, request) = self.keys.read(request, Kind::Request, |reader, origin| {
            let inputs =
                (0..block.prepared.inputs).map(|_| Fresh::read(reader, self.packing.parameters()));
            Ok((origin, inputs.collect::<Result<_>>()?))
        })?;
        let sums = evaluate::sums(
            &self.packing,
            None,
            &block.prepared,
            &[request],
            0..self.packing.circuit().sums,
        );
        Ok(Partial {
            origin,
            sums: sums.into_iter().flatten().collect(),
            norms: block.norms.clone(),
        })
    }

    /// The masked reply, and the evaluator's share.
    pub fn share(
        &self,
        public: &Public,
        product: Partial,
        seed: &Seed,
    ) -> Result<(Vec<u8>, Residues)> {
        self.keys.plan.check(public.origin.plan, "the public key")?;
        public
            .origin
            .check(product.origin, "the request")
            .map_err(malformed)?;
        let Problem {
            outputs,
            modulus,
            row_norm: limit,
            ..
        } = self.packing.layout.problem;
        let found = (product.norms.iter().copied().max().unwrap_or(0) as f64).sqrt();
        if found > limit {
            return Err(Error::PastBound {
                what: "the norm of a matrix row".into(),
                found,
                limit,
            });
        }
        let mut generator = Generator::new(seed);
        let mask = modulus.uniform(outputs, &mut generator);
        let results = evaluate::fold(
            &self.packing,
            &public.key,
            product.sums,
            self.packing.circuit().levels,
        );
        let mut out = public.origin.header(Kind::Reply, self.reply_bytes());
        let released = evaluate::release(
            &self.packing,
            &public.key,
            results,
            Some(&mask),
            &mut generator,
        );
        released.iter().for_each(|reply| reply.write(&mut out));
        Ok((out, mask.negated()))
    }

    /// The key holder's share.
    pub fn decrypt(&self, secret: &Secret, reply: &[u8]) -> Result<Residues> {
        self.keys.plan.check(secret.origin.plan, "the secret key")?;
        let circuit = self.packing.circuit();
        let replies: Vec<_> = self.keys.read(reply, Kind::Reply, |reader, origin| {
            secret
                .origin
                .check(origin, "the reply")
                .map_err(malformed)?;
            (0..circuit.replies())
                .map(|index| {
                    Released::read(reader, self.packing.parameters(), circuit.results_in(index))
                })
                .collect()
        })?;
        let open = |(index, released)| self.packing.open_exact(&secret.key, released, index);
        Residues::join(
            self.packing.layout.problem.modulus,
            parallel::map(replies.iter().enumerate(), open),
        )
    }
}
