//! Which entry of the encrypted matrix each slot holds, before and after its transposition.
//!
//! With `m` rows and `n` columns, both rounded up to powers of two, there are `k = min(m, n)`
//! diagonals of length `max(m, n)`, and `e[i][j] = M[j mod m, (i + j) mod n]`. A ciphertext is cut
//! into lanes of that length, which one automorphism rotates alike. It holds some diagonals side by
//! side, and repeats them for each of the outputs that one reply serves.

use packfed_ring::Ntt;

/// The rotations of slots are the powers of `X -> X^5`.
const GENERATOR: usize = 5;

/// The sizes, all powers of two.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub degree: usize,
    /// `m`.
    pub height: usize,
    /// `n`.
    pub width: usize,
    /// Ciphertext `g` holds the diagonals `g`, `g + ciphertexts`, and so on.
    pub ciphertexts: usize,
}

/// What one slot is for.
#[derive(Clone, Copy)]
pub struct Slot {
    /// `j`.
    pub place: usize,
    /// Its diagonal in ciphertext 0.
    pub diagonal: usize,
    /// Which of a reply's outputs it serves.
    pub output: usize,
}

impl Layout {
    pub fn diagonals(self) -> usize {
        self.height.min(self.width)
    }

    pub fn length(self) -> usize {
        self.height.max(self.width)
    }

    fn side_by_side(self) -> usize {
        self.diagonals() / self.ciphertexts
    }

    /// Zero if the diagonals do not fit.
    pub fn outputs_in_a_reply(self) -> usize {
        self.degree / self.length() / self.side_by_side()
    }

    /// The slots between two places of a lane.
    fn stride(self) -> usize {
        self.degree / 2 / self.length()
    }

    fn powers(self) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(1), move |x| Some(x * GENERATOR % (2 * self.degree)))
    }

    /// In the order of the NTT's evaluations.
    pub fn slots(self) -> Vec<Slot> {
        let (stride, mut by_exponent) = (self.stride(), vec![(0, 0); 2 * self.degree]);
        for (step, exponent) in self.powers().take(self.degree / 2).enumerate() {
            by_exponent[exponent] = (step / stride, step % stride);
            by_exponent[2 * self.degree - exponent] = (step / stride, step % stride + stride);
        }
        let slot = |index| {
            let (place, lane) = by_exponent[Ntt::exponent(self.degree, index)];
            Slot {
                place,
                diagonal: lane % self.side_by_side() * self.ciphertexts,
                output: lane / self.side_by_side(),
            }
        };
        (0..self.degree).map(slot).collect()
    }

    /// How far to the right `e[source]` turns to become a diagonal of the transpose:
    /// `e'[i] = RotR(e[(k - i) mod k], (m - i) mod m)`. The paper's Eq. 8 gives another amount, which
    /// disagrees with its own definition of the diagonals.
    pub fn turn(self, source: usize) -> usize {
        let i = (self.diagonals() - source) % self.diagonals();
        (self.height - i) % self.height
    }

    /// The automorphism that turns every lane so far to the right.
    pub fn power(self, turn: usize) -> usize {
        let steps = (self.length() - turn) % self.length() * self.stride();
        self.powers().nth(steps).expect("the powers never end")
    }

    /// The row and the column in a `slot` of a `ciphertext` that was turned to the right by `turn`.
    ///
    /// Unturned, the row is the same in every ciphertext. After [`Self::turn`] the column is, in the
    /// other lanes too, whose diagonals then lie a fixed way off the transpose's. So either product
    /// is a plain sum over the ciphertexts.
    #[inline]
    pub fn entry(self, ciphertext: usize, turn: usize, slot: Slot) -> (usize, usize) {
        let place = slot.place + self.length() - turn;
        (
            place & (self.height - 1),
            (ciphertext + slot.diagonal + place) & (self.width - 1),
        )
    }
}
