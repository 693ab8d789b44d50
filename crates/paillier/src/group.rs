//! The units modulo m², in a kernel's Montgomery form. m is the public key or one of its primes.

use crate::kernel::{Kernel, Modulus};
use crate::natural::{Natural, flip_bits};
use packfed_device::{Buffer, Kept};
use rayon::prelude::*;
use std::ops::{Deref, DerefMut, Range};
use zeroize::Zeroizing;

/// Words aligned for the kernels, wiped when dropped. Most hold one residue in each lane.
pub(crate) struct Bundle {
    words: Zeroizing<Vec<u64>>,
    aligned: Range<usize>,
}

impl Bundle {
    pub fn zeros(len: usize) -> Self {
        let words = Zeroizing::new(vec![0; len + 7]);
        let start = words.as_ptr().addr().wrapping_neg() % 64 / 8;
        let aligned = start..start + len;
        Self { words, aligned }
    }
}

impl Clone for Bundle {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.len());
        copy.copy_from_slice(self);
        copy
    }
}

impl Deref for Bundle {
    type Target = [u64];
    fn deref(&self) -> &[u64] {
        &self.words[self.aligned.clone()]
    }
}

impl DerefMut for Bundle {
    fn deref_mut(&mut self) -> &mut [u64] {
        &mut self.words[self.aligned.clone()]
    }
}

/// Residues at rest, each one's limbs together.
pub(crate) struct Residues {
    words: Zeroizing<Vec<u64>>,
    stride: usize,
}

impl Residues {
    pub fn len(&self) -> usize {
        self.words.len() / self.stride
    }

    pub fn at(&self, index: usize) -> &[u64] {
        &self.words[index * self.stride..][..self.stride]
    }

    /// These, then each of `others`.
    pub fn concatenate<'a>(&'a self, others: impl Iterator<Item = &'a Self>) -> Self {
        let parts: Vec<_> = [self]
            .into_iter()
            .chain(others)
            .map(|part| &part.words[..])
            .collect();
        Self {
            words: Zeroizing::new(parts.concat()),
            stride: self.stride,
        }
    }
}

/// A running product in each lane.
pub(crate) struct Product<'a> {
    group: &'a Group,
    pub value: Bundle,
    spare: Bundle,
}

impl Product<'_> {
    pub fn times(&mut self, factor: &Bundle) -> &mut Self {
        let Group {
            kernel, modulus, ..
        } = self.group;
        (kernel.multiply)(modulus, &self.value, factor, &mut self.spare);
        std::mem::swap(&mut self.value, &mut self.spare);
        self
    }

    pub fn square(&mut self, times: usize) -> &mut Self {
        let Group {
            kernel, modulus, ..
        } = self.group;
        for _ in 0..times {
            (kernel.square)(modulus, &self.value, &self.value, &mut self.spare);
            std::mem::swap(&mut self.value, &mut self.spare);
        }
        self
    }
}

pub(crate) struct Group {
    pub kernel: &'static Kernel,
    /// m.
    pub root: Natural,
    /// m².
    pub square: Natural,
    modulus: Modulus,
    /// The digits of R^0, R^1, …, R^5, in every lane: enough to import four times m's width.
    radix_powers: Vec<Bundle>,
    pub resident: Kept<Buffer>,
}

impl Group {
    pub fn new(kernel: &'static Kernel, root: Natural) -> Self {
        let (radix, count) = kernel.shape(root.width());
        let limbs = |x: &Natural| (0..count).map(|i| x.field(i * radix, radix)).collect();
        let r = Natural::power_of_two(radix * count);
        let modulus = Modulus {
            radix,
            limbs: Zeroizing::new(limbs(&root)),
            offset: Zeroizing::new(limbs(&Natural::one().sub_mod(&r.rem(&root), &root))),
            negated_inverse: Zeroizing::new(root.inverse_word().wrapping_neg() % (1 << radix)),
        };
        let square = root.mul(&root);
        let radix_powers = Vec::new();
        let mut group = Self {
            kernel,
            root,
            square,
            modulus,
            radix_powers,
            resident: Kept::default(),
        };
        let mut power = Natural::one();
        for _ in 0..6 {
            let (high, low) = power.div_rem(&group.root);
            let mut bundle = group.bundle();
            for lane in 0..kernel.lanes {
                group.write_digit(&mut bundle, lane, 0, &low, 0);
                group.write_digit(&mut bundle, lane, 1, &high, 0);
            }
            group.radix_powers.push(bundle);
            power = power.mul_mod(&r, &group.square);
        }
        group.check_kernel(&power);
        group
    }

    /// Holds the kernel to plain big-integer arithmetic: a wrong product could expose a prime.
    fn check_kernel(&self, sample: &Natural) {
        let base = self.import(&vec![sample.clone(); self.kernel.lanes]);
        let mut cube = self.product(base.clone());
        cube.square(1).times(&base);
        let expected = sample.mul(sample).mul_mod(sample, &self.square);
        let agrees = |found: &Natural| found.inner() == expected.inner();
        let found = self.export(&cube.value, self.kernel.lanes);
        assert!(
            found.iter().all(agrees),
            "a kernel is faulty; set PACKFED_SIMD=portable"
        );
    }

    /// The words of one residue.
    pub fn stride(&self) -> usize {
        2 * self.modulus.limbs.len()
    }

    pub fn bundle(&self) -> Bundle {
        Bundle::zeros(self.stride() * self.kernel.lanes)
    }

    pub fn one(&self) -> &Bundle {
        &self.radix_powers[1]
    }

    pub fn product(&self, value: Bundle) -> Product<'_> {
        Product {
            group: self,
            value,
            spare: self.bundle(),
        }
    }

    pub fn mul(&self, a: &Bundle, b: &Bundle) -> Bundle {
        let mut out = self.bundle();
        (self.kernel.multiply)(&self.modulus, a, b, &mut out);
        out
    }

    /// Sets a digit to the `chunk`th R-sized piece of `value`.
    fn write_digit(
        &self,
        to: &mut Bundle,
        lane: usize,
        digit: usize,
        value: &Natural,
        chunk: usize,
    ) {
        let (radix, count) = (self.modulus.radix, self.modulus.limbs.len());
        for i in 0..count {
            let limb = value.field((chunk * count + i) * radix, radix);
            to[(digit * count + i) * self.kernel.lanes + lane] = limb;
        }
    }

    /// One integer in each lane, each of at most four times m's width.
    ///
    /// A piece below R times digits below m gives digits below 2m + 2, so four sum to under 16m.
    pub fn import(&self, values: &[Natural]) -> Bundle {
        let (lanes, radix) = (self.kernel.lanes, self.modulus.radix);
        let width = values.iter().map(Natural::width).max().unwrap_or(0);
        let (mut total, mut piece) = (self.bundle(), self.bundle());
        for chunk in 0..width.div_ceil(radix * self.modulus.limbs.len()) {
            for (lane, value) in values.iter().enumerate() {
                self.write_digit(&mut piece, lane, 0, value, chunk);
            }
            let term = self.mul(&piece, &self.radix_powers[chunk + 2]);
            total
                .iter_mut()
                .zip(term.iter())
                .for_each(|(sum, limb)| *sum += limb);
        }
        // Neither digit reaches R, so no carry crosses from one to the other.
        let total_words = &mut *total;
        for i in lanes..total_words.len() {
            total_words[i] += total_words[i - lanes] >> radix;
            total_words[i - lanes] &= (1 << radix) - 1;
        }
        total
    }

    /// 1 + v·m for each v below m: a plaintext's encryption with no randomness.
    pub fn import_plaintexts(&self, values: &[Natural]) -> Bundle {
        let mut digits = self.radix_powers[0].clone();
        for (lane, value) in values.iter().enumerate() {
            self.write_digit(&mut digits, lane, 1, value, 0);
        }
        self.mul(&digits, &self.radix_powers[2])
    }

    /// The first `count` lanes as integers below m², the same whatever the kernel.
    pub fn export(&self, bundle: &Bundle, count: usize) -> Vec<Natural> {
        let (radix, limbs) = (self.modulus.radix, self.modulus.limbs.len());
        let plain = self.mul(bundle, &self.radix_powers[0]);
        let digit = |lane: usize, digit: usize| {
            Natural::build(self.root.width() + 1, |words| {
                for i in 0..limbs {
                    let limb = plain[(digit * limbs + i) * self.kernel.lanes + lane];
                    flip_bits(words, i * radix, limb);
                }
            })
        };
        // Both digits are below 2m.
        let whole = |lane| digit(lane, 1).mul(&self.root).add(&digit(lane, 0));
        (0..count)
            .map(|lane| whole(lane).reduce(&self.square, 3))
            .collect()
    }

    /// [`Self::import`], for any number of integers.
    pub fn residues(&self, integers: &[Natural]) -> Residues {
        self.map(integers.len(), |run| self.import(&integers[run]))
    }

    /// [`Self::export`], for any number of residues.
    pub fn integers(&self, residues: &Residues) -> Vec<Natural> {
        let export =
            |run: Range<usize>| self.export(&self.gather(residues, run.clone()), run.len());
        self.runs(residues.len()).flat_map_iter(export).collect()
    }

    /// Fills the lanes of `to` from `from`; a lane with no index gets one.
    pub fn gather_into(
        &self,
        to: &mut Bundle,
        from: &Residues,
        indices: impl IntoIterator<Item = Option<usize>>,
    ) {
        let lanes = self.kernel.lanes;
        to.copy_from_slice(self.one());
        for (lane, index) in indices.into_iter().enumerate() {
            let Some(index) = index else { continue };
            for (limbs, &word) in to.chunks_exact_mut(lanes).zip(from.at(index)) {
                limbs[lane] = word;
            }
        }
    }

    pub fn gather(&self, from: &Residues, indices: impl IntoIterator<Item = usize>) -> Bundle {
        let mut bundle = self.bundle();
        self.gather_into(&mut bundle, from, indices.into_iter().map(Some));
        bundle
    }

    /// `0..count` in runs of one bundle's lanes, for the threads.
    pub fn runs(&self, count: usize) -> impl IndexedParallelIterator<Item = Range<usize>> + use<> {
        let lanes = self.kernel.lanes;
        let run = move |i: usize| i * lanes..count.min((i + 1) * lanes);
        (0..count.div_ceil(lanes)).into_par_iter().map(run)
    }

    /// `count` residues, a bundle at a time, on all threads.
    pub fn map(&self, count: usize, make: impl Fn(Range<usize>) -> Bundle + Sync) -> Residues {
        let (lanes, stride) = (self.kernel.lanes, self.stride());
        let mut words = Zeroizing::new(vec![0; count * stride]);
        let places = words.par_chunks_mut(lanes * stride);
        places.zip(self.runs(count)).for_each(|(place, run)| {
            let bundle = make(run);
            for (lane, residue) in place.chunks_exact_mut(stride).enumerate() {
                for (word, limbs) in residue.iter_mut().zip(bundle.chunks_exact(lanes)) {
                    *word = limbs[lane];
                }
            }
        });
        Residues { words, stride }
    }
}
