//! `X @ [[v]]` among three parties: a sender has `v`, an evaluator has `X` and learns the product,
//! and a key holder decrypts it under a mask.
//!
//! The mask is uniform on the released coefficients, so under an approximate packing it is added
//! after the fold, and the slots are decoded after it is taken off.

use crate::circuit::{Circuit, Layout, Packing, Problem};
use crate::message::{HEADER_BYTES, Keys, Kind, Public, Secret, malformed};
use crate::packings::{self, Family};
use crate::prepared::Prepared;
use crate::{Error, Matrix, Result, evaluate, planner, slots};
use packfed_ring::{Generator, parallel};
use packfed_rlwe::wire::{Reader, Wire};
use packfed_rlwe::{
    Ciphertext, Demand, Encrypted, FLOOD_BITS, PlainModulus, Released, Residues, Sizes, noise,
};

/// Exact packings round each operand to this many bits and a sign.
const OPERAND_BITS: u32 = 20;
/// The bits that approximate packings add to `MatVec`'s precision, if their scales allow. That gives
/// about the same error.
const FINER: u32 = 5;
/// Approximate packings are masked modulo the widest `t`. The evaluator's flood spans 2^40 or more
/// of its steps, and so makes the masked phase uniform.
const MASK_BITS: u32 = 80;

/// A layout whose requests are encrypted under the public key.
#[derive(Debug)]
struct Sent {
    layout: Box<dyn Layout>,
    finer: u32,
}

impl Layout for Sent {
    fn name(&self) -> &'static str {
        self.layout.name()
    }

    fn circuit(&self) -> Circuit {
        self.layout.circuit()
    }

    fn demand(&self) -> Demand {
        let demand = self.layout.demand();
        Demand {
            precision: demand.precision + self.finer,
            ..demand
        }
    }

    /// No term of the bound grows faster than the request's deviation.
    fn noise_bound(&self, sizes: &Sizes) -> f64 {
        let demand = sizes.demand();
        if demand.approximate && demand.precision + 2 + FLOOD_BITS > MASK_BITS {
            return f64::INFINITY;
        }
        self.layout.noise_bound(sizes) * (sizes.encrypted_noise() / noise::FRESH).sqrt()
    }

    fn error_bound(&self) -> f64 {
        self.layout.error_bound() / f64::from(1 << self.finer)
    }

    fn build(&self, sizes: Sizes) -> Box<dyn Packing> {
        self.layout.build(sizes)
    }
}

/// The start of a public key, without the automorphisms' keys: all that the sender needs.
pub struct EncryptionKey(Public);

/// A plan. The entries of `X` and `v` are given as integers within [`Self::unit`].
pub struct Delegated {
    problem: Problem,
    layout: Box<Sent>,
    packing: Box<dyn Packing>,
    keys: Keys,
    encryption_keys: Keys,
    unit: i32,
}

impl Delegated {
    /// The cheapest plan under `packing`.
    pub fn new((outputs, inputs): (usize, usize), packing: &str) -> Result<Self> {
        let family = packings::find(packing)?;
        let terms = inputs.clamp(1, 1 << 32).next_power_of_two().ilog2();
        let (bits, unit, finest) = match family {
            // One bit for the sign, and one because the modulus is under its power of two.
            Family::Exact(_) => (2 + 2 * OPERAND_BITS + terms, 1 << OPERAND_BITS, 0),
            Family::Approximate(_) => (MASK_BITS, slots::UNIT, FINER),
        };
        let problem = Problem {
            outputs,
            inputs,
            modulus: PlainModulus::new(bits)?,
            row_norm: f64::from(unit) * (inputs as f64).sqrt(),
        };
        let cheapest = |finer| {
            planner::cheapest(problem, |degree| {
                let layouts = family.layouts(problem, degree).into_iter();
                layouts
                    .map(|layout| Box::new(Sent { layout, finer }))
                    .collect()
            })
        };
        let finer = (1..=finest).rev().find_map(|finer| cheapest(finer).ok());
        let (layout, sizes) = finer.map_or_else(|| cheapest(0), Ok)?;
        let packing = layout.build(sizes);
        let keys = |powers| Keys::new(&layout, packing.parameters(), powers);
        Ok(Self {
            keys: keys(packing.circuit().powers()),
            encryption_keys: keys(Vec::new()),
            problem,
            layout,
            packing,
            unit,
        })
    }

    /// The integer that stands for an operand's bound.
    pub fn unit(&self) -> i32 {
        self.unit
    }

    /// The key holder's keys, and the evaluator's.
    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    /// A bound on the deviation of a result's error, over the root of the inputs, where both
    /// operands' bounds are 1: from rounding them, and from an approximate packing.
    pub fn error(&self) -> f64 {
        let flood = self.layout.error_bound() / 10.0 / (self.problem.inputs as f64).sqrt();
        flood + 1.0 / f64::from(self.unit) / 6f64.sqrt()
    }

    fn sizes(&self) -> &Sizes {
        self.packing.parameters().sizes()
    }

    /// How many bytes at the start of a public key are its [`EncryptionKey`].
    pub fn encryption_key_bytes(&self) -> usize {
        self.encryption_keys.public_bytes()
    }

    /// The wire sizes of a request, a reply, and an opened reply.
    pub fn message_bytes(&self) -> [usize; 3] {
        let circuit = self.packing.circuit();
        [
            HEADER_BYTES + circuit.inputs * self.sizes().encrypted_bytes(),
            HEADER_BYTES + circuit.reply_bytes(self.sizes()),
            self.problem.modulus.bytes(circuit.results),
        ]
    }

    /// Reads the sender's key.
    pub fn load_encryption_key(&self, bytes: &[u8]) -> Result<EncryptionKey> {
        self.encryption_keys.load_public(bytes).map(EncryptionKey)
    }

    /// The sender's request for `vector`, a matrix of one row.
    pub fn encrypt(&self, key: &EncryptionKey, vector: &Matrix) -> Result<Vec<u8>> {
        let EncryptionKey(Public { origin, key }) = key;
        self.keys.plan.check(origin.plan, "the public key")?;
        vector.check((1, self.problem.inputs), self.unit)?;
        let values = vector.rows().flatten().map(|&x| x.into());
        let vector = self.problem.modulus.encode(values)?;
        let parts = parallel::map(0..self.packing.circuit().inputs, |input| {
            let (generator, mut part) = (&mut Generator::fresh(), Vec::new());
            let message = self.packing.message(&vector, input, generator);
            key.encrypt(&message, generator).write(&mut part);
            part
        });
        let mut out = origin.header(Kind::Request, self.message_bytes()[0]);
        parts.iter().for_each(|part| out.extend_from_slice(part));
        Ok(out)
    }

    /// Transforms as much of `matrix` as fits in `cap` bytes; the rest is transformed at each use.
    pub fn prepare(&self, matrix: Matrix, cap: usize) -> Result<Prepared<'static>> {
        matrix.check((self.problem.outputs, self.problem.inputs), self.unit)?;
        let inputs = self.packing.circuit().inputs;
        Ok(Prepared::new(self.keys.plan, &*self.packing, matrix, inputs, cap).into_owned())
    }

    /// The ciphertexts that hold the results.
    fn results(
        &self,
        public: &Public,
        matrix: &Prepared,
        request: &[u8],
    ) -> Result<Vec<Ciphertext>> {
        self.keys.plan.check(public.origin.plan, "the public key")?;
        self.keys.plan.check(matrix.plan, "the matrix")?;
        let parts: Vec<_> = self.keys.read(request, Kind::Request, |reader, origin| {
            public
                .origin
                .check(origin, "the request")
                .map_err(malformed)?;
            let size = self.sizes().encrypted_bytes();
            (0..matrix.inputs).map(|_| reader.take(size)).collect()
        })?;
        let inputs = parallel::map(parts, |part| {
            Reader::whole(part, |reader| {
                Encrypted::read(reader, self.packing.parameters())
            })
        });
        let inputs = inputs.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(evaluate::evaluate(&*self.packing, &public.key, matrix, &[inputs]).remove(0))
    }

    /// The evaluator's reply for the key holder, and the fresh mask that is on it.
    pub fn multiply(
        &self,
        public: &Public,
        matrix: &Prepared,
        request: &[u8],
    ) -> Result<(Vec<u8>, Residues)> {
        let (results, generator) = (
            self.results(public, matrix, request)?,
            &mut Generator::fresh(),
        );
        let mask = (self.problem.modulus).uniform(self.packing.circuit().results, generator);
        let mut out = public.origin.header(Kind::Reply, self.message_bytes()[1]);
        evaluate::release(&*self.packing, &public.key, results, Some(&mask), generator)
            .iter()
            .for_each(|reply| reply.write(&mut out));
        Ok((out, mask))
    }

    /// The key holder's answer: the masked coefficients modulo `t`, rounded exactly or flooded.
    pub fn open(&self, secret: &Secret, reply: &[u8]) -> Result<Vec<u8>> {
        self.keys.plan.check(secret.origin.plan, "the secret key")?;
        let (packing, modulus) = (&*self.packing, self.problem.modulus);
        let circuit = packing.circuit();
        let replies: Vec<_> = self.keys.read(reply, Kind::Reply, |reader, origin| {
            secret
                .origin
                .check(origin, "the reply")
                .map_err(malformed)?;
            let read =
                |reply| Released::read(reader, packing.parameters(), circuit.results_in(reply));
            (0..circuit.replies()).map(read).collect()
        })?;
        let opened = parallel::map(replies.iter().enumerate(), |(reply, released)| {
            let wanted = packing.wanted(reply);
            if !self.sizes().demand().approximate {
                return secret.key.decrypt_exact(released, &wanted, modulus);
            }
            let flooded = secret.key.decrypt_approximate(released, &wanted);
            let phase = |fraction: f64| (fraction * 128f64.exp2()) as i128 as u128;
            modulus.round(&flooded.into_iter().map(phase).collect::<Vec<_>>())
        });
        let mut out = Vec::new();
        Residues::join(modulus, opened)?.write(&mut out);
        Ok(out)
    }

    /// The product, where both operands' bounds are 1.
    pub fn unmask(&self, opened: &[u8], mask: &Residues) -> Result<Vec<f64>> {
        let (circuit, modulus) = (self.packing.circuit(), self.problem.modulus);
        Error::check_count("masks", mask.values().len(), circuit.results)?;
        let opened = Reader::whole(opened, |reader| modulus.read(reader, circuit.results))?;
        let mut results: Vec<_> = opened.minus(mask)?.centred().map(|x| x as f64).collect();
        if self.sizes().demand().approximate {
            let decode = |reply: &[f64]| {
                let fractions = reply.iter().map(|x| x / modulus.value() as f64);
                self.packing.decode(fractions.collect())
            };
            results = results
                .chunks(circuit.reply_results)
                .flat_map(decode)
                .collect();
        }
        let results = results.into_iter().take(self.problem.outputs);
        Ok(results.map(|x| x / f64::from(self.unit).powi(2)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use packfed_rlwe::instruments;

    /// Encrypting one vector twice gives phases that differ by two draws of the noise.
    #[test]
    fn the_flood_covers_the_noise_of_requests_under_the_public_key() {
        for packing in ["safe", "cheetah", "packvfl", "gala"] {
            let (outputs, inputs) = (64, 300);
            let plan = Delegated::new((outputs, inputs), packing).unwrap();
            let (secret, public) = plan.keys.generate();
            let key = &public.to_bytes()[..plan.encryption_key_bytes()];
            let key = plan.load_encryption_key(key).unwrap();
            let signs = |count, seed| crate::tests::signs(count, plan.unit, seed);
            let matrix = Matrix::new(outputs, inputs, signs(outputs * inputs, 1));
            let matrix = plan.prepare(matrix, usize::MAX).unwrap();
            let [first, second] = [(); 2].map(|()| {
                let request = plan.encrypt(&key, &Matrix::new(1, inputs, signs(inputs, 2)));
                let results = plan.results(&public, &matrix, &request.unwrap()).unwrap();
                let phases = results.iter().enumerate().flat_map(|(reply, result)| {
                    let wanted = plan.packing.wanted(reply).into_iter();
                    instruments::phase(&secret.key, result).fractions(wanted)
                });
                phases.collect::<Vec<_>>()
            });
            let gaps = first
                .iter()
                .zip(second)
                .map(|(x, y)| x.wrapping_sub(y) as i128 as f64);
            let deviation = (gaps.map(|x| x * x / 2.0).sum::<f64>() / first.len() as f64).sqrt();
            let sizes = plan.sizes();
            let bound =
                plan.layout.noise_bound(sizes) * (128.0 - f64::from(sizes.total_bits())).exp2();
            // Twice the formula's deviation, over 64 results, has a chance below 1e-20.
            assert!(
                0.0 < deviation && deviation * noise::TAIL < 2.0 * bound,
                "{packing}"
            );
        }
    }

    #[test]
    fn public_key_encryption_has_the_noise_of_its_formula() {
        for packing in ["safe", "cheetah"] {
            let plan = Delegated::new((8, 9000), packing).unwrap();
            let (parameters, (secret, public)) = (plan.packing.parameters(), plan.keys.generate());
            let (zero, mut bytes) = (packfed_ring::Poly::zero(parameters.base()), Vec::new());
            public
                .key
                .encrypt(&zero, &mut Generator::fresh())
                .write(&mut bytes);
            let read = Reader::whole(&bytes, |reader| Encrypted::read(reader, parameters));
            let phase = instruments::phase(&secret.key, &read.unwrap());
            let prime = parameters.base().moduli().next().unwrap().value();
            let squares = phase
                .row(0)
                .iter()
                .map(|&x| (x.min(prime - x) as f64).powi(2));
            let ratio =
                squares.sum::<f64>() / phase.row(0).len() as f64 / plan.sizes().encrypted_noise();
            // The formula takes 3/4 for a ternary polynomial's density, which is 2/3.
            assert!((0.6..1.2).contains(&ratio), "{packing}: {ratio}");
        }
    }
}
