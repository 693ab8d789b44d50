//! Prints one JSON line for each of our kernels and for the peer: microseconds a transform, the
//! least of many interleaved rounds, at N = 8192 and a 50-bit prime.

use packfed_ring::{Generator, Kernel, Modulus, Ntt, ntt_primes};
use std::hint::black_box;
use std::time::Instant;

const DEGREE: usize = 8192;
const ROUNDS: usize = 500;
const REPEATS: u32 = 10;

type Transform = Box<dyn Fn(&mut [u64], bool)>;

#[repr(align(64))]
struct Aligned([u64; DEGREE]);

fn main() {
    let prime = ntt_primes(50).next().expect("there are such primes");
    let mut entries: Vec<(&str, Transform)> = Vec::new();
    for kernel in Kernel::available() {
        let ntt = Ntt::new(Modulus::with_kernel(prime, kernel), DEGREE);
        let run = move |x: &mut [u64], forward| {
            if forward {
                ntt.forward(x)
            } else {
                ntt.inverse(x)
            }
        };
        entries.push((kernel.name(), Box::new(run)));
    }
    #[cfg(feature = "peer")]
    {
        // The peer's inverse leaves out the division by N, which ours includes.
        let peer = tfhe_ntt::prime64::Plan::try_new(DEGREE, prime).expect("an NTT prime");
        let run = move |x: &mut [u64], forward| if forward { peer.fwd(x) } else { peer.inv(x) };
        entries.push(("tfhe-ntt", Box::new(run)));
    }

    let mut values = Aligned([0; DEGREE]);
    Generator::fresh().uniform(Modulus::new(prime), &mut values.0);
    let mut best = vec![[f64::MAX; 2]; entries.len()];
    for _ in 0..ROUNDS {
        for ((_, run), best) in entries.iter().zip(&mut best) {
            for (best, forward) in best.iter_mut().zip([true, false]) {
                let start = Instant::now();
                (0..REPEATS).for_each(|_| run(black_box(&mut values.0), forward));
                *best = best.min(start.elapsed().as_secs_f64() * 1e6 / f64::from(REPEATS));
            }
        }
    }
    for ((name, _), [forward, inverse]) in entries.iter().zip(best) {
        println!(r#"{{"name": "{name}", "forward": {forward:.2}, "inverse": {inverse:.2}}}"#);
    }
}
