//! Residues packed at their prime's width, in an order that suits vector registers.
//!
//! A tile is `LANES` interleaved streams of 64 residues, each packed end to end into words. What is
//! left after the last whole tile is packed as one stream.

use packfed_ring::{Kernel, Modulus, bits};

/// So many that each step is a plain loop over them, which the compiler vectorises.
const LANES: usize = 64;
const TILE: usize = 64 * LANES;

type Row = [[u8; 8]; LANES];

/// Writes `values` into exactly their packed length.
pub fn pack(prime: Modulus, values: &[u64], out: &mut [u8]) {
    let width = prime.bits() as usize;
    let (tiled, rest) = values.split_at(values.len() / TILE * TILE);
    let (whole, tail) = out.split_at_mut(tiled.len() / 8 * width);
    let rows: &mut [Row] = whole.as_chunks_mut().0.as_chunks_mut().0;
    Kernel::best().vectorised(
        #[inline(always)]
        move || {
            let (mut pending, mut filled, mut at) = ([0u64; LANES], 0, 0);
            for values in tiled.chunks(LANES) {
                let lanes = pending.iter_mut().zip(values);
                if filled + width < 64 {
                    lanes.for_each(|(pending, x)| *pending |= x << filled);
                } else {
                    for ((pending, x), word) in lanes.zip(&mut rows[at]) {
                        *word = (*pending | x << filled).to_le_bytes();
                        *pending = x >> (64 - filled);
                    }
                    at += 1;
                }
                filled = (filled + width) % 64;
            }
        },
    );
    if !rest.is_empty() {
        let mut packed = Vec::new();
        bits::pack(&mut packed, rest, prime.bits());
        tail.copy_from_slice(&packed);
    }
}

/// Fills `values` from what [`pack`] wrote, and says whether all are residues.
pub fn unpack(prime: Modulus, bytes: &[u8], values: &mut [u64]) -> bool {
    let width = prime.bits() as usize;
    let (tiled, rest) = values.split_at_mut(values.len() / TILE * TILE);
    let (whole, tail) = bytes.split_at(tiled.len() / 8 * width);
    let rows: &[Row] = whole.as_chunks().0.as_chunks().0;
    let (q, mask) = (prime.value(), (1u64 << width) - 1);
    let spare = Kernel::best().vectorised(
        #[inline(always)]
        move || {
            let mut spare = 0; // `q - 1 - x` for every `x`, ORed: negative if any is no residue
            for (index, out) in tiled.chunks_mut(LANES).enumerate() {
                let (first, last) = (index * width, index * width + width - 1);
                let (words, shift) = (rows[first / 64].iter().zip(&rows[last / 64]), first % 64);
                for (out, (low, high)) in out.iter_mut().zip(words) {
                    // Within one word, `high` is `low` again, and lands above the mask.
                    let above = u64::from_le_bytes(*high) << 1 << (63 - shift);
                    *out = (u64::from_le_bytes(*low) >> shift | above) & mask;
                    spare |= (q - 1).wrapping_sub(*out) as i64;
                }
            }
            spare
        },
    );
    (spare >= 0) & (bits::unpack(rest, tail, prime.bits()) < q)
}
