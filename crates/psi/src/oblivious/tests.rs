use super::bins::{EMPTY, Hashes, place};
use super::extension::{WIDTH, rows, stream};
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
        Offer::new(&mut Generator::fresh()),
        [0x0123_4567_89ab_cdef, 0, !0, 1, 2, 3, 4, 5],
    );
    let (choices, chosen) = choose(offer.point, &bits, &mut Generator::fresh());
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
    let (own, next) = (rows(&keys, 7, 192), rows(&keys, 8, 192));
    assert!(own.iter().all(|row| !next.contains(row)));
    for (i, key) in keys.iter().enumerate() {
        let mut words = [0; 3];
        stream(key, 7).words(&mut words);
        for (j, row) in own.iter().enumerate() {
            assert_eq!(row[i / 64] >> (i % 64) & 1, words[j / 64] >> (j % 64) & 1);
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
    assert!(u16::try_from(plan.shards).is_ok());
    assert_eq!(
        Plan::new(1, MAX_IDS + 1).err(),
        Some(Error::TooMany(MAX_IDS + 1))
    );
}

#[test]
fn a_shard_can_be_done_again_by_other_instances() {
    let (plan, secrets) = (Plan::new(3, 5).unwrap(), [Seed::fresh(), Seed::fresh()]);
    let offer = Receiver::offer(&secrets[0]);
    let sender = || Sender::new(plan, &secrets[1], &offer).unwrap();
    let receiver = || Receiver::new(plan, &secrets[0], sender().choices()).unwrap();
    let [ours, theirs] = [0..3, 2..7].map(|numbers| deal(&ids(numbers), &offer, 1).unwrap().0);
    let (corrections, own) = receiver().corrections(0, &ours).unwrap();
    assert_eq!(receiver().corrections(0, &ours).unwrap().0, corrections);
    let answers = [(); 2].map(|()| sender().tags(0, &theirs, &corrections).unwrap());
    assert_ne!(answers[0].0, answers[1].0);
    for (tags, entries) in answers {
        let (verdicts, shared) = receiver().compare(&own, &tags).unwrap();
        assert_eq!(
            (shared, marked(&entries, &verdicts)),
            (vec![2], Ok(vec![0]))
        );
    }
}

#[test]
fn bad_messages_and_full_shards_are_errors() {
    let (plan, secret) = (Plan::new(3, 5).unwrap(), Seed::fresh());
    let wrong_size = |error| matches!(error, Some(Error::BlockSize { .. }));
    let (offer, no_points) = (Receiver::offer(&secret), [0xff; Plan::CHOICES_BYTES]);
    assert!(wrong_size(deal(&ids(0..3), &offer[1..], 1).err()));
    assert_eq!(
        Sender::new(plan, &secret, &[0; 64]).err(),
        Some(Error::Point)
    );
    assert_eq!(
        Receiver::new(plan, &secret, &no_points).err(),
        Some(Error::Point)
    );

    let sender = Sender::new(plan, &Seed::fresh(), &offer).unwrap();
    let receiver = Receiver::new(plan, &secret, sender.choices()).unwrap();
    let many: Vec<_> = (0..=plan.places as u128).collect();
    let (corrections, own) = receiver.corrections(0, &many[..3]).unwrap();
    assert_eq!(receiver.corrections(0, &many), Err(Error::Unlucky));
    assert_eq!(sender.tags(0, &many, &corrections), Err(Error::Unlucky));
    assert!(wrong_size(sender.tags(0, &many[..5], &[0; 64]).err()));
    let (tags, entries) = sender.tags(0, &many[..5], &corrections).unwrap();
    assert!(wrong_size(receiver.compare(&own, &tags[1..]).err()));
    assert!(wrong_size(marked(&entries, &[]).err()));
    assert_eq!(marked(&entries, &[0xff]), Err(Error::Verdict));
}
