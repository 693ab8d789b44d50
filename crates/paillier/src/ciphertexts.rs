//! Arithmetic on ciphertexts, and the two exits by which they leave.

use crate::group::{Bundle, Residues};
use crate::natural::Natural;
use crate::slots::Packer;
use crate::{Error, Integers, PublicKey, Slots, require};
use packfed_ring::Generator;
use std::ops::Range;

/// How many bits wider a mask is than what it hides.
pub const MASK_MARGIN: usize = 40;

/// Ciphertexts whose randomness may depend on private data, and so have no wire form.
///
/// ```compile_fail,E0599
/// fn send(computed: packfed_paillier::Ciphertexts) -> Vec<u8> {
///     computed.into_bytes()
/// }
/// ```
pub struct Ciphertexts {
    pub(crate) key: PublicKey,
    pub(crate) residues: Residues,
}

/// Freshly encrypted or re-randomised ciphertexts, in their wire form.
pub struct Sendable(pub(crate) Vec<u8>);

impl Sendable {
    /// What [`PublicKey::load`] reads.
    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }
}

impl Ciphertexts {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.residues.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn check_indices(&self, mut indices: impl Iterator<Item = usize>) -> Result<(), Error> {
        require(
            indices.all(|index| index < self.len()),
            "an index is past the last ciphertext",
        )
    }

    fn bundle(&self, indices: impl IntoIterator<Item = usize>) -> Bundle {
        self.key.group().gather(&self.residues, indices)
    }

    /// These, then each of `others`.
    pub fn concatenate(&self, others: &[&Self]) -> Result<Self, Error> {
        let same = others.iter().all(|other| self.key.same_as(&other.key));
        require(same, "the ciphertexts are under different keys")?;
        let others = others.iter().map(|other| &other.residues);
        Ok(self.key.holding(self.residues.concatenate(others)))
    }

    /// `count` sums: each pair (source, target) adds one ciphertext to one of them.
    ///
    /// The pairs decide which memory is read, so they are hidden from peers but not from a process
    /// that watches this one's caches.
    pub fn sums(&self, pairs: Vec<(usize, usize)>, count: usize) -> Result<Self, Error> {
        self.check_indices(pairs.iter().map(|pair| pair.0))?;
        require(
            pairs.iter().all(|pair| pair.1 < count),
            "a target is past the last sum",
        )?;
        let group = self.key.group();
        Ok(self.key.holding(match group.device() {
            Some(device) => device.scatter(&self.residues, pairs, count),
            None => group.scatter(&self.residues, pairs, count),
        }))
    }

    /// For each row of `terms` indices, the sum of its ciphertexts with each shifted `bits` above
    /// the next (Horner's rule). A missing index adds nothing.
    pub fn shift_add(
        &self,
        indices: &[Option<usize>],
        terms: usize,
        bits: usize,
    ) -> Result<Self, Error> {
        self.check_indices(indices.iter().flatten().copied())?;
        require(
            terms > 0 && indices.len().is_multiple_of(terms),
            "a row of indices is cut short",
        )?;
        let group = self.key.group();
        Ok(self.key.holding(group.map(indices.len() / terms, |run| {
            let (mut product, mut term) = (group.product(group.one().clone()), group.bundle());
            for t in 0..terms {
                group.gather_into(
                    &mut term,
                    &self.residues,
                    run.clone().map(|i| indices[i * terms + t]),
                );
                product.square(if t == 0 { 0 } else { bits }).times(&term);
            }
            product.value
        })))
    }

    /// Each plaintext times 2^bits.
    pub fn shift(&self, bits: usize) -> Self {
        let group = self.key.group();
        self.key.holding(group.map(self.len(), |run| {
            let mut product = group.product(self.bundle(run));
            product.square(bits);
            product.value
        }))
    }

    /// Each plaintext's negative.
    pub fn negate(&self) -> Self {
        self.key.holding(self.key.group().invert(&self.residues))
    }

    /// Each plaintext times its own private factor.
    pub fn multiply(&self, factors: &Integers) -> Result<Self, Error> {
        require(
            factors.len() == self.len(),
            "there must be one factor for each ciphertext",
        )?;
        let group = self.key.group();
        Ok(self
            .key
            .holding(group.powers(group.device(), &self.residues, factors)))
    }

    /// A private `matrix` of `rows`, row by row, times the plaintexts.
    pub fn apply(&self, matrix: &Integers, rows: usize) -> Result<Self, Error> {
        let fits = rows.checked_mul(self.len()) == Some(matrix.len());
        require(fits, "the matrix must have one column for each ciphertext")?;
        let group = self.key.group();
        Ok(self
            .key
            .holding(group.multi_powers(group.device(), &self.residues, matrix, rows)))
    }

    /// Each slot plus its private value.
    pub fn add_clear(&self, slots: Slots, values: &Integers) -> Result<Self, Error> {
        let packer = self.packer(slots, values)?;
        let sums = self
            .key
            .group()
            .map(self.len(), |run| self.plus(&packer, values, run));
        Ok(self.key.holding(sums))
    }

    fn packer(&self, slots: Slots, values: &Integers) -> Result<Packer<'_>, Error> {
        let packer = slots.under(&self.key.group().root)?;
        require(
            packer.plaintexts(values)? == self.len(),
            "there must be one value for each slot",
        )?;
        Ok(packer)
    }

    fn plus(&self, packer: &Packer, values: &Integers, run: Range<usize>) -> Bundle {
        let group = self.key.group();
        let packed: Vec<_> = run.clone().map(|i| packer.pack(values, i)).collect();
        group.mul(&self.bundle(run), &group.import_plaintexts(&packed))
    }

    /// The exit to a party without the key: adds a fresh encryption of zero.
    pub fn for_evaluator(&self, generator: &mut Generator) -> Sendable {
        self.rerandomised(|run| self.bundle(run), generator)
    }

    /// The exit to the key holder, who can recover a ciphertext's randomness and read every slot.
    ///
    /// Adds a fresh encryption of zero, and masks each slot that `is_result` does not mark.
    /// Such a slot's content must fit `width − 1 − MASK_MARGIN` bits: its mask takes
    /// `width − 1`, so that the sum stays in the slot.
    pub fn for_key_holder(
        &self,
        slots: Slots,
        is_result: &[bool],
        generator: &mut Generator,
    ) -> Result<Sendable, Error> {
        let roomy = slots.width > MASK_MARGIN + 1 || !is_result.contains(&false);
        require(roomy, "the slots have no room for masks")?;
        let masks = Integers::build(is_result.len(), slots.width.saturating_sub(2), |i, _| {
            let mut word = [0];
            if !is_result[i] {
                generator.words(&mut word);
            }
            word[0]
        });
        let packer = self.packer(slots, &masks)?;
        Ok(self.rerandomised(|run| self.plus(&packer, &masks, run), generator))
    }

    /// Multiplies by r^n for a uniform r. A short randomiser would not do for either exit: it
    /// keeps the Jacobi symbol, which anyone can compute, and which shows a factor's parity when
    /// the input came from another library.
    fn rerandomised(
        &self,
        values: impl Fn(Range<usize>) -> Bundle + Sync,
        generator: &mut Generator,
    ) -> Sendable {
        let group = self.key.group();
        // r^n depends on r modulo n alone, where 128 more bits are uniform to within 2^-128.
        let root = |_| Natural::random(self.key.bits() + 128, generator);
        let roots: Vec<_> = (0..self.len()).map(root).collect();
        let noise = group.same_powers(group.device(), &group.residues(&roots), &group.root);
        self.key.seal(self.len(), |run| {
            group.mul(&group.gather(&noise, run.clone()), &values(run))
        })
    }
}
