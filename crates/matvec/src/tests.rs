//! What only the inside can show: every layout, not just the planner's pick; noise; and counts.

use crate::circuit::{Layout, Packing, Problem};
use crate::evaluate;
use crate::packings::{self, Family};
use crate::prepared::Prepared;
use crate::{MatVec, Matrix, Rowwise, slots};
use packfed_ring::{Generator, Seed};
use packfed_rlwe::{Ciphertext, PlainModulus, Residues, SecretKey, Sizes, instruments, noise};

const DEGREE: usize = 8192;

/// Seeded signs, so that every value is at its bound.
pub fn signs(count: usize, bound: i32, seed: u8) -> Vec<i32> {
    let mut words = vec![0; count];
    Generator::new(&Seed::from([seed; 32])).words(&mut words);
    words
        .into_iter()
        .map(|word| if word % 2 == 0 { bound } else { -bound })
        .collect()
}

fn problem(outputs: usize, inputs: usize, bits: u32, unit: i32) -> Problem {
    let row_norm = f64::from(unit) * (inputs as f64).sqrt();
    Problem {
        outputs,
        inputs,
        modulus: PlainModulus::new(bits).unwrap(),
        row_norm,
    }
}

/// One product, stopped before the exit.
struct Run {
    packing: Box<dyn Packing>,
    secret: SecretKey,
    results: Vec<Ciphertext>,
    opened: Vec<f64>,
    /// Decompositions and automorphisms made.
    switches: [usize; 2],
}

impl Run {
    fn new(layout: &dyn Layout, matrix: &Matrix, vector: &Residues, cap: usize) -> Self {
        let packing = layout
            .build(Sizes::derive(layout.demand(), |sizes| layout.noise_bound(sizes)).unwrap());
        let (circuit, generator) = (packing.circuit(), &mut Generator::fresh());
        let keys = crate::Keys::new((), packing.parameters(), circuit.powers());
        let (secret, public) = keys.generate();
        let request = evaluate::encrypt(&*packing, &secret.key, vector, circuit.inputs, generator);
        let prepared = Prepared::new(keys.plan, &*packing, matrix.clone(), circuit.inputs, cap);
        let results = evaluate::evaluate(&*packing, &public.key, &prepared, &[request]).remove(0);
        let released = evaluate::release(&*packing, &public.key, results.clone(), None, generator);
        let opened = released
            .iter()
            .enumerate()
            .flat_map(|(i, reply)| packing.open(&secret.key, reply, i))
            .collect();
        Self {
            packing,
            secret: secret.key,
            results,
            opened,
            switches: instruments::switches(&public.key),
        }
    }

    /// The released coefficients' phases, in units of 2^-128.
    fn phases(&self) -> Vec<u128> {
        let phases = |(i, result)| {
            instruments::phase(&self.secret, result).fractions(self.packing.wanted(i).into_iter())
        };
        self.results.iter().enumerate().flat_map(phases).collect()
    }

    /// The noise bound, in the same units.
    fn bound(&self, layout: &dyn Layout) -> f64 {
        let sizes = self.packing.parameters().sizes();
        layout.noise_bound(sizes) * (128.0 - f64::from(sizes.total_bits())).exp2()
    }
}

/// How far each phase is from a multiple of `1 / t`.
pub fn exact_noise(phases: Vec<u128>, modulus: PlainModulus) -> Vec<f64> {
    phases
        .into_iter()
        .map(|phase| phase.wrapping_mul(modulus.value()) as i128 as f64 / modulus.value() as f64)
        .collect()
}

/// The measured deviation over the one that `bound` stands for.
pub fn tightness(noise: &[f64], bound: f64) -> f64 {
    assert!(noise.iter().all(|x| x.abs() <= bound));
    (noise.iter().map(|x| x * x).sum::<f64>() / noise.len() as f64).sqrt() * noise::TAIL / bound
}

#[test]
fn every_kind_of_exact_layout_equals_integer_arithmetic_within_its_noise() {
    let Ok(Family::Exact(layouts)) = packings::find("auto") else {
        panic!("auto is exact")
    };
    // The last two cross a tile's edge and a band's.
    for (outputs, inputs, every) in [
        (1, 1, 1),
        (3, DEGREE + 1, 37),
        (300, 700, 11),
        (1100, 70, 3),
        (9000, 3, 1),
        (259, DEGREE, 0),
        (37, 66 * DEGREE, 0),
    ] {
        let problem = problem(outputs, inputs, 52, 1 << 15);
        let matrix = Matrix::new(outputs, inputs, signs(outputs * inputs, 1 << 15, 1));
        let values = signs(inputs, 1 << 15, 2);
        let vector = problem
            .modulus
            .encode(values.iter().map(|&x| x.into()))
            .unwrap();
        let dot = |row: &[i32]| {
            row.iter()
                .zip(&values)
                .map(|(&x, &v)| i64::from(x) * i64::from(v))
                .sum::<i64>() as f64
        };
        let expected: Vec<_> = matrix.rows().map(dot).collect();
        let cheap = layouts(problem, DEGREE)
            .into_iter()
            .filter(|x| every == 0 || x.circuit().inputs < 80);
        for (index, layout) in cheap
            .step_by(if every == 0 { usize::MAX } else { every })
            .enumerate()
        {
            // Prepared in part, not at all, and whole.
            let run = Run::new(
                &layout,
                &matrix,
                &vector,
                [410 << 20, 0, usize::MAX][index % 3],
            );
            assert_eq!(run.opened, expected, "{layout:?}");
            let circuit = layout.circuit();
            assert!(
                run.switches[1] == circuit.switches + circuit.hoisted_switches(),
                "{layout:?}"
            );
            let tightness = tightness(
                &exact_noise(run.phases(), problem.modulus),
                run.bound(&layout),
            );
            assert!(
                outputs < 250 || (0.3..1.25).contains(&tightness),
                "{tightness} for {layout:?}"
            );
        }
    }
}

#[test]
fn the_packing_tree_alone_adds_the_noise_of_its_formula() {
    let Ok(Family::Exact(layouts)) = packings::find("safe") else {
        panic!("safe is exact")
    };
    let problem = problem(1024, 256, 40, 0);
    let (layout, zeros) = (
        layouts(problem, DEGREE)[0],
        problem.modulus.encode([0; 256]).unwrap(),
    );
    // Entries of 1 give the tree something to decompose, and add next to nothing.
    let run = Run::new(
        &layout,
        &Matrix::new(
            1024,
            256,
            (0..1024 * 256)
                .map(|i| i32::from(i % 8192 == i / 8192))
                .collect::<Vec<_>>(),
        ),
        &zeros,
        0,
    );
    let tightness = tightness(
        &exact_noise(run.phases(), problem.modulus),
        run.bound(&layout),
    );
    // The first level, which counts most, divides by the special prime exactly.
    assert!((0.4..1.15).contains(&tightness), "{tightness}");
}

fn approximate(name: &str, problem: Problem) -> Box<dyn Layout> {
    let Ok(Family::Approximate(layout)) = packings::find(name) else {
        panic!("{name} is approximate")
    };
    layout(problem, DEGREE)
}

#[test]
fn approximate_noise_stays_within_its_bound() {
    for (name, outputs, inputs) in [
        ("packvfl", 256, 128),
        ("gala", 256, 128),
        ("naive", 16, 8),
        ("column", 256, 8),
    ] {
        let problem = problem(outputs, inputs, 33, slots::UNIT);
        let layout = approximate(name, problem);
        // Equal entries make the errors add up in step; random ones do not.
        for entries in [
            vec![slots::UNIT; outputs * inputs],
            signs(outputs * inputs, slots::UNIT, 3),
        ] {
            let matrix = Matrix::new(outputs, inputs, entries);
            let vector = problem
                .modulus
                .encode(signs(inputs, slots::UNIT, 4).into_iter().map(i128::from))
                .unwrap();
            // Two runs share the result and nothing else.
            let [first, second] = [(); 2].map(|()| Run::new(&*layout, &matrix, &vector, 0));
            let difference = |(x, y): (u128, u128)| x.wrapping_sub(y) as i128 as f64 / 2f64.sqrt();
            let noise: Vec<_> = first
                .phases()
                .into_iter()
                .zip(second.phases())
                .map(difference)
                .collect();
            let tightness = tightness(&noise, first.bound(&*layout));
            // `naive` sums so much that its few results hold next to no independent samples.
            let least = if name == "naive" { 0.0 } else { 0.1 };
            assert!((least..1.25).contains(&tightness), "{tightness} for {name}");
        }
    }
}

#[test]
fn counted_operations_equal_the_papers_formulas() {
    let slots = DEGREE / 2;
    // PackVFL's Tables 2 and 3: multiplications, rotations, hoisted rotations.
    for (name, m, n, expected) in [
        (
            "packvfl",
            64,
            512,
            [64 * 512 / slots, 0, 64 * 512 / slots - 1],
        ),
        ("gala", 64, 512, [64 * 512 / slots, 64 * 512 / slots - 1, 0]),
        ("packvfl", 2 * slots, 8, [2 * 8, 0, 8 - 1]),
        (
            "packvfl",
            4,
            2 * slots,
            [4 * 2, 0, (4 * 2 * slots - 2 * slots) / slots],
        ),
        ("column", 64, 16, [16, 0, 0]),
        // The paper then multiplies each row by an indicator and rotates it; here a monomial moves it.
        ("naive", 4, 16, [4, 4 * 4, 0]),
    ] {
        let problem = problem(m, n, 33, slots::UNIT);
        let (layout, zeros) = (
            approximate(name, problem),
            problem.modulus.encode(vec![0; n]).unwrap(),
        );
        let circuit = layout.circuit();
        assert_eq!(
            [
                circuit.multiplications(),
                circuit.switches,
                circuit.hoisted_switches()
            ],
            expected,
            "{name}"
        );
        let run = Run::new(&*layout, &Matrix::new(m, n, vec![0; m * n]), &zeros, 0);
        let hoists = if expected[2] > 0 { circuit.inputs } else { 0 };
        assert_eq!(
            run.switches,
            [expected[1] + hoists, expected[1] + expected[2]],
            "{name}"
        );
    }
    // SAFE's Section III: m - 1 key switches, and m/2 - 1 where two rows share a plaintext.
    for (n, mode, switches) in [
        (DEGREE, "vanilla", 15),
        (DEGREE / 2, "compressed", 7),
        (2 * DEGREE, "concatenated", 15),
    ] {
        let plan = MatVec::new((16, n), "safe", [1.0; 2]).unwrap();
        assert!(plan.name().contains(mode) && plan.circuit().switches == switches);
    }
}

#[test]
fn lazy_rotate_and_sum_opens_totals_only() {
    // Two matrices with equal products, whose partial sums differ as much as they can.
    let (m, n, unit) = (64, 512, slots::UNIT);
    let problem = problem(m, n, 33, unit);
    let vector = problem.modulus.encode(vec![unit.into(); n]).unwrap();
    let lopsided = (0..m * n)
        .map(|i| if i % n < n / 2 { unit } else { -unit })
        .collect::<Vec<_>>();
    for name in ["packvfl", "gala"] {
        let layout = approximate(name, problem);
        let [zero, other] = [vec![0; m * n], lopsided.clone()]
            .map(|x| Run::new(&*layout, &Matrix::new(m, n, x), &vector, 0));
        let distance = |(x, y): (u128, u128)| (x.wrapping_sub(y) as i128 as f64).abs();
        // One coefficient a row is released, and each is the same for both but for noise under the flood.
        assert_eq!(zero.phases().len(), m);
        assert!(
            zero.phases()
                .into_iter()
                .zip(other.phases())
                .all(|pair| distance(pair) <= 2.0 * zero.bound(&*layout))
        );
        // The coefficients that are dropped would have told them apart.
        let [all_zero, all_other] = [zero, other]
            .map(|run| instruments::phase(&run.secret, &run.results[0]).fractions(0..DEGREE));
        assert!(
            all_zero
                .into_iter()
                .zip(all_other)
                .any(|pair| distance(pair) > 2f64.powi(120))
        );
    }
}

#[test]
fn row_wise_noise_stays_within_its_bound() {
    let (modulus, terms) = (PlainModulus::new(71).unwrap(), 16);
    let plan = Rowwise::new(modulus, terms).unwrap();
    let factors: Vec<i64> = signs(terms * DEGREE, i32::MAX, 5)
        .into_iter()
        .map(i64::from)
        .collect();
    let factors: Vec<_> = factors.chunks(DEGREE).collect();
    let (secret, _) = plan.keys().generate();
    let sums = plan
        .multiply(
            &plan.encrypt(&secret, &factors, &Seed::fresh()).unwrap(),
            &factors,
        )
        .unwrap();
    let phase = instruments::phase(&secret.key, &sums.blocks[0]);
    let bits: u32 = phase.ring().moduli().map(|prime| prime.bits()).sum();
    let bound = Rowwise::noise_bound(modulus, DEGREE, terms) * (128.0 - f64::from(bits)).exp2();
    // Coefficients are uniform within the bound that the formula takes them to reach.
    let tightness = tightness(&exact_noise(phase.fractions(0..DEGREE), modulus), bound);
    assert!((0.54..0.61).contains(&tightness), "{tightness}");
}
