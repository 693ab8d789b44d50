//! The noise that each operation adds, as the variance of one coefficient.
//!
//! A plan's bound is [`TAIL`] deviations, and the flood is uniform and 40 bits wider. Such a flood
//! hides noise to a statistical distance of its mean magnitude over the flood's width, which is below
//! 2^-43 by the variance alone, however heavy the tails. Correctness has the 40 bits to spare.

use packfed_ring::ERROR_VARIANCE;

/// Deviations that a Gaussian exceeds with probability `2 exp(-7.6^2 / 2) < 2^-40`.
pub const TAIL: f64 = 7.6;

/// A fresh ciphertext: its error, and the unbiased rounding of its message.
pub const FRESH: f64 = ERROR_VARIANCE + 0.25;

/// The squared norm of a ternary polynomial. Its mean is `2N/3`; by Hoeffding's inequality it passes
/// `3N/4` with probability below 2^-80 from `N = 4096`.
fn ternary_weight(degree: usize) -> f64 {
    0.75 * degree as f64
}

/// A public-key encryption of zero: `e u + e' s + e''`.
pub fn encryption_of_zero(degree: usize) -> f64 {
    ERROR_VARIANCE * (2.0 * ternary_weight(degree) + 1.0)
}

/// Rounding each coefficient of `a` to a multiple of `step`.
pub fn rounding(degree: usize, step: f64) -> f64 {
    ternary_weight(degree) * step * step / 12.0
}

/// Multiplying a key's errors by uniform digits, one for each prime of these `widths`.
pub fn key_switch(degree: usize, widths: &[u32]) -> f64 {
    let digits: f64 = widths
        .iter()
        .map(|&width| 4f64.powi(width as i32) / 12.0)
        .sum();
    ERROR_VARIANCE * degree as f64 * digits
}
