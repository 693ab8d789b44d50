//! `sum_k F[k, i] * [[C[k, i]]]` modulo `t` for each row `i`, in slots, left as additive shares.

use crate::message::{HEADER_BYTES, Keys, Kind, Origin, Public, Secret, malformed};
use crate::{Error, Result};
use packfed_ring::{Generator, Seed, parallel};
use packfed_rlwe::wire::{Reader, Wire};
use packfed_rlwe::{
    Ciphertext, DEGREES, Demand, ExactEncoder, Fresh, Parameters, PlainModulus, Released, Residues,
    Sizes, noise,
};

/// Terms that are added in one pass over a sum: more would leave the cache.
const TERMS_AT_ONCE: usize = 2;

/// A plan for sums of up to some number of terms. Factors are one slice of rows for each term.
pub struct Rowwise {
    modulus: PlainModulus,
    terms: usize,
    parameters: Parameters,
    encoder: ExactEncoder,
    keys: Keys,
}

/// The encrypted sums. They cannot be sent.
#[derive(Clone)]
pub struct RowwiseSums {
    origin: Origin,
    rows: usize,
    pub(crate) blocks: Vec<Ciphertext>,
}

impl Rowwise {
    /// The smallest plan for up to `terms` terms.
    pub fn new(modulus: PlainModulus, terms: usize) -> Result<Self> {
        let derive = |&(degree, _)| {
            let demand = Demand {
                degree,
                precision: modulus.bits(),
                switches_keys: false,
                approximate: false,
            };
            Sizes::derive(demand, |_| Self::noise_bound(modulus, degree, terms))
        };
        let sizes = DEGREES.iter().find_map(derive);
        let sizes = sizes.ok_or_else(|| {
            Error::Unsupported(format!("no secure parameters hold {terms} terms"))
        })?;
        let parameters = Parameters::new(sizes, &modulus.primes());
        let keys = Keys::new(("rowwise", modulus, terms), &parameters, Vec::new());
        Ok(Self {
            modulus,
            terms,
            encoder: ExactEncoder::new(modulus, &parameters),
            parameters,
            keys,
        })
    }

    /// However small its slots, a factor's coefficients reach `t / 2`.
    pub(crate) fn noise_bound(modulus: PlainModulus, degree: usize, terms: usize) -> f64 {
        noise::TAIL * (noise::FRESH * degree as f64 * terms as f64).sqrt() * modulus.value() as f64
            / 2.0
    }

    /// Its keys.
    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    /// Rows in a ciphertext.
    pub fn block(&self) -> usize {
        self.parameters.sizes().degree()
    }

    /// The wire size of a request.
    pub fn request_bytes(&self, terms: usize, rows: usize) -> usize {
        HEADER_BYTES + terms * rows.div_ceil(self.block()) * self.parameters.sizes().fresh_bytes()
    }

    /// The wire size of a reply.
    pub fn reply_bytes(&self, rows: usize) -> usize {
        HEADER_BYTES
            + rows.div_ceil(self.block()) * self.parameters.sizes().released_bytes(self.block())
    }

    /// The number of rows, and each block's part of each term.
    fn blocks<'a>(&self, factors: &[&'a [i64]]) -> Result<(usize, Vec<Vec<&'a [i64]>>)> {
        if !(1..=self.terms).contains(&factors.len()) {
            return Err(Error::Mismatch(format!(
                "expected 1 to {} terms, found {}",
                self.terms,
                factors.len()
            )));
        }
        let rows = factors[0].len();
        factors
            .iter()
            .try_for_each(|term| Error::check_count("rows", term.len(), rows))?;
        let block = |start: usize| {
            factors
                .iter()
                .map(|term| &term[start..rows.min(start + self.block())])
                .collect()
        };
        Ok((rows, (0..rows).step_by(self.block()).map(block).collect()))
    }

    /// The request that holds the key holder's `factors`.
    pub fn encrypt(&self, secret: &Secret, factors: &[&[i64]], seed: &Seed) -> Result<Vec<u8>> {
        self.keys.plan.check(secret.origin.plan, "the secret key")?;
        let (rows, blocks) = self.blocks(factors)?;
        let generators = Generator::new(seed).split(blocks.len() * factors.len());
        let parts = parallel::map(
            blocks.concat().into_iter().zip(generators),
            |(values, mut generator)| {
                let message = self
                    .encoder
                    .message(self.encoder.slots(values), &mut generator);
                let mut out = Vec::with_capacity(self.request_bytes(1, 1));
                secret.key.encrypt(message, &mut generator).write(&mut out);
                out
            },
        );
        let mut out = secret
            .origin
            .header(Kind::Request, self.request_bytes(factors.len(), rows));
        parts.iter().for_each(|part| out.extend_from_slice(part));
        Ok(out)
    }

    /// Multiplies a request by the evaluator's `factors`, of the same shape.
    pub fn multiply(&self, request: &[u8], factors: &[&[i64]]) -> Result<RowwiseSums> {
        let (rows, blocks) = self.blocks(factors)?;
        let len = self.parameters.sizes().fresh_bytes();
        let (origin, body) = self.keys.read(request, Kind::Request, |reader, origin| {
            Ok((origin, reader.take(blocks.len() * factors.len() * len)?))
        })?;
        // A block's terms are dealt among the threads only when there are too few blocks.
        let each = factors
            .len()
            .div_ceil(parallel::threads().div_ceil(blocks.len().max(1)));
        let sums = parallel::map(
            blocks.iter().zip(body.chunks(factors.len() * len)),
            |(terms, bytes)| {
                let parts = parallel::map(
                    terms.chunks(each).zip(bytes.chunks(each * len)),
                    |(terms, bytes)| self.sum(terms, bytes),
                );
                let total = parts.into_iter().reduce(|total, part| {
                    let mut total = total?;
                    total += &part?;
                    Ok(total)
                });
                total.expect("there is a term")
            },
        );
        Ok(RowwiseSums {
            origin,
            rows,
            blocks: sums.into_iter().collect::<Result<_>>()?,
        })
    }

    fn sum(&self, terms: &[&[i64]], bytes: &[u8]) -> Result<Ciphertext> {
        let mut sum = Ciphertext::zero(self.parameters.base());
        Reader::whole(bytes, |reader| {
            for terms in terms.chunks(TERMS_AT_ONCE) {
                let mut pair = |values| {
                    Ok((
                        Fresh::read(reader, &self.parameters)?.expand(),
                        self.encoder.multiplier(self.encoder.slots(values)),
                    ))
                };
                let pairs = terms
                    .iter()
                    .map(|values| pair(values))
                    .collect::<Result<Vec<_>>>()?;
                sum.add_products(
                    &pairs
                        .iter()
                        .map(|(input, factor)| (input, factor))
                        .collect::<Vec<_>>(),
                );
            }
            Ok(sum)
        })
    }

    /// The masked reply, and the evaluator's share. Every slot is masked, used or not.
    pub fn share(
        &self,
        public: &Public,
        sums: RowwiseSums,
        seed: &Seed,
    ) -> Result<(Vec<u8>, Residues)> {
        self.keys.plan.check(public.origin.plan, "the public key")?;
        public
            .origin
            .check(sums.origin, "the request")
            .map_err(malformed)?;
        let (generators, all): (_, Vec<_>) = (
            Generator::new(seed).split(sums.blocks.len()),
            (0..self.block()).collect(),
        );
        let parts = parallel::map(
            sums.blocks.into_iter().zip(generators),
            |(sum, mut generator)| {
                let mask = self.modulus.uniform(self.block(), &mut generator);
                (
                    public.key.release(sum, &all, Some(&mask), &mut generator),
                    self.encoder.read_slots(&mask.negated()),
                )
            },
        );
        let (replies, shares): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let mut out = public
            .origin
            .header(Kind::Reply, self.reply_bytes(sums.rows));
        replies.iter().for_each(|reply| reply.write(&mut out));
        Ok((
            out,
            Residues::join(self.modulus, shares)?.select(0..sums.rows),
        ))
    }

    /// The key holder's share.
    pub fn decrypt(&self, secret: &Secret, reply: &[u8], rows: usize) -> Result<Residues> {
        self.keys.plan.check(secret.origin.plan, "the secret key")?;
        let replies: Vec<_> = self.keys.read(reply, Kind::Reply, |reader, origin| {
            secret
                .origin
                .check(origin, "the reply")
                .map_err(malformed)?;
            (0..rows.div_ceil(self.block()))
                .map(|_| Released::read(reader, &self.parameters, self.block()))
                .collect()
        })?;
        let all: Vec<_> = (0..self.block()).collect();
        let open = |released| {
            self.encoder
                .read_slots(&secret.key.decrypt_exact(released, &all, self.modulus))
        };
        Ok(Residues::join(self.modulus, parallel::map(&replies, open))?.select(0..rows))
    }
}
