//! Residues packed at their prime's width, in an order that suits vector registers.
//!
//! A tile of 512 residues is eight interleaved streams of 64, each packed end to end into words.
//! What is left after the last whole tile is packed as one stream.

use packfed_ring::{Kernel, Modulus, bits};

const LANES: usize = 8;
const TILE: usize = 64 * LANES;

type Row = [[u8; 8]; LANES];

/// Writes `values` into exactly their packed length.
pub fn pack(prime: Modulus, values: &[u64], out: &mut [u8]) {
    let width = prime.bits() as usize;
    let (tiles, rest) = values.as_chunks::<TILE>();
    let (whole, tail) = out.split_at_mut(tiles.len() * TILE / 8 * width);
    let rows: &mut [Row] = whole.as_chunks_mut().0.as_chunks_mut().0;
    Kernel::best().vectorised(
        #[inline(always)]
        || {
            let (mut pending, mut filled, mut at) = ([0u64; LANES], 0, 0);
            for values in tiles.as_flattened().as_chunks::<LANES>().0 {
                for lane in 0..LANES {
                    pending[lane] |= values[lane] << filled;
                }
                filled += width;
                if filled >= 64 {
                    filled -= 64;
                    let row = &mut rows[at];
                    for lane in 0..LANES {
                        row[lane] = pending[lane].to_le_bytes();
                        pending[lane] = values[lane] >> (width - filled);
                    }
                    at += 1;
                }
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
    let (tiles, rest) = values.as_chunks_mut::<TILE>();
    let (whole, tail) = bytes.split_at(tiles.len() * TILE / 8 * width);
    let rows: &[Row] = whole.as_chunks().0.as_chunks().0;
    let (q, mask) = (prime.value(), (1u64 << width) - 1);
    let valid = Kernel::best().vectorised(
        #[inline(always)]
        || {
            let values = tiles.as_flattened_mut();
            for (index, out) in values.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                let (first, last) = (index * width, index * width + width - 1);
                let (low, high, shift) = (rows[first / 64], rows[last / 64], first % 64);
                for lane in 0..LANES {
                    // Within one word, `high` is `low` again, and lands above the mask.
                    let above = u64::from_le_bytes(high[lane]) << 1 << (63 - shift);
                    out[lane] = (u64::from_le_bytes(low[lane]) >> shift | above) & mask;
                }
            }
            values.iter().fold(true, |valid, &x| valid & (x < q))
        },
    );
    valid & (bits::unpack(rest, tail, prime.bits()) < q)
}
