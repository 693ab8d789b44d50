//! Vectors of integers wider than a prime, cut into planes of narrow limbs.

use crate::{Result, wire::Reader};
use packfed_ring::bits;

/// A limb times a ternary polynomial of degree 2^14 stays below half of a 50-bit prime.
const MAX_WIDTH: u32 = 34;

/// One limb of every integer.
pub struct Plane {
    pub shift: u32,
    width: u32,
    pub limbs: Vec<u64>,
}

pub struct Limbs(pub Vec<Plane>);

/// The shift and width of each plane.
fn planes(bits: u32) -> impl Iterator<Item = (u32, u32)> {
    (0..bits)
        .step_by(MAX_WIDTH as usize)
        .map(move |shift| (shift, MAX_WIDTH.min(bits - shift)))
}

impl Limbs {
    /// The low `bits` of each value.
    pub fn new(values: &[u128], bits: u32) -> Self {
        let plane = |(shift, width): (u32, u32)| {
            let limbs = values
                .iter()
                .map(|value| (value >> shift) as u64 & ((1 << width) - 1));
            Plane {
                shift,
                width,
                limbs: limbs.collect(),
            }
        };
        Self(planes(bits).map(plane).collect())
    }

    pub fn values(&self) -> Vec<u128> {
        let mut values = vec![0; self.0[0].limbs.len()];
        for plane in &self.0 {
            values
                .iter_mut()
                .zip(&plane.limbs)
                .for_each(|(value, &limb)| *value |= u128::from(limb) << plane.shift);
        }
        values
    }

    pub fn bytes(count: usize, bits: u32) -> usize {
        planes(bits)
            .map(|(_, width)| bits::packed_len(count, width))
            .sum()
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        self.0
            .iter()
            .for_each(|plane| bits::pack(out, &plane.limbs, plane.width));
    }

    pub fn read(reader: &mut Reader, count: usize, bits: u32) -> Result<Self> {
        let plane = |(shift, width)| {
            let packed = reader.take(bits::packed_len(count, width))?;
            let mut limbs = vec![0; count];
            bits::unpack(&mut limbs, packed, width);
            Ok(Plane {
                shift,
                width,
                limbs,
            })
        };
        planes(bits).map(plane).collect::<Result<_>>().map(Self)
    }
}
