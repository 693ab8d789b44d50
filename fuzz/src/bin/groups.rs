//! Id matching's messages, by either way, and Paillier's keys and ciphertexts.
#![no_main]

use packfed_fuzz::splice;
use packfed_paillier::{self as paillier, Integers, PublicKey, SecretKey, Slots};
use packfed_psi::oblivious::{Plan, Receiver, Sender, deal, marked};
use packfed_psi::{self as psi, Ids, Matcher};
use packfed_ring::{Generator, Seed};
use std::sync::LazyLock;

const IDS: usize = 2;
const SLOTS: Slots = Slots {
    count: 3,
    width: 70,
};

struct Valid {
    points: Vec<u8>,
    secret: SecretKey,
    ciphertexts: Vec<u8>,
}

fn ids() -> Result<Ids, psi::Error> {
    Ids::new(b"ab".to_vec(), &[1; IDS])
}

fn matcher(peer_count: usize) -> Result<Matcher, psi::Error> {
    Matcher::new(ids()?, peer_count)
}

fn generator() -> Generator {
    Generator::new(&Seed::from([0; Seed::BYTES]))
}

static VALID: LazyLock<Valid> = LazyLock::new(|| {
    let secret = SecretKey::generate(2048, &mut generator()).unwrap();
    let values = Integers::new(vec![1; 2 * SLOTS.count], 1, 8).unwrap();
    let ciphertexts = secret.encrypt(SLOTS, &values, &mut generator()).unwrap();
    Valid {
        points: matcher(IDS).unwrap().blind(),
        ciphertexts: ciphertexts.into_bytes(),
        secret,
    }
});

/// The peer claims `count` ids, sends points, and answers with the tags that they gave.
fn matching(count: usize, points: &[u8], tags: &[u8]) -> Result<(), psi::Error> {
    let mut matcher = matcher(count)?;
    let answer = matcher.answer(&splice(&VALID.points, points))?;
    matcher.accept(&splice(&answer, tags))?;
    assert!(matcher.shared()?.iter().all(|&row| (row as usize) < IDS));
    Ok(())
}

/// A matching by oblivious transfer, in which message `which` of the five is edited.
fn transfers(which: u8, edits: &[u8]) -> Result<(), psi::Error> {
    let sent = |index, valid: &[u8]| splice(valid, if index == which % 5 { edits } else { &[] });
    let (plan, mut generator) = (Plan::new(IDS, IDS)?, generator());
    let secret = generator.seed();
    let offer = sent(0, &Receiver::offer(&secret));
    let sender = Sender::new(plan, &generator.seed(), &offer)?;
    let receiver = Receiver::new(plan, &secret, &sent(1, sender.choices()))?;
    let (ranks, _) = deal(&ids()?, &offer, 1)?;
    let (corrections, own) = receiver.corrections(0, &ranks)?;
    let (tags, entries) = sender.tags(0, &ranks, &sent(2, &corrections))?;
    let (verdicts, ours) = receiver.compare(&own, &sent(3, &tags))?;
    let theirs = marked(&entries, &sent(4, &verdicts))?;
    assert!(ours.iter().chain(&theirs).all(|&id| (id as usize) < IDS));
    Ok(())
}

fn key(edits: &[u8]) -> Result<(), paillier::Error> {
    let bytes = splice(&VALID.secret.public().to_bytes(), edits);
    let key = PublicKey::from_bytes(&bytes)?;
    assert_eq!(key.to_bytes(), bytes);
    key.load(&VALID.ciphertexts)?.negate();
    Ok(())
}

fn ciphertexts(edits: &[u8], decrypt: bool) -> Result<(), paillier::Error> {
    let bytes = splice(&VALID.ciphertexts, edits);
    let ciphertexts = VALID.secret.public().load(&bytes)?;
    if decrypt {
        VALID.secret.decrypt(SLOTS, &ciphertexts)?;
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&VALID); }, |data: &[u8]| {
    let [which, edits @ ..] = data else { return };
    if which & 1 == 0 {
        let outcome = match (which >> 1 & 3, edits.split_first_chunk()) {
            (0, Some((count, edits))) => matching(usize::from_le_bytes(*count), edits, &[]),
            (1, _) => matching(IDS, &[], edits),
            (2, _) => transfers(which >> 3, edits),
            _ => matching(IDS, edits, &[]),
        };
        assert!(!matches!(outcome, Err(psi::Error::Lengths(_) | psi::Error::Random(_))));
    } else {
        let outcome = match which >> 1 & 3 {
            0 => key(edits),
            other => ciphertexts(edits, other == 1),
        };
        assert!(matches!(outcome, Ok(()) | Err(paillier::Error::Malformed(_))), "{outcome:?}");
    }
});
