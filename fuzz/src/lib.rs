//! Reads a fuzzer's bytes as edits to a valid message, which is too long for it to find alone.

/// `valid` after each edit: a byte for its kind, one for its length, three for its place, and then
/// its bytes. Half of the places are in the first 64 bytes, where the headers are.
pub fn splice(valid: &[u8], mut edits: &[u8]) -> Vec<u8> {
    let mut message = valid.to_vec();
    while let Some((&[kind, len, a, b, c], rest)) = edits.split_first_chunk() {
        let bytes;
        (bytes, edits) = rest.split_at(rest.len().min(len.into()));
        let span = message.len().min(if kind & 1 == 0 { 64 } else { 1 << 24 });
        let at = u32::from_le_bytes([a, b, c, 0]) as usize % (span + 1);
        let end = |len: usize| message.len().min(at + len);
        let (written, filled) = (at..end(bytes.len()), at..end(8 * usize::from(len)));
        match kind >> 1 & 7 {
            0 => message.truncate(at),
            1 => drop(message.splice(at..at, bytes.iter().copied())),
            2 => message.extend_from_slice(&valid[at.min(valid.len())..]),
            3 => message[filled].fill(0),
            4 => message[filled].fill(0xff),
            _ => drop(message.splice(written, bytes.iter().copied())),
        }
    }
    message
}
