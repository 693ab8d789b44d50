//! A tree node's histogram: for each candidate split, the encrypted sum of the gradients and of the
//! Hessians of the rows that it sends left, opened to the key holder.
//!
//! That is a 0/1 matrix times an encrypted vector, in the packing of [`crate::coefficients`]. A request
//! holds the node's own rows alone, and each plaintext is made from one-byte codes and transformed in
//! cache. So a level of a tree costs at most half of its root, and no matrix is ever stored. A row's
//! gradient and Hessian share one coefficient.

use crate::message::{HEADER_BYTES, Keys, Kind, Public, Secret, malformed};
use crate::{Error, Result};
use packfed_ring::{Generator, Kernel, parallel};
use packfed_rlwe::wire::Wire;
use packfed_rlwe::{
    Ciphertext, Demand, ExactEncoder, Fresh, Packer, Parameters, PlainModulus, PublicKey, Released,
    Sizes, noise,
};
use packfed_trees::Candidate;
use std::ops::Range;

const DEGREE: usize = 8192;
/// The fewest rows in a ciphertext, as a power of two.
const NARROWEST: u32 = 5;
/// The cost of a request's ciphertext, sending included, and of a key switch, in plaintext products.
const REQUEST_COST: usize = 30;
const SWITCH_COST: usize = 8;
/// Two to this power of sums are computed side by side.
const TILE_LEVELS: u32 = 2;

/// A plan for the nodes of trees on one table.
pub struct Histogram {
    rows: usize,
    candidates: usize,
    modulus: PlainModulus,
    parameters: Parameters,
    encoder: ExactEncoder,
    /// One for each width, from the narrowest.
    shapes: Vec<Shape>,
    keys: Keys,
}

/// A ciphertext holds `width` rows, and a plaintext those rows of `N / width` candidates. Each run of
/// `2^levels` sums is packed into one reply.
struct Shape {
    width: usize,
    sums: usize,
    levels: u32,
    packer: Packer,
}

impl Shape {
    fn height(&self) -> usize {
        DEGREE / self.width
    }

    /// Where a reply holds each of its `results`.
    fn wanted(&self, results: usize) -> Vec<usize> {
        let place =
            |i: usize| i % self.height() * self.width + self.packer.offset(i / self.height());
        (0..results).map(place).collect()
    }
}

/// What the evaluator holds of one node.
struct Node<'a> {
    shape: &'a Shape,
    public: &'a PublicKey,
    inputs: Vec<Ciphertext>,
    columns: &'a [Vec<u8>],
    candidates: &'a [Candidate],
}

impl Histogram {
    /// The gradients' magnitudes add up to less than 2 to this power, and so do the Hessians.
    pub const SUM_BITS: u32 = 36;

    /// The plan for nodes of at most `rows` rows.
    pub fn new(rows: usize, candidates: usize) -> Result<Self> {
        let modulus = PlainModulus::new(2 * Self::SUM_BITS + 2)?;
        let demand = Demand {
            degree: DEGREE,
            precision: modulus.bits(),
            switches_keys: true,
            approximate: false,
        };
        let in_range = |count: usize| count > 0 && u32::try_from(count).is_ok();
        let sizes = (in_range(rows) && in_range(candidates))
            .then(|| Sizes::derive(demand, |sizes| noise_bound(sizes, rows, candidates)))
            .flatten()
            .ok_or_else(|| {
                Error::Unsupported(format!(
                    "no secure parameters hold {candidates} candidate splits of {rows} rows"
                ))
            })?;
        let parameters = Parameters::new(sizes, &modulus.primes());
        let shape = |bits: u32| {
            let (width, sums) = (1 << bits, candidates.div_ceil(DEGREE >> bits));
            let levels = sums.next_power_of_two().ilog2().min(bits);
            Shape {
                width,
                sums,
                levels,
                packer: Packer::new(parameters.full(), width, levels),
            }
        };
        // A narrower shape's automorphisms are the last of the widest one's.
        let powers = (0..most_levels(candidates)).map(|level| Packer::power(DEGREE, DEGREE, level));
        let description = ("histogram", rows, candidates);
        Ok(Self {
            rows,
            candidates,
            modulus,
            encoder: ExactEncoder::new(modulus, &parameters),
            shapes: (NARROWEST..=DEGREE.ilog2()).map(shape).collect(),
            keys: Keys::new(description, &parameters, powers.collect()),
            parameters,
        })
    }

    /// Its keys.
    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    /// The cheapest shape for a node of `rows`. Wider ones send less, and have more sums to pack.
    fn shape(&self, rows: usize) -> &Shape {
        let cost = |shape: &&Shape| {
            rows.div_ceil(shape.width) * (REQUEST_COST + shape.sums) + shape.sums * SWITCH_COST
        };
        self.shapes.iter().min_by_key(cost).expect("there are some")
    }

    fn check_rows(&self, rows: usize) -> Result<()> {
        (1..=self.rows)
            .contains(&rows)
            .then_some(())
            .ok_or_else(|| {
                Error::Mismatch(format!("a node has 1 to {} rows, not {rows}", self.rows))
            })
    }

    /// The results in each ciphertext of a reply.
    fn results(&self) -> impl Iterator<Item = usize> {
        let starts = (0..self.candidates).step_by(DEGREE);
        starts.map(|start| DEGREE.min(self.candidates - start))
    }

    /// The wire size of the request for a node of `rows`.
    pub fn request_bytes(&self, rows: usize) -> usize {
        HEADER_BYTES + rows.div_ceil(self.shape(rows).width) * self.parameters.sizes().fresh_bytes()
    }

    /// The wire size of any reply.
    pub fn reply_bytes(&self) -> usize {
        let bytes = |results| self.parameters.sizes().released_bytes(results);
        HEADER_BYTES + self.results().map(bytes).sum::<usize>()
    }

    /// The request for a node, from each of its rows' gradient and Hessian.
    pub fn encrypt(&self, secret: &Secret, pairs: &[[i64; 2]]) -> Result<Vec<u8>> {
        self.keys.plan.check(secret.origin.plan, "the secret key")?;
        self.check_rows(pairs.len())?;
        check_bounds(pairs)?;
        let packed = |&[g, h]: &[i64; 2]| (i128::from(g) << Self::SUM_BITS) + i128::from(h);
        let values = self.modulus.encode(pairs.iter().map(packed))?;
        let parts = values.values().chunks(self.shape(pairs.len()).width);
        let generators = Generator::fresh().split(parts.len());
        let request = parallel::map(parts.zip(generators), |(values, mut generator)| {
            let plaintext = self.encoder.coefficients(values, |row| -(row as isize));
            let message = self.encoder.message(plaintext, &mut generator);
            let mut bytes = Vec::new();
            secret
                .key
                .encrypt(message, &mut generator)
                .write(&mut bytes);
            bytes
        });
        let size = self.request_bytes(pairs.len());
        let mut out = secret.origin.header(Kind::Request, size);
        request.iter().for_each(|bytes| out.extend(bytes));
        Ok(out)
    }

    fn node<'a>(
        &'a self,
        public: &'a Public,
        request: &[u8],
        columns: &'a [Vec<u8>],
        candidates: &'a [Candidate],
    ) -> Result<Node<'a>> {
        self.keys.plan.check(public.origin.plan, "the public key")?;
        Error::check_count("candidates", candidates.len(), self.candidates)?;
        let rows = columns.first().map_or(0, Vec::len);
        self.check_rows(rows)?;
        let shape = self.shape(rows);
        let fresh: Vec<_> = self.keys.read(request, Kind::Request, |reader, origin| {
            let same_key = public.origin.check(origin, "the request");
            same_key.map_err(malformed)?;
            let inputs = 0..rows.div_ceil(shape.width);
            inputs
                .map(|_| Fresh::read(reader, &self.parameters))
                .collect()
        })?;
        let inputs = parallel::map(fresh, |fresh: Fresh| {
            let mut input = fresh.expand();
            input.divide(1 << shape.levels);
            input
        });
        Ok(Node {
            shape,
            public: &public.key,
            inputs,
            columns,
            candidates,
        })
    }

    /// The reply, with a result for each of `candidates` in turn. `columns` hold the node's codes.
    pub fn apply(
        &self,
        public: &Public,
        request: &[u8],
        columns: &[Vec<u8>],
        candidates: &[Candidate],
    ) -> Result<Vec<u8>> {
        let node = self.node(public, request, columns, candidates)?;
        let shape = node.shape;
        let replies = parallel::map(self.results().enumerate(), |(index, results)| {
            let packed = node.packed(&self.parameters, index << shape.levels, shape.levels);
            let (wanted, mut generator) = (shape.wanted(results), Generator::fresh());
            public.key.release(packed, &wanted, None, &mut generator)
        });
        let mut out = public.origin.header(Kind::Reply, self.reply_bytes());
        replies.iter().for_each(|reply| reply.write(&mut out));
        Ok(out)
    }

    /// Each candidate's two sums, for a node of `rows`.
    pub fn decrypt(&self, secret: &Secret, reply: &[u8], rows: usize) -> Result<Vec<[i64; 2]>> {
        self.keys.plan.check(secret.origin.plan, "the secret key")?;
        self.check_rows(rows)?;
        let replies: Vec<_> = self.keys.read(reply, Kind::Reply, |reader, origin| {
            let same_key = secret.origin.check(origin, "the reply");
            same_key.map_err(malformed)?;
            let read = |results| Released::read(reader, &self.parameters, results);
            self.results().map(read).collect()
        })?;
        let unpacked = |sum: i128| [sum >> Self::SUM_BITS, sum & ((1 << Self::SUM_BITS) - 1)];
        let mut sums = Vec::with_capacity(self.candidates);
        for (released, results) in replies.iter().zip(self.results()) {
            let wanted = self.shape(rows).wanted(results);
            let opened = secret.key.decrypt_exact(released, &wanted, self.modulus);
            sums.extend(opened.centred().map(|sum| unpacked(sum).map(|x| x as i64)));
        }
        Ok(sums)
    }
}

impl Node<'_> {
    /// The `2^levels` sums from `first` on, packed into one ciphertext of the full ring.
    fn packed(&self, parameters: &Parameters, first: usize, levels: u32) -> Ciphertext {
        let run = first..self.shape.sums.min(first + (1 << levels));
        let (done, mut parts) = if levels <= TILE_LEVELS {
            (0, self.sums(parameters, run))
        } else {
            let half = |start| self.packed(parameters, start, levels - 1);
            (
                levels - 1,
                parallel::map(run.step_by(1 << (levels - 1)), half),
            )
        };
        for level in done..levels {
            let mut rest = parts.into_iter();
            let merge = || {
                Some(
                    self.shape
                        .packer
                        .merge(self.public, level, rest.next()?, rest.next()),
                )
            };
            parts = std::iter::from_fn(merge).collect();
        }
        parts.pop().expect("one is left")
    }

    fn sums(&self, parameters: &Parameters, run: Range<usize>) -> Vec<Ciphertext> {
        let (width, height, kernel) = (self.shape.width, self.shape.height(), Kernel::best());
        // For each of a sum's candidates in turn, 1 at each of the input's rows that it sends left.
        let fill = |sum: usize, input: usize, plaintext: &mut [u64]| {
            let mut candidates = self.candidates[(run.start + sum) * height..].iter();
            kernel.vectorised(
                #[inline(always)]
                || {
                    for out in plaintext.chunks_mut(width) {
                        let Some(&candidate) = candidates.next() else {
                            out.fill(0);
                            continue;
                        };
                        let codes = &self.columns[candidate.column][input * width..];
                        for (out, &code) in out.iter_mut().zip(codes) {
                            *out = candidate.holds(code).into();
                        }
                        out[width.min(codes.len())..].fill(0);
                    }
                },
            );
        };
        let mut sums = vec![Ciphertext::zero(parameters.base()); run.len()];
        Ciphertext::add_fused_products(&mut sums, &self.inputs, fill);
        let raised = |sum: Ciphertext| sum.raised(parameters.full());
        sums.into_iter().map(raised).collect()
    }
}

fn most_levels(candidates: usize) -> u32 {
    candidates.min(DEGREE).next_power_of_two().ilog2()
}

/// Each 1 of a sum's plaintexts meets a different error on its way to a result. This takes the
/// tallest plaintext together with the deepest packing, so it holds for every shape.
fn noise_bound(sizes: &Sizes, rows: usize, candidates: usize) -> f64 {
    let ones = candidates.min(DEGREE >> NARROWEST) as f64 * rows as f64;
    let products = ones * noise::FRESH * sizes.special().powi(2);
    noise::TAIL * (products + Packer::noise(sizes, most_levels(candidates))).sqrt()
}

/// Within these bounds, no sum of Hessians reaches the gradients' bits, and no total passes `t / 2`.
fn check_bounds(pairs: &[[i64; 2]]) -> Result<()> {
    if pairs.iter().any(|&[_, hessian]| hessian < 0) {
        return Err(Error::Mismatch("a Hessian is negative".into()));
    }
    let total = |part: usize| {
        pairs
            .iter()
            .map(|x| u128::from(x[part].unsigned_abs()))
            .sum()
    };
    let found: u128 = std::cmp::max(total(0), total(1));
    if found >> Histogram::SUM_BITS > 0 {
        return Err(Error::PastBound {
            what: "the total of the gradients or of the Hessians".into(),
            found: found as f64,
            limit: f64::from(Histogram::SUM_BITS).exp2() - 1.0,
        });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use packfed_rlwe::instruments::phase;

    #[test]
    fn the_noise_of_a_full_matrix_is_within_its_bound() {
        let everything = Candidate {
            column: 0,
            first: 0,
            last: 255,
        };
        for (rows, count) in [(20_000, 64), (3000, 300), (40, 300)] {
            let plan = Histogram::new(rows, count).unwrap();
            let (secret, public) = plan.keys().generate();
            let request = plan.encrypt(&secret, &vec![[0, 0]; rows]).unwrap();
            let (columns, candidates) = ([vec![0; rows]], vec![everything; count]);
            let node = plan.node(&public, &request, &columns, &candidates).unwrap();
            let packed = node.packed(&plan.parameters, 0, node.shape.levels);
            let wanted = node.shape.wanted(count).into_iter();
            let fractions = phase(&secret.key, &packed).fractions(wanted);
            let largest = fractions.iter().map(|&x| (x as i128).unsigned_abs()).max();
            let sizes = plan.parameters.sizes();
            let noise = largest.unwrap() as f64 * (f64::from(sizes.total_bits()) - 128.0).exp2();
            let bound = noise_bound(sizes, rows, count);
            assert!(
                bound / 4096.0 < noise && noise < bound,
                "{noise} against {bound}"
            );
        }
    }
}
