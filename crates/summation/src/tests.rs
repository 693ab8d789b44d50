use crate::parameters::noise;
use crate::{Common, MAX_OWNERS, Parameters, tiles};
use packfed_ring::{ERROR_VARIANCE, Generator, Modulus, Seed, bits::packed_len, ntt_primes};
use packfed_rlwe::{DEGREES, Error};

fn seed(byte: u8) -> Seed {
    Seed::from([byte; 32])
}

fn common(parameters: &Parameters) -> Common {
    parameters.common(&seed(0), 1 << 16)
}

/// The sum of the owners' uploads, and their secrets' seeds.
fn summed(parameters: &Parameters, owners: &[Vec<f64>]) -> (Vec<u8>, Vec<Seed>) {
    let count = owners[0].len();
    let secrets: Vec<_> = owners.iter().map(|_| Seed::fresh()).collect();
    let mut total = vec![0; parameters.size(count)];
    for (values, secret) in owners.iter().zip(&secrets) {
        let mut upload = vec![0; total.len()];
        parameters
            .encrypt(&common(parameters), secret, values, &mut upload)
            .unwrap();
        parameters.add(&mut total, &upload, count).unwrap();
    }
    (total, secrets)
}

#[test]
fn packing_round_trips_at_every_width_and_refuses_what_is_no_residue() {
    for width in 30..=50 {
        let prime = Modulus::new(ntt_primes(width).next().unwrap());
        for count in [1, 4095, 4096, 4097, 9000] {
            let (mut values, mut back) = (vec![0; count], vec![0; count]);
            Generator::new(&seed(1)).uniform(prime, &mut values);
            let mut bytes = vec![0; packed_len(count, width)];
            tiles::pack(prime, &values, &mut bytes);
            assert!(tiles::unpack(prime, &bytes, &mut back));
            assert_eq!(values, back);
            for place in [0, count - 1] {
                let mut values = values.clone();
                values[place] = prime.value();
                tiles::pack(prime, &values, &mut bytes);
                assert!(!tiles::unpack(prime, &bytes, &mut back));
            }
        }
    }
}

#[test]
fn every_modulus_is_secure_and_holds_the_largest_sum_with_its_noise() {
    for owners in [1, 2, 3, 7, 10, 14, 100, 113, 910, MAX_OWNERS] {
        for bits in [1, 8, 24, 33, 40, 128, 360] {
            let parameters = Parameters::new(bits, owners).unwrap();
            let modulus: f64 = parameters.primes().iter().map(|&q| q as f64).product();
            let degree = parameters.ring.degree();
            let limit = DEGREES.iter().find(|(n, _)| *n == degree).unwrap().1;
            assert!(modulus.log2() <= f64::from(limit));
            let delta = f64::from(parameters.shift()).exp2();
            assert!(2.0 * noise(owners) as f64 <= delta - 1.0);
            assert!((owners as f64 * f64::from(bits).exp2() + 1.0) * delta < modulus);
        }
    }
    assert!(Parameters::new(420, 2).is_err() && Parameters::new(u32::MAX, 2).is_err());
    assert!(Parameters::new(24, 0).is_err() && Parameters::new(24, MAX_OWNERS + 1).is_err());
}

#[test]
fn sums_are_exact_up_to_both_bounds() {
    let (parameters, limit) = (Parameters::new(24, 14).unwrap(), f64::from(1 << 23));
    let owner = |k: usize| {
        let mixed = (2..4100).map(move |i| ((i * 7919 + k * 104_729) % 9001) as f64 - 4500.25);
        [limit, -limit].into_iter().chain(mixed).collect::<Vec<_>>()
    };
    let owners: Vec<_> = (0..14).map(owner).collect();
    let (total, secrets) = summed(&parameters, &owners);
    let mut sums = vec![0.0; 4100];
    parameters
        .decrypt(&common(&parameters), &secrets, &total, &mut sums)
        .unwrap();
    for (i, sum) in sums.iter().enumerate() {
        assert_eq!(*sum, owners.iter().map(|values| values[i].round()).sum());
    }
    let lacking = parameters.decrypt(&common(&parameters), &secrets[1..], &total, &mut sums);
    assert!(matches!(lacking, Err(Error::Malformed(_))));
    for bad in [limit + 1.0, f64::NAN, f64::NEG_INFINITY] {
        let mut out = vec![0; parameters.size(1)];
        assert!(
            parameters
                .encrypt(&common(&parameters), &seed(1), &[bad], &mut out)
                .is_err()
        );
    }
}

#[test]
fn the_noise_is_the_errors_sum_whatever_the_data() {
    const COUNT: usize = 1 << 16;
    let parameters = Parameters::new(24, 10).unwrap();
    let q = parameters.primes()[0] as i64;
    for size in [0.0, 8_000_001.0] {
        let owners: Vec<_> = (0..10).map(|k| vec![[size, -size][k % 2]; COUNT]).collect();
        let (total, secrets) = summed(&parameters, &owners);
        let mut phases = vec![0; COUNT];
        parameters
            .decrypt_residues(&common(&parameters), &secrets, &total, &mut phases)
            .unwrap();
        let errors = phases
            .iter()
            .map(|&x| ((x as i64 + q / 2) % q - q / 2) as f64);
        let variance = errors.map(|e| e * e).sum::<f64>() / COUNT as f64;
        // The estimate's own deviation is sqrt(2 / COUNT), so this is nine of them.
        assert!((variance / (10.0 * ERROR_VARIANCE) - 1.0).abs() < 0.05);
    }
}

#[test]
fn no_two_blocks_or_uploads_share_a_pad() {
    let parameters = Parameters::new(24, 10).unwrap();
    let prime = parameters.ring.last_prime();
    let mut blocks = Vec::new();
    for _ in 0..2 {
        let (upload, _) = summed(&parameters, &[vec![0.0; 8192]]);
        let mut residues = vec![0; 8192];
        assert!(tiles::unpack(prime, &upload, &mut residues));
        blocks.extend(residues.chunks(4096).map(<[u64]>::to_vec));
    }
    for (i, x) in blocks.iter().enumerate() {
        for y in &blocks[..i] {
            let near = x
                .iter()
                .zip(y)
                .filter(|(x, y)| x.abs_diff(**y) < 64)
                .count();
            assert!(near < 8);
        }
    }
}

#[test]
fn a_secret_is_uniformly_ternary() {
    let parameters = Parameters::new(360, 2).unwrap();
    let q = parameters.primes()[0];
    let secret = (*parameters.secret(&[seed(3)])).clone().inverse();
    // Each coefficient beside the next that its word gave: all nine pairs are equally likely.
    let (row, mut pairs) = (secret.row(0), [[0usize; 3]; 3]);
    for (x, y) in row.iter().zip(&row[row.len() / 8..]) {
        pairs[((x + 1) % q) as usize][((y + 1) % q) as usize] += 1;
    }
    let expected = row.len() / 8 * 7 / 9;
    assert!(
        pairs
            .as_flattened()
            .iter()
            .all(|count| count.abs_diff(expected) < 160)
    );
}
