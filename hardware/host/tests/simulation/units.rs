//! Each unit alone, on the bench in `sim/safe_units.sv`.

use crate::inputs::{FLICKERING, OPEN, assorted, generator, halting};
use crate::{assert_same, model};
use packfed_hardware::packet::{Beat, of_ciphertexts};
use packfed_hardware::scheme::{Ciphertext, full_ring};
use packfed_hardware::simulator::{Simulator, Traffic};
use packfed_ring::{Coefficients, Evaluations, Modulus, Poly, Ring};

const MODMUL: usize = 0;
const MODADD: usize = 1;
const MULTPOLY: usize = 2;
const ACCUMULATE: usize = 3;
const RESCALE: usize = 4;
const EXTRACT: usize = 5;
const PERMUTE: usize = 6;
const DIGITS: usize = 7;
const KEYSWITCH: usize = 8;
const PACK: usize = 9;
const STORE: usize = 10;
const NTT: usize = 16;

/// The cycles that an NTT adds to its butterflies' own, from its last beat in to its first out.
const NTT_LATENCY: u64 = 11;

struct Bench {
    simulator: Simulator,
    full: Ring,
    base: Ring,
    degree: usize,
}

impl Bench {
    fn new() -> Self {
        let mut simulator = Simulator::start(&crate::simulator("units")).unwrap();
        let degree = 1 << simulator.read(0).unwrap();
        let full = full_ring(degree);
        Self {
            simulator,
            base: full.prefix(2),
            full,
            degree,
        }
    }

    /// `setting` is a unit and its arguments.
    fn begin(&mut self, setting: &[usize], input: &[Beat]) {
        self.simulator.reset().unwrap();
        for (address, &value) in (0..).step_by(4).zip(setting) {
            self.simulator.write(address, value as u32).unwrap();
        }
        self.simulator.send(0, input).unwrap();
    }

    fn run(&mut self, setting: &[usize], input: &[Beat], beats: usize) -> Traffic {
        self.begin(setting, input);
        let patience = 64 * (input.len() + 4 * self.degree) as u64;
        assert!(
            self.simulator.run(patience, 0, beats as u64).unwrap(),
            "{setting:?} hangs"
        );
        self.simulator.wait(32).unwrap();
        self.simulator.take(0).unwrap()
    }

    /// Keys of any residues, in the units' stores.
    fn store(&mut self) -> Vec<Ciphertext> {
        let keys = assorted(
            &self.full,
            2 * self.degree.ilog2() as usize,
            &mut generator(1),
        );
        let beats = of_ciphertexts(&keys);
        self.simulator.stall(OPEN, OPEN).unwrap();
        self.begin(&[STORE], &beats);
        self.simulator.wait(beats.len() as u64 + 16).unwrap();
        keys
    }

    /// Holds a unit to its output, at full speed and under two kinds of stall.
    #[track_caller]
    fn check<In, Out>(
        &mut self,
        setting: &[usize],
        input: &[Ciphertext<In>],
        expected: &[Ciphertext<Out>],
    ) {
        let (input, expected) = (of_ciphertexts(input), of_ciphertexts(expected));
        for (source, sink) in [
            (OPEN, OPEN),
            (FLICKERING, FLICKERING),
            (OPEN, halting(self.degree)),
        ] {
            self.simulator.stall(source, sink).unwrap();
            let traffic = self.run(setting, &input, expected.len());
            assert_same(&traffic.beats, &expected, (setting, source, sink));
        }
    }

    /// The same, for a unit that gives one ciphertext for each.
    #[track_caller]
    fn check_each<In: Clone, Out>(
        &mut self,
        setting: &[usize],
        ring: &Ring,
        count: usize,
        step: impl Fn(Ciphertext<In>) -> Ciphertext<Out>,
    ) {
        let input = assorted(
            ring,
            count,
            &mut generator(setting.iter().sum::<usize>() as u8),
        );
        let expected: Vec<_> = input.iter().cloned().map(step).collect();
        self.check(setting, &input, &expected);
    }
}

fn pointwise([x, y]: &Ciphertext, operation: impl Fn(Modulus, i128, i128) -> i128) -> Poly {
    Poly::from_rows(x.ring(), |prime, modulus, row| {
        for (out, (&x, &y)) in row.iter_mut().zip(x.row(prime).iter().zip(y.row(prime))) {
            *out = modulus.residue(operation(modulus, x.into(), y.into()));
        }
    })
}

#[test]
fn multipliers_give_montgomery_products() {
    let mut bench = Bench::new();
    let unscale = |modulus: Modulus| i128::from(modulus.inverse(1 << (modulus.bits() + 1)));
    bench.check_each(&[MODMUL], &bench.full.clone(), 10, |pair| {
        let product = pointwise(&pair, |modulus, x, y| x * y * unscale(modulus));
        [product.clone(), product]
    });
}

#[test]
fn adders_give_sums_and_differences() {
    let mut bench = Bench::new();
    bench.check_each(&[MODADD], &bench.full.clone(), 5, |pair| {
        [
            pointwise(&pair, |_, x, y| x + y),
            pointwise(&pair, |_, x, y| x - y),
        ]
    });
}

fn check_transforms(bench: &mut Bench, butterflies: usize, count: usize) {
    let (full, degree) = (bench.full.clone(), bench.degree);
    let unit = NTT + 2 * butterflies.ilog2() as usize;
    bench.check_each(
        &[unit],
        &full,
        count,
        |[poly, _]: Ciphertext<Coefficients>| [poly.forward(), Poly::zero(&full)],
    );
    bench.check_each(
        &[unit + 1],
        &full,
        count,
        |[poly, _]: Ciphertext<Evaluations>| [poly.inverse(), Poly::zero(&full)],
    );

    let stage = (degree / 2 / butterflies) as u64;
    let cycles = stage * u64::from(degree.ilog2());
    let input = of_ciphertexts(&assorted::<Coefficients>(&full, 3, &mut generator(2)));
    bench.simulator.stall(OPEN, OPEN).unwrap();
    for unit in [unit, unit + 1] {
        let alone = bench.run(&[unit], &input[..degree], degree);
        assert_eq!(alone.cycles[0] - alone.last_sent, cycles + NTT_LATENCY);
        // With many butterflies, a port of one coefficient a cycle becomes the limit.
        let several = bench.run(&[unit], &input, 3 * degree);
        let period = several.cycles[2 * degree] - several.cycles[degree];
        assert_eq!(period, cycles.max(degree as u64 + stage + NTT_LATENCY - 2));
    }
}

#[test]
fn transforms_are_the_rings_and_take_the_papers_cycles() {
    check_transforms(&mut Bench::new(), 4, 5);
}

#[test]
#[ignore = "needs the full-size bench"]
fn the_butterfly_count_scales_the_cycles() {
    let mut bench = Bench::new();
    assert_eq!(bench.degree / 2 / 4 * bench.degree.ilog2() as usize, 6144);
    for butterflies in [1, 2, 8] {
        check_transforms(&mut bench, butterflies, 3);
    }
}

#[test]
fn multpoly_multiplies_by_the_chosen_entry() {
    let mut bench = Bench::new();
    let stored = bench.store();
    for entry in [0, 1, stored.len() / 2 - 1] {
        bench.check_each(&[MULTPOLY, entry], &bench.full.clone(), 3, |factors| {
            model::multiply(&factors, &stored[2 * entry..])
        });
    }
}

#[test]
fn the_accumulator_sums_each_run() {
    let mut bench = Bench::new();
    let terms = assorted::<Evaluations>(&bench.full, 6, &mut generator(3));
    for parts in [1, 2, 3] {
        let sum = |run: &[Ciphertext]| run[1..].iter().fold(run[0].clone(), model::add);
        let sums: Vec<_> = terms.chunks(parts).map(sum).collect();
        bench.check(&[ACCUMULATE, parts - 1], &terms, &sums);
    }
}

#[test]
fn rescaling_rounds_and_halves() {
    let mut bench = Bench::new();
    for halvings in 0..=bench.degree.ilog2() {
        let count = if halvings == 0 { 5 } else { 2 };
        bench.check_each(
            &[RESCALE, halvings as usize],
            &bench.full.clone(),
            count,
            |wide| model::rescale(wide, halvings),
        );
    }
}

#[test]
fn extraction_keeps_the_results_alone() {
    let mut bench = Bench::new();
    let degree = bench.degree;
    for level in [0, 3, degree.ilog2() as usize] {
        bench.check_each(&[EXTRACT, level], &bench.base.clone(), 3, |leaf| {
            model::extract(leaf, degree >> level)
        });
    }
}

#[test]
fn permutations_are_monomials_and_automorphisms() {
    let mut bench = Bench::new();
    let n = bench.degree;
    // The last two reverse the coefficients, and negate them.
    for (power, shift) in [
        (1, n / 2),
        (3, 0),
        (n + 1, n + 1),
        (2 * n - 1, n - 1),
        (1, n),
    ] {
        bench.check_each(
            &[PERMUTE, power, shift],
            &bench.base.clone(),
            5,
            |ciphertext| model::permute(ciphertext, power, shift),
        );
    }
}

#[test]
fn digits_are_centred() {
    let mut bench = Bench::new();
    let full = bench.full.clone();
    bench.check_each(&[DIGITS], &bench.base.clone(), 5, |[poly, _]| {
        model::digits(&poly, &full).map(Poly::inverse)
    });
}

#[test]
#[ignore = "needs the full-size bench"]
fn the_key_switch_is_equation_8() {
    let mut bench = Bench::new();
    let keys = bench.store();
    for level in [0, bench.degree.ilog2() - 1] {
        bench.check_each(
            &[KEYSWITCH, level as usize],
            &bench.base.clone(),
            5,
            |[a, _]| model::switch(&a, &keys, level),
        );
    }
}

#[test]
#[ignore = "needs the full-size bench"]
fn the_tree_is_algorithm_1() {
    let mut bench = Bench::new();
    let keys = bench.store();
    // Leaves come faster here than inner products can, so the last case fills the pipeline.
    for (first, last, count) in [(0, 1, 2), (10, 12, 3), (4, 9, 21)] {
        let leaves = assorted(&bench.base, count, &mut generator(4));
        let packed = model::pack(&leaves, &keys, first, last);
        bench.check(
            &[PACK, first as usize, last as usize, count - 1],
            &leaves,
            &[packed],
        );
    }
}
