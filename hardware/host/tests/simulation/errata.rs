//! Where the paper cannot be followed as printed. These run on the model, which the hardware equals.

use crate::inputs::{generator, integers, times};
use crate::model::{self, Base};
use packfed_hardware::layout::Job;
use packfed_hardware::scheme::{Ciphertext, PRIMES, SecretKey, full_ring};
use packfed_rlwe::DEGREES;

const N: usize = 4096;

/// Four rows of `N`, and a vector.
struct Example {
    job: Job,
    secret: SecretKey,
    keys: Vec<Ciphertext>,
    matrix: Vec<i32>,
    vector: Vec<i32>,
    encrypted: Vec<Ciphertext>,
}

impl Example {
    fn new() -> Self {
        let mut generator = generator(20);
        let secret = SecretKey::new(&full_ring(N), &mut generator);
        let vector = integers(N, 12, &mut generator);
        Self {
            job: Job::new(N, 4, N),
            keys: secret.switching_keys(&mut generator),
            matrix: integers(4 * N, 12, &mut generator),
            encrypted: secret.encrypt(&vector, &mut generator),
            secret,
            vector,
        }
    }

    fn leaves(&self, halvings: u32) -> Vec<Base> {
        model::inner_products(
            &self.job.plaintexts(&self.matrix),
            &self.encrypted,
            halvings,
        )
    }

    fn open(&self, packed: &Base) -> Vec<i64> {
        self.secret
            .decrypt(packed, &self.job.places(self.secret.ring()))
    }
}

#[test]
fn the_shift_must_halve_at_each_level() {
    let example = Example::new();
    let (leaves, keys) = (example.leaves(2), &example.keys);
    let packed_with = |shift| {
        let [left, right] = [&leaves[..2], &leaves[2..]].map(|pair| model::pack(pair, keys, 0, 1));
        example.open(&model::pack_two(left, right, keys, 1, shift))
    };
    let product = times(&example.matrix, &example.vector);
    assert_eq!(packed_with(N / 4), product);
    assert_ne!(packed_with(N / 2), product);
}

#[test]
fn each_level_doubles_the_results() {
    let example = Example::new();
    let undivided = example.open(&model::pack(&example.leaves(0), &example.keys, 0, 2));
    let product = times(&example.matrix, &example.vector);
    assert_eq!(undivided, product.iter().map(|x| 4 * x).collect::<Vec<_>>());
}

#[test]
fn the_places_between_results_must_be_dropped() {
    let example = Example::new();
    let between: Vec<_> = (1..N / 4).collect();
    // Sums of a few thousand products of 12-bit numbers, where all else is spread over 46 bits.
    let small = |packed: &Base| {
        let values = example.secret.decrypt(packed, &between);
        values
            .iter()
            .filter(|value| (1..1 << 32).contains(&value.abs()))
            .count()
    };
    assert!(small(&model::pack(&example.leaves(0), &example.keys, 0, 2)) > 1000);
    let plaintexts = example.job.plaintexts(&example.matrix);
    let packed = model::product(example.job, &plaintexts, &example.encrypted, &example.keys);
    assert!(small(&packed) < 10);
    assert!(between.iter().all(|&place| packed[0].row(0)[place] == 0));
}

#[test]
fn the_primes_are_just_too_wide_for_training() {
    for prime in PRIMES {
        assert!((2..=prime.isqrt()).all(|divisor| prime % divisor != 0));
        assert_eq!((prime % (2 * N as u64), prime.count_ones()), (1, 3));
    }
    let bits: f64 = PRIMES.iter().map(|&prime| (prime as f64).log2()).sum();
    let (_, limit) = DEGREES
        .into_iter()
        .find(|&(degree, _)| degree == N)
        .unwrap();
    assert!(f64::from(limit) < bits && bits < 106.02);
}
