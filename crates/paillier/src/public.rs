//! The public key: encryption, and the one door for ciphertexts from elsewhere.

use crate::group::{Bundle, Group, Residues};
use crate::kernel::Kernel;
use crate::natural::Natural;
use crate::powers::Comb;
use crate::{Ciphertexts, Error, Integers, Sendable, Slots};
use packfed_ring::Generator;
use rayon::prelude::*;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// The sizes of n on offer: 112-bit and 128-bit strength.
pub const KEY_BITS: [usize; 2] = [2048, 3072];

/// The modulus n. Clones share their tables.
#[derive(Clone)]
pub struct PublicKey(Arc<Shared>);

struct Shared {
    group: Group,
    noise: OnceLock<Comb>,
}

/// The value in `cell`, made outside its lock: a pool thread that waits for `make`'s parallel
/// work may pick up a job that needs the same cell.
pub(crate) fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let made = make();
        cell.get_or_init(|| made)
    })
}

impl PublicKey {
    /// From n in little-endian bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        if !KEY_BITS.contains(&(8 * bytes.len())) {
            return Err(Error::Malformed("a Paillier modulus has 2048 or 3072 bits"));
        }
        let n = Natural::from_bytes(bytes);
        if n.bits() != n.width() || n.field(0, 1) == 0 {
            return Err(Error::Malformed(
                "a Paillier modulus is odd, with exactly 2048 or 3072 bits",
            ));
        }
        Ok(Self::on(Kernel::of(packfed_ring::Kernel::best()), n))
    }

    pub(crate) fn on(kernel: &'static Kernel, n: Natural) -> Self {
        let (group, noise) = (Group::new(kernel, n), OnceLock::new());
        Self(Arc::new(Shared { group, noise }))
    }

    /// n in little-endian bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.bits() / 8];
        self.group().root.write(&mut bytes);
        bytes
    }

    /// The length of n. A ciphertext has twice as many.
    pub fn bits(&self) -> usize {
        self.group().root.width()
    }

    pub(crate) fn group(&self) -> &Group {
        &self.0.group
    }

    pub(crate) fn same_as(&self, other: &Self) -> bool {
        self.group().root.inner() == other.group().root.inner()
    }

    /// Ciphertexts from their wire form: little-endian integers, each checked to be a unit below
    /// n², as every true ciphertext is.
    pub fn load(&self, bytes: &[u8]) -> Result<Ciphertexts, Error> {
        let (group, size) = (self.group(), self.bits() / 4);
        if !bytes.len().is_multiple_of(size) {
            return Err(Error::Malformed("a ciphertext is cut short"));
        }
        let integers: Vec<_> = bytes.chunks_exact(size).map(Natural::from_bytes).collect();
        if integers
            .iter()
            .any(|integer| integer.inner() >= group.square.inner())
        {
            return Err(Error::Malformed(
                "a ciphertext is not below the square of the modulus",
            ));
        }
        let residues = group.residues(&integers);
        if group.total(&residues).inverse(&group.root).is_none() {
            return Err(Error::Malformed(
                "a ciphertext shares a factor with the modulus",
            ));
        }
        Ok(self.holding(residues))
    }

    pub(crate) fn holding(&self, residues: Residues) -> Ciphertexts {
        Ciphertexts {
            key: self.clone(),
            residues,
        }
    }

    /// Encrypts `values`, which fill whole plaintexts.
    ///
    /// The randomiser is (h^n)^a for a short a, as in Damgård, Jurik and Nielsen's variant. Unless
    /// n can be factored, that is as good as a full-length a.
    pub fn encrypt(
        &self,
        slots: Slots,
        values: &Integers,
        generator: &mut Generator,
    ) -> Result<Sendable, Error> {
        let group = self.group();
        let packer = slots.under(&group.root)?;
        let count = packer.plaintexts(values)?;
        let comb = cached(&self.0.noise, || self.noise_comb(group, &self.noise_root()));
        let noise = comb.powers(
            group,
            group.device(),
            &self.short_exponents(count, generator),
        );
        Ok(self.seal(count, |run| {
            let noise = &noise[run.start / group.kernel.lanes];
            let packed: Vec<_> = run.map(|i| packer.pack(values, i)).collect();
            group.mul(noise, &group.import_plaintexts(&packed))
        }))
    }

    /// h = −x² for a random x. Each encryptor draws its own, so the public key is n alone.
    pub(crate) fn noise_root(&self) -> Natural {
        let n = &self.group().root;
        let x = Natural::random(self.bits(), &mut Generator::fresh());
        n.sub(&x.mul_mod(&x, n))
    }

    /// Exponents of half n's length.
    pub(crate) fn short_exponents(&self, count: usize, generator: &mut Generator) -> Vec<Natural> {
        (0..count)
            .map(|_| Natural::random(self.bits() / 2, generator))
            .collect()
    }

    /// The short powers of `root`^n in `group`.
    pub(crate) fn noise_comb(&self, group: &Group, root: &Natural) -> Comb {
        let base = group.import(std::slice::from_ref(root));
        Comb::new(
            group,
            group.power(&base, &self.group().root),
            self.bits() / 2,
        )
    }

    /// The wire form of ciphertexts that `randomised` has made safe to send.
    pub(crate) fn seal(
        &self,
        count: usize,
        randomised: impl Fn(Range<usize>) -> Bundle + Sync,
    ) -> Sendable {
        let (group, size) = (self.group(), self.bits() / 4);
        let mut bytes = vec![0; count * size];
        let places = bytes.par_chunks_mut(size * group.kernel.lanes);
        places.zip(group.runs(count)).for_each(|(place, run)| {
            let integers = group.export(&randomised(run.clone()), run.len());
            for (place, integer) in place.chunks_exact_mut(size).zip(integers) {
                integer.write(place);
            }
        });
        Sendable(bytes)
    }
}
