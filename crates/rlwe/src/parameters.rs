//! Parameters, derived from public bounds. No other way to make them exists, so all are secure.

use crate::{KeyId, limbs::Limbs, noise};
use packfed_ring::{MAX_BITS, MOST_TERMS, Ring, Seed, bits::packed_len, ntt_primes};

/// The classical security of every parameter set.
pub const SECURITY_BITS: usize = 128;

/// Each degree with its largest total modulus, in bits, at that security and for a
/// ternary secret ("Security Guidelines for Implementing Homomorphic Encryption", 2024).
pub const DEGREES: [(usize, u32); 3] = [(4096, 106), (8192, 214), (16384, 430)];

/// How many bits wider than the noise the flood is.
pub const FLOOD_BITS: u32 = 40;

/// Primes this wide hold any 32-bit integer, and the first few lie within 2^-10 of a power of two.
const MIN_BITS: u32 = 34;

/// Replies are computed as 128-bit fractions, which this leaves room to flood.
pub(crate) const MAX_PRECISION: u32 = 80;

/// What a computation asks of its parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Demand {
    /// `N`: one of [`DEGREES`].
    pub degree: usize,
    /// A released phase, as a fraction of the modulus, is right to within `2^-(precision + 1)`.
    pub precision: u32,
    /// Whether it applies automorphisms, which take a special prime.
    pub switches_keys: bool,
    /// Whether the key holder floods what it decrypts, as it cannot round it exactly.
    pub approximate: bool,
}

/// The widths of all the numbers: enough to cost a plan without finding its primes.
#[derive(Clone, Debug, PartialEq)]
pub struct Sizes {
    demand: Demand,
    widths: Vec<u32>,
    special: Option<u32>,
}

impl Sizes {
    /// The narrowest secure sizes under which `bound`, the largest noise of a result in the full
    /// ring, can be flooded. `None` if the degree is too small for that.
    pub fn derive(demand: Demand, bound: impl Fn(&Self) -> f64) -> Option<Self> {
        let limit = DEGREES
            .iter()
            .find(|(degree, _)| *degree == demand.degree)?
            .1;
        let candidates = (demand.precision + FLOOD_BITS..=limit).filter_map(|total| {
            let count = total.div_ceil(MAX_BITS);
            let widths: Vec<_> = (0..count).map(|i| (total + i) / count).collect();
            // Beside narrow primes, 48 bits hide the digits as well and are stored in a byte less.
            let widest = if widths[0] < 40 { 48 } else { MAX_BITS };
            let special = demand.switches_keys.then(|| widest.min(limit - total));
            let wide_enough = widths[0] >= MIN_BITS && special.is_none_or(|bits| bits >= MIN_BITS);
            (wide_enough && count as usize <= MOST_TERMS).then_some(Self {
                demand,
                widths,
                special,
            })
        });
        let mut candidates = candidates.take_while(|_| demand.precision <= MAX_PRECISION);
        candidates.find(|sizes| bound(sizes) <= sizes.noise_limit())
    }

    /// What they were derived for.
    pub fn demand(&self) -> Demand {
        self.demand
    }

    /// `N`.
    pub fn degree(&self) -> usize {
        self.demand.degree
    }

    /// The widths of the primes of a fresh ciphertext.
    pub fn widths(&self) -> &[u32] {
        &self.widths
    }

    /// The widths of all primes, the special one last.
    pub fn full_widths(&self) -> impl Iterator<Item = u32> {
        self.widths.iter().copied().chain(self.special)
    }

    /// The width of the total modulus, which security depends on.
    pub fn total_bits(&self) -> u32 {
        self.full_widths().sum()
    }

    /// The special prime, rounded up, or 1: the factor by which moving to the full ring scales a phase.
    pub fn special(&self) -> f64 {
        self.special.map_or(1.0, |bits| f64::from(bits).exp2())
    }

    /// The noise of an automorphism of a ciphertext from the base ring.
    pub fn hoisted_switch_noise(&self) -> f64 {
        noise::key_switch(self.degree(), &self.widths)
    }

    /// The noise of an automorphism of a ciphertext from the full ring.
    pub fn switch_noise(&self) -> f64 {
        self.hoisted_switch_noise() + noise::rounding(self.degree(), self.special())
    }

    /// The largest noise that the flood covers, less what the exit itself adds: the encryption of
    /// zero, and at most 32 units of 2^-128 from computing in fractions.
    pub fn noise_limit(&self) -> f64 {
        let modulus = 0.98 * f64::from(self.total_bits()).exp2();
        let covered =
            (-f64::from(self.demand.precision + 2 + FLOOD_BITS)).exp2() - (-123f64).exp2();
        modulus * covered - noise::TAIL * noise::encryption_of_zero(self.degree()).sqrt()
    }

    /// The bits that a reply keeps of `b` and of `a`.
    ///
    /// The allowed error is eight units of `2^-(precision + 4)`. The flood takes four and rounding
    /// `b` one. Rounding `a` takes the other three at ten deviations: a chance of 2^-71 a result.
    /// Where the key holder floods, that rounding depends on the key, so it must lie under the flood
    /// too, within the hundredth that [`Self::noise_limit`] leaves spare.
    pub(crate) fn reply_bits(&self) -> [u32; 2] {
        let deviation = noise::rounding(self.degree(), 1.0).sqrt();
        let guard = (10.0 * deviation / 3.0).log2().ceil() as u32;
        let hidden = if self.demand.approximate {
            FLOOD_BITS + 8
        } else {
            0
        };
        [
            self.demand.precision + 3,
            self.demand.precision + 4 + guard + hidden,
        ]
    }

    fn poly_bytes(&self, bits: u32) -> usize {
        packed_len(self.degree(), bits)
    }

    /// The wire size of a [`crate::Fresh`].
    pub fn fresh_bytes(&self) -> usize {
        Seed::BYTES + self.poly_bytes(self.widths.iter().sum())
    }

    /// The wire size of a [`crate::Released`] of `results` coefficients.
    pub fn released_bytes(&self, results: usize) -> usize {
        let [b, a] = self.reply_bits();
        Limbs::bytes(results, b) + Limbs::bytes(self.degree(), a)
    }

    /// The wire size of a [`crate::PublicKey`] for this many automorphisms.
    pub fn public_key_bytes(&self, automorphisms: usize) -> usize {
        let sample = Seed::BYTES + self.poly_bytes(self.total_bits());
        size_of::<KeyId>() + sample * (1 + automorphisms * self.widths.len())
    }
}

/// [`Sizes`] with their primes and tables.
#[derive(Clone)]
pub struct Parameters {
    sizes: Sizes,
    base: Ring,
    full: Ring,
    /// One wide prime, in which the key holder multiplies a reply's limbs exactly.
    pub(crate) decryption: Ring,
}

impl Parameters {
    /// Takes the largest primes of each width, other than those in `avoid`.
    pub fn new(sizes: Sizes, avoid: &[u64]) -> Self {
        let mut primes = Vec::new();
        for width in sizes.full_widths() {
            let unused =
                ntt_primes(width).find(|prime| !primes.contains(prime) && !avoid.contains(prime));
            primes.push(unused.expect("there are thousands"));
        }
        let modulus: f64 = primes.iter().map(|&prime| prime as f64).product();
        assert!(
            modulus >= 0.99 * f64::from(sizes.total_bits()).exp2(),
            "the premise of noise_limit"
        );
        let full = Ring::new(sizes.degree(), &primes);
        let widest: Vec<_> = ntt_primes(MAX_BITS).take(1).collect();
        Self {
            base: full.prefix(sizes.widths.len()),
            full,
            decryption: Ring::new(sizes.degree(), &widest),
            sizes,
        }
    }

    /// Their widths.
    pub fn sizes(&self) -> &Sizes {
        &self.sizes
    }

    /// The ring of fresh ciphertexts.
    pub fn base(&self) -> &Ring {
        &self.base
    }

    /// The base ring with the special prime, if there is one: the ring of keys and of switched
    /// ciphertexts. Those stay here to the end, which saves dividing by the special prime.
    pub fn full(&self) -> &Ring {
        &self.full
    }
}
