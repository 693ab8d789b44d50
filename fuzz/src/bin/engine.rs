//! The engine's keys, requests, replies and residues. What a decoder accepts is then computed with.
#![no_main]

use packfed_fuzz::splice;
use packfed_matvec::{Diagonal, Histogram, MatVec, Product, Rowwise};
use packfed_matvec::{Error, Keys, Matrix, Message, Result};
use packfed_ridge::compact::{self, Merged, Shape};
use packfed_ridge::{Mask, Sums};
use packfed_ring::Seed;
use packfed_rlwe::PlainModulus;
use packfed_rlwe::wire::{Reader, Wire};
use packfed_trees::Candidate;
use std::sync::LazyLock;

/// A valid message, and what its receiver does with it.
type Door = (Vec<u8>, Box<dyn Fn(&[u8]) -> Result<()> + Send + Sync>);

fn door(valid: Vec<u8>, receive: impl Fn(&[u8]) -> Result<()> + Send + Sync + 'static) -> Door {
    assert_eq!(receive(&valid), Ok(()));
    (valid, Box::new(receive))
}

fn keep<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn ones(rows: usize, columns: usize) -> Matrix<'static> {
    Matrix::new(rows, columns, vec![1; rows * columns])
}

fn seed() -> Seed {
    Seed::from([0; Seed::BYTES])
}

fn matvec(packing: &str, (rows, columns): (usize, usize)) -> Result<[Door; 3]> {
    let plan = keep(MatVec::new((rows, columns), packing, [1.0; 2])?);
    let (secret, public) = keep(plan.keys().generate());
    let matrix = keep(plan.prepare(ones(rows, columns), usize::MAX)?);
    let request = keep(plan.encrypt(secret, &ones(1, columns), true)?);
    let reply = plan.apply(public, matrix, request)?;
    let receive = move |bytes: &[u8]| {
        let outcome = match plan.load(bytes)? {
            Message::Public(public) => plan.apply(&public, matrix, request).map(drop),
            Message::Request(request) => plan.apply(public, matrix, &request).map(drop),
            Message::Reply(reply) => plan.decrypt(secret, &reply).map(drop),
        };
        // `load` knows no key, so it is the caller who pairs a message with the wrong one.
        match outcome {
            Err(Error::Mismatch(text)) if text.ends_with("another key") => Ok(()),
            outcome => outcome,
        }
    };
    let valid = [public.to_bytes(), request.to_bytes(), reply.to_bytes()];
    Ok(valid.map(|valid| door(valid, receive)))
}

fn load_public(keys: &Keys, bytes: &[u8]) -> Result<packfed_matvec::Public> {
    let public = keys.load_public(bytes)?;
    assert!(public.to_bytes() == bytes);
    Ok(public)
}

fn product(modulus: PlainModulus) -> Result<[Door; 3]> {
    let (rows, columns) = (2, 9000);
    let plan = keep(Product::new(modulus, (rows, columns), 1e6, "safe")?);
    let (secret, public) = keep(plan.keys().generate());
    let block = keep(plan.prepare(ones(rows, columns), usize::MAX)?);
    let request = plan.encrypt(secret, &modulus.encode(vec![1; columns])?, &seed())?;
    let partial = keep(plan.multiply(block, &request)?);
    let (reply, _) = plan.share(public, partial.clone(), &seed())?;
    Ok([
        door(public.to_bytes(), move |bytes| {
            let public = load_public(plan.keys(), bytes)?;
            plan.share(&public, partial.clone(), &seed()).map(drop)
        }),
        door(request, move |bytes| {
            plan.multiply(block, bytes)?.add(partial)
        }),
        door(reply, move |bytes| plan.decrypt(secret, bytes).map(drop)),
    ])
}

fn rowwise(modulus: PlainModulus) -> Result<[Door; 3]> {
    const FACTORS: &[&[i64]] = &[&[1, i64::MIN, 3], &[4, 5, i64::MAX]];
    let plan = keep(Rowwise::new(modulus, FACTORS.len())?);
    let (secret, public) = keep(plan.keys().generate());
    let request = plan.encrypt(secret, FACTORS, &seed())?;
    let sums = keep(plan.multiply(&request, FACTORS)?);
    let (reply, _) = plan.share(public, sums.clone(), &seed())?;
    Ok([
        door(public.to_bytes(), move |bytes| {
            let public = load_public(plan.keys(), bytes)?;
            plan.share(&public, sums.clone(), &seed()).map(drop)
        }),
        door(request, move |bytes| {
            let sums = plan.multiply(bytes, FACTORS)?;
            plan.share(public, sums, &seed()).map(drop)
        }),
        door(reply, move |bytes| {
            plan.decrypt(secret, bytes, FACTORS[0].len()).map(drop)
        }),
    ])
}

fn histogram() -> Result<[Door; 3]> {
    const SPLIT: [Candidate; 1] = [Candidate {
        column: 0,
        first: 0,
        last: 1,
    }];
    let (plan, codes) = (keep(Histogram::new(3, 1)?), keep([vec![0, 1, 2]]));
    let (secret, public) = keep(plan.keys().generate());
    let request = keep(plan.encrypt(secret, &[[-1, 1], [2, 3], [5, 8]])?);
    let reply = plan.apply(public, request, codes, &SPLIT)?;
    Ok([
        door(public.to_bytes(), move |bytes| {
            plan.apply(&load_public(plan.keys(), bytes)?, request, codes, &SPLIT)
                .map(drop)
        }),
        door(request.clone(), move |bytes| {
            plan.apply(public, bytes, codes, &SPLIT).map(drop)
        }),
        door(reply, move |bytes| plan.decrypt(secret, bytes, 3).map(drop)),
    ])
}

fn diagonal(modulus: PlainModulus) -> Result<[Door; 3]> {
    let plan = keep(Diagonal::new(modulus, (2, 2, 2), true)?);
    let (secret, public) = keep(plan.keys().generate());
    let square = keep(modulus.encode([1, -2, 3, 4])?);
    let request = keep(plan.encrypt(secret, square, &seed())?);
    let multiply = move |public: &_, request: &[u8]| {
        let matrix = plan.transpose(public, &plan.load(public, request)?)?;
        plan.multiply(public, &matrix, square, &seed())
    };
    let (reply, _) = multiply(public, request)?;
    Ok([
        door(public.to_bytes(), move |bytes| {
            multiply(&load_public(plan.keys(), bytes)?, request).map(drop)
        }),
        door(request.clone(), move |bytes| {
            multiply(public, bytes).map(drop)
        }),
        door(reply, move |bytes| {
            plan.decrypt(secret, bytes, true).map(drop)
        }),
    ])
}

fn ridge() -> Result<[Door; 4]> {
    const ALL: [usize; 3] = [0, 1, 2];
    let (plan, shape) = (keep(compact::Plan::default()), Shape::new(ALL.len(), &ALL)?);
    let (secret, public) = keep(plan.keygen());
    let sums = keep(Sums::penalty(ALL.len(), "1.5", 0)?);
    let expand = move |upload: &[u8]| {
        let mut merged = Merged::default();
        plan.merge(public, &mut merged, upload, sums.extent())?;
        plan.expand(public, merged, sums)
    };
    let (upload, mut key) = (plan.encrypt(public, sums, &ALL)?, Vec::new());
    public.write(&mut key);
    let (columns, prime) = (
        expand(&upload)?,
        packfed_exact::primes().next().expect("a prime"),
    );
    let reply = plan.mask(public, &columns, shape, &[Mask::draw(prime, ALL.len())]);
    Ok([
        door(key, move |bytes| {
            plan.encrypt(&plan.load_key(bytes, true)?, sums, &ALL)
                .map(drop)
        }),
        door(upload, move |bytes| expand(bytes).map(drop)),
        door(reply, move |bytes| {
            let systems = plan.decrypt(secret, bytes, shape, &[prime])?;
            drop((systems[0].solve(), systems[0].dependent_rows()));
            Ok(())
        }),
        door(plan.mask_tallies(public, &columns, shape).0, move |bytes| {
            plan.decrypt_tallies(secret, bytes, shape).map(drop)
        }),
    ])
}

fn residues(modulus: PlainModulus) -> Result<Door> {
    let mut valid = Vec::new();
    modulus.encode([-1, 0, 1])?.write(&mut valid);
    Ok(door(valid, move |bytes| {
        let values = Reader::whole(bytes, |reader| modulus.read(reader, 3))?;
        assert!(values.values().iter().all(|&x| x < modulus.value()));
        values.plus(&values).map(drop)
    }))
}

fn doors() -> Result<Vec<Door>> {
    let (narrow, wide) = (PlainModulus::new(24)?, PlainModulus::new(71)?);
    let mut doors = vec![residues(narrow)?, residues(wide)?];
    doors.extend(product(wide)?);
    doors.extend(rowwise(wide)?);
    doors.extend(matvec("cheetah", (3, 5))?);
    doors.extend(matvec("packvfl", (3, 2048))?);
    doors.extend(histogram()?);
    doors.extend(diagonal(wide)?);
    doors.extend(ridge()?);
    Ok(doors)
}

static DOORS: LazyLock<Vec<Door>> = LazyLock::new(|| doors().expect("the plans are valid"));

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&DOORS); }, |data: &[u8]| {
    if let [which, edits @ ..] = data {
        let (valid, receive) = &DOORS[usize::from(*which) % DOORS.len()];
        let outcome = receive(&splice(valid, edits));
        assert!(matches!(outcome, Ok(()) | Err(Error::Malformed(_))), "{outcome:?}");
    }
});
