//! Where the compact layout puts an owner's sums, and the noise that its parameters must hold.
//!
//! A polynomial is a tile of 128 by 128: row `i` of column `c` is the coefficient of `X^(128 i + c)`.
//! A tile holds one limb of each sum: 32 digits, at a fixed distance from the decimal point. So
//! owners need not agree on decimals, on sizes, or even on how many columns there will be.

use crate::{Extent, Sums};
use num_bigint::BigInt;
use packfed_exact::ten_to;
use packfed_ring::MAX_BITS;
use packfed_rlwe::{Demand, Error, Expander, FLOOD_BITS, Result, Sizes, noise};
use std::ops::RangeInclusive;

pub const LEVELS: u32 = 7;
pub const SIDE: usize = 1 << LEVELS;
pub const DEGREE: usize = SIDE * SIDE;

/// A tile's columns are `b`, the two tallies, and then those of `A`.
pub const LABEL: usize = 0;
pub const TALLIES: [usize; 2] = [1, 2];
pub const FIRST: usize = 3;
/// The most unknowns.
pub const MOST_COLUMNS: usize = SIDE - FIRST;

const LIMB_DIGITS: u32 = 32;
/// Limbs on each side of the one that holds the decimal point.
const REACH: u32 = 12;
/// Uploads in a sum, the penalty included.
pub const MOST_UPLOADS: usize = 4096;

/// The power of ten of a limb's last digit. Limb 0 has 16 digits on each side of the point.
pub fn exponent(limb: i32) -> i32 {
    LIMB_DIGITS as i32 * limb - LIMB_DIGITS as i32 / 2
}

/// The limbs that sums of this extent fill. The tallies lie in limb 0.
pub fn limbs(extent: Extent) -> Result<RangeInclusive<i32>> {
    let digits = (u64::from(extent.bits) * 30103).div_ceil(100_000) as u32; // just over log10(2)
    let [below, above] = [extent.decimals, digits]
        .map(|digits| digits.saturating_sub(LIMB_DIGITS / 2).div_ceil(LIMB_DIGITS));
    if below.max(above) > REACH {
        return Err(Error::PastBound {
            what: "the count of a sum's digits on one side of its point".into(),
            found: extent.decimals.max(digits).into(),
            limit: (LIMB_DIGITS * REACH + LIMB_DIGITS / 2).into(),
        });
    }
    Ok(-(below as i32)..=above as i32)
}

/// Each limb's tile. Column `j` of the sums takes the row and column `places[j]` of `A`.
pub fn tiles(sums: &Sums, places: &[usize]) -> Result<Vec<Vec<i128>>> {
    Error::check_count("places", places.len(), sums.size())?;
    let free = |(j, place): (usize, &usize)| *place < MOST_COLUMNS && !places[..j].contains(place);
    if !places.iter().enumerate().all(free) {
        let cause = format!("columns need distinct places below {MOST_COLUMNS}");
        return Err(Error::Mismatch(cause));
    }
    let extent = sums.extent();
    let limbs = limbs(extent)?;
    let decimals = exponent(*limbs.start()).unsigned_abs();
    let (whole, finer) = (ten_to(decimals), ten_to(decimals - extent.decimals));
    let (radix, mut tiles) = (ten_to(LIMB_DIGITS), vec![vec![0; DEGREE]; limbs.count()]);
    let mut put = |row: usize, column: usize, mut value: BigInt| {
        for tile in &mut tiles {
            tile[SIDE * row + column] = (&value % &radix).try_into().expect("a limb has 107 bits");
            value /= &radix;
        }
        assert_eq!(value, BigInt::ZERO, "the extent bounds every sum");
    };
    for (i, &row) in places.iter().enumerate() {
        put(row, LABEL, sums.entry(i, sums.size()) * &finer);
        for (column, tally) in TALLIES.into_iter().zip(sums.tallies(i)) {
            put(row, column, tally * &whole);
        }
        for (j, &place) in places.iter().enumerate() {
            put(row, FIRST + place, sums.entry(i, j) * &finer);
        }
    }
    Ok(tiles)
}

/// The largest noise of a product, over `q / S`. A result sums, for each limb, at most `4 N`
/// products of a noise with a factor that is uniform within `q / 2S` of zero.
fn spread(sizes: &Sizes) -> f64 {
    let merged = MOST_UPLOADS as f64 * noise::encryption_of_zero(DEGREE);
    let terms = f64::from(2 * REACH + 1) * 4.0 * DEGREE as f64;
    noise::TAIL * (Expander::noise(sizes, LEVELS, merged) * terms / 12.0).sqrt()
}

/// The bits of `S`, the scale of an expanded limb. They keep that noise to half of what is flooded.
pub fn scale_bits(sizes: &Sizes) -> u32 {
    spread(sizes).log2().ceil() as u32 + MAX_BITS + FLOOD_BITS + 3
}

/// All of a result that is not `q / p` times its residue: the noise, and what comes of rounding the
/// factors, by less than 2 each. That second part depends on the sums, so the flood covers it too.
pub fn error_bound(sizes: &Sizes) -> f64 {
    let scale = f64::from(scale_bits(sizes)).exp2();
    let limb = MOST_UPLOADS as f64 * 10f64.powi(LIMB_DIGITS as i32);
    let rounding = 2.0 * scale * limb * f64::from(2 * REACH + 1) * SIDE as f64;
    spread(sizes) * f64::from(sizes.total_bits()).exp2() / scale + rounding
}

pub fn sizes() -> Sizes {
    let demand = Demand {
        degree: DEGREE,
        precision: MAX_BITS,
        switches_keys: true,
        approximate: false,
    };
    Sizes::derive(demand, error_bound).expect("the constants leave room")
}
