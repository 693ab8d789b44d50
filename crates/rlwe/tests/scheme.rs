//! Parameters against the published limits, encodings against big integers, and noise against its formulas.

use num_bigint::BigInt;
use packfed_ring::{Automorphism, Coefficients, Generator, Poly, Ring, Seed};
use packfed_rlwe::wire::{Reader, Wire};
use packfed_rlwe::*;

const DEGREE: usize = 8192;

fn generator() -> Generator {
    Generator::new(&Seed::from([7; 32]))
}

fn parameters(precision: u32, approximate: bool, avoid: &[u64]) -> Parameters {
    let demand = Demand {
        degree: DEGREE,
        precision,
        switches_keys: true,
        approximate,
    };
    Parameters::new(
        Sizes::derive(demand, |sizes| sizes.special() * 2e10).unwrap(),
        avoid,
    )
}

fn modulus_of(ring: &Ring) -> BigInt {
    ring.moduli()
        .map(|prime| BigInt::from(prime.value()))
        .product()
}

/// The centred coefficients, by the Chinese remainder theorem.
fn integers(poly: &Poly<Coefficients>) -> Vec<BigInt> {
    let q = modulus_of(poly.ring());
    let basis = |p: BigInt| (&q / &p) * (&q / &p).modinv(&p).unwrap();
    let basis: Vec<_> = poly
        .ring()
        .moduli()
        .map(|prime| basis(prime.value().into()))
        .collect();
    let sum = |i: usize| {
        basis
            .iter()
            .enumerate()
            .map(|(j, weight)| weight * poly.row(j)[i])
            .sum::<BigInt>()
    };
    (0..poly.ring().degree())
        .map(|i| (sum(i) + &q / 2) % &q - &q / 2)
        .collect()
}

fn to_float(x: &BigInt) -> f64 {
    x.to_string().parse().unwrap()
}

fn variance(poly: &Poly<Coefficients>) -> f64 {
    integers(poly)
        .iter()
        .map(|x| to_float(x).powi(2))
        .sum::<f64>()
        / DEGREE as f64
}

/// The formulas are upper bounds, and not loose ones.
fn assert_predicts(formula: f64, measured: f64) {
    assert!(
        (0.75..1.12).contains(&(measured / formula)),
        "measured {measured:e}, formula {formula:e}"
    );
}

fn bytes(message: &impl Wire) -> Vec<u8> {
    let mut out = Vec::new();
    message.write(&mut out);
    out
}

#[test]
fn no_demand_gets_parameters_past_the_published_limits() {
    let mut granted = 0;
    for (degree, limit) in [(2048, 0), (4096, 106), (8192, 214), (16384, 430)] {
        for (precision, switches_keys, bits) in (20..90)
            .step_by(7)
            .flat_map(|p| (0..400).step_by(9).map(move |b| (p, b % 2 == 0, b)))
        {
            let demand = Demand {
                degree,
                precision,
                switches_keys,
                approximate: false,
            };
            let Some(sizes) = Sizes::derive(demand, |_| f64::from(bits).exp2()) else {
                continue;
            };
            assert!(sizes.total_bits() <= limit);
            // The flood is a quarter of the gap between results, and 40 bits wider than the noise.
            assert!(sizes.total_bits() >= precision + 2 + 40 + bits);
            granted += 1;
        }
    }
    assert!(granted > 300);
}

#[test]
fn messages_are_scaled_and_rounded_without_bias() {
    for bits in [24, 41, 50, 51, 71, 80] {
        let t = PlainModulus::new(bits).unwrap();
        assert_eq!(t.bits(), bits);
        let parameters = parameters(bits.min(71), false, &t.primes());
        let (encoder, q) = (
            ExactEncoder::new(t, &parameters),
            modulus_of(parameters.base()),
        );
        for values in [
            t.uniform(DEGREE, &mut generator()).values().to_vec(),
            vec![12345; DEGREE],
        ] {
            let plaintext = encoder.coefficients(&values, |i| i as isize);
            let encoded = integers(&encoder.message(plaintext.clone(), &mut generator()));
            let whole = &q * t.value();
            let error = |(x, &m): (&BigInt, &u128)| {
                (x * t.value() - &q * m + &whole * 2 + &whole / 2) % &whole - &whole / 2
            };
            let errors: Vec<_> = encoded
                .iter()
                .zip(&values)
                .map(|pair| to_float(&error(pair)) / t.value() as f64)
                .collect();
            assert!(errors.iter().all(|error| error.abs() <= 1.0));
            assert!(errors.iter().sum::<f64>().abs() < 2.5 * (DEGREE as f64).sqrt());

            let centred = values
                .iter()
                .map(|&m| BigInt::from(m) - if m > t.value() / 2 { t.value() } else { 0 });
            assert!(
                integers(&encoder.multiplier(plaintext).inverse())
                    .into_iter()
                    .eq(centred)
            );
        }
    }
}

#[test]
fn shares_equal_big_integer_arithmetic() {
    let t = PlainModulus::new(71).unwrap();
    let x = Residues::join(
        t,
        [t.uniform(999, &mut generator()), t.encode([-1]).unwrap()],
    )
    .unwrap();
    let rows = [
        vec![i32::MIN; 1000],
        vec![i32::MAX; 1000],
        (0..1000).map(|i| i * 77 - 40_000).collect(),
    ];
    let expected = rows.iter().map(|row| {
        let sum: BigInt = row
            .iter()
            .zip(x.values())
            .map(|(&entry, &value)| BigInt::from(value) * entry)
            .sum();
        u128::try_from((sum % t.value() + t.value()) % t.value()).unwrap()
    });
    assert!(
        x.times(rows.iter().map(Vec::as_slice))
            .values()
            .iter()
            .copied()
            .eq(expected)
    );
    assert_eq!(x.plus(&x.negated()).unwrap().values(), [0; 1000]);
    let half = (t.value() / 2) as i128;
    assert!(t.encode([half, -half]).unwrap().centred().eq([half, -half]));
    assert!(matches!(t.encode([half + 1]), Err(Error::PastBound { .. })));
    assert_eq!(
        Reader::whole(&bytes(&x), |reader| t.read(reader, 1000)),
        Ok(x)
    );
    assert!(matches!(
        Reader::whole(&vec![0xff; t.bytes(8)], |reader| t.read(reader, 8)),
        Err(Error::Malformed(_))
    ));
}

#[test]
fn each_operation_adds_the_noise_of_its_formula() {
    let (parameters, power) = (parameters(71, false, &[]), 4097);
    let (secret, public) = SecretKey::generate(&parameters, &[power]);
    let (sizes, automorphism) = (parameters.sizes(), Automorphism::new(DEGREE, power));
    let fresh = secret
        .encrypt(Poly::zero(parameters.base()), &mut generator())
        .expand();
    assert_predicts(noise::FRESH, variance(&instruments::phase(&secret, &fresh)));

    // What an automorphism adds, to a ciphertext of the base ring and then to one of the full ring.
    let mut ciphertext = fresh;
    for formula in [sizes.hoisted_switch_noise(), sizes.switch_noise()] {
        let before = instruments::phase(&secret, &ciphertext.clone().raised(parameters.full()));
        let input = std::mem::replace(&mut ciphertext, Ciphertext::zero(parameters.full()));
        public.add_image(&mut ciphertext, input, power);
        let mut added = instruments::phase(&secret, &ciphertext);
        added -= &before.forward().mapped(&automorphism).inverse();
        assert_predicts(formula, variance(&added));
    }
}

#[test]
fn forwarding_adds_a_fresh_encryption_of_zero() {
    let parameters = parameters(40, false, &[]);
    let (secret, public) = SecretKey::generate(&parameters, &[]);
    let forward =
        || bytes(&public.forward(Ciphertext::zero(parameters.base()), &mut Generator::fresh()));
    let (first, second) = (forward(), forward());
    assert!(first.iter().zip(&second).filter(|(x, y)| x == y).count() < first.len() / 200);
    let received = Reader::whole(&first, |reader| Forwarded::read(reader, &parameters)).unwrap();
    assert_predicts(
        noise::encryption_of_zero(DEGREE),
        variance(&instruments::phase(&secret, &received)),
    );
}

#[test]
fn a_release_is_flooded_and_holds_the_wanted_coefficients_alone() {
    let t = PlainModulus::new(71).unwrap();
    let parameters = parameters(71, false, &t.primes());
    let (secret, public) = SecretKey::generate(&parameters, &[]);
    let release = |wanted: &[usize]| {
        public.release(
            Ciphertext::zero(parameters.base()),
            wanted,
            None,
            &mut Generator::fresh(),
        )
    };
    let all: Vec<_> = (0..DEGREE).collect();
    let released = release(&all);
    assert_eq!(
        secret.decrypt_exact(&released, &all, t).values(),
        [0; DEGREE]
    );

    // In units of the flood: uniform within 1, and with the rounding still inside the gap of 2.
    let phases = instruments::released_phases(&secret, &released, &all);
    let seen: Vec<_> = phases
        .iter()
        .map(|&phase| phase as i128 as f64 / 2f64.powi(128 - 73))
        .collect();
    assert!((0.33..0.39).contains(&(seen.iter().map(|x| x * x).sum::<f64>() / DEGREE as f64)));
    assert!(seen.iter().all(|x| x.abs() < 1.6));

    // Even the empty sum leaves looking uniform, and with 74 bits for each result and no others.
    let (few, again) = (bytes(&release(&all[..8])), bytes(&release(&all[..8])));
    assert!(few.iter().zip(&again).filter(|(x, y)| x == y).count() < few.len() / 200);
    assert_eq!(few.len(), parameters.sizes().released_bytes(8));
    assert_eq!(bytes(&released).len() - few.len(), (DEGREE - 8) * 74 / 8);
}

#[test]
fn an_approximate_decryption_is_flooded_again() {
    let parameters = parameters(25, true, &[]);
    let (secret, public) = SecretKey::generate(&parameters, &[]);
    let all: Vec<_> = (0..DEGREE).collect();
    let released = public.release(
        Ciphertext::zero(parameters.base()),
        &all,
        None,
        &mut generator(),
    );
    let [first, second] = [(); 2].map(|()| secret.decrypt_approximate(&released, &all));
    let spread = first
        .iter()
        .zip(&second)
        .map(|(x, y)| ((x - y) * 2f64.powi(27)).powi(2))
        .sum::<f64>()
        / DEGREE as f64;
    assert!((0.6..0.73).contains(&spread));
    // Rounding `a` adds noise that depends on the key, so `a` keeps 40 more bits.
    let size = |approximate| {
        self::parameters(25, approximate, &[])
            .sizes()
            .released_bytes(0)
    };
    assert!(size(true) >= size(false) + 40 * DEGREE / 8);
}

/// `cos(pi k / N)` for each `k < 2N`, with 200 fractional bits.
fn wide_cosines() -> Vec<BigInt> {
    let one = BigInt::from(1) << 200u32;
    // Halving a right angle, then Chebyshev's recurrence.
    let step =
        (1..DEGREE.ilog2()).fold(BigInt::ZERO, |cosine, _| ((&one + cosine) << 199u32).sqrt());
    let mut cosines = vec![one, step.clone()];
    for k in 2..2 * DEGREE {
        cosines.push(((&step * &cosines[k - 1]) >> 199u32) - &cosines[k - 2]);
    }
    cosines
}

#[test]
fn slots_are_encoded_to_within_the_rounding_at_the_widest_scale() {
    let (encoder, cosines, parameters) = (
        SlotEncoder::new(DEGREE),
        wide_cosines(),
        parameters(40, true, &[]),
    );
    let slot = |j: usize| (j as i32).wrapping_mul(0x3779_b97f) >> 1;
    let scale = SlotEncoder::MAX_SCALE / f64::from(1 << 30);
    let encoded = integers(&encoder.encode(parameters.base(), slot, scale, &mut generator()));
    let errors = (0..DEGREE).step_by(32).chain([1, DEGREE - 1]).map(|i| {
        let terms = (0..DEGREE / 2)
            .map(|j| &cosines[i * SlotEncoder::rotation(DEGREE, j) % (2 * DEGREE)] * slot(j));
        to_float(&((&encoded[i] << 200u32) - terms.sum::<BigInt>() * (scale as u64) / (DEGREE / 2)))
            / 2f64.powi(200)
    });
    let errors: Vec<_> = errors.collect();
    assert!(
        errors
            .iter()
            .all(|error| error.abs() <= 1.0 + SlotEncoder::BIAS * SlotEncoder::MAX_SCALE)
    );
    assert!(errors.iter().sum::<f64>().abs() < 2.5 * (errors.len() as f64).sqrt());

    for period in [1, 2, 64, DEGREE / 2] {
        let traced = encoder
            .trace(period)
            .into_iter()
            .map(|i| to_float(&encoded[i]) / scale)
            .collect();
        for (class, mean) in encoder.decode_means(traced).into_iter().enumerate() {
            let total: f64 = (class..DEGREE / 2)
                .step_by(period)
                .map(|j| f64::from(slot(j)))
                .sum();
            assert!((mean - total / (DEGREE / 2 / period) as f64).abs() < 1e-3);
        }
    }
}
