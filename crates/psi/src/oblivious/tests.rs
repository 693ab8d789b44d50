use super::bins::{EMPTY, Hashes, place};
use super::extension::{Columns, WIDTH};
use super::transfers::{Offer, choose};
use super::*;
use crate::{Error, Ids, MAX_IDS};
use packfed_ring::{Generator, Seed};
use std::ops::Range;

fn ids(numbers: Range<u32>) -> Ids {
    let lengths = vec![4; numbers.len()];
    Ids::new(numbers.flat_map(u32::to_le_bytes).collect(), &lengths).unwrap()
}

#[test]
fn a_transfer_gives_the_chosen_key_and_not_the_other() {
    let (offer, bits) = (
        Offer::fresh(),
        [0x0123_4567_89ab_cdef, 0, !0, 1, 2, 3, 4, 5],
    );
    let (choices, chosen) = choose(offer.point, &bits);
    let (zeros, ones) = offer.keys(&choices).unwrap();
    for i in 0..WIDTH {
        let one = bits[i / 64] >> (i % 64) & 1 == 1;
        assert_eq!(chosen[i].as_bytes() == ones[i].as_bytes(), one);
        assert_eq!(chosen[i].as_bytes() == zeros[i].as_bytes(), !one);
    }
}

#[test]
fn each_bit_of_the_rows_is_its_own_keys_stream() {
    let mut generator = Generator::new(&Seed::from([1; 32]));
    let keys: Vec<_> = (0..WIDTH).map(|_| generator.seed()).collect();
    let mut columns = Columns::new(&keys);
    let rows = [columns.rows(128), columns.rows(64)].concat();
    for (i, key) in keys.iter().enumerate() {
        let mut stream = [0; 3];
        Generator::new(key).words(&mut stream);
        for (j, row) in rows.iter().enumerate() {
            assert_eq!(row[i / 64] >> (i % 64) & 1, stream[j / 64] >> (j % 64) & 1);
        }
    }
}

#[test]
fn the_smallest_table_takes_far_more_ids_than_it_is_given() {
    let plan = Plan::new(1, 1).unwrap();
    let ranks: Vec<_> = (0..plan.bins as u128 * 88 / 100).collect();
    assert!(ranks.len() > plan.places + 500);
    for seed in 0..50 {
        let choices = Hashes::new(&Seed::from([seed; 32])).choices(&ranks, plan.bins);
        let table = place(&choices, plan.bins).unwrap();
        for (id, own) in (0..).zip(&choices) {
            assert_eq!(
                own.iter().filter(|&&bin| table[bin as usize] == id).count(),
                1
            );
        }
        assert_eq!(table.iter().filter(|&&id| id != EMPTY).count(), ranks.len());
    }
    assert_eq!(place(&[[0, 1, 2]; 4], 6), Err(Error::Unlucky));
}

#[test]
fn the_largest_plan_has_bounded_messages_and_tags() {
    let plan = Plan::new(MAX_IDS, MAX_IDS).unwrap();
    assert!(plan.tag_bytes <= 16 && plan.corrections_bytes() < 6 << 20);
    assert_eq!(
        Plan::new(1, MAX_IDS + 1).err(),
        Some(Error::TooMany(MAX_IDS + 1))
    );
}

#[test]
fn misuse_and_bad_messages_are_errors() {
    let (plan, theirs) = (Plan::new(3, 5).unwrap(), ids(2..7));
    let mut receiver = Receiver::new(&ids(0..3), 5).unwrap();
    assert_eq!(Sender::new(&theirs, 3, &[0; 64]).err(), Some(Error::Point));
    let mut sender = Sender::new(&theirs, 3, &receiver.offer()).unwrap();
    assert_eq!(receiver.corrections(), Err(Error::Incomplete));
    assert_eq!(
        receiver.accept(&[0xff; Plan::CHOICES_BYTES]),
        Err(Error::Point)
    );
    receiver.accept(sender.choices()).unwrap();
    assert_eq!(receiver.accept(sender.choices()), Err(Error::Incomplete));
    assert!(matches!(
        sender.tags(&[0; 64]),
        Err(Error::BlockSize { .. })
    ));
    let tags = sender.tags(&receiver.corrections().unwrap()).unwrap();
    assert_eq!(receiver.finish(), Err(Error::Incomplete));
    receiver.compare(&tags).unwrap();
    let (verdicts, rows) = receiver.finish().unwrap();
    assert_eq!((rows, sender.finish(&verdicts)), (vec![2], Ok(vec![0])));
    assert_eq!(
        sender.finish(&vec![0xff; plan.verdicts_bytes()]),
        Err(Error::Verdict)
    );
}
