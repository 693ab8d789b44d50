//! Signed slots: a plaintext is the sum of value i times 2^(i·width), modulo n.
//!
//! A negative value borrows from the slot above. Adding 2^(width − 1) to every slot repays each
//! borrow and leaves plain bit fields, so slots need neither sign bits nor padding.

use crate::natural::{Natural, flip_bits};
use crate::{Error, Integers, require};

/// How a plaintext is divided. A slot holds −2^(width − 1) to 2^(width − 1) − 1.
#[derive(Clone, Copy)]
pub struct Slots {
    /// Slots in a plaintext.
    pub count: usize,
    /// Bits in a slot.
    pub width: usize,
}

/// Slots that are known to fit below n.
pub(crate) struct Packer<'a> {
    slots: Slots,
    modulus: &'a Natural,
    offset: Natural,
}

impl Slots {
    pub(crate) fn under(self, modulus: &Natural) -> Result<Packer<'_>, Error> {
        let fits = (1..modulus.width()).contains(&self.count.saturating_mul(self.width));
        require(fits, "the slots do not fit in a plaintext")?;
        let offset = Natural::build(modulus.width(), |words| {
            (1..=self.count).for_each(|slot| flip_bits(words, slot * self.width - 1, 1));
        });
        Ok(Packer {
            slots: self,
            modulus,
            offset,
        })
    }
}

impl Packer<'_> {
    /// How many plaintexts `values` fill.
    pub fn plaintexts(&self, values: &Integers) -> Result<usize, Error> {
        if values.bits() >= self.slots.width {
            return Err(Error::TooWide(self.slots.width));
        }
        let whole = values.len().is_multiple_of(self.slots.count);
        require(whole, "the values do not fill their plaintexts")?;
        Ok(values.len() / self.slots.count)
    }

    /// Plaintext `index` of `values`.
    pub fn pack(&self, values: &Integers, index: usize) -> Natural {
        let Slots { count, width } = self.slots;
        let raised = Natural::build(self.modulus.width(), |words| {
            words.copy_from_slice(self.offset.words());
            for slot in 0..count {
                for start in (0..width).step_by(64) {
                    let bits = values.field(index * count + slot, start, 64.min(width - start));
                    flip_bits(words, slot * width + start, bits);
                }
            }
        });
        raised.sub_mod(&self.offset, self.modulus)
    }

    pub fn unpack(&self, plaintexts: &[Natural]) -> Result<Integers, Error> {
        let Slots { count, width } = self.slots;
        let raise = |plaintext: &Natural| plaintext.add(&self.offset).reduce(self.modulus, 2);
        let raised: Vec<_> = plaintexts.iter().map(raise).collect();
        if raised.iter().any(|value| value.bits() > count * width) {
            return Err(Error::Malformed(
                "a ciphertext holds more than its slots can",
            ));
        }
        Ok(Integers::build(
            raised.len() * count,
            width - 1,
            |i, start| {
                let start = i % count * width + start;
                raised[i / count].field(start, 64) ^ self.offset.field(start, 64)
            },
        ))
    }
}
