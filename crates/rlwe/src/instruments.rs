//! Measurements for tests. The product is built without them.

use crate::{Ciphertext, KeyId, PublicKey, Released, SecretKey};
use packfed_ring::{Coefficients, Poly};
use std::collections::BTreeMap;
use std::sync::Mutex;

static COUNTS: Mutex<BTreeMap<KeyId, [usize; 2]>> = Mutex::new(BTreeMap::new());

pub(crate) fn count(public: &PublicKey, powers: &[usize]) {
    let mut counts = COUNTS.lock().expect("no holder panics");
    let [decompositions, total] = counts.entry(public.id()).or_default();
    *decompositions += 1;
    *total += powers.iter().filter(|&&power| power != 1).count();
}

/// How many ciphertexts this key has cut into digits, and how many automorphisms it has applied.
pub fn switches(public: &PublicKey) -> [usize; 2] {
    COUNTS
        .lock()
        .expect("no holder panics")
        .get(&public.id())
        .copied()
        .unwrap_or_default()
}

/// The whole phase of `ciphertext`, noise and all.
pub fn phase(secret: &SecretKey, ciphertext: &Ciphertext) -> Poly<Coefficients> {
    let (mut phase, mut product) = (ciphertext.b.clone(), Poly::zero(ciphertext.ring()));
    product.add_products(&[[&ciphertext.a, &secret.negated]]);
    phase -= &product;
    phase.inverse()
}

/// All that a curious key holder can compute from a reply: its phases, in units of 2^-128.
pub fn released_phases(secret: &SecretKey, released: &Released, wanted: &[usize]) -> Vec<u128> {
    secret.phases(released, wanted).to_vec()
}
