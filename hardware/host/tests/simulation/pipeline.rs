//! Whole products on the accelerator.

use crate::inputs::{FLICKERING, OPEN, assorted, generator, halting, integers, times};
use crate::{assert_same, model};
use packfed_hardware::Error;
use packfed_hardware::driver::Accelerator;
use packfed_hardware::layout::{Job, Mode};
use packfed_hardware::packet::{self, Beat, of_ciphertext};
use packfed_hardware::scheme::{Ciphertext, RESULT_BITS, SecretKey};

/// An accelerator, and keys for it.
pub struct Rig {
    pub accelerator: Accelerator,
    pub degree: usize,
    pub keys: Vec<Ciphertext>,
    secret: SecretKey,
}

/// A product of random operands, with its outcome by the model and in the clear.
pub struct Case {
    pub job: Job,
    pub packet: Vec<Beat>,
    packed: Vec<Beat>,
    values: Vec<i64>,
}

impl Rig {
    pub fn without_keys() -> Self {
        let accelerator = Accelerator::open(&crate::simulator("top")).unwrap();
        let mut generator = generator(10);
        let secret = SecretKey::new(&accelerator.ring, &mut generator);
        Self {
            degree: accelerator.ring.degree(),
            keys: secret.switching_keys(&mut generator),
            accelerator,
            secret,
        }
    }

    pub fn new() -> Self {
        let mut rig = Self::without_keys();
        rig.accelerator.load_keys(&rig.keys).unwrap();
        rig
    }

    pub fn case(&self, rows: usize, columns: usize) -> Case {
        self.case_of(Job::new(self.degree, rows, columns))
    }

    fn case_of(&self, job: Job) -> Case {
        let mut generator = generator((job.rows + job.columns) as u8);
        let matrix = integers(job.rows * job.columns, 16, &mut generator);
        let vector = integers(job.columns, 16, &mut generator);
        let (plaintexts, encrypted) = (
            job.plaintexts(&matrix),
            self.secret.encrypt(&vector, &mut generator),
        );
        Case {
            job,
            packet: packet::of_product(&encrypted, &plaintexts),
            packed: of_ciphertext(&model::product(job, &plaintexts, &encrypted, &self.keys)),
            values: times(&matrix, &vector),
        }
    }

    pub fn start(&mut self, engine: usize, case: &Case) {
        self.accelerator
            .start(engine, case.job, &case.packet)
            .unwrap();
    }

    /// Holds a started case to the model and to `X @ v`, and returns its cycles.
    #[track_caller]
    pub fn finish(&mut self, engine: usize, case: &Case) -> u64 {
        let cycles = self.accelerator.wait(engine).unwrap();
        let result = self.accelerator.result(engine).unwrap();
        assert_same(&of_ciphertext(&result), &case.packed, case.job);
        let places = case.job.places(&self.accelerator.ring);
        assert_eq!(self.secret.decrypt(&result, &places), case.values);
        cycles
    }

    #[track_caller]
    pub fn check(&mut self, case: &Case) -> u64 {
        self.start(0, case);
        self.finish(0, case)
    }
}

#[test]
fn each_mode_equals_the_model_and_decrypts_to_the_product() {
    let mut rig = Rig::new();
    let n = rig.degree;
    let stalls = [
        (OPEN, OPEN),
        (FLICKERING, FLICKERING),
        (halting(n / 4), halting(n)),
    ];
    let vanilla = [(1, n), (2, n), (5, n / 2 + 1)];
    let compressed = [
        (n, 1),
        (n, 2),
        (n - 1, 7),
        (3, 60),
        (7, n / 2),
        (3 * n / 64 + 1, 33),
    ];
    let concatenated = [(1, n + 1), (3, 3 * n - 5), (2, 4 * n)];
    let shapes = [&vanilla[..], &compressed, &concatenated].concat();
    for (index, (rows, columns)) in shapes.into_iter().enumerate() {
        // Each mode meets each kind of stall.
        let (source, sink) = stalls[index % 3];
        rig.accelerator.simulator.stall(source, sink).unwrap();
        rig.check(&rig.case(rows, columns));
    }
    rig.check(&rig.case_of(Job {
        mode: Mode::Vanilla,
        ..Job::new(n, 2, 5)
    }));
}

#[test]
fn every_level_has_its_own_key_and_shift() {
    let mut rig = Rig::new();
    for level in (0..rig.degree.ilog2()).step_by(3) {
        rig.check(&rig.case(7 << level, rig.degree >> level));
    }
}

#[test]
fn extreme_residues_and_entries_equal_the_model() {
    let mut rig = Rig::without_keys();
    let (n, ring) = (rig.degree, rig.accelerator.ring.clone());
    let mut generator = generator(11);
    let keys = assorted(&ring, rig.keys.len(), &mut generator);
    rig.accelerator
        .simulator
        .stall(FLICKERING, FLICKERING)
        .unwrap();
    rig.accelerator.load_keys(&keys).unwrap();
    let vectors = assorted(&ring, 5, &mut generator);
    let mut plaintexts = [i32::MIN, i32::MAX, -1, 0]
        .map(|entry| vec![entry; n])
        .to_vec();
    plaintexts.extend([
        integers(n, 32, &mut generator),
        integers(n, 2, &mut generator),
    ]);
    for (job, vector) in [
        (Job::new(n, 6, n), &vectors[1..2]),
        (Job::new(n, 6 * n / 8, 8), &vectors[2..3]),
        (Job::new(n, 2, 3 * n), &vectors[..3]),
    ] {
        rig.accelerator
            .start(0, job, &packet::of_product(vector, &plaintexts))
            .unwrap();
        rig.accelerator.wait(0).unwrap();
        let found = of_ciphertext(&rig.accelerator.result(0).unwrap());
        assert_same(
            &found,
            &of_ciphertext(&model::product(job, &plaintexts, vector, &keys)),
            job,
        );
    }
}

#[test]
fn a_further_row_takes_at_most_two_ntts() {
    let mut rig = Rig::new();
    let n = rig.degree;
    let ntt = (n / 8) as u64 * u64::from(n.ilog2());
    // The longer job has a deeper tree too, so this overstates the steady state.
    let [short, long] = [32, 64].map(|rows| rig.check(&rig.case(rows, n)));
    assert!(
        (ntt..=2 * ntt).contains(&((long - short) / 32)),
        "{short} and {long} cycles"
    );
}

#[test]
#[ignore = "needs two engines"]
fn engines_work_at_once_and_fail_apart() {
    let mut rig = Rig::new();
    let cases = [rig.case(3, rig.degree), rig.case(200, 50)];
    let alone = rig.check(&cases[0]);
    rig.start(0, &cases[0]);
    rig.accelerator
        .start(1, cases[1].job, &cases[1].packet[..9])
        .unwrap();
    assert!(rig.accelerator.wait(1).is_err());
    rig.start(1, &cases[1]);
    assert!(rig.finish(0, &cases[0]).abs_diff(alone) < 16);
    rig.finish(1, &cases[1]);
}

#[test]
fn the_driver_splits_tall_matrices_and_reaches_the_widest_results() {
    let mut accelerator = Accelerator::open(&crate::simulator("top")).unwrap();
    let mut generator = generator(12);
    let rows = accelerator.engines * accelerator.ring.degree() + 3;
    let vector = [1 << (RESULT_BITS - 32), -1];
    let mut matrix = integers(2 * rows, 31, &mut generator);
    let most = (1 << (RESULT_BITS - 32)) - 1;
    matrix[..4].copy_from_slice(&[i32::MAX, -most, -i32::MAX, most]);
    let product = accelerator
        .product(&matrix, &vector, &mut generator)
        .unwrap();
    assert_eq!(product.values[0], (1 << (RESULT_BITS - 1)) - 1);
    assert_eq!(product.values, times(&matrix, &vector));

    matrix[3] += 1;
    let refusal = accelerator.product(&matrix, &vector, &mut generator).err();
    assert!(matches!(refusal, Some(Error::Input(reason)) if reason.contains("row 2 ")));
}

/// The hardware equals the model, so the model can stand in for 25 million cycles.
#[test]
#[ignore = "slow unless optimised"]
fn the_deepest_tree_stays_under_the_noise_limit() {
    let rig = Rig::without_keys();
    let case = rig.case(rig.degree, rig.degree);
    let ring = &rig.accelerator.ring;
    let packed = packet::to_ciphertext(&ring.prefix(2), &case.packed).unwrap();
    assert!(rig.secret.decrypt(&packed, &case.job.places(ring)) == case.values);
}
