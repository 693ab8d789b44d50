//! Every kernel against big integers and schoolbook arithmetic.

use num_bigint::{BigInt, BigUint};
use packfed_ring::*;

fn generator(seed: u8) -> Generator {
    Generator::new(&Seed::from([seed; 32]))
}

fn prime(bits: u32) -> u64 {
    ntt_primes(bits).next().unwrap()
}

/// Each kernel, with primes of each packed width, and one far from a power of two.
fn moduli() -> impl Iterator<Item = Modulus> {
    let primes = [prime(50), prime(48), prime(24), (1 << 34) + (1 << 27) + 1];
    let kernels = Kernel::available().into_iter();
    kernels.flat_map(move |kernel| primes.map(|q| Modulus::with_kernel(q, kernel)))
}

/// Random residues, and those most likely to overflow a lazy reduction.
fn patterns(modulus: Modulus, len: usize) -> Vec<Vec<u64>> {
    let q = modulus.value();
    let mut random = vec![0; len];
    generator(1).uniform(modulus, &mut random);
    let extremes = random
        .iter()
        .map(|x| [0, q - 1, q / 2, q / 2 + 1][*x as usize % 4])
        .collect();
    vec![
        random,
        extremes,
        vec![q - 1; len],
        vec![q / 2; len],
        vec![0; len],
    ]
}

fn residue(x: BigInt, q: u64) -> u64 {
    u64::try_from((x % q + q) % q).unwrap()
}

#[test]
fn primes_are_prime_by_trial_division() {
    let by_division = |n: u64| {
        (2..)
            .take_while(|d| d * d <= n)
            .all(|d| !n.is_multiple_of(d))
    };
    let candidates = (1u64 << 23..1 << 24).rev().filter(|n| n % 32768 == 1);
    assert!(ntt_primes(24).eq(candidates.filter(|&n| by_division(n))));
    assert!(by_division(prime(50)) && prime(50) % 32768 == 1);
}

#[test]
fn the_transform_evaluates_the_polynomial() {
    for modulus in moduli() {
        for degree in [512, 1024, 2048, 4096, 8192, 16384] {
            let (ntt, q) = (Ntt::new(modulus, degree), modulus.value());
            let root = BigUint::from(modulus.root_of_unity(2 * degree as u64));
            assert_eq!(root.modpow(&degree.into(), &q.into()), (q - 1).into());
            let portable = Ntt::new(Modulus::with_kernel(q, Kernel::available()[0]), degree);
            for coefficients in patterns(modulus, degree) {
                let (mut values, mut expected) = (coefficients.clone(), coefficients.clone());
                ntt.forward(&mut values);
                portable.forward(&mut expected);
                assert_eq!(values, expected, "{modulus:?}");
                for index in [0, 1, 9, 77, degree / 2 + 3, degree - 1] {
                    let point = root.modpow(&Ntt::exponent(degree, index).into(), &q.into());
                    let value = coefficients
                        .iter()
                        .rfold(BigUint::ZERO, |sum, c| (sum * &point + c) % q);
                    assert_eq!(value, values[index].into(), "{modulus:?}");
                }
                ntt.inverse(&mut values);
                assert_eq!(values, coefficients, "{modulus:?}");
                // The extreme patterns as the inverse's input too.
                ntt.inverse(&mut values);
                portable.forward(&mut values);
                assert_eq!(values, coefficients, "{modulus:?}");
            }
        }
    }
}

#[test]
fn sums_of_products_equal_big_integers() {
    for modulus in moduli() {
        let all = patterns(modulus, 64);
        for (x, y) in all.iter().flat_map(|x| all.iter().map(move |y| (x, y))) {
            for count in [1, 8, 9, 33] {
                let sum = |i: usize, y: &[u64]| {
                    residue(BigInt::from(x[i]) * y[i] * count + y[i], modulus.value())
                };
                let expected = |y| (0..64).map(|i| sum(i, y)).collect::<Vec<_>>();
                let mut out = y.clone();
                modulus.add_products(&mut out, &vec![[&x[..], &y[..]]; count]);
                assert_eq!(out, expected(y), "{modulus:?}");

                let mut panel = Panel::new(modulus, 64, 2, count);
                (0..count).for_each(|column| panel.set(1, column, x));
                let [mut p, mut q, mut r, mut s] = [y.clone(), x.clone(), y.clone(), x.clone()];
                panel.add_product(
                    &mut [[&mut p, &mut q], [&mut r, &mut s]],
                    &[Inputs::Stored(&vec![[&y[..], &x[..]]; count])],
                );
                assert_eq!(
                    [p, q, r, s],
                    [y.clone(), x.clone(), expected(y), expected(x)]
                );
            }
        }
    }
}

#[test]
fn mapped_products_equal_products_of_images() {
    for (modulus, power) in
        moduli().flat_map(|modulus| [3, 5, 513, 1023].map(|power| (modulus, power)))
    {
        let (q, all) = (modulus.value(), patterns(modulus, 512));
        let source = |i| {
            (0..512)
                .find(|&j| Ntt::exponent(512, j) == Ntt::exponent(512, i) * power % 1024)
                .unwrap()
        };
        for (x, y) in all.iter().zip(all.iter().skip(1)) {
            let (mut left, mut right) = (x.clone(), y.clone());
            let (mut panel, mut back) = (Panel::new(modulus, 512, MOST_TERMS, 2), vec![0; 512]);
            for row in 0..MOST_TERMS {
                panel.set(row, 0, y);
                panel.set(row, 1, x);
            }
            panel.get(1, 0, &mut back);
            assert_eq!(&back, y);
            let map = Automorphism::new(512, power);
            let digits = Digits {
                b: y,
                a: x,
                factor: q - 1,
                digits: vec![x; MOST_TERMS],
            };
            let keys = [SwitchKey::Galois(&map, &panel), SwitchKey::Identity];
            digits.add_image(modulus, keys[0], [&mut left, &mut right]);
            // The same image and the identity's, made on the way into a product with 1 and 2.
            let (mut factors, mut fused) = (Panel::new(modulus, 512, 1, 2), [x.clone(), y.clone()]);
            (0..2).for_each(|column| factors.set(0, column, &[1 + column as u64; 512]));
            factors.add_product(
                &mut [fused.each_mut().map(|row| &mut row[..])],
                &[Inputs::Switched(&digits, &keys)],
            );
            for i in 0..512 {
                assert_eq!(fused[0][i], residue(BigInt::from(left[i]) - 2 * y[i], q));
                assert_eq!(fused[1][i], residue(BigInt::from(right[i]) - 2 * x[i], q));
                let images = BigInt::from(x[source(i)]) * MOST_TERMS;
                assert_eq!(left[i], residue(&images * y[i] + x[i] - y[source(i)], q));
                assert_eq!(right[i], residue(images * x[i] + y[i], q));
            }
        }
    }
}

#[test]
fn combinations_take_integers_wider_than_the_prime() {
    for modulus in moduli() {
        let q = modulus.value();
        for x in patterns(Modulus::new(prime(50)), 64) {
            let mut out = x.clone();
            modulus.combine(&mut out, q - 1, q - 1, &[(&x[..], q - 2); 7]);
            let expected = x.iter().map(|&x| residue(BigInt::from(x) * -15 - 1, q));
            assert!(out.into_iter().eq(expected), "{modulus:?}");
        }
        let signed = [
            i64::MIN,
            i64::MAX,
            -1,
            0,
            1,
            q as i64,
            -(q as i64),
            0x1234_5678_9abc_def1,
        ];
        let mut out = [0; 8];
        modulus.lift(&mut out, &signed);
        assert_eq!(out, signed.map(|x| residue(x.into(), q)));
    }
}

/// A ring of three primes, its modulus, and integers spread over it with the extremes among them.
fn integers() -> (Ring, BigInt, Vec<BigInt>) {
    let primes = [prime(36), prime(50), prime(49)];
    let q: BigInt = primes.iter().map(|&p| BigInt::from(p)).product();
    let mut values: Vec<_> = (0..512u32)
        .map(|i| BigInt::from(3).modpow(&(1000 + i).into(), &q))
        .collect();
    values[..4].clone_from_slice(&[
        0.into(),
        &q - 1,
        (primes[2] / 2).into(),
        (primes[2] / 2 + 1).into(),
    ]);
    (Ring::new(512, &primes), q, values)
}

fn poly(ring: &Ring, values: &[BigInt]) -> Poly<Coefficients> {
    Poly::from_rows(ring, |_, modulus, row| {
        row.iter_mut()
            .zip(values)
            .for_each(|(out, x)| *out = residue(x.clone(), modulus.value()));
    })
}

fn assert_holds(found: &Poly<Coefficients>, values: &[BigInt]) {
    let expected = poly(found.ring(), values);
    (0..found.ring().moduli().len()).for_each(|i| assert_eq!(found.row(i), expected.row(i)));
}

#[test]
fn products_and_automorphisms_equal_the_schoolbook() {
    let (ring, _, x) = integers();
    let y: Vec<_> = x.iter().rev().cloned().collect();
    let (mut product, mut image) = (vec![BigInt::ZERO; 512], vec![BigInt::ZERO; 512]);
    let sign = |power: usize| 1 - 2 * (power / 512 % 2) as i32;
    for i in 0..512 {
        image[i * 77 % 512] = &x[i] * sign(i * 77);
        (0..512).for_each(|j| product[(i + j) % 512] += &x[i] * &y[j] * sign(i + j));
    }
    let (x, y) = (poly(&ring, &x).forward(), poly(&ring, &y).forward());
    let mut found = Poly::zero(&ring);
    found.add_products(&[[&x, &y]]);
    assert_holds(&found.inverse(), &product);
    assert_holds(&x.mapped(&Automorphism::new(512, 77)).inverse(), &image);
}

#[test]
fn changes_of_modulus_equal_big_integers() {
    let (ring, q, values) = integers();
    let (x, last) = (poly(&ring, &values), prime(49));
    let rounded: Vec<_> = values.iter().map(|x| (x + last / 2) / last).collect();
    let quotient = x.clone().divide_by_last_prime();
    assert_holds(&quotient, &rounded);
    assert_holds(
        &quotient.times_last_prime(&ring),
        &rounded.iter().map(|x| x * last).collect::<Vec<_>>(),
    );
    let centred: Vec<_> = values
        .iter()
        .map(|x| (x + last / 2) % last - last / 2)
        .collect();
    let digit =
        Poly::<Evaluations>::from_rows(&ring, |i, _, row| x.digit(2, &ring.transforms()[i], row));
    assert_holds(&digit.inverse(), &centred);
    for (fraction, value) in x.fractions(0..512).into_iter().zip(values) {
        let exact = u128::try_from((value << 128) / &q).unwrap();
        assert!(exact.wrapping_sub(fraction) <= 6);
    }
}

#[test]
fn packing_round_trips_and_refuses_what_it_did_not_write() {
    for (width, count) in (1..=56).flat_map(|width| [0, 1, 7, 64].map(|count| (width, count))) {
        let (mut values, mut back, mut bytes) = (vec![0; count], vec![0; count], vec![]);
        generator(2).words(&mut values);
        values.iter_mut().for_each(|x| *x >>= 64 - width);
        bits::pack(&mut bytes, &values, width);
        assert_eq!(
            BigUint::from_bytes_le(&bytes),
            values
                .iter()
                .rfold(BigUint::ZERO, |sum, x| (sum << width) + x)
        );
        assert_eq!(
            bits::unpack(&mut back, &bytes, width),
            values.iter().copied().max().unwrap_or(0)
        );
        assert_eq!(back, values);
    }
    let (ring, _, values) = integers();
    let mut bytes = vec![];
    poly(&ring, &values).pack(&mut bytes);
    assert_holds(&Poly::unpack(&ring, &bytes).unwrap(), &values);
    for bad in [
        bytes[1..].to_vec(),
        [&bytes[..], &[0]].concat(),
        vec![0xff; bytes.len()],
    ] {
        assert!(Poly::<Coefficients>::unpack(&ring, &bad).is_none());
    }
}

#[test]
fn the_generator_is_aes_256() {
    // The zero block under the zero key: the hash key of test case 13 in the GCM specification.
    let mut words = [0; 2];
    generator(0).words(&mut words);
    assert_eq!(
        words.map(u64::swap_bytes),
        [0xdc95_c078_a240_8989, 0xad48_a214_9284_2087]
    );
    assert_ne!(Seed::fresh().as_bytes(), Seed::fresh().as_bytes());
}

#[test]
fn samples_have_their_distributions() {
    const COUNT: usize = 1 << 18;
    let mean = |values: &[i64], power: u32| {
        values.iter().map(|x| x.pow(power) as f64).sum::<f64>() / COUNT as f64
    };
    let errors = generator(3).errors(COUNT);
    assert!(
        mean(&errors, 1).abs() < 0.03 && (mean(&errors, 2) / ERROR_VARIANCE - 1.0).abs() < 0.01
    );
    let ternary = generator(4).ternary(COUNT);
    assert!(ternary.iter().all(|x| x.abs() <= 1));
    assert!(mean(&ternary, 1).abs() < 0.01 && (mean(&ternary, 2) - 2.0 / 3.0).abs() < 0.01);
    // Half of the draws for this prime are rejected.
    let (q, mut uniform) = ((1 << 34) + (1 << 27) + 1, vec![0; COUNT]);
    generator(5).uniform(Modulus::new(q), &mut uniform);
    let mut eighths = [0.0; 8];
    uniform
        .iter()
        .for_each(|x| eighths[(x * 8 / q) as usize] += 8.0 / COUNT as f64);
    assert!(eighths.iter().all(|share| (share - 1.0).abs() < 0.03));
}
