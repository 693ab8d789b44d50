//! Both layouts against the cleartext product, and the compact one's noise against its bound.

use crate::compact::{Columns, Merged, Plan, Shape};
use crate::{MOST_COLUMNS, Mask, Rows, Sums, TOTALS, rotations, tile};
use packfed_exact::{System, primes};
use packfed_ring::{Fraction, Generator, Modulus};
use packfed_rlwe::wire::Reader;
use packfed_rlwe::{Error, Parameters, PublicKey, Released, SecretKey, instruments};
use std::sync::LazyLock;

static PLAN: LazyLock<Plan> = LazyLock::new(Plan::default);
static KEYS: LazyLock<(SecretKey, PublicKey)> = LazyLock::new(|| PLAN.keygen());

/// Of nine rows of seeded numbers, each with so many digits and this power of ten.
fn sums(seed: u8, size: usize, digits: u32, exponent: i32) -> Sums {
    let mut generator = Generator::new(&[seed; 32].into());
    let mut column = |_| {
        let words = generator.wide_words(9).into_iter();
        let cells = words.map(|x| format!("{}e{exponent}", x as i128 % 10i128.pow(digits)));
        cells.collect::<Vec<_>>().join(" ")
    };
    let text: Vec<_> = (TOTALS..=size).map(&mut column).collect();
    let mut sums = Sums::new(size);
    let rows = Rows {
        columns: text[1..].iter().map(String::as_str).collect(),
        label: &text[0],
        ..Rows::default()
    };
    sums.add(&rows).unwrap();
    sums
}

/// `[A b] [R r; 0 1]` by the definition, over the `kept` places of the owners' sum.
fn expected(owners: &[(Sums, Vec<usize>)], kept: &[usize], mask: &Mask) -> System {
    let (prime, size) = (mask.prime(), kept.len());
    let mut columns = vec![0; size * (size + 1)];
    for (sums, places) in owners {
        let (own, find) = (sums.modulo(prime), |at| places.iter().position(|p| p == at));
        let inner = kept.iter().map(find).chain([Some(own.size)]);
        for (k, column) in inner.enumerate().filter_map(|(k, at)| Some((k, at?))) {
            for (at, sum) in columns.iter_mut().enumerate() {
                if let Some(row) = find(&kept[at % size]) {
                    let entry = own.columns[column * own.size + row];
                    *sum = (*sum + prime.mul(entry, mask.entry(k, at / size))) % prime.value();
                }
            }
        }
    }
    System {
        prime,
        size,
        columns,
    }
}

fn expanded(owners: &[(Sums, Vec<usize>)], size: usize) -> Columns {
    let (public, mut merged) = (&KEYS.1, Merged::default());
    for (sums, places) in owners {
        let upload = PLAN.encrypt(public, sums, places).unwrap();
        assert_eq!(Ok(upload.len()), PLAN.upload_bytes(sums.extent()));
        PLAN.merge(public, &mut merged, &upload, sums.extent())
            .unwrap();
    }
    PLAN.expand(public, merged, &Sums::new(size)).unwrap()
}

fn masks(count: usize, size: usize) -> Vec<Mask> {
    primes()
        .take(count)
        .map(|prime| Mask::draw(prime, size))
        .collect()
}

fn check(owners: &[(Sums, Vec<usize>)], size: usize, kept: &[usize], count: usize) {
    let (shape, masks) = (Shape::new(size, kept).unwrap(), masks(count, kept.len()));
    let reply = PLAN.mask(&KEYS.1, &expanded(owners, size), shape, &masks);
    assert_eq!(
        reply.len(),
        PLAN.reply_bytes(shape, count * (kept.len() + 1))
    );
    let primes: Vec<_> = masks.iter().map(Mask::prime).collect();
    let systems: Vec<_> = masks
        .iter()
        .map(|mask| expected(owners, kept, mask))
        .collect();
    assert!(PLAN.decrypt(&KEYS.0, &reply, shape, &primes) == Ok(systems));
}

#[test]
fn owners_with_other_decimals_sizes_and_columns_merge() {
    let owners = [
        (sums(1, 3, 3, -2), vec![0, 1, 2]),
        (sums(2, 4, 30, -25), vec![0, 3, 1, 2]),
        (sums(3, 3, 20, 5), vec![4, 0, 2]),
    ];
    check(&owners, 5, &[0, 2, 3, 4], 40);
}

#[test]
fn the_widest_system_fills_its_tile() {
    let all: Vec<_> = (0..MOST_COLUMNS).collect();
    check(
        &[(sums(4, MOST_COLUMNS, 15, -8), all.clone())],
        MOST_COLUMNS,
        &all,
        2,
    );
}

/// Errata 2 and 5: before the flood, a result is its residue and an error that the flood covers,
/// with nothing of the quotient. After it, the error is the flood's alone.
#[test]
fn the_key_holder_sees_the_residue_under_a_flood() {
    let (kept, sizes) = ([0], tile::sizes());
    let owners = [(sums(5, 3, 38, -20), vec![1, 2, 0])];
    let (shape, masks) = (Shape::new(3, &kept).unwrap(), masks(600, 1));
    let (columns, wanted) = (expanded(&owners, 3), shape.wanted(1200));
    let exact = masks.iter().flat_map(|mask| {
        let system = expected(&owners, &kept, mask);
        let unit = Fraction::new(1, system.prime.value().into());
        system.columns.into_iter().map(move |x| unit.times(x))
    });
    let exact: Vec<_> = exact.collect();
    let largest = |phases: Vec<u128>| {
        let errors = phases.iter().zip(&exact).map(|(x, y)| x.wrapping_sub(*y));
        (errors.map(|e| (e as i128).unsigned_abs()).max().unwrap() as f64).log2() - 128.0
    };
    let (product, _) = PLAN.products(&columns, shape, &masks).pop().unwrap();
    let before = largest(instruments::phase(&KEYS.0, &product).fractions(wanted.iter().copied()));
    let bound = tile::error_bound(&sizes).log2() - f64::from(sizes.total_bits());
    assert!(bound - 12.0 < before && before < bound, "{before} {bound}");

    let (reply, parameters) = (
        PLAN.mask(&KEYS.1, &columns, shape, &masks),
        Parameters::new(sizes, &[]),
    );
    let released = Reader::whole(&reply[8..], |reader| {
        Released::read(reader, &parameters, 1200)
    });
    let after = largest(instruments::released_phases(
        &KEYS.0,
        &released.unwrap(),
        &wanted,
    ));
    assert!(after > bound + 39.5 && after < -51.0, "{after} {bound}");
}

#[test]
fn a_bad_upload_is_refused() {
    let (own, public) = (sums(6, 2, 3, 0), &KEYS.1);
    let upload = PLAN.encrypt(public, &own, &[0, 1]).unwrap();
    let (mut foreign, mut wide) = (upload.clone(), upload.clone());
    foreign[0] ^= 1;
    wide[8..24].fill(255);
    for bad in [&upload[..upload.len() - 1], &foreign, &wide] {
        let refusal = PLAN.merge(public, &mut Merged::default(), bad, own.extent());
        assert!(matches!(refusal, Err(Error::Malformed(_))));
    }
    for places in [[1, 1], [0, MOST_COLUMNS]] {
        assert!(PLAN.encrypt(public, &own, &places).is_err());
    }
    assert!(PLAN.encrypt(public, &sums(7, 2, 3, -150), &[0, 1]).is_ok());
    assert!(
        [&[][..], &[1, 1], &[3]]
            .iter()
            .all(|kept| Shape::new(3, kept).is_err())
    );
}

#[test]
fn rotations_of_type_l_and_r_multiply_to_the_product() {
    let (left, right) = (
        [[1, 2, 3], [4, 5, 6], [7, 8, 9]],
        [[2, 0, 1], [1, 3, 0], [0, 1, 4]],
    );
    let mut product = [0; 9];
    for k in 0..3 {
        let l = rotations::rotation(3, k, |row, inner, _| left[row][inner]);
        let r = rotations::rotation(3, k, |_, inner, column| right[inner][column]);
        (0..9).for_each(|slot| product[slot] += l[slot] * r[slot]);
    }
    assert_eq!(product, [4, 13, 22, 9, 21, 33, 13, 28, 43]);
}

#[test]
fn the_papers_layout_gives_the_same_masked_system() {
    let prime: Modulus = primes().nth(3).unwrap();
    // The second size is just past one ciphertext a rotation.
    for (size, count) in [(5, 3), (91, 1)] {
        let all: Vec<_> = (0..size).collect();
        let owners: Vec<_> = (0..count)
            .map(|seed| (sums(seed, size, 6, -3), all.clone()))
            .collect();
        let plan = rotations::Plan::new(prime, size, owners.len()).unwrap();
        let ((secret, public), mut merged) = (plan.keygen(), rotations::Merged::default());
        for (sums, _) in &owners {
            plan.merge(&mut merged, &plan.encrypt(&public, &sums.modulo(prime)))
                .unwrap();
        }
        let mask = Mask::draw(prime, size);
        let found = plan.decrypt(&secret, &plan.mask(&public, merged, &mask));
        assert!(found == Ok(expected(&owners, &all, &mask)));
    }
}
