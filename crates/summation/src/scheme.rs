//! Encrypting, adding and decrypting, with the blocks on all threads.

use crate::parameters::{Parameters, noise};
use crate::tiles;
use packfed_ring::{Coefficients, Generator, Kernel, Modulus, Poly, Ring, Seed, parallel};
use packfed_rlwe::{Error, Result};
use std::ops::Range;
use zeroize::Zeroizing;

/// Adding this leaves a double's nearest integer, if below 2^51 in size, in its lowest bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

fn malformed(valid: impl IntoIterator<Item = bool>, fault: &str) -> Result<()> {
    match valid.into_iter().all(|valid| valid) {
        true => Ok(()),
        false => Err(Error::Malformed(fault.into())),
    }
}

const PAST_MODULUS: &str = "it holds a residue past its modulus";

/// Each block's `a`. Drawing them takes longer than all the rest of a decryption, so they are kept.
pub struct Common(Vec<Poly>);

impl Common {
    fn first(&self, ring: &Ring, count: usize) -> Result<&[Poly]> {
        let blocks = self.0.get(..count.div_ceil(ring.degree()));
        blocks
            .filter(|blocks| blocks.iter().all(|a| a.ring() == ring))
            .ok_or_else(|| Error::Mismatch("`a` was drawn for another sum".into()))
    }
}

/// `a s`.
fn pad(a: &Poly, secret: &Poly) -> Poly<Coefficients> {
    let mut product = Poly::zero(a.ring());
    product.add_products(&[[a, secret]]);
    product.inverse()
}

impl Parameters {
    /// What `seed` gives for sums of up to `count` values.
    pub fn common(&self, seed: &Seed, count: usize) -> Common {
        let streams = Generator::new(seed).split(self.blocks(count).count());
        Common(parallel::map(streams, |mut stream| {
            Poly::uniform(&self.ring, &mut stream)
        }))
    }

    /// Encrypts `values`, each rounded to the nearest integer, under a modulus of one prime.
    /// `secret` must never be used again.
    pub fn encrypt(
        &self,
        common: &Common,
        secret: &Seed,
        values: &[f64],
        out: &mut [u8],
    ) -> Result<()> {
        self.check_narrow()?;
        let (limit, shift) = (f64::from(self.bits - 1).exp2(), self.shift());
        let within = Kernel::best().vectorised(
            #[inline(always)]
            || values.iter().fold(true, |all, x| all & (x.abs() <= limit)),
        );
        if !within {
            return Err(Error::Mismatch("a value is NaN, or past its bound".into()));
        }
        self.seal(common, secret, values.len(), out, |prime, range, _, row| {
            let (q, values) = (prime.value() as i64, &values[range]);
            Kernel::best().vectorised(
                #[inline(always)]
                || {
                    for (b, x) in row.iter_mut().zip(values) {
                        let whole = (x + ROUNDER).to_bits() as i64 - ROUNDER.to_bits() as i64;
                        // `Δ m` is within half of `q`, so this is in `(-q, 2q)`.
                        let sum = *b as i64 + (whole << shift);
                        *b = (sum + (q & (sum >> 63)) - (q & ((q - 1 - sum) >> 63))) as u64;
                    }
                },
            );
        })
    }

    /// Encrypts values of any width, given as `Δ m` modulo each prime in turn, value by value.
    pub fn encrypt_residues(
        &self,
        common: &Common,
        secret: &Seed,
        residues: &[u64],
        out: &mut [u8],
    ) -> Result<()> {
        let primes = self.primes();
        let reduced = residues
            .iter()
            .zip(primes.iter().cycle())
            .all(|(x, q)| x < q);
        if !reduced || !residues.len().is_multiple_of(primes.len()) {
            return Err(Error::Mismatch("these are not the values' residues".into()));
        }
        let count = residues.len() / primes.len();
        self.seal(common, secret, count, out, |prime, range, index, row| {
            let own: Vec<_> = range.map(|i| residues[i * primes.len() + index]).collect();
            prime.add_slice(row, &own);
        })
    }

    /// Adds an `upload` of `count` values to `total`, which is spoilt if that fails. Zero bytes are
    /// the empty sum.
    pub fn add(&self, total: &mut [u8], upload: &[u8], count: usize) -> Result<()> {
        self.check_size(upload, count)?;
        self.check_size(total, count)?;
        let size = self.size(self.ring.degree());
        let blocks = self
            .blocks(count)
            .zip(total.chunks_mut(size).zip(upload.chunks(size)));
        let valid = parallel::map(blocks, |(range, (total, upload))| {
            let (mut sum, mut term) = (vec![0; range.len()], vec![0; range.len()]);
            let each = total.len() / self.ring.moduli().len();
            let rows = total.chunks_mut(each).zip(upload.chunks(each));
            self.ring
                .moduli()
                .zip(rows)
                .all(|(prime, (total, upload))| {
                    let valid = tiles::unpack(prime, total, &mut sum)
                        && tiles::unpack(prime, upload, &mut term);
                    if valid {
                        prime.add_slice(&mut sum, &term);
                        tiles::pack(prime, &sum, total);
                    }
                    valid
                })
        });
        malformed(valid, PAST_MODULUS)
    }

    /// The exact sum of the uploads that were made with `secrets`, under a modulus of one prime.
    pub fn decrypt(
        &self,
        common: &Common,
        secrets: &[Seed],
        total: &[u8],
        out: &mut [f64],
    ) -> Result<()> {
        self.check_narrow()?;
        let (shift, largest) = (self.shift(), (secrets.len() as i64) << (self.bits - 1));
        let noise = noise(secrets.len()) as i64;
        self.open(common, secrets, total, out, 1, |prime, _, row, out| {
            let q = prime.value() as i64;
            Kernel::best().vectorised(
                #[inline(always)]
                || {
                    let mut valid = true;
                    for (out, &phase) in out.iter_mut().zip(row) {
                        let centred = phase as i64 - (q & ((q / 2 - phase as i64) >> 63));
                        let whole = (centred + (1 << (shift - 1))) >> shift;
                        valid &= (whole.abs() <= largest)
                            & ((centred - (whole << shift)).abs() <= noise);
                        *out = f64::from_bits((whole + ROUNDER.to_bits() as i64) as u64) - ROUNDER;
                    }
                    valid
                },
            )
        })
    }

    /// `Δ m` plus the noise, laid out as [`Self::encrypt_residues`] takes it. The caller rounds the
    /// noise away.
    pub fn decrypt_residues(
        &self,
        common: &Common,
        secrets: &[Seed],
        total: &[u8],
        out: &mut [u64],
    ) -> Result<()> {
        let primes = self.ring.moduli().len();
        self.open(common, secrets, total, out, primes, |_, index, row, out| {
            let places = out.iter_mut().skip(index).step_by(primes);
            places.zip(row).for_each(|(out, &phase)| *out = phase);
            true
        })
    }

    /// `add_message` gets a prime, a block's positions, the prime's index and `a s + e`.
    fn seal(
        &self,
        common: &Common,
        secret: &Seed,
        count: usize,
        out: &mut [u8],
        add_message: impl Fn(Modulus, Range<usize>, usize, &mut [u64]) + Sync,
    ) -> Result<()> {
        self.check_size(out, count)?;
        let (secret, degree) = (
            self.secret(std::slice::from_ref(secret)),
            self.ring.degree(),
        );
        let mut fresh = Generator::fresh();
        let blocks = self.blocks(count).zip(out.chunks_mut(self.size(degree)));
        let seeded = blocks
            .zip(common.first(&self.ring, count)?)
            .map(|block| (block, fresh.seed()));
        parallel::map(seeded, |(((range, out), a), fresh)| {
            let mut b = pad(a, &secret);
            b.add_small(&Generator::new(&fresh).errors(degree));
            let rows = out.chunks_mut(out.len() / self.ring.moduli().len());
            for (index, ((prime, row), out)) in b.rows_mut().zip(rows).enumerate() {
                let row = &mut row[..range.len()];
                add_message(prime, range.clone(), index, row);
                tiles::pack(prime, row, out);
            }
        });
        Ok(())
    }

    /// `read` gets a prime, its index, a block's phases and the block's part of `out`, which has
    /// `stride` entries a value. It says whether they are a sum's.
    fn open<T: Send>(
        &self,
        common: &Common,
        secrets: &[Seed],
        total: &[u8],
        out: &mut [T],
        stride: usize,
        read: impl Fn(Modulus, usize, &[u64], &mut [T]) -> bool + Sync,
    ) -> Result<()> {
        self.check_size(total, out.len() / stride)?;
        malformed(
            [secrets.len() <= self.owners],
            "it is a sum of too many uploads",
        )?;
        let (secret, degree) = (self.secret(secrets), self.ring.degree());
        let common = common.first(&self.ring, out.len() / stride)?;
        let blocks = total
            .chunks(self.size(degree))
            .zip(out.chunks_mut(degree * stride));
        let valid = parallel::map(blocks.zip(common), |((total, out), a)| {
            let (pad, mut phase) = (pad(a, &secret), vec![0; out.len() / stride]);
            let rows = total.chunks(total.len() / self.ring.moduli().len());
            let mut rows = self.ring.moduli().zip(rows).enumerate();
            rows.all(|(index, (prime, total))| {
                tiles::unpack(prime, total, &mut phase) && {
                    prime.sub_slice(&mut phase, &pad.row(index)[..out.len() / stride]);
                    read(prime, index, &phase, out)
                }
            })
        });
        malformed(
            valid,
            "it does not decrypt to a sum of values within their bounds",
        )
    }

    /// The sum of the ternary secrets that `seeds` give. There is one for each owner, so each word
    /// is made to give eight coefficients: its first digits in base 3, uniform to within 2^-49.
    pub(crate) fn secret(&self, seeds: &[Seed]) -> Zeroizing<Poly> {
        let mut sum = Zeroizing::new(vec![0i64; self.ring.degree()]);
        let mut words = Zeroizing::new(vec![0; sum.len() / 8]);
        for seed in seeds {
            Generator::new(seed).words(&mut words);
            Kernel::best().vectorised(
                #[inline(always)]
                || {
                    for row in sum.chunks_exact_mut(words.len()) {
                        for (coefficient, word) in row.iter_mut().zip(words.iter_mut()) {
                            *word = 3 * (*word & u64::MAX >> 2);
                            *coefficient += (*word >> 62) as i64 - 1;
                        }
                    }
                },
            );
        }
        Zeroizing::new(Poly::from_small(&self.ring, &sum).forward())
    }

    fn blocks(&self, count: usize) -> impl Iterator<Item = Range<usize>> {
        let degree = self.ring.degree();
        (0..count)
            .step_by(degree)
            .map(move |start| start..count.min(start + degree))
    }

    fn check_size(&self, bytes: &[u8], count: usize) -> Result<()> {
        malformed([bytes.len() == self.size(count)], "it has the wrong length")
    }

    fn check_narrow(&self) -> Result<()> {
        Error::check_count("prime", self.ring.moduli().len(), 1)
    }
}
