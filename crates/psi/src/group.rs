//! ristretto255 (RFC 9496): hashing to it (RFC 9380), and blinding many elements at once.

use crate::Error;
use curve25519_dalek::ristretto::{CompressedRistretto, RistrettoPoint};
use curve25519_dalek::{Scalar, traits::IsIdentity};
use sha2::{Digest, Sha512};
use zeroize::Zeroizing;

/// The size of an encoded element.
pub const POINT_BYTES: usize = 32;

/// RFC 9380's `expand_message_xmd` with SHA-512, for 64 bytes of output: a single block.
fn expand(domain: &[u8], message: &[u8]) -> [u8; 64] {
    let domain_length = u8::try_from(domain.len()).expect("domains are short constants");
    let finish = |hash: Sha512| hash.chain_update(domain).chain_update([domain_length]);
    let padded = Sha512::new().chain_update([0; 128]).chain_update(message);
    let b0 = finish(padded.chain_update([0, 64, 0])).finalize();
    let b1 = finish(Sha512::new().chain_update(b0).chain_update([1]));
    b1.finalize().into()
}

/// RFC 9380's `hash_to_ristretto255`.
pub fn hash_to_group(domain: &[u8], message: &[u8]) -> RistrettoPoint {
    RistrettoPoint::from_uniform_bytes(&expand(domain, message))
}

/// The element that a peer's bytes encode. No honest party sends the identity.
pub fn decode(bytes: &[u8; POINT_BYTES]) -> Result<RistrettoPoint, Error> {
    let point = CompressedRistretto(*bytes).decompress();
    point.filter(|p| !p.is_identity()).ok_or(Error::Point)
}

/// A secret scalar, kept as its half: encoding `2·P` needs no square root, only an inversion that
/// a whole batch can share. Half of a uniform scalar is uniform, since the group's order is odd.
pub struct Secret {
    half: Box<Zeroizing<Scalar>>,
}

impl Secret {
    /// Reducing 512 bits leaves a bias below 2^-259, and gives zero with probability 2^-252.
    pub fn random() -> Result<Self, Error> {
        let mut wide = Zeroizing::new([0; 64]);
        getrandom::fill(wide.as_mut())?;
        let half = Box::new(Zeroizing::new(Scalar::from_bytes_mod_order_wide(&wide)));
        Ok(Self { half })
    }

    /// The encodings of the secret times each point. The multiplications run in constant time.
    pub fn blind(&self, points: impl Iterator<Item = RistrettoPoint>) -> Vec<CompressedRistretto> {
        let half: &Scalar = &self.half;
        let halves: Vec<_> = points.map(|point| half * point).collect();
        RistrettoPoint::double_and_compress_batch(&halves)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hex(text: &str) -> [u8; 32] {
        std::array::from_fn(|i| u8::from_str_radix(&text[2 * i..2 * i + 2], 16).unwrap())
    }

    fn secret(text: &str) -> Secret {
        let half = Scalar::from_canonical_bytes(hex(text)).unwrap() * Scalar::from(2u8).invert();
        let half = Box::new(Zeroizing::new(half));
        Secret { half }
    }

    /// RFC 9497, A.1.1. Its BlindedElement is `Blind·H(Input)`, which covers RFC 9380's expander
    /// and RFC 9496's map and encoding; its EvaluationElement is `skSm` times that.
    #[test]
    fn both_rounds_give_the_oprf_vectors() {
        let domain = b"HashToGroup-OPRFV1-\x00-ristretto255-SHA512";
        let blind = secret("64d37aed22a27f5191de1c1d69fadb899d8862b58eb4220029e036ec4c1f6706");
        let key = secret("5ebcea5ee37023ccb9fc2d2019f9d7737be85591ae8652ffa9ef0f4d37063b0e");
        let inputs: [&[u8]; 2] = [&[0], &[0x5a; 17]];
        let blinded = [
            "609a0ae68c15a3cf6903766461307e5c8bb2f95e7e6550e1ffa2dc99e412803c",
            "da27ef466870f5f15296299850aa088629945a17d1f5b7f5ff043f76b3c06418",
        ];
        let evaluated = [
            "7ec6578ae5120958eb2db1745758ff379e77cb64fe77b0b2d8cc917ea0869c7e",
            "b4cbf5a4f1eeda5a63ce7b77c7d23f461db3fcab0dd28e4e17cecb5c90d02c25",
        ];
        let first = blind.blind(inputs.iter().map(|input| hash_to_group(domain, input)));
        assert_eq!(first, blinded.map(|text| CompressedRistretto(hex(text))));
        let second = key.blind(first.iter().map(|point| decode(&point.0).unwrap()));
        assert_eq!(second, evaluated.map(|text| CompressedRistretto(hex(text))));
    }

    /// RFC 9496, A.2 (non-canonical, negative, non-square, negative xy, y = 0), and the identity.
    #[test]
    fn bad_encodings_are_refused() {
        for text in [
            "edffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
            "0100000000000000000000000000000000000000000000000000000000000000",
            "26948d35ca62e643e26a83177332e6b6afeb9d08e4268b650f1f5bbd8d81d371",
            "3eb858e78f5a7254d8c9731174a94f76755fd3941c0ac93735c07ba14579630e",
            "ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
            "0000000000000000000000000000000000000000000000000000000000000000",
        ] {
            assert_eq!(decode(&hex(text)), Err(Error::Point), "{text}");
        }
    }
}
