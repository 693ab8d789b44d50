//! Products, automorphisms and PackLWEs on a device, with the processor's results to the bit.
//!
//! Only a [`Ciphertext`] comes back, so a reply still leaves through an exit or not at all.

use crate::{Ciphertext, Packer, Parameters, PublicKey};
use packfed_device::{Buffer, Device, Routine};
use packfed_ring::{Coefficients, Modulus, Ntt, Poly, Ring, parallel};
use std::ops::Range;

/// Polynomials of one ring, on the device.
pub struct Polys {
    words: Buffer,
    ring: Ring,
    count: usize,
}

/// Ciphertexts of one ring, on the device.
pub struct Batch {
    b: Polys,
    a: Polys,
}

/// A device, with the tables of some parameters.
pub struct Engine {
    device: Device,
    full: Ring,
    primes: Buffer,
    /// For the forward transform, and for the inverse.
    roots: [Buffer; 2],
}

fn size(ring: &Ring) -> usize {
    ring.degree() * ring.moduli().len()
}

impl Polys {
    fn primes(&self) -> u64 {
        self.ring.moduli().len() as u64
    }

    fn len(&self) -> usize {
        self.count * size(&self.ring)
    }
}

/// The kernels' `Prime`.
fn constants(prime: Modulus, full: &Ring) -> [u64; 6] {
    let (q, r) = (prime.value(), prime.residue(1 << 64));
    // Newton's step doubles the correct bits, and an odd number is its own inverse modulo 8.
    let inverse = (0..5).fold(q, |x, _| {
        x.wrapping_mul(2u64.wrapping_sub(q.wrapping_mul(x)))
    });
    let special = full.last_prime().value() % q;
    let special_inverse = if special == 0 {
        0
    } else {
        prime.inverse(special)
    };
    let factors = [
        r,
        prime.inverse(full.degree() as u64),
        special,
        special_inverse,
    ];
    let [a, b, c, d] = factors.map(|x| prime.mul(x, r));
    [q, inverse, a, b, c, d]
}

impl Engine {
    /// Sends the tables to `device`.
    pub fn new(device: Device, parameters: &Parameters) -> Self {
        let full = parameters.full().clone();
        let roots = [false, true].map(|inverse| {
            let trees = parallel::map(full.moduli(), |prime| {
                let root = prime.root_of_unity(2 * full.degree() as u64);
                let root = if inverse { prime.inverse(root) } else { root };
                Ntt::tree(prime, full.degree(), root, prime.residue(1 << 64))
            });
            device.upload(trees.concat())
        });
        let primes = device.upload(
            full.moduli()
                .flat_map(|prime| constants(prime, &full))
                .collect(),
        );
        Self {
            device,
            full,
            primes,
            roots,
        }
    }

    fn launch(&self, name: &'static str, threads: usize, buffers: &[&Buffer], counts: &[u64]) {
        let mut arguments = vec![self.primes.address, self.full.degree() as u64];
        arguments.extend(buffers.iter().map(|buffer| buffer.address));
        arguments.extend(counts);
        let routine = Routine {
            file: "rlwe",
            limbs: 0,
            name,
        };
        self.device.launch(routine, threads, &arguments);
    }

    fn blank(&self, ring: &Ring, count: usize) -> Polys {
        let words = self.device.zeros(count * size(ring));
        Polys {
            words,
            ring: ring.clone(),
            count,
        }
    }

    fn upload<Form: Sync>(&self, polys: &[&Poly<Form>]) -> Polys {
        let ring = polys[0].ring().clone();
        let mut words = vec![0; polys.len() * size(&ring)];
        parallel::map(words.chunks_mut(size(&ring)).zip(polys), |(place, poly)| {
            assert!(poly.ring() == &ring);
            for (index, row) in place.chunks_mut(ring.degree()).enumerate() {
                row.copy_from_slice(poly.row(index));
            }
        });
        Polys {
            words: self.device.upload(words),
            ring,
            count: polys.len(),
        }
    }

    fn download(&self, polys: &Polys) -> Vec<Poly> {
        let (words, ring) = (self.device.download(&polys.words), &polys.ring);
        parallel::map(words.chunks(size(ring)).take(polys.count), |words| {
            Poly::from_rows(ring, |index, _, row| {
                row.copy_from_slice(&words[index * ring.degree()..][..ring.degree()])
            })
        })
    }

    /// The transform, in passes of four stages and then of three. `to` may be `from`.
    fn transform(&self, to: &Polys, from: &Polys, inverse: bool) {
        let stages = u64::from(self.full.degree().ilog2());
        let fours = (0..=stages / 4).rfind(|fours| (stages - 4 * fours) % 3 == 0);
        let split = 4 * fours.expect("a degree has at least nine stages");
        let mut passes: Vec<_> = (0..split).step_by(4).map(|first| [first, 4]).collect();
        passes.extend((split..stages).step_by(3).map(|first| [first, 3]));
        if inverse {
            passes.reverse();
        }
        let (name, roots) = (
            if inverse { "backward" } else { "forward" },
            &self.roots[usize::from(inverse)],
        );
        for (pass, [first, bits]) in passes.into_iter().enumerate() {
            let buffers = [&to.words, &if pass == 0 { from } else { to }.words, roots];
            self.launch(
                name,
                to.len() >> bits,
                &buffers,
                &[to.primes(), first, bits],
            );
        }
    }

    /// Plaintexts, ready to multiply by.
    pub fn plaintexts(&self, plaintexts: &[&Poly<Coefficients>]) -> Polys {
        let polys = self.upload(plaintexts);
        self.transform(&polys, &polys, false);
        polys
    }

    /// `count` empty sums.
    pub fn zeros(&self, ring: &Ring, count: usize) -> Batch {
        Batch {
            b: self.blank(ring, count),
            a: self.blank(ring, count),
        }
    }

    /// A copy of at least one ciphertext.
    pub fn send(&self, ciphertexts: &[Ciphertext]) -> Batch {
        let (b, a): (Vec<_>, Vec<_>) = ciphertexts.iter().map(|x| (&x.b, &x.a)).unzip();
        Batch {
            b: self.upload(&b),
            a: self.upload(&a),
        }
    }

    /// A batch's ciphertexts.
    pub fn fetch(&self, batch: &Batch) -> Vec<Ciphertext> {
        let halves = self
            .download(&batch.b)
            .into_iter()
            .zip(self.download(&batch.a));
        halves.map(|(b, a)| Ciphertext { b, a }).collect()
    }

    /// Adds the product of `matrix`, row by row, with `inputs` to the `sums` from `first` on.
    pub fn add_products(&self, sums: &mut Batch, first: usize, matrix: &Polys, inputs: &Batch) {
        let (count, terms) = (matrix.count / inputs.b.count, inputs.b.count);
        assert!(matrix.ring == sums.b.ring && matrix.ring == inputs.b.ring);
        assert!(matrix.count == count * terms && first + count <= sums.b.count && terms < 1 << 28);
        self.launch(
            "multiply_add",
            count.div_ceil(4) * size(&matrix.ring),
            &[&sums.b, &sums.a, matrix, &inputs.b, &inputs.a].map(|x| &x.words),
            &[matrix.primes(), first as u64, count as u64, terms as u64],
        );
    }

    /// Each of `inputs`, which are in the base ring, under each of `powers`.
    pub fn images(&self, public: &PublicKey, inputs: &Batch, powers: &[usize]) -> Batch {
        let mut images = self.zeros(&self.full, inputs.b.count * powers.len());
        self.add_images(public, &mut images, inputs, powers);
        images
    }

    /// As [`PublicKey::add_images`], to the first of `sums`.
    fn add_images(&self, public: &PublicKey, sums: &mut Batch, inputs: &Batch, powers: &[usize]) {
        let (count, primes, full) = (inputs.a.count, inputs.a.primes(), sums.a.primes());
        assert!(sums.b.ring == self.full && count * powers.len() <= sums.b.count);
        let coefficients = self.blank(&inputs.a.ring, count);
        self.transform(&coefficients, &inputs.a, true);
        let digits = self.blank(&self.full, count * (full as usize - 1));
        let buffers = [&digits.words, &coefficients.words];
        self.launch(
            "decompose",
            digits.count * self.full.degree(),
            &buffers,
            &[primes, full],
        );
        self.transform(&digits, &digits, false);

        let key = |&power: &usize| public.galois_key(power).map(|key| key.on(&self.device));
        let keys: Vec<_> = powers.iter().map(key).collect();
        let addresses = keys
            .iter()
            .map(|key| key.as_ref().map_or(0, |key| key.address));
        let addresses = self.device.upload(addresses.collect());
        let [b, a, c, d, e] = [&sums.b, &sums.a, &inputs.b, &inputs.a, &digits].map(|x| &x.words);
        self.launch(
            "add_images",
            count * powers.len() * size(&self.full),
            &[b, a, c, d, e, &addresses],
            &[powers.len() as u64, primes, full],
        );
    }

    fn raised(&self, polys: Polys) -> Polys {
        if polys.ring == self.full {
            return polys;
        }
        let out = self.blank(&self.full, polys.count);
        self.launch(
            "raise_by_special",
            out.len(),
            &[&out.words, &polys.words],
            &[out.primes()],
        );
        out
    }

    /// Takes `nodes` into the full ring, and through these `levels` of the packer's tree.
    pub fn fold(
        &self,
        public: &PublicKey,
        packer: &Packer,
        nodes: Batch,
        levels: Range<u32>,
    ) -> Batch {
        let nodes = Batch {
            b: self.raised(nodes.b),
            a: self.raised(nodes.a),
        };
        levels.fold(nodes, |nodes, level| {
            let (count, shift) = (
                nodes.b.count,
                self.upload(&[&packer.shifts[level as usize]]),
            );
            let [mut sums, differences] =
                [count.div_ceil(2), count / 2].map(|n| self.zeros(&self.full, n));
            for halves in [
                [&sums.b, &differences.b, &nodes.b, &shift],
                [&sums.a, &differences.a, &nodes.a, &shift],
            ] {
                let counts = [count as u64, shift.primes()];
                self.launch(
                    "butterfly",
                    sums.b.len(),
                    &halves.map(|x| &x.words),
                    &counts,
                );
            }
            let power = Packer::power(self.full.degree(), packer.stride, level);
            self.add_images(public, &mut sums, &differences, &[power]);
            sums
        })
    }
}
