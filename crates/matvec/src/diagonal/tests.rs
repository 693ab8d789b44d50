//! What only the inside can show: the conversion's rule, rotations, noise, and the unfolded slots.

use super::*;
use crate::tests::{exact_noise, tightness};
use packfed_rlwe::instruments;

/// `e[i]`, with each entry as its row and its column.
fn diagonal(m: usize, n: usize, i: usize) -> Vec<(usize, usize)> {
    (0..m.max(n)).map(|j| (j % m, (i + j) % n)).collect()
}

#[test]
fn the_corrected_rule_gives_the_diagonals_of_the_transpose_and_the_printed_one_does_not() {
    for (m, n) in [(8, 8), (16, 4), (4, 16)] {
        let layout = Layout {
            degree: 8192,
            height: m,
            width: n,
            ciphertexts: 1,
        };
        let k = m.min(n);
        let holds = |turn: &dyn Fn(usize) -> usize| {
            (0..k).all(|i| {
                let mut turned = diagonal(m, n, (k - i) % k);
                turned.rotate_right(turn(i) % m.max(n));
                let swapped = turned.into_iter().map(|(row, column)| (column, row));
                swapped.eq(diagonal(n, m, i))
            })
        };
        assert!(holds(&|i| layout.turn((k - i) % k)));
        assert!(!holds(&|i| m.max(n) - k + i));
    }
}

struct Run {
    plan: Diagonal,
    secret: Secret,
    public: Public,
    matrix: Diagonals,
}

fn run(matrix: impl FnOnce(PlainModulus, usize) -> Residues) -> Run {
    let modulus = PlainModulus::new(78).unwrap();
    let plan = Diagonal::new(modulus, (128, 32, 32), true).unwrap();
    let (secret, public) = plan.keys().generate();
    let request = plan.encrypt(&secret, &matrix(modulus, 128 * 32), &Seed::fresh());
    Run {
        matrix: plan.load(&public, &request.unwrap()).unwrap(),
        plan,
        secret,
        public,
    }
}

fn uniform(modulus: PlainModulus, count: usize) -> Residues {
    modulus.uniform(count, &mut Generator::new(&Seed::from([1; 32])))
}

#[test]
fn products_rotate_nothing_and_the_transpose_turns_each_ciphertext_once() {
    let Run {
        plan,
        public,
        matrix,
        ..
    } = run(uniform);
    let rotations = || instruments::switches(&public.key)[1];
    let multiply = |matrix, inner: usize| {
        let factor = uniform(plan.modulus, inner * 32);
        assert!(
            plan.multiply(&public, matrix, &factor, &Seed::fresh())
                .is_ok()
        );
    };
    multiply(&matrix, 32);
    assert_eq!(rotations(), 0);
    let transposed = plan.transpose(&public, &matrix).unwrap();
    multiply(&transposed, 128);
    assert!(rotations() > 0 && rotations() == plan.layout.ciphertexts - 1);
}

#[test]
fn the_noise_after_the_transpose_stays_within_its_bound() {
    let run = run(uniform);
    let (plan, modulus) = (&run.plan, run.plan.modulus);
    let transposed = plan.transpose(&run.public, &run.matrix).unwrap();
    let factor = plan.reduce(&uniform(modulus, 128 * 32), 128, 32).unwrap();
    let phase = instruments::phase(&run.secret.key, &plan.sum(&transposed, &factor, 0));
    let sizes = plan.parameters.sizes();
    let bound = Diagonal::noise_bound(modulus, sizes, plan.layout.ciphertexts)
        * (128.0 - f64::from(sizes.total_bits())).exp2();
    // Fractions are cut to 128 bits, which adds a few units to a noise of a few units.
    let scaled = |mut phase: Poly<Coefficients>| {
        phase.scale(|prime| prime.residue(1 << 20));
        phase.fractions(0..sizes.degree())
    };
    let noise = exact_noise(scaled(phase), modulus);
    let tightness = tightness(&noise, bound * f64::from(1 << 20));
    assert!((0.2..0.65).contains(&tightness), "{tightness}");
}

#[test]
fn the_key_holder_sees_no_partial_sum() {
    let zeros = |modulus: PlainModulus, count| modulus.encode(vec![0; count]).unwrap();
    let run = run(zeros);
    let (plan, factor) = (&run.plan, zeros(run.plan.modulus, 32 * 32));
    let product = plan.multiply(&run.public, &run.matrix, &factor, &Seed::fresh());
    let replies = plan.open(&run.secret, &product.unwrap().0).unwrap();
    // Every partial sum is zero. A mask for each total alone would leave zeros, or equal slots.
    let mut slots: Vec<_> = replies.iter().flat_map(Residues::values).collect();
    let count = slots.len();
    slots.sort();
    slots.dedup();
    assert!(slots.len() == count && *slots[0] > 1 << 20);
}
