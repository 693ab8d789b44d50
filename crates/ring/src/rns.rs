//! A ring whose modulus is held as residues modulo several primes.

use crate::{Fraction, Modulus, Ntt};
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

/// `Z_q[X] / (X^N + 1)`. Clones share their tables.
#[derive(Clone)]
pub struct Ring {
    degree: usize,
    transforms: Arc<[Arc<Ntt>]>,
}

/// One transform for all the living rings that use it, which keeps its tables in cache.
fn shared_transform(prime: u64, degree: usize) -> Arc<Ntt> {
    type Living = HashMap<(u64, usize), Weak<Ntt>>;
    static LIVING: LazyLock<Mutex<Living>> = LazyLock::new(Mutex::default);
    let mut living = LIVING.lock().unwrap_or_else(PoisonError::into_inner);
    let entry = living.entry((prime, degree)).or_default();
    entry.upgrade().unwrap_or_else(|| {
        let transform = Arc::new(Ntt::new(Modulus::new(prime), degree));
        *entry = Arc::downgrade(&transform);
        transform
    })
}

impl Ring {
    /// The ring of `degree` modulo the product of distinct `primes`.
    pub fn new(degree: usize, primes: &[u64]) -> Self {
        assert!(
            primes
                .iter()
                .enumerate()
                .all(|(i, prime)| !primes[..i].contains(prime))
        );
        let transforms = primes.iter().map(|&prime| shared_transform(prime, degree));
        Self {
            degree,
            transforms: transforms.collect(),
        }
    }

    /// `N`.
    pub fn degree(&self) -> usize {
        self.degree
    }

    /// Each prime's transform.
    pub fn transforms(&self) -> &[Arc<Ntt>] {
        &self.transforms
    }

    /// The primes.
    pub fn moduli(&self) -> impl ExactSizeIterator<Item = Modulus> + Clone {
        self.transforms.iter().map(|transform| transform.modulus())
    }

    /// The last prime.
    pub fn last_prime(&self) -> Modulus {
        self.moduli().last().expect("a ring has primes")
    }

    /// The ring of the first `count` primes.
    pub fn prefix(&self, count: usize) -> Self {
        Self {
            degree: self.degree,
            transforms: self.transforms[..count].into(),
        }
    }

    /// By the Chinese remainder theorem, `x / q` modulo 1 is the sum of `x`'s residues times these.
    pub(crate) fn fraction_weights(&self) -> impl Iterator<Item = Fraction> {
        self.moduli().map(|modulus| {
            Fraction::new(
                self.cofactor_inverse(modulus).into(),
                modulus.value().into(),
            )
        })
    }

    /// `p / q` modulo `p`, for one of the primes `p`.
    pub fn cofactor_inverse(&self, prime: Modulus) -> u64 {
        let others = self.moduli().filter(|&other| other != prime);
        prime.inverse(prime.product(others.map(Modulus::value)))
    }
}

impl PartialEq for Ring {
    fn eq(&self, other: &Self) -> bool {
        self.degree == other.degree && self.moduli().eq(other.moduli())
    }
}
