//! Times each step of both layouts on the paper's case: 1,000 rows of three decimals at ten owners.
//!
//! `layouts COLUMNS PRIMES SAMPLE` prints a line of JSON for each. The paper's layout repeats the
//! same work for every prime, so it runs on `SAMPLE` of them, and its figures are scaled up.

use packfed_exact::{System, primes, reconstruct};
use packfed_ridge::compact::{self, Shape};
use packfed_ridge::{Mask, Rows, Sums, TOTALS, rotations};
use packfed_ring::{Generator, Modulus, parallel};
use std::collections::BTreeMap;
use std::time::Instant;

const OWNERS: usize = 10;
const ROWS: usize = 100;

/// Seconds for each step, and bytes for each kind of message.
#[derive(Default)]
struct Figures(BTreeMap<&'static str, f64>);

impl Figures {
    fn add(&mut self, key: &'static str, amount: f64) {
        *self.0.entry(key).or_default() += amount;
    }

    fn time<T>(&mut self, step: &'static str, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        self.add(step, start.elapsed().as_secs_f64());
        result
    }

    fn unmask(&mut self, masks: &[Mask], systems: &[System]) -> Vec<(Modulus, Vec<u64>)> {
        let solved = self.time("solve", || parallel::map(systems, |s| s.solve().unwrap()));
        let remove = |(mask, masked): (&Mask, Vec<_>)| (mask.prime(), mask.remove(&masked));
        self.time("unmask", || masks.iter().zip(solved).map(remove).collect())
    }
}

fn owner(seed: u8, columns: usize, figures: &mut Figures) -> Sums {
    let mut generator = Generator::new(&[seed; 32].into());
    let mut column = |_| {
        let cells = generator.wide_words(ROWS).into_iter();
        let cells: Vec<_> = cells.map(|x| format!("0.{:03}", x % 1000)).collect();
        cells.join(" ")
    };
    let text: Vec<_> = (0..=columns).map(&mut column).collect();
    let rows = Rows {
        columns: text[1..].iter().map(String::as_str).collect(),
        label: &text[0],
        ..Rows::default()
    };
    let mut sums = Sums::new(TOTALS + columns);
    figures.time("sums", || sums.add(&rows).unwrap());
    sums
}

type Residues = Vec<(Modulus, Vec<u64>)>;

fn compact(owners: &[Sums], penalty: &Sums, primes: &[Modulus], figures: &mut Figures) -> Residues {
    let (plan, size) = (compact::Plan::default(), penalty.size());
    let (all, mut merged): (Vec<_>, _) = ((0..size).collect(), compact::Merged::default());
    let (secret, public) = figures.time("keys", || plan.keygen());
    for sums in owners {
        let upload = figures.time("encrypt", || plan.encrypt(&public, sums, &all).unwrap());
        figures.add("upload", upload.len() as f64);
        let merge = || plan.merge(&public, &mut merged, &upload, sums.extent());
        figures.time("merge", merge).unwrap();
    }
    let columns = figures.time("expand", || plan.expand(&public, merged, penalty).unwrap());
    let shape = Shape::new(size, &all).unwrap();
    let masks = figures.time("mask", || parallel::map(primes, |&p| Mask::draw(p, size)));
    let reply = figures.time("mask", || plan.mask(&public, &columns, shape, &masks));
    figures.add("reply", reply.len() as f64);
    let systems = figures.time("decrypt", || plan.decrypt(&secret, &reply, shape, primes));
    figures.unmask(&masks, &systems.unwrap())
}

/// One prime to a thread, as in the paper. The penalty comes as one more upload, outside the times.
fn paper(owners: &[Sums], penalty: &Sums, primes: &[Modulus], figures: &mut Figures) -> Residues {
    let size = penalty.size();
    let keys = figures.time("keys", || {
        parallel::map(primes, |&prime| {
            let plan = rotations::Plan::new(prime, size, OWNERS + 1).unwrap();
            let (secret, public) = plan.keygen();
            (prime, plan, secret, public)
        })
    });
    let mut merged: Vec<_> = primes
        .iter()
        .map(|_| rotations::Merged::default())
        .collect();
    let mut upload = |sums: &Sums, figures: &mut Figures| {
        let uploads = figures.time("encrypt", || {
            parallel::map(&keys, |(prime, plan, _, public)| {
                plan.encrypt(public, &sums.modulo(*prime))
            })
        });
        figures.add("upload", uploads.iter().map(Vec::len).sum::<usize>() as f64);
        figures.time("merge", || {
            let each = keys.iter().zip(&mut merged).zip(&uploads);
            parallel::map(each, |((key, merged), upload)| {
                key.1.merge(merged, upload).unwrap()
            })
        });
    };
    upload(penalty, &mut Figures::default());
    owners.iter().for_each(|sums| upload(sums, figures));
    let masks = figures.time("mask", || parallel::map(primes, |&p| Mask::draw(p, size)));
    let replies = figures.time("mask", || {
        let each = keys.iter().zip(merged).zip(&masks);
        parallel::map(each, |(((_, plan, _, public), merged), mask)| {
            plan.mask(public, merged, mask)
        })
    });
    figures.add("reply", replies.iter().map(Vec::len).sum::<usize>() as f64);
    let systems = figures.time("decrypt", || {
        let each = keys.iter().zip(&replies);
        parallel::map(each, |((_, plan, secret, _), reply)| {
            plan.decrypt(secret, reply).unwrap()
        })
    });
    figures.unmask(&masks, &systems)
}

fn main() {
    let given: Vec<usize> = std::env::args()
        .skip(1)
        .flat_map(|text| text.parse())
        .collect();
    let [columns, count, sample] = given[..] else {
        panic!("usage: layouts COLUMNS PRIMES SAMPLE");
    };
    let (mut ours, mut theirs) = (Figures::default(), Figures::default());
    let owners: Vec<_> = (0..OWNERS as u8)
        .map(|seed| owner(seed, columns, &mut ours))
        .collect();
    let penalty = Sums::penalty(TOTALS + columns, "1", TOTALS).unwrap();
    let primes: Vec<_> = primes().take(count).collect();

    let residues = compact(&owners, &penalty, &primes, &mut ours);
    let some = paper(&owners, &penalty, &primes[..sample], &mut theirs);
    assert!(some == residues[..sample], "the layouts disagree");
    let bits = (count as u64 * 4999 / 100 - 2) / 2;
    let model = ours.time("reconstruct", || reconstruct(&residues, bits));
    model.expect("there are enough primes");
    theirs
        .0
        .values_mut()
        .for_each(|figure| *figure *= count as f64 / sample as f64);
    for shared in ["sums", "reconstruct"] {
        theirs.add(shared, ours.0[shared]);
    }
    for mut figures in [ours, theirs] {
        for each_owners in ["sums", "encrypt", "upload"] {
            figures
                .0
                .entry(each_owners)
                .and_modify(|figure| *figure /= OWNERS as f64);
        }
        println!("{:?}", figures.0);
    }
}
