//! `[[M]] @ F` and `[[M]]^T @ F` modulo `t`, left as additive shares: the products of "PackVFL:
//! Efficient HE Packing for Vertical Federated Learning", Section 5.3.
//!
//! The encrypted matrix is the one that is laid out by diagonals, so the cleartext does all the
//! rotating. The transpose comes from the same ciphertexts, by one rotation of each.
//!
//! The paper's lazy rotate-and-sum would show partial sums to whoever unmasks. Here every slot has its
//! own uniform mask, and each party adds up its own shares, so nobody unmasks before the fold.

mod layout;
#[cfg(test)]
mod tests;

use crate::message::{HEADER_BYTES, Keys, Kind, Origin, Public, Secret, malformed};
use crate::{Error, Result, Rowwise};
use layout::{Layout, Slot};
use packfed_ring::{Coefficients, Evaluations, Generator, Poly, Ring, Seed, parallel};
use packfed_rlwe::wire::Wire;
use packfed_rlwe::{
    Ciphertext, DEGREES, Demand, ExactEncoder, Fresh, Parameters, PlainModulus, Released, Residues,
    Sizes, noise,
};

/// So many products of a residue and half of one fit 128 bits.
const MOST_COLUMNS: usize = 256;
const HALF: u32 = 40;
/// Of rows and of outputs.
const LONGEST: usize = 2048;
/// Each ciphertext but the first takes a Galois key to transpose.
const MOST_CIPHERTEXTS: usize = 64;

/// A plan for an encrypted matrix of `rows` by `columns`, and factors of `outputs` columns. Every
/// matrix is given row by row.
pub struct Diagonal {
    modulus: PlainModulus,
    rows: usize,
    columns: usize,
    outputs: usize,
    layout: Layout,
    slots: Vec<Slot>,
    plain: Ring,
    parameters: Parameters,
    encoder: ExactEncoder,
    keys: Keys,
}

/// The encrypted matrix, or its transpose. It cannot be sent.
pub struct Diagonals {
    origin: Origin,
    transposed: bool,
    ciphertexts: Vec<Ciphertext>,
}

/// A matrix modulo each prime of `t`, with a zero at the end for the slots that hold no entry.
struct Reduced {
    rows: usize,
    columns: usize,
    by_prime: Vec<Vec<u64>>,
}

impl Diagonal {
    /// The plan with the least traffic for one request and its replies: two, if it `transposes`.
    pub fn new(
        modulus: PlainModulus,
        (rows, columns, outputs): (usize, usize, usize),
        transposes: bool,
    ) -> Result<Self> {
        let unsupported = || {
            Error::Unsupported(format!(
                "no diagonal layout holds {rows} rows, {columns} columns and {outputs} outputs"
            ))
        };
        if rows.min(columns).min(outputs) == 0
            || columns > MOST_COLUMNS
            || rows.max(outputs) > LONGEST
        {
            return Err(unsupported());
        }
        let (height, width) = (rows.next_power_of_two(), columns.next_power_of_two());
        let layouts = DEGREES.iter().flat_map(|&(degree, _)| {
            (0..=height.min(width).min(MOST_CIPHERTEXTS).ilog2()).map(move |log| Layout {
                degree,
                height,
                width,
                ciphertexts: 1 << log,
            })
        });
        let sized = |layout: Layout| {
            let demand = Demand {
                degree: layout.degree,
                precision: modulus.bits(),
                switches_keys: transposes,
                approximate: false,
            };
            let bound = |sizes: &Sizes| Self::noise_bound(modulus, sizes, layout.ciphertexts);
            Some((layout, Sizes::derive(demand, bound)?))
        };
        let traffic = |(layout, sizes): &(Layout, Sizes)| {
            let replies = outputs.div_ceil(layout.outputs_in_a_reply()) << usize::from(transposes);
            layout.ciphertexts * sizes.fresh_bytes() + replies * sizes.released_bytes(layout.degree)
        };
        let (layout, sizes) = layouts
            .filter(|layout| layout.outputs_in_a_reply() > 0)
            .filter_map(sized)
            .min_by_key(traffic)
            .ok_or_else(unsupported)?;
        let parameters = Parameters::new(sizes, &modulus.primes());
        let turned = 1..if transposes { layout.ciphertexts } else { 1 };
        let powers = turned.map(|index| layout.power(layout.turn(index)));
        let description = ("diagonal", modulus, rows, columns, outputs, layout);
        Ok(Self {
            modulus,
            rows,
            columns,
            outputs,
            layout,
            slots: layout.slots(),
            plain: Ring::new(layout.degree, &modulus.primes()),
            encoder: ExactEncoder::new(modulus, &parameters),
            keys: Keys::new(description, &parameters, powers.collect()),
            parameters,
        })
    }

    /// That of a row-wise product, whose ciphertexts may each have been rotated once.
    fn noise_bound(modulus: PlainModulus, sizes: &Sizes, terms: usize) -> f64 {
        let switched = f64::from(sizes.demand().switches_keys) * sizes.hoisted_switch_noise();
        let growth = (sizes.special().powi(2) + switched / noise::FRESH).sqrt();
        growth * Rowwise::noise_bound(modulus, sizes.degree(), terms)
    }

    /// Its keys.
    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    fn replies(&self) -> usize {
        self.outputs.div_ceil(self.layout.outputs_in_a_reply())
    }

    /// The wire size of a request.
    pub fn request_bytes(&self) -> usize {
        HEADER_BYTES + self.layout.ciphertexts * self.parameters.sizes().fresh_bytes()
    }

    /// The wire size of a reply, to either product.
    pub fn reply_bytes(&self) -> usize {
        HEADER_BYTES + self.replies() * self.parameters.sizes().released_bytes(self.layout.degree)
    }

    fn check(&self, matrix: &Residues, rows: usize, columns: usize) -> Result<()> {
        matrix.check_modulus(self.modulus)?;
        Error::check_count("entries", matrix.values().len(), rows * columns)
    }

    fn reduce(&self, matrix: &Residues, rows: usize, columns: usize) -> Result<Reduced> {
        self.check(matrix, rows, columns)?;
        let reduce = |prime: u64| {
            let residues = matrix.values().iter().map(|x| x % u128::from(prime));
            residues.map(|x| x as u64).chain([0]).collect()
        };
        Ok(Reduced {
            rows,
            columns,
            by_prime: self.modulus.primes().into_iter().map(reduce).collect(),
        })
    }

    /// The plaintext whose slots hold the entries that `entry` names.
    fn plaintext(
        &self,
        matrix: &Reduced,
        entry: impl Fn(Slot) -> (usize, usize),
    ) -> Poly<Coefficients> {
        let source = |&slot| match entry(slot) {
            (i, j) if i < matrix.rows && j < matrix.columns => i * matrix.columns + j,
            _ => matrix.rows * matrix.columns,
        };
        let sources: Vec<_> = self.slots.iter().map(source).collect();
        let slots = Poly::<Evaluations>::from_rows(&self.plain, |prime, _, row| {
            for (slot, &source) in row.iter_mut().zip(&sources) {
                *slot = matrix.by_prime[prime][source];
            }
        });
        slots.inverse()
    }

    /// The request that holds the key holder's `matrix`.
    pub fn encrypt(&self, secret: &Secret, matrix: &Residues, seed: &Seed) -> Result<Vec<u8>> {
        self.keys.plan.check(secret.origin.plan, "the secret key")?;
        let matrix = self.reduce(matrix, self.rows, self.columns)?;
        let generators = Generator::new(seed).split(self.layout.ciphertexts);
        let encrypt = |(index, mut generator)| {
            let diagonals = self.plaintext(&matrix, |slot| self.layout.entry(index, 0, slot));
            let message = self.encoder.message(diagonals, &mut generator);
            secret.key.encrypt(message, &mut generator)
        };
        let mut out = secret.origin.header(Kind::Request, self.request_bytes());
        for fresh in parallel::map(generators.into_iter().enumerate(), encrypt) {
            fresh.write(&mut out);
        }
        Ok(out)
    }

    /// The matrix in a request that was made under the key of `public`.
    pub fn load(&self, public: &Public, request: &[u8]) -> Result<Diagonals> {
        self.keys.plan.check(public.origin.plan, "the public key")?;
        let fresh: Vec<_> = self.keys.read(request, Kind::Request, |reader, origin| {
            let own = public.origin;
            own.check(origin, "the request").map_err(malformed)?;
            (0..self.layout.ciphertexts)
                .map(|_| Fresh::read(reader, &self.parameters))
                .collect()
        })?;
        Ok(Diagonals {
            origin: public.origin,
            transposed: false,
            ciphertexts: parallel::map(fresh, Fresh::expand),
        })
    }

    /// The transposed matrices' diagonal conversion.
    pub fn transpose(&self, public: &Public, matrix: &Diagonals) -> Result<Diagonals> {
        self.keys.plan.check(public.origin.plan, "the public key")?;
        public.origin.check(matrix.origin, "the matrix")?;
        if matrix.transposed || !self.parameters.sizes().demand().switches_keys {
            let cause = "a matrix is transposed once, by a plan that was made to";
            return Err(Error::Mismatch(cause.into()));
        }
        let turn = |(index, ciphertext): (usize, &Ciphertext)| {
            let mut image = [Ciphertext::zero(self.parameters.full())];
            let power = self.layout.power(self.layout.turn(index));
            public
                .key
                .add_images(&mut image, ciphertext.clone(), &[power]);
            let [image] = image;
            image
        };
        Ok(Diagonals {
            origin: matrix.origin,
            transposed: true,
            ciphertexts: parallel::map(matrix.ciphertexts.iter().enumerate(), turn),
        })
    }

    /// The rows and the columns of the matrix or its transpose, from those of the matrix.
    fn oriented(transposed: bool, (row, column): (usize, usize)) -> (usize, usize) {
        if transposed {
            (column, row)
        } else {
            (row, column)
        }
    }

    /// One reply's partial sums.
    fn sum(&self, matrix: &Diagonals, factor: &Reduced, reply: usize) -> Ciphertext {
        let (layout, ring) = (self.layout, matrix.ciphertexts[0].ring());
        let first = reply * layout.outputs_in_a_reply();
        let mut sum = Ciphertext::zero(ring);
        for (index, ciphertext) in matrix.ciphertexts.iter().enumerate() {
            let turn = usize::from(matrix.transposed) * layout.turn(index);
            let rotated = self.plaintext(factor, |slot| {
                let entry = Self::oriented(matrix.transposed, layout.entry(index, turn, slot));
                (entry.1, first + slot.output)
            });
            sum.add_products(&[(ciphertext, &self.encoder.multiplier_in(ring, rotated))]);
        }
        sum
    }

    /// Rotate-and-sum, on one party's shares of each reply's slots.
    fn fold(&self, replies: &[Residues], transposed: bool) -> Result<Residues> {
        let (rows, _) = Self::oriented(transposed, (self.rows, self.columns));
        let mut totals = vec![0; rows * self.outputs];
        for (reply, shares) in replies.iter().enumerate() {
            let first = reply * self.layout.outputs_in_a_reply();
            for (&slot, share) in self.slots.iter().zip(shares.values()) {
                let (row, _) = Self::oriented(transposed, self.layout.entry(0, 0, slot));
                if row < rows && first + slot.output < self.outputs {
                    totals[row * self.outputs + first + slot.output] += share;
                }
            }
        }
        self.residues(totals)
    }

    fn residues(&self, totals: Vec<u128>) -> Result<Residues> {
        let t = self.modulus.value();
        let centred = |total| ((total + t / 2) % t) as i128 - (t / 2) as i128;
        self.modulus.encode(totals.into_iter().map(centred))
    }

    /// The masked reply for `matrix @ factor`, and the evaluator's share of that product.
    pub fn multiply(
        &self,
        public: &Public,
        matrix: &Diagonals,
        factor: &Residues,
        seed: &Seed,
    ) -> Result<(Vec<u8>, Residues)> {
        self.keys.plan.check(public.origin.plan, "the public key")?;
        public.origin.check(matrix.origin, "the matrix")?;
        let (_, inner) = Self::oriented(matrix.transposed, (self.rows, self.columns));
        let factor = self.reduce(factor, inner, self.outputs)?;
        let all: Vec<_> = (0..self.layout.degree).collect();
        let share = |(reply, mut generator)| {
            let sum = self.sum(matrix, &factor, reply);
            let mask = self.modulus.uniform(all.len(), &mut generator);
            let released = public.key.release(sum, &all, Some(&mask), &mut generator);
            (released, self.encoder.read_slots(&mask.negated()))
        };
        let generators = Generator::new(seed).split(self.replies());
        let parts = parallel::map(generators.into_iter().enumerate(), share);
        let (replies, shares): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let mut out = public.origin.header(Kind::Reply, self.reply_bytes());
        replies.iter().for_each(|reply| reply.write(&mut out));
        Ok((out, self.fold(&shares, matrix.transposed)?))
    }

    /// Every slot that the key holder sees in a reply.
    fn open(&self, secret: &Secret, reply: &[u8]) -> Result<Vec<Residues>> {
        self.keys.plan.check(secret.origin.plan, "the secret key")?;
        let all: Vec<_> = (0..self.layout.degree).collect();
        let replies: Vec<_> = self.keys.read(reply, Kind::Reply, |reader, origin| {
            let own = secret.origin;
            own.check(origin, "the reply").map_err(malformed)?;
            (0..self.replies())
                .map(|_| Released::read(reader, &self.parameters, all.len()))
                .collect()
        })?;
        Ok(parallel::map(&replies, |released| {
            let coefficients = secret.key.decrypt_exact(released, &all, self.modulus);
            self.encoder.read_slots(&coefficients)
        }))
    }

    /// The key holder's share of the product with the matrix, or with its transpose.
    pub fn decrypt(&self, secret: &Secret, reply: &[u8], transposed: bool) -> Result<Residues> {
        self.fold(&self.open(secret, reply)?, transposed)
    }

    /// `matrix @ factor` where one party holds both.
    pub fn multiply_in_clear(&self, matrix: &Residues, factor: &Residues) -> Result<Residues> {
        self.check(matrix, self.rows, self.columns)?;
        self.check(factor, self.columns, self.outputs)?;
        let t = self.modulus.value();
        let row_times_factor = |row: &[u128]| {
            let mut sums = vec![[0; 2]; self.outputs];
            for (x, ys) in row.iter().zip(factor.values().chunks(self.outputs)) {
                for ([low, high], y) in sums.iter_mut().zip(ys) {
                    *low += x * (y & ((1 << HALF) - 1));
                    *high += x * (y >> HALF);
                }
            }
            let joined = sums.into_iter();
            joined.map(move |[low, high]| low % t + ((high % t) << HALF))
        };
        let rows = matrix.values().chunks(self.columns);
        self.residues(rows.flat_map(row_times_factor).collect())
    }
}
