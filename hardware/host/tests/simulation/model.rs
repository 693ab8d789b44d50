//! The paper's steps, on the `ring` crate. Monomials and automorphisms act on evaluations here and on
//! coefficients in the hardware, and the tree is a recursion here and a schedule there.

use packfed_hardware::layout::Job;
use packfed_hardware::scheme::Ciphertext;
use packfed_ring::{Automorphism, Coefficients, Poly, Ring};

pub type Base = Ciphertext<Coefficients>;

/// The sum of each polynomial times its ciphertext.
pub fn multiply(factors: &[Poly], ciphertexts: &[Ciphertext]) -> Ciphertext {
    [0, 1].map(|half| {
        let mut sum = Poly::zero(factors[0].ring());
        for (factor, ciphertext) in factors.iter().zip(ciphertexts) {
            sum.add_products(&[[factor, &ciphertext[half]]]);
        }
        sum
    })
}

pub fn add<Form>(mut sum: Ciphertext<Form>, other: &Ciphertext<Form>) -> Ciphertext<Form> {
    sum.iter_mut().zip(other).for_each(|(x, y)| *x += y);
    sum
}

pub fn rescale(ciphertext: Ciphertext<Coefficients>, halvings: u32) -> Base {
    ciphertext.map(|poly| {
        let mut poly = poly.divide_by_last_prime();
        poly.scale(|modulus| modulus.inverse(1 << halvings));
        poly
    })
}

/// Keeps `b` at every `stride`-th coefficient.
pub fn extract([mut b, a]: Base, stride: usize) -> Base {
    for (_, row) in b.rows_mut() {
        row.chunks_mut(stride).for_each(|run| run[1..].fill(0));
    }
    [b, a]
}

/// `X^shift c(X^power)`.
pub fn permute(ciphertext: Base, power: usize, shift: usize) -> Base {
    let ring = ciphertext[0].ring().clone();
    let automorphism = Automorphism::new(ring.degree(), power);
    let image = ciphertext.map(|poly| poly.forward().mapped(&automorphism));
    multiply(&[Poly::monomial(&ring, shift)], &[image]).map(Poly::inverse)
}

pub fn digits(poly: &Poly<Coefficients>, full: &Ring) -> [Poly; 2] {
    [0, 1].map(|digit| {
        Poly::from_rows(full, |prime, _, row| {
            poly.digit(digit, &full.transforms()[prime], row)
        })
    })
}

/// The second term of Equation 8, with the key of `level`.
pub fn switch(a: &Poly<Coefficients>, keys: &[Ciphertext], level: u32) -> Base {
    let product = multiply(&digits(a, keys[0][0].ring()), &keys[2 * level as usize..]);
    rescale(product.map(Poly::inverse), 0)
}

/// Algorithm 2, whose `l` is `level + 1`.
pub fn pack_two(left: Base, right: Base, keys: &[Ciphertext], level: u32, shift: usize) -> Base {
    let degree = left[0].ring().degree();
    let plus = add(permute(right.clone(), 1, shift), &left);
    let minus = add(permute(right, 1, shift + degree), &left);
    let [b, a] = permute(minus, (2 << level) + 1, 0);
    let mut packed = add(switch(&a, keys, level), &plus);
    packed[0] += &b;
    packed
}

/// Algorithm 1, up to `last_level`, with the leaves in bit-reversed order: its even and odd ones are
/// the first and second halves. A missing half is zero.
pub fn pack(leaves: &[Base], keys: &[Ciphertext], first_level: u32, last_level: u32) -> Base {
    if first_level == last_level {
        return leaves[0].clone();
    }
    let (ring, level) = (leaves[0][0].ring(), last_level - 1);
    let (even, odd) = leaves.split_at(leaves.len().min(1 << (level - first_level)));
    let [left, right] = [even, odd].map(|half| match half {
        [] => [Poly::zero(ring), Poly::zero(ring)],
        _ => pack(half, keys, first_level, level),
    });
    pack_two(left, right, keys, level, ring.degree() >> last_level)
}

/// Algorithm 3's inner products, rescaled.
pub fn inner_products(plaintexts: &[Vec<i32>], vector: &[Ciphertext], halvings: u32) -> Vec<Base> {
    let transform = |plaintext: &Vec<i32>| {
        let wide: Vec<_> = plaintext.iter().map(|&x| x.into()).collect();
        Poly::from_small(vector[0][0].ring(), &wide).forward()
    };
    let leaf = |parts: &[Vec<i32>]| {
        let factors: Vec<_> = parts.iter().map(transform).collect();
        rescale(multiply(&factors, vector).map(Poly::inverse), halvings)
    };
    plaintexts.chunks(vector.len()).map(leaf).collect()
}

/// Algorithm 3.
pub fn product(
    job: Job,
    plaintexts: &[Vec<i32>],
    vector: &[Ciphertext],
    keys: &[Ciphertext],
) -> Base {
    let products = inner_products(plaintexts, vector, job.levels());
    let leaves: Vec<_> = products
        .into_iter()
        .map(|leaf| extract(leaf, job.width()))
        .collect();
    let first_level = job.height().ilog2();
    let packed = pack(&leaves, keys, first_level, first_level + job.levels());
    extract(packed, job.width() >> job.levels())
}
