//! Against big integers, and answers known in closed form.

use num_bigint::BigInt;
use packfed_exact::{Decimals, Fractions, System, primes, reconstruct, residue, ten_to};
use packfed_ring::Modulus;

fn parse(text: &str) -> Decimals {
    Decimals::parse(text, None).unwrap()
}

fn big(text: &str) -> BigInt {
    text.parse().unwrap()
}

#[test]
fn dot_products_keep_every_digit() {
    let x = parse("-123456789012345678901234567890.5 1e-20 0 12.5e3");
    let y = parse("99999999999999.99999999999999 -7 5 .25");
    let xs = [
        big("-1234567890123456789012345678905") * ten_to(19),
        big("1"),
        big("0"),
        12500 * ten_to(20),
    ];
    let ys = [
        ten_to(28) - 1,
        -7 * ten_to(14),
        5 * ten_to(14),
        25 * ten_to(12),
    ];
    let sum = |f: fn(&BigInt, &BigInt) -> BigInt| xs.iter().zip(&ys).map(|(x, y)| f(x, y)).sum();
    assert_eq!([x.decimals(), y.decimals()], [20, 14]);
    assert_eq!(x.dot(&y, 34), sum(|x, y| x * y));
    assert_eq!(x.times(&y).dot(&y, 48), sum(|x, y| x * y * y));
    assert_eq!(
        x.minus(y.clone()).dot(&y, 34),
        sum(|x, y| (x - y * ten_to(6)) * y)
    );
}

#[test]
fn rounding_is_to_the_nearest_and_then_to_even() {
    for (text, hundredths) in [
        ("0.125", 12),
        ("0.135", 14),
        ("0.12500001", 13),
        ("-9.995", -1000),
        ("0.005", 0),
        ("0.0051", 1),
        ("9e-4", 0),
        ("1e-300", 0),
        ("70", 7000),
    ] {
        let rounded = Decimals::parse(text, Some(2)).unwrap();
        assert_eq!(rounded.dot(&parse("1"), 2), hundredths.into(), "{text}");
    }
    let flags = Decimals::parse("0.999 -1 1.00 -0 0.001 10 0.1", Some(2)).unwrap();
    assert_eq!(flags.zeros_and_ones(), [2, 2]);
}

#[test]
fn what_is_no_number_or_too_long_is_refused_by_position() {
    for bad in [
        "", "-", "1.2.3", "x", "1e", "1e150", "1e-151", "1e99999", "NaN",
    ] {
        assert_eq!(Decimals::parse(&format!("1 {bad}"), None).err(), Some(1));
    }
    assert_eq!(parse("1e149 1e-150").decimals(), 150);
}

fn system(prime: Modulus, size: usize, entry: impl Fn(usize, usize) -> u64) -> System {
    let columns = (0..size * (size + 1)).map(|at| entry(at % size, at / size));
    System {
        prime,
        size,
        columns: columns.collect(),
    }
}

/// The first column of the inverse Hilbert matrix is `(-1)^i (i + 1) C(n + i, n - 1) C(n, i + 1)`.
#[test]
fn hilberts_matrix_of_order_40_is_solved() {
    let n = 40;
    let choose = |n: usize, k: usize| (0..k).fold(BigInt::from(1), |c, i| c * (n - i) / (i + 1));
    let solve = |prime: Modulus| {
        let entry = |i: usize, j: usize| match j {
            40 => u64::from(i == 0) * prime.inverse(1009),
            _ => prime.inverse((i + j + 1) as u64),
        };
        (prime, system(prime, n, entry).solve().unwrap())
    };
    let residues: Vec<_> = primes().take(5).map(solve).collect();
    let entry =
        |i: usize| (-1i32).pow(i as u32) * choose(n + i, n - 1) * choose(n, i + 1) * (i + 1);
    let expected = Fractions {
        numerators: (0..n).map(entry).collect(),
        denominator: 1009.into(),
    };
    assert_eq!(reconstruct(&residues, 120), Some(expected));
    assert_eq!(
        reconstruct(&residues, 90),
        None,
        "the numerators are longer"
    );
    assert_eq!(reconstruct(&residues[..4], 120), None, "too few primes");
}

#[test]
fn unlike_denominators_are_brought_to_their_least_common_one() {
    let fractions = [(0, 1), (-1, 6), (3, 10), (-7, 1)];
    let modulo = |prime: Modulus| {
        let value = |(n, d): (i32, u64)| prime.mul(residue(&n.into(), prime), prime.inverse(d));
        (prime, fractions.map(value).to_vec())
    };
    let found = reconstruct(&primes().take(1).map(modulo).collect::<Vec<_>>(), 8).unwrap();
    assert_eq!(found.numerators, [0, -5, 9, -210].map(BigInt::from));
    assert_eq!(found.denominator, 30.into());
}

#[test]
fn a_singular_system_names_its_dependent_rows() {
    let rows = [
        [0, 1, 2, 3, 1, 1],
        [0, 0, 0, 0, 0, 1],
        [5, 0, 1, 1, 7, 1],
        [2, 9, 4, 1, 1, 1],
        [2, 11, 8, 7, 3, 1],
    ];
    let singular = system(primes().next().unwrap(), 5, |i, j| rows[i][j]);
    assert_eq!(singular.solve(), None);
    assert_eq!(singular.dependent_rows(), [vec![1], vec![0, 3, 4]]);
}
