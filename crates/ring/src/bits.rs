//! Integers packed end to end, least significant bit first.

/// The bytes that `count` values of `width` bits take.
pub fn packed_len(count: usize, width: u32) -> usize {
    count.saturating_mul(width as usize).div_ceil(8)
}

/// Appends `values`, each below `2^width`, for a `width` of 1 to 56.
pub fn pack(out: &mut Vec<u8>, values: &[u64], width: u32) {
    assert!((1..=56).contains(&width));
    let (start, len) = (out.len(), packed_len(values.len(), width));
    out.resize(start + len + 8, 0);
    let bytes = &mut out[start..];
    let (mut pending, mut filled, mut at) = (0u64, 0, 0);
    for &value in values {
        debug_assert!(value >> width == 0);
        pending |= value << filled;
        filled += width;
        bytes[at..at + 8].copy_from_slice(&pending.to_le_bytes());
        at += (filled / 8) as usize;
        pending >>= filled & !7;
        filled &= 7;
    }
    out.truncate(start + len);
}

/// Fills `out` from exactly its [`packed_len`] bytes, and returns the largest value.
pub fn unpack(out: &mut [u64], bytes: &[u8], width: u32) -> u64 {
    assert!((1..=56).contains(&width) && bytes.len() == packed_len(out.len(), width));
    let mut largest = 0;
    for (index, out) in out.iter_mut().enumerate() {
        let bit = index * width as usize;
        let rest = &bytes[bit / 8..];
        let word = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 8];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        *out = (u64::from_le_bytes(word) >> (bit % 8)) & ((1 << width) - 1);
        largest = largest.max(*out);
    }
    largest
}
