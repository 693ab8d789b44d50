//! Every kernel against num-bigint, which shares no code with them.

use crate::group::Group;
use crate::kernel::{Kernel, portable::IFMA_MODEL};
use crate::natural::Natural;
use crate::*;
use num_bigint::{BigInt, BigUint};
use packfed_ring::{Generator, Seed};
use std::sync::LazyLock;

fn generator(seed: u8) -> Generator {
    Generator::new(&Seed::from([seed; 32]))
}

fn real_kernels() -> impl Iterator<Item = &'static Kernel> {
    packfed_ring::Kernel::available()
        .into_iter()
        .map(Kernel::of)
}

fn big(x: &Natural) -> BigUint {
    BigUint::from_bytes_le(&x.inner().to_le_bytes())
}

static KEY: LazyLock<SecretKey> =
    LazyLock::new(|| SecretKey::generate(2048, &mut generator(1)).unwrap());

/// The same key on each kernel.
fn keys() -> impl Iterator<Item = SecretKey> {
    real_kernels().map(|kernel| {
        let [p, q] = KEY.primes().map(|bytes| Natural::from_bytes(&bytes));
        SecretKey::on(kernel, p, q).unwrap()
    })
}

fn integers(values: &[i64], bits: usize) -> Integers {
    Integers::new(values.iter().map(|&x| x as u64).collect(), 1, bits).unwrap()
}

/// Both extremes, zero, and then random values.
fn samples(count: usize, bits: usize, seed: u8) -> Vec<i64> {
    let mut words = vec![0; count];
    generator(seed).words(&mut words);
    let random = words.into_iter().map(|word| word as i64 >> (63 - bits));
    [-1 << bits, !(-1 << bits), 0]
        .into_iter()
        .chain(random)
        .take(count)
        .collect()
}

const ONE: Slots = Slots {
    count: 1,
    width: 64,
};

fn encrypted(key: &SecretKey, slots: Slots, values: &[i64], bits: usize) -> Ciphertexts {
    let sent = key.encrypt(slots, &integers(values, bits), &mut generator(2));
    key.public().load(&sent.unwrap().into_bytes()).unwrap()
}

fn opened(key: &SecretKey, slots: Slots, ciphertexts: &Ciphertexts) -> Vec<i64> {
    let values = key.decrypt(slots, ciphertexts).unwrap();
    values.words().0.iter().map(|&word| word as i64).collect()
}

/// Paillier's own decryption of the wire form, centred on zero.
fn textbook(key: &SecretKey, sent: Sendable) -> Vec<BigInt> {
    let [p, q] = key.primes().map(|bytes| BigUint::from_bytes_le(&bytes));
    let (n, phi) = (&p * &q, (p - 1u8) * (q - 1u8));
    let open = |bytes| {
        let power = BigUint::from_bytes_le(bytes).modpow(&phi, &(&n * &n));
        let m = (power - 1u8) / &n * phi.modinv(&n).unwrap() % &n;
        BigInt::from(m.clone())
            - if m > &n / 2u8 {
                n.clone().into()
            } else {
                BigInt::ZERO
            }
    };
    sent.into_bytes()
        .chunks(key.public().bits() / 4)
        .map(open)
        .collect()
}

#[test]
fn products_equal_big_integers_at_every_width() {
    for kernel in real_kernels().chain([&IFMA_MODEL]) {
        for bits in [1024, 1536, 2048, 3072] {
            let mut generator = generator(3);
            let ones = |bits| Natural::build(bits, |words| words.fill(!0));
            let random = Natural::build(bits, |words| {
                generator.words(words);
                words[0] |= 1;
            });
            let least = Natural::power_of_two(bits - 1)
                .add(&Natural::one())
                .resized(bits);
            for root in [ones(bits), least, random] {
                let group = Group::new(kernel, root);
                let square = big(&group.square);
                let mut values = vec![
                    ones(4 * bits),
                    group.square.sub(&Natural::one()),
                    Natural::one(),
                ];
                values.extend((0..6).map(|_| Natural::random(2 * bits, &mut generator)));
                for values in values.chunks(kernel.lanes) {
                    let base = group.import(values);
                    let mut product = group.product(base.clone());
                    product.square(1).times(&base).square(3).times(&base);
                    for (found, x) in group
                        .export(&product.value, values.len())
                        .iter()
                        .zip(values)
                    {
                        assert_eq!(big(found), big(x).modpow(&25u8.into(), &square));
                    }
                }
            }
        }
    }
}

#[test]
fn no_column_overflows_when_every_limb_is_full() {
    // Test builds check the scalar sums; this holds the vector kernels to the same bound.
    for kernel in real_kernels().filter(|kernel| kernel.lanes > 1) {
        for bits in [1024, 1536, 2048, 3072] {
            let group = Group::new(kernel, Natural::build(bits, |words| words.fill(!0)));
            let (radix, limbs) = kernel.shape(bits);
            let mut full = group.bundle();
            for (i, limb) in full.chunks_mut(kernel.lanes).enumerate() {
                limb.fill((1 << (bits + 3).saturating_sub(i % limbs * radix).min(radix)) - 1);
            }
            let x = big(&group.export(&full, 1)[0]);
            let product = big(&group.export(&group.mul(&full, &full), 1)[0]);
            assert_eq!(product, &x * &x % big(&group.square));
        }
    }
}

#[test]
fn both_encryptions_are_textbook_paillier() {
    let (slots, values) = (
        Slots {
            count: 3,
            width: 21,
        },
        samples(9, 20, 4),
    );
    let packed =
        |v: &[i64]| BigInt::from(v[0]) + (BigInt::from(v[1]) << 21) + (BigInt::from(v[2]) << 42);
    let expected: Vec<BigInt> = values.chunks(3).map(packed).collect();
    for key in keys().chain([SecretKey::generate(3072, &mut generator(5)).unwrap()]) {
        let values = integers(&values, 20);
        let by_holder = key.encrypt(slots, &values, &mut generator(6)).unwrap();
        let by_others = key
            .public()
            .encrypt(slots, &values, &mut generator(6))
            .unwrap();
        assert_eq!(textbook(&key, by_holder), expected);
        let loaded = key.public().load(&by_others.0).unwrap();
        assert_eq!(textbook(&key, by_others), expected);
        assert_eq!(key.decrypt(slots, &loaded).unwrap().words(), values.words());
    }
}

#[test]
fn every_kernel_gives_the_same_bytes() {
    let request = KEY.encrypt(ONE, &integers(&samples(9, 20, 7), 20), &mut generator(8));
    let request = request.unwrap().into_bytes();
    let replies: Vec<_> = keys()
        .map(|key| {
            let loaded = key.public().load(&request).unwrap();
            let scaled = loaded.multiply(&integers(&samples(9, 9, 9), 9)).unwrap();
            let product = scaled.apply(&integers(&samples(18, 9, 10), 9), 2).unwrap();
            product
                .for_key_holder(ONE, &[true, false], &mut generator(11))
                .unwrap()
                .into_bytes()
        })
        .collect();
    assert!(replies.iter().all(|reply| reply == &replies[0]));
}

#[test]
fn matrices_and_factors_are_exact_at_their_extremes() {
    for key in keys() {
        let values = samples(67, 20, 12);
        let all = encrypted(&key, ONE, &values, 20);
        for (rows, columns, bits) in [(1, 1, 0), (9, 67, 17), (3, 9, 30), (70, 2, 11), (2, 0, 5)] {
            let vector = all
                .sums((0..columns).map(|j| (j, j)).collect(), columns)
                .unwrap();
            let matrix = samples(rows * columns, bits, 13);
            let row = |i: usize| {
                (0..columns)
                    .map(|j| matrix[i * columns + j] * values[j])
                    .sum()
            };
            let product = vector.apply(&integers(&matrix, bits), rows).unwrap();
            assert_eq!(
                opened(&key, ONE, &product),
                (0..rows).map(row).collect::<Vec<i64>>()
            );

            let factors = samples(columns, bits, 14);
            let scaled = vector
                .multiply(&integers(&factors, bits))
                .unwrap()
                .negate()
                .shift(3);
            let expected: Vec<_> = factors
                .iter()
                .zip(&values)
                .map(|(a, b)| -8 * a * b)
                .collect();
            assert_eq!(opened(&key, ONE, &scaled), expected);
        }
    }
}

#[test]
fn sums_of_any_length_and_shifted_sums_are_exact() {
    let values = samples(11, 15, 15);
    let lengths = [0, 1, 2, 32, 33, 0, 1100, 5, 7];
    let pairs = (0..9).flat_map(|target| (0..lengths[target]).map(move |i| (i % 11, target)));
    let expected = lengths.map(|length| (0..length).map(|i| values[i % 11]).sum::<i64>());
    for key in keys() {
        let vector = encrypted(&key, ONE, &values, 15);
        assert_eq!(
            opened(&key, ONE, &vector.sums(pairs.clone().collect(), 9).unwrap()),
            expected
        );
        let joined = vector.shift_add(&[Some(0), None, Some(1)], 3, 17).unwrap();
        let slots = Slots {
            count: 3,
            width: 17,
        };
        let raised = joined.add_clear(slots, &integers(&[-1, -2, 3], 2)).unwrap();
        assert_eq!(
            opened(&key, slots, &raised),
            [values[1] - 1, -2, values[0] + 3]
        );
    }
}

#[test]
fn masks_fill_every_other_slot_and_leave_results_alone() {
    let slots = Slots {
        count: 31,
        width: 64,
    };
    let values = samples(62, 22, 16);
    let is_result: Vec<_> = (0..62).map(|i| i % 5 == 0).collect();
    let reply =
        encrypted(&KEY, slots, &values, 22).for_key_holder(slots, &is_result, &mut generator(17));
    let seen = opened(
        &KEY,
        slots,
        &KEY.public().load(&reply.unwrap().into_bytes()).unwrap(),
    );
    let masks: Vec<_> = seen
        .iter()
        .zip(&values)
        .map(|(seen, value)| seen - value)
        .collect();
    assert!(
        masks
            .iter()
            .zip(is_result)
            .all(|(&mask, is_result)| (mask == 0) == is_result)
    );
    assert!(masks.iter().any(|&mask| mask > 1 << 61) && masks.iter().any(|&mask| mask < -1 << 61));
}

#[test]
fn the_door_refuses_what_is_no_ciphertext() {
    let padded = |bytes: &[u8]| [bytes, &vec![0; 512 - bytes.len()]].concat();
    for bad in [
        vec![1; 511],
        vec![0; 512],
        vec![255; 512],
        padded(&KEY.primes()[1]),
    ] {
        let bytes = [padded(&[1]), bad].concat();
        assert!(matches!(
            KEY.public().load(&bytes),
            Err(Error::Malformed(_))
        ));
    }
    for bad in [vec![], vec![255; 128], vec![254; 256], vec![127; 256]] {
        assert!(matches!(
            PublicKey::from_bytes(&bad),
            Err(Error::Malformed(_))
        ));
    }
}

#[test]
fn keys_and_values_out_of_range_are_refused() {
    assert_eq!(
        SecretKey::generate(1024, &mut generator(0)).err(),
        Some(Error::KeySize(1024))
    );
    let [p, q] = KEY.primes();
    assert!(SecretKey::from_primes(&p, &q).is_ok());
    assert!(SecretKey::from_primes(&p, &p).is_err());
    assert!(SecretKey::from_primes(&p, &[255; 128]).is_err());
    assert_eq!(Integers::new(vec![8], 1, 3).err(), Some(Error::TooWide(4)));
    assert_eq!(
        Integers::new(vec![0, !0], 2, 63).err(),
        Some(Error::TooWide(64))
    );
    let encrypt = |count, width| {
        KEY.encrypt(
            Slots { count, width },
            &integers(&[1; 32], 9),
            &mut generator(0),
        )
    };
    assert!(encrypt(32, 9).is_err() && encrypt(32, 64).is_err() && encrypt(5, 10).is_err());
    let narrow = Slots { count: 1, width: 8 };
    assert!(
        KEY.decrypt(narrow, &encrypted(&KEY, ONE, &[128], 9))
            .is_err()
    );
}
