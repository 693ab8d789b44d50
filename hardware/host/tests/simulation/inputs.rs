//! Seeded operands, random and extreme, and ways to stall.

use packfed_hardware::scheme::Ciphertext;
use packfed_hardware::simulator::Gate;
use packfed_ring::{Generator, Poly, Ring};

pub const OPEN: Gate = Gate { open: 1, shut: 0 };
pub const FLICKERING: Gate = Gate { open: 4, shut: 3 };

/// Pauses for as long as whole polynomials take, which backs a pipeline up.
pub fn halting(degree: usize) -> Gate {
    Gate {
        open: degree as u64,
        shut: 3 * degree as u64,
    }
}

pub fn generator(seed: u8) -> Generator {
    Generator::new(&[seed; 32].into())
}

pub fn random<Form>(ring: &Ring, generator: &mut Generator) -> Ciphertext<Form> {
    [(); 2].map(|()| Poly::from_rows(ring, |_, modulus, row| generator.uniform(modulus, row)))
}

/// Residues at which a carry, a comparison or a sign changes, in random company.
pub fn edges<Form>(ring: &Ring, generator: &mut Generator) -> Ciphertext<Form> {
    [(); 2].map(|()| {
        Poly::from_rows(ring, |_, modulus, row| {
            let (q, top) = (modulus.value(), 1 << (modulus.bits() - 1));
            let edges = [
                0,
                1,
                2,
                q / 2,
                q / 2 + 1,
                q - 2,
                q - 1,
                top - 1,
                top,
                (1 << 17) - 1,
                1 << 18,
                1 << 20,
            ];
            generator.words(row);
            row.iter_mut()
                .for_each(|x| *x = edges[*x as usize % edges.len()]);
        })
    })
}

/// Every residue is that of `value`.
pub fn constant<Form>(ring: &Ring, value: i128) -> Ciphertext<Form> {
    [(); 2].map(|()| Poly::from_rows(ring, |_, modulus, row| row.fill(modulus.residue(value))))
}

/// `count` ciphertexts, which take those kinds in turn.
pub fn assorted<Form>(
    ring: &Ring,
    count: usize,
    generator: &mut Generator,
) -> Vec<Ciphertext<Form>> {
    let one = |index| match index % 5 {
        1 => edges(ring, generator),
        2 => constant(ring, -1),
        4 => constant(ring, 0),
        _ => random(ring, generator),
    };
    (0..count).map(one).collect()
}

/// Signed integers of `bits`.
pub fn integers(count: usize, bits: u32, generator: &mut Generator) -> Vec<i32> {
    let mut words = vec![0; count];
    generator.words(&mut words);
    words
        .into_iter()
        .map(|word| word as i32 >> (32 - bits))
        .collect()
}

/// `X @ v` in the clear.
pub fn times(matrix: &[i32], vector: &[i32]) -> Vec<i64> {
    let dot = |row: &[i32]| {
        row.iter()
            .zip(vector)
            .map(|(&x, &v)| i64::from(x) * i64::from(v))
            .sum()
    };
    matrix.chunks(vector.len()).map(dot).collect()
}
