//! What ties keys and messages to their plan, and the header that every message starts with.

use crate::{Error, Result};
use packfed_ring::Seed;
use packfed_rlwe::wire::{Reader, Wire};
use packfed_rlwe::{KeyId, Parameters, PublicKey, SecretKey};
use sha2::{Digest, Sha256};
use std::fmt::Debug;

/// The mark, and the version of the wire form.
const MAGIC: [u8; 3] = *b"pf\x01";

/// The mark, the kind, the plan and the key.
pub const HEADER_BYTES: usize = MAGIC.len() + 1 + size_of::<PlanId>() + size_of::<KeyId>();

/// A digest of everything public that the two sides must agree on.
#[derive(Clone, Copy, PartialEq)]
pub struct PlanId([u8; 8]);

/// What a message is.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Public = 1,
    Request = 2,
    Reply = 3,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Public => "a public key",
            Self::Request => "a request",
            Self::Reply => "a reply",
        }
    }
}

/// The plan and the key that something belongs to.
#[derive(Clone, Copy, PartialEq)]
pub struct Origin {
    pub plan: PlanId,
    pub key: KeyId,
}

impl Origin {
    /// A message's header, with room for a body of `len` bytes.
    pub fn header(self, kind: Kind, len: usize) -> Vec<u8> {
        let mut out = Vec::with_capacity(HEADER_BYTES + len + size_of::<u64>());
        out.extend(
            MAGIC
                .into_iter()
                .chain([kind as u8])
                .chain(self.plan.0)
                .chain(self.key),
        );
        out
    }

    /// Refuses `other`, which is `what`, unless it has the same plan and key.
    pub fn check(self, other: Self, what: &str) -> Result<()> {
        self.plan.check(other.plan, what)?;
        (self.key == other.key)
            .then_some(())
            .ok_or_else(|| Error::Mismatch(format!("{what} was made under another key")))
    }
}

impl PlanId {
    pub fn check(self, other: Self, what: &str) -> Result<()> {
        (self == other)
            .then_some(())
            .ok_or_else(|| Error::Mismatch(format!("{what} belongs to another plan")))
    }
}

/// A plan's secret key.
pub struct Secret {
    pub(crate) origin: Origin,
    pub(crate) key: SecretKey,
}

/// A plan's public key.
pub struct Public {
    pub(crate) origin: Origin,
    pub(crate) key: PublicKey,
}

impl Public {
    /// Its wire form.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = self.origin.header(Kind::Public, 0);
        self.key.write(&mut out);
        out
    }
}

/// Makes and reads one plan's keys, and checks its messages' headers.
pub struct Keys {
    pub(crate) plan: PlanId,
    parameters: Parameters,
    powers: Vec<usize>,
}

impl Keys {
    pub(crate) fn new(
        description: impl Debug,
        parameters: &Parameters,
        powers: Vec<usize>,
    ) -> Self {
        let digest = Sha256::digest(format!("{description:?} {:?}", parameters.sizes()));
        let plan = PlanId(*digest.first_chunk().expect("a digest is longer"));
        Self {
            plan,
            parameters: parameters.clone(),
            powers,
        }
    }

    /// A new key pair.
    pub fn generate(&self) -> (Secret, Public) {
        self.derive(&Seed::fresh())
    }

    /// The key pair of a secret `seed`, so that one party's machines can all hold it.
    pub fn derive(&self, seed: &Seed) -> (Secret, Public) {
        let (secret, public) = SecretKey::from_seed(&self.parameters, &self.powers, seed);
        let origin = Origin {
            plan: self.plan,
            key: secret.id(),
        };
        (
            Secret {
                origin,
                key: secret,
            },
            Public {
                origin,
                key: public,
            },
        )
    }

    /// The wire size of a public key.
    pub fn public_bytes(&self) -> usize {
        HEADER_BYTES + self.parameters.sizes().public_key_bytes(self.powers.len())
    }

    /// Reads a public key.
    pub fn load_public(&self, bytes: &[u8]) -> Result<Public> {
        self.read(bytes, Kind::Public, |reader, origin| {
            self.read_public(reader, origin)
        })
    }

    pub(crate) fn read_public(&self, reader: &mut Reader, origin: Origin) -> Result<Public> {
        Ok(Public {
            origin,
            key: PublicKey::read(reader, &self.parameters, &self.powers)?,
        })
    }

    /// The kind of a message of this plan, and its origin.
    pub(crate) fn read_header(&self, reader: &mut Reader) -> Result<(Kind, Origin)> {
        let malformed = |text: &str| Error::Malformed(text.into());
        if reader.array()? != MAGIC {
            return Err(malformed(
                "the bytes are no message of this version of packfed",
            ));
        }
        let [code] = reader.array()?;
        let kind = [Kind::Public, Kind::Request, Kind::Reply]
            .into_iter()
            .find(|&kind| kind as u8 == code);
        let origin = Origin {
            plan: PlanId(reader.array()?),
            key: reader.array()?,
        };
        if origin.plan != self.plan {
            return Err(malformed(
                "the message belongs to another plan: its shape, bounds or packing differ",
            ));
        }
        Ok((
            kind.ok_or_else(|| malformed("the message is of an unknown kind"))?,
            origin,
        ))
    }

    /// Reads a whole message of the `expected` kind, whose body `parse` reads.
    pub(crate) fn read<'a, T>(
        &self,
        bytes: &'a [u8],
        expected: Kind,
        parse: impl FnOnce(&mut Reader<'a>, Origin) -> Result<T>,
    ) -> Result<T> {
        Reader::whole(bytes, |reader| match self.read_header(reader)? {
            (kind, origin) if kind == expected => parse(reader, origin),
            (kind, _) => Err(Error::Malformed(format!(
                "expected {}, found {}",
                expected.name(),
                kind.name()
            ))),
        })
    }
}

/// Blames the bytes for a mismatch: they came from a peer.
pub fn malformed(error: Error) -> Error {
    Error::Malformed(error.to_string())
}
