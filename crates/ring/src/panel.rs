//! Operands that are stored once and multiplied many times: prepared matrices and Galois keys.

use crate::kernel::products::STRIP;
use crate::kernel::streams::{Entries, MappedProduct, PanelProduct, SLACK};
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

/// Evaluates `$body` with `$entries` typed by the panel's width.
macro_rules! with_entries {
    ($panel:ident, $entries:ident => $body:expr) => {{
        let (modulus, shape, bytes) = ($panel.modulus.value(), $panel.shape, &$panel.bytes[..]);
        match Panel::residue_bytes($panel.modulus) {
            5 => with_entries!(@ Entries::<5> { modulus, shape, bytes }, $entries => $body),
            6 => with_entries!(@ Entries::<6> { modulus, shape, bytes }, $entries => $body),
            _ => with_entries!(@ Entries::<7> { modulus, shape, bytes }, $entries => $body),
        }
    }};
    (@ $value:expr, $entries:ident => $body:expr) => {{
        let $entries = $value;
        $body
    }};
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

    /// `outputs[r] += sum over c of entry(r, c) * inputs[c]`, for both halves of each pair. Several
    /// vectors lie end to end in both, and share one reading of the panel.
    pub fn add_product(&self, outputs: &mut [[&mut [u64]; 2]], inputs: &[[&[u64]; 2]]) {
        let vectors = inputs.len() / self.shape[1];
        assert_eq!(
            [outputs.len(), inputs.len()],
            self.shape.map(|len| vectors * len)
        );
        assert_eq!(inputs[0][0].len(), self.degree);
        with_entries!(self, entries => self.modulus.kernel.run(PanelProduct { entries, inputs, outputs }));
    }

    /// The inner loop of key switching, for a panel of two columns and at most [`crate::MOST_TERMS`]
    /// rows: `outputs[h] += sum over r of entry(r, h) * map(inputs[r])`, and
    /// `outputs[0] += map(first) * factor`.
    pub fn add_mapped_product(
        &self,
        outputs: [&mut [u64]; 2],
        map: &Automorphism,
        first: (&[u64], u64),
        inputs: &[&[u64]],
    ) {
        let (sources, kernel) = (&map.sources[..], self.modulus.kernel);
        assert_eq!(self.shape, [inputs.len(), 2]);
        assert_eq!(
            [outputs[0].len(), outputs[1].len(), sources.len()],
            [self.degree; 3]
        );
        with_entries!(self, entries => kernel.run(MappedProduct { entries, sources, first, inputs, outputs }));
    }
}
