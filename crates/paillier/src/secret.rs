//! The secret key. Decryption, and the key holder's own encryption, work modulo p² and q².

use crate::group::Group;
use crate::kernel::Kernel;
use crate::natural::Natural;
use crate::powers::Comb;
use crate::public::cached;
use crate::{Ciphertexts, Error, Integers, KEY_BITS, PublicKey, Sendable, Slots, require};
use crypto_primes::hazmat::SmallFactorsSieve;
use crypto_primes::{Flavor, is_prime};
use packfed_ring::Generator;
use rayon::prelude::*;
use std::sync::OnceLock;
use zeroize::Zeroizing;

/// The primes p and q, wiped when dropped.
pub struct SecretKey {
    public: PublicKey,
    halves: [Group; 2],
    /// 1/q mod p, and 1/p mod q.
    inverses: [Natural; 2],
    /// 1/p² mod q².
    square_inverse: Natural,
    noise: OnceLock<[Comb; 2]>,
}

/// A prime that is 3 modulo 4, with its top two bits set so that a product of two has full length.
fn blum_prime(bits: usize, generator: &mut Generator) -> Natural {
    let limit = (bits as u32).try_into().expect("key sizes are positive");
    loop {
        let start = Natural::build(bits, |words| {
            generator.words(words);
            words[bits / 64 - 1] |= 3 << 62;
        });
        let sieve = SmallFactorsSieve::new(start.inner().clone(), limit, false);
        let mut candidates = sieve.expect("the start has this width").map(Natural::from);
        let found = candidates.find(|x| x.field(0, 2) == 3 && is_prime(Flavor::Any, x.inner()));
        if let Some(prime) = found {
            return prime;
        }
    }
}

/// The integer below a·b that is `x` modulo a and `y` modulo b, where `inverse` is 1/a mod b.
/// The primes are equally long, so a < 4b for them and for their squares.
fn garner([x, y]: [&Natural; 2], [a, b]: [&Natural; 2], inverse: &Natural) -> Natural {
    let excess = y.sub_mod(&x.clone().reduce(b, 4), b);
    excess.mul_mod(inverse, b).mul(a).add(x)
}

impl SecretKey {
    /// A fresh key with p ≡ q ≡ 3 (mod 4) and gcd(p − 1, q − 1) = 2, as short randomisers want.
    pub fn generate(bits: usize, generator: &mut Generator) -> Result<Self, Error> {
        if !KEY_BITS.contains(&bits) {
            return Err(Error::KeySize(bits));
        }
        let order = |prime: &Natural| prime.sub(&Natural::one());
        let p = blum_prime(bits / 2, generator);
        loop {
            let q = blum_prime(bits / 2, generator);
            if order(&p).gcd(&order(&q)).bits() == 2 {
                return Self::on(Kernel::of(packfed_ring::Kernel::best()), p, q);
            }
        }
    }

    /// From two primes of equal length in little-endian bytes.
    pub fn from_primes(p: &[u8], q: &[u8]) -> Result<Self, Error> {
        let (p, q) = (Natural::from_bytes(p), Natural::from_bytes(q));
        let bits = p.mul(&q).bits();
        if !KEY_BITS.contains(&bits) {
            return Err(Error::KeySize(bits));
        }
        let halves = p.width() == bits / 2 && q.width() == bits / 2;
        require(halves, "p and q must be equally long")?;
        let prime = |x: &Natural| is_prime(Flavor::Any, x.inner());
        require(prime(&p) && prime(&q), "p and q must be prime")?;
        Self::on(Kernel::of(packfed_ring::Kernel::best()), p, q)
    }

    pub(crate) fn on(kernel: &'static Kernel, p: Natural, q: Natural) -> Result<Self, Error> {
        let inverse = |x: &Natural, m| x.inverse(m).ok_or(Error::Call("p and q must differ"));
        let inverses = [inverse(&q, &p)?, inverse(&p, &q)?];
        let public = PublicKey::on(kernel, p.mul(&q));
        let halves = [p, q].map(|prime| Group::new(kernel, prime));
        let square_inverse = halves[1].invert_one(&halves[0].square);
        let noise = OnceLock::new();
        Ok(Self {
            public,
            halves,
            inverses,
            square_inverse,
            noise,
        })
    }

    /// p and q in little-endian bytes.
    pub fn primes(&self) -> [Zeroizing<Vec<u8>>; 2] {
        self.halves.each_ref().map(|half| {
            let mut bytes = Zeroizing::new(vec![0; half.root.width() / 8]);
            half.root.write(&mut bytes);
            bytes
        })
    }

    /// The matching public key.
    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    /// As [`PublicKey::encrypt`], with the same distribution, in about half the time.
    pub fn encrypt(
        &self,
        slots: Slots,
        values: &Integers,
        generator: &mut Generator,
    ) -> Result<Sendable, Error> {
        let group = self.public.group();
        let packer = slots.under(&group.root)?;
        let count = packer.plaintexts(values)?;
        let combs = cached(&self.noise, || {
            let root = self.public.noise_root();
            self.halves
                .each_ref()
                .map(|half| self.public.noise_comb(half, &root))
        });
        let exponents = self.public.short_exponents(count, generator);
        let powers = [0, 1].map(|side| {
            let half = &self.halves[side];
            combs[side].powers(half, half.device(), &exponents)
        });
        let squares = self.halves.each_ref().map(|half| &half.square);
        Ok(self.public.seal(count, |run| {
            let bundle = run.start / group.kernel.lanes;
            let [at_p, at_q] =
                [0, 1].map(|side| self.halves[side].export(&powers[side][bundle], run.len()));
            let join = |(x, y)| garner([x, y], squares, &self.square_inverse);
            let noise: Vec<_> = at_p.iter().zip(&at_q).map(join).collect();
            let packed: Vec<_> = run.map(|i| packer.pack(values, i)).collect();
            group.mul(&group.import(&noise), &group.import_plaintexts(&packed))
        }))
    }

    /// Every slot of every ciphertext.
    pub fn decrypt(&self, slots: Slots, ciphertexts: &Ciphertexts) -> Result<Integers, Error> {
        require(
            self.public.same_as(&ciphertexts.key),
            "the ciphertexts are under another key",
        )?;
        let group = self.public.group();
        let packer = slots.under(&group.root)?;
        let primes = self.halves.each_ref().map(|half| &half.root);
        let whole = group.integers(&ciphertexts.residues);
        let (at_p, at_q) = rayon::join(|| self.residues(0, &whole), || self.residues(1, &whole));
        let join = |(x, y)| garner([&x, &y], primes, &self.inverses[1]);
        let plaintexts: Vec<_> = at_p.into_par_iter().zip(at_q).map(join).collect();
        packer.unpack(&plaintexts)
    }

    /// The plaintexts modulo one prime: c^(p − 1) = 1 + (p − 1)·m·n = 1 − m·q·p (mod p²).
    fn residues(&self, side: usize, ciphertexts: &[Natural]) -> Vec<Natural> {
        let half = &self.halves[side];
        let power = half.same_powers(
            half.device(),
            &half.residues(ciphertexts),
            &half.root.sub(&Natural::one()),
        );
        let factor = half.root.sub(&self.inverses[side]);
        let residue = |u: &Natural| {
            let quotient = u.div_rem(&half.root).0.resized(half.root.width());
            quotient.mul_mod(&factor, &half.root)
        };
        half.integers(&power).par_iter().map(residue).collect()
    }
}
