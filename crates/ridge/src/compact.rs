//! The compact layout: an owner uploads its sums once, over the integers, whatever the primes.
//!
//! An upload's phase is `S m`, for integers `m` and a scale `S` well above the noise. The aggregator
//! merges the uploads, and expands the sum into one ciphertext for each column. To multiply by `r`
//! modulo a prime `p`, it multiplies by `q r / (p S)`, rounded. The phase is then `q r m / p`, in
//! which the quotient of `r m` by `p` vanishes modulo `q`. So the key holder learns the residue
//! alone, and the reply is no wider than the prime.

use crate::sums::power_of_ten;
use crate::tile::{self, DEGREE, FIRST, LABEL, LEVELS, MOST_UPLOADS, SIDE, TALLIES};
use crate::{Extent, MOST_COLUMNS, Mask, Sums};
use num_bigint::BigInt;
use packfed_exact::{System, primes, residue};
use packfed_ring::{Coefficients, Generator, Modulus, Poly, bits::packed_len, parallel};
use packfed_rlwe::wire::{Reader, Wire};
use packfed_rlwe::{
    Ciphertext, Error, Expander, Forwarded, KeyId, Parameters, PlainModulus, PublicKey, Released,
    Residues, Result, SecretKey,
};
use std::collections::BTreeMap;

/// Terms that are added in one pass over a sum: more would leave the cache.
const TERMS_AT_ONCE: usize = 2;

/// The parameters, which are the same for every job.
pub struct Plan {
    parameters: Parameters,
    scale_bits: u32,
}

/// The sum of the uploads so far, limb by limb.
#[derive(Default)]
pub struct Merged {
    limbs: BTreeMap<i32, Ciphertext>,
    uploads: usize,
}

/// For each limb, each column of the merged tile alone.
pub struct Columns {
    size: usize,
    limbs: Vec<(i32, Vec<Ciphertext>)>,
}

/// Which rows a reply shows, of how many.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    size: usize,
    kept: &'a [usize],
}

impl<'a> Shape<'a> {
    /// `kept` must rise, and stay below `size`.
    pub fn new(size: usize, kept: &'a [usize]) -> Result<Self> {
        let within = size <= MOST_COLUMNS && kept.last().is_some_and(|&last| last < size);
        (within && kept.is_sorted_by(|a, b| a < b))
            .then_some(Self { size, kept })
            .ok_or_else(|| Error::Malformed("the list of columns is out of order".into()))
    }

    /// How many columns of results one ciphertext holds: they lie side by side, and then in bands.
    fn capacity(self) -> usize {
        SIDE * (SIDE / self.size)
    }

    /// The power of `X` that moves a column to place number `slot`.
    fn shift(self, slot: usize) -> usize {
        slot % SIDE + SIDE * self.size * (slot / SIDE)
    }

    pub(crate) fn wanted(self, columns: usize) -> Vec<usize> {
        let column = |slot| (self.kept.iter()).map(move |row| self.shift(slot) + SIDE * row);
        (0..columns).flat_map(column).collect()
    }

    /// The prime and the column of each column of the masked systems.
    fn results(self, primes: usize) -> Vec<(usize, usize)> {
        let width = self.kept.len() + 1;
        let results = (0..primes * width).map(|at| (at / width, at % width));
        results.collect()
    }
}

/// Turns a residue `r` modulo `p` into `F r / p`, for `F = q / S`, modulo each prime of `q`.
struct Scaler {
    prime: Modulus,
    /// `F mod p`.
    rest: u64,
    /// `floor(F / p)` and `-F`.
    parts: Vec<[u64; 2]>,
}

fn tally_modulus() -> Modulus {
    primes().next().expect("there are such primes")
}

fn read_key_id(reader: &mut Reader, expected: KeyId) -> Result<()> {
    (reader.array()? == expected)
        .then_some(())
        .ok_or_else(|| Error::Malformed("the message was made under another key".into()))
}

impl Default for Plan {
    fn default() -> Self {
        let sizes = tile::sizes();
        Self {
            scale_bits: tile::scale_bits(&sizes),
            parameters: Parameters::new(sizes, &[]),
        }
    }
}

impl Plan {
    fn powers(expands: bool) -> Vec<usize> {
        Expander::powers(DEGREE, if expands { LEVELS } else { 0 })
    }

    /// A new key pair.
    pub fn keygen(&self) -> (SecretKey, PublicKey) {
        SecretKey::generate(&self.parameters, &Self::powers(true))
    }

    /// The wire size of the key that `expands`, or of its beginning, which is all that encrypts.
    pub fn key_bytes(&self, expands: bool) -> usize {
        (self.parameters.sizes()).public_key_bytes(Self::powers(expands).len())
    }

    /// Reads either.
    pub fn load_key(&self, bytes: &[u8], expands: bool) -> Result<PublicKey> {
        Reader::whole(bytes, |reader| {
            PublicKey::read(reader, &self.parameters, &Self::powers(expands))
        })
    }

    /// The wire size of an upload.
    pub fn upload_bytes(&self, extent: Extent) -> Result<usize> {
        let ciphertext = 2 * packed_len(DEGREE, self.parameters.sizes().total_bits());
        Ok(size_of::<KeyId>() + tile::limbs(extent)?.count() * ciphertext)
    }

    /// Each limb at the scale that expansion will raise to `S`.
    fn encode(&self, sums: &Sums, places: &[usize]) -> Result<Vec<Ciphertext>> {
        Ok(parallel::map(tile::tiles(sums, places)?, |tile| {
            let mut message =
                Poly::<Coefficients>::from_rows(self.parameters.full(), |_, q, row| {
                    (row.iter_mut().zip(&tile)).for_each(|(out, &limb)| *out = q.residue(limb));
                });
            message.scale(|q| q.pow(2, (self.scale_bits - LEVELS).into()));
            message.into()
        }))
    }

    /// An owner's upload, with column `j` of its sums as column `places[j]` of the job.
    pub fn encrypt(&self, public: &PublicKey, sums: &Sums, places: &[usize]) -> Result<Vec<u8>> {
        let (mut out, mut generator) = (public.id().to_vec(), Generator::fresh());
        for limb in self.encode(sums, places)? {
            public.forward(limb, &mut generator).write(&mut out);
        }
        Ok(out)
    }

    /// Adds an upload. One that is refused leaves `merged` as it was.
    pub fn merge(
        &self,
        public: &PublicKey,
        merged: &mut Merged,
        upload: &[u8],
        extent: Extent,
    ) -> Result<()> {
        let limbs = Reader::whole(upload, |reader| {
            read_key_id(reader, public.id())?;
            let limbs = tile::limbs(extent)?.map(|_| Forwarded::read(reader, &self.parameters));
            limbs.collect()
        })?;
        merged.add(extent, limbs)
    }

    /// Adds the `penalty`, which has all the job's columns, and splits the sum into its columns.
    pub fn expand(
        &self,
        public: &PublicKey,
        mut merged: Merged,
        penalty: &Sums,
    ) -> Result<Columns> {
        let size = penalty.size();
        let places: Vec<_> = (0..size).collect();
        merged.add(penalty.extent(), self.encode(penalty, &places)?)?;
        let expander = Expander::new(self.parameters.full(), LEVELS);
        let expand = |(limb, sum)| (limb, expander.expand(public, sum, FIRST + size));
        Ok(Columns {
            size,
            limbs: merged.limbs.into_iter().map(expand).collect(),
        })
    }

    fn scaler(&self, prime: Modulus) -> Scaler {
        let moduli = self.parameters.full().moduli();
        let modulus: BigInt = moduli.clone().map(Modulus::value).product();
        let whole = modulus >> self.scale_bits;
        let quotient = &whole / prime.value();
        Scaler {
            prime,
            rest: residue(&whole, prime),
            parts: moduli
                .map(|q| [residue(&quotient, q), q.neg(residue(&whole, q))])
                .collect(),
        }
    }

    /// The plaintext that multiplies by each residue, centred, and moves the result to its slot.
    fn factor(&self, shape: Shape, residues: &[(u64, &Scaler)]) -> Poly {
        let carry = |&(r, scaler): &(u64, &Scaler)| {
            i128::from(r) * i128::from(scaler.rest) / i128::from(scaler.prime.value())
        };
        let carries: Vec<_> = residues.iter().map(carry).collect();
        let factor = Poly::<Coefficients>::from_rows(self.parameters.full(), |index, q, row| {
            for (slot, (&(r, scaler), carry)) in residues.iter().zip(&carries).enumerate() {
                let [quotient, negated] = scaler.parts[index].map(i128::from);
                let centring = i128::from(r > scaler.prime.value() / 2) * negated;
                row[shape.shift(slot)] = q.residue(i128::from(r) * quotient + carry + centring);
            }
        });
        factor.forward()
    }

    /// One ciphertext of results. That in `slot` is modulo its scaler's prime: the sum over `k` of
    /// the tile's column `inputs[k]` times `entry(k, slot)`.
    fn combine(
        &self,
        columns: &Columns,
        shape: Shape,
        inputs: &[usize],
        scalers: &[&Scaler],
        entry: impl Fn(usize, usize) -> u64,
    ) -> Ciphertext {
        assert!(shape.size == columns.size && scalers.len() <= shape.capacity());
        let mut sum = Ciphertext::zero(self.parameters.full());
        let inputs: Vec<_> = inputs.iter().enumerate().collect();
        for (limb, expanded) in &columns.limbs {
            let unit = |scaler: &&Scaler| power_of_ten(scaler.prime, tile::exponent(*limb));
            let units: Vec<_> = scalers.iter().map(unit).collect();
            let factor = |&(k, _): &(usize, _)| {
                let slots = scalers.iter().zip(&units).enumerate();
                let residues =
                    slots.map(|(slot, (&s, &unit))| (s.prime.mul(entry(k, slot), unit), s));
                self.factor(shape, &residues.collect::<Vec<_>>())
            };
            for some in inputs.chunks(TERMS_AT_ONCE) {
                let factors: Vec<_> = some.iter().map(factor).collect();
                let terms = some.iter().map(|&(_, &input)| &expanded[input]);
                sum.add_products(&terms.zip(&factors).collect::<Vec<_>>());
            }
        }
        sum
    }

    /// `[A R, b + A r]` for each mask, over the kept rows and columns, with each ciphertext's count
    /// of columns.
    pub(crate) fn products(
        &self,
        columns: &Columns,
        shape: Shape,
        masks: &[Mask],
    ) -> Vec<(Ciphertext, usize)> {
        assert!(masks.iter().all(|mask| mask.size() == shape.kept.len()));
        let kept = shape.kept.iter().map(|column| FIRST + column);
        let inputs: Vec<_> = kept.chain([LABEL]).collect();
        let scalers: Vec<_> = masks.iter().map(|mask| self.scaler(mask.prime())).collect();
        parallel::map(
            shape.results(masks.len()).chunks(shape.capacity()),
            |part| {
                let scalers: Vec<_> = part.iter().map(|&(mask, _)| &scalers[mask]).collect();
                let entry = |k, slot: usize| masks[part[slot].0].entry(k, part[slot].1);
                (
                    self.combine(columns, shape, &inputs, &scalers, entry),
                    part.len(),
                )
            },
        )
    }

    /// The masked systems, for the key holder.
    pub fn mask(
        &self,
        public: &PublicKey,
        columns: &Columns,
        shape: Shape,
        masks: &[Mask],
    ) -> Vec<u8> {
        let replies = parallel::map(self.products(columns, shape, masks), |(sum, count)| {
            public.release(sum, &shape.wanted(count), None, &mut Generator::fresh())
        });
        let mut out = public.id().to_vec();
        replies.iter().for_each(|reply| reply.write(&mut out));
        out
    }

    /// The wire size of a reply of so many columns: one more than the unknowns, for each prime.
    pub fn reply_bytes(&self, shape: Shape, columns: usize) -> usize {
        let part = |start| shape.capacity().min(columns - start) * shape.kept.len();
        let parts = (0..columns).step_by(shape.capacity()).map(part);
        let bytes = parts.map(|results| self.parameters.sizes().released_bytes(results));
        size_of::<KeyId>() + bytes.sum::<usize>()
    }

    /// A reply's columns, one for each of `moduli`, end to end.
    fn decrypt_columns(
        &self,
        secret: &SecretKey,
        reply: &[u8],
        shape: Shape,
        moduli: &[Modulus],
    ) -> Result<Vec<u64>> {
        let (height, parts) = (shape.kept.len(), moduli.chunks(shape.capacity()));
        let replies = Reader::whole(reply, |reader| {
            read_key_id(reader, secret.id())?;
            let read = |part: &[_]| Released::read(reader, &self.parameters, part.len() * height);
            parts.clone().map(read).collect::<Result<Vec<_>>>()
        })?;
        let columns = parallel::map(replies.iter().zip(parts), |(released, part)| {
            let moduli = part.iter().map(|&prime| PlainModulus::from(prime));
            secret.decrypt_runs(released, &shape.wanted(part.len()), height, moduli)
        });
        let values = columns.iter().flatten().flat_map(Residues::values);
        Ok(values.map(|&value| value as u64).collect())
    }

    /// The masked system modulo each of `primes`.
    pub fn decrypt(
        &self,
        secret: &SecretKey,
        reply: &[u8],
        shape: Shape,
        primes: &[Modulus],
    ) -> Result<Vec<System>> {
        let (size, results) = (shape.kept.len(), shape.results(primes.len()));
        let moduli: Vec<_> = results.iter().map(|&(prime, _)| primes[prime]).collect();
        let columns = self.decrypt_columns(secret, reply, shape, &moduli)?;
        let system = |(columns, &prime): (&[u64], _)| System {
            prime,
            size,
            columns: columns.to_vec(),
        };
        let systems = columns.chunks(size * (size + 1)).zip(primes);
        Ok(systems.map(system).collect())
    }

    /// A reply of the two tallies modulo the first prime, under a uniform mask, and that mask.
    pub fn mask_tallies(
        &self,
        public: &PublicKey,
        columns: &Columns,
        shape: Shape,
    ) -> (Vec<u8>, Vec<u64>) {
        let (prime, mut generator) = (tally_modulus(), Generator::fresh());
        let (scaler, wanted) = (self.scaler(prime), shape.wanted(TALLIES.len()));
        let copy = |k, slot| u64::from(k == slot);
        let sum = self.combine(columns, shape, &TALLIES, &[&scaler; 2], copy);
        let mask = PlainModulus::from(prime).uniform(wanted.len(), &mut generator);
        let mut out = public.id().to_vec();
        (public.release(sum, &wanted, Some(&mask), &mut generator)).write(&mut out);
        (out, mask.values().iter().map(|&x| x as u64).collect())
    }

    /// The masked tallies.
    pub fn decrypt_tallies(
        &self,
        secret: &SecretKey,
        reply: &[u8],
        shape: Shape,
    ) -> Result<Vec<u64>> {
        self.decrypt_columns(secret, reply, shape, &[tally_modulus(); 2])
    }
}

impl Merged {
    fn add(&mut self, extent: Extent, limbs: Vec<Ciphertext>) -> Result<()> {
        if self.uploads == MOST_UPLOADS {
            let most = MOST_UPLOADS - 1;
            return Err(Error::Unsupported(format!(
                "a job has at most {most} owners"
            )));
        }
        for (limb, part) in tile::limbs(extent)?.zip(limbs) {
            let zero = || Ciphertext::zero(part.ring());
            *self.limbs.entry(limb).or_insert_with(zero) += &part;
        }
        self.uploads += 1;
        Ok(())
    }
}

impl Columns {
    /// The job's columns.
    pub fn size(&self) -> usize {
        self.size
    }
}
