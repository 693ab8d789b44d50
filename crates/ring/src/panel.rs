//! Operands that are stored once and multiplied many times: prepared matrices and Galois keys.

use crate::kernel::products::{MOST_TERMS, STRIP};
use crate::kernel::streams::{AddImage, Entries, Inputs, PanelProduct, SLACK};
use crate::{Automorphism, Modulus};

/// A small matrix of polynomials' evaluations modulo one prime.
///
/// Multiplying by one is bound by memory, so residues take no more bytes than they need, and lie in
/// the order that the loops read them: by strip, then row, then column.
pub struct Panel {
    modulus: Modulus,
    degree: usize,
    shape: [usize; 2],
    bytes: Vec<u8>,
}

/// One prime's part of a ciphertext `(b, a)` whose `a` is cut into digits.
pub struct Digits<'a> {
    /// The evaluations of `b`.
    pub b: &'a [u64],
    /// Those of `a`, which only the identity reads.
    pub a: &'a [u64],
    /// What both are multiplied by.
    pub factor: u64,
    /// The evaluations of at most [`crate::MOST_TERMS`] digits.
    pub digits: Vec<&'a [u64]>,
}

/// What a ciphertext's [`Digits`] are mapped under.
#[derive(Clone, Copy)]
pub enum SwitchKey<'a> {
    /// The image is `factor * (b, a)`.
    Identity,
    /// The image is `(factor * map(b), 0)`, plus each `map(digit)` times its row of the panel.
    Galois(&'a Automorphism, &'a Panel),
}

/// Evaluates `$body` with `$bytes` as the constant width of `$modulus`'s residues.
macro_rules! with_width {
    ($modulus:expr, $bytes:ident => $body:expr) => {
        match Panel::residue_bytes($modulus) {
            5 => with_width!(@ 5, $bytes => $body),
            6 => with_width!(@ 6, $bytes => $body),
            _ => with_width!(@ 7, $bytes => $body),
        }
    };
    (@ $width:literal, $bytes:ident => $body:expr) => {{
        const $bytes: usize = $width;
        $body
    }};
}

impl Digits<'_> {
    fn check(&self, modulus: Modulus, key: &SwitchKey) {
        assert!(self.digits.len() <= MOST_TERMS);
        if let SwitchKey::Galois(map, panel) = key {
            assert!(panel.modulus == modulus && panel.shape == [self.digits.len(), 2]);
            assert_eq!([panel.degree, map.sources.len()], [self.b.len(); 2]);
        }
    }

    /// Adds the image under `key` to `outputs`.
    pub fn add_image(&self, modulus: Modulus, key: SwitchKey, outputs: [&mut [u64]; 2]) {
        self.check(modulus, &key);
        assert_eq!([outputs[0].len(), outputs[1].len()], [self.b.len(); 2]);
        let (kernel, digits) = (modulus.kernel, self);
        with_width!(modulus, BYTES => kernel.run(AddImage::<BYTES> { modulus: modulus.value(), digits, key, outputs }));
    }
}

impl Panel {
    /// A panel of zeros.
    pub fn new(modulus: Modulus, degree: usize, rows: usize, columns: usize) -> Self {
        assert!(degree.is_multiple_of(STRIP) && rows > 0 && columns > 0);
        let bytes = vec![0; degree * rows * columns * Self::residue_bytes(modulus) + SLACK];
        Self {
            modulus,
            degree,
            shape: [rows, columns],
            bytes,
        }
    }

    /// The bytes that a residue of `modulus` takes: 5, 6 or 7.
    pub fn residue_bytes(modulus: Modulus) -> usize {
        modulus.bits().div_ceil(8).max(5) as usize
    }

    /// Its columns.
    pub fn columns(&self) -> usize {
        self.shape[1]
    }

    /// Where each strip of an entry starts.
    fn starts(&self, row: usize, column: usize) -> impl Iterator<Item = usize> + use<> {
        let ([rows, columns], len) = (self.shape, STRIP * Self::residue_bytes(self.modulus));
        assert!(row < rows && column < columns);
        (0..self.degree / STRIP).map(move |strip| ((strip * rows + row) * columns + column) * len)
    }

    /// Sets one entry.
    pub fn set(&mut self, row: usize, column: usize, evaluations: &[u64]) {
        assert_eq!(evaluations.len(), self.degree);
        let (width, mut packed) = (Self::residue_bytes(self.modulus), [0; 8 * STRIP]);
        for (start, strip) in self
            .starts(row, column)
            .zip(evaluations.chunks_exact(STRIP))
        {
            for (i, residue) in strip.iter().enumerate() {
                packed[i * width..][..8].copy_from_slice(&residue.to_le_bytes());
            }
            self.bytes[start..][..STRIP * width].copy_from_slice(&packed[..STRIP * width]);
        }
    }

    /// Reads one entry back.
    pub fn get(&self, row: usize, column: usize, evaluations: &mut [u64]) {
        assert_eq!(evaluations.len(), self.degree);
        let width = Self::residue_bytes(self.modulus);
        for (start, strip) in self
            .starts(row, column)
            .zip(evaluations.chunks_exact_mut(STRIP))
        {
            crate::bits::unpack(
                strip,
                &self.bytes[start..][..STRIP * width],
                8 * width as u32,
            );
        }
    }

    #[inline(always)]
    pub(crate) fn entries<const BYTES: usize>(&self) -> Entries<'_, BYTES> {
        Entries {
            modulus: self.modulus.value(),
            shape: self.shape,
            bytes: &self.bytes,
        }
    }

    /// `outputs[r] += sum over c of entry(r, c) * inputs[c]`, for both halves of each pair. Each of
    /// the `vectors` has its own run of outputs, and all share one reading of the panel.
    pub fn add_product(&self, outputs: &mut [[&mut [u64]; 2]], vectors: &[Inputs]) {
        assert!(
            outputs.len() == vectors.len() * self.shape[0] && outputs[0][0].len() == self.degree
        );
        for inputs in vectors {
            let columns = match inputs {
                Inputs::Stored(pairs) => pairs.len(),
                Inputs::Switched(digits, keys) => {
                    keys.iter().for_each(|key| digits.check(self.modulus, key));
                    keys.len()
                }
            };
            assert_eq!(columns, self.shape[1]);
        }
        let kernel = self.modulus.kernel;
        with_width!(self.modulus, BYTES => kernel.run(PanelProduct { entries: self.entries::<BYTES>(), vectors, outputs }));
    }
}
