//! The registers, bad jobs, and resets in mid-job.

use crate::inputs::{FLICKERING, OPEN};
use crate::pipeline::Rig;
use packfed_hardware::driver::{Command, Register, Status};
use packfed_hardware::layout::{Job, Mode};
use packfed_hardware::packet::{Beat, of_ciphertexts};
use packfed_hardware::scheme::PRIMES;
use packfed_hardware::{Error, Fault, Result};

fn fault<T>(outcome: Result<T>) -> Option<Fault> {
    match outcome {
        Err(Error::Job(fault)) => Some(fault),
        Err(other) => panic!("{other}"),
        Ok(_) => None,
    }
}

fn refused<T>(outcome: Result<T>) -> bool {
    matches!(outcome, Err(Error::Refused(_)))
}

#[test]
fn registers_hold_values_and_refuse_bad_accesses() {
    let mut rig = Rig::without_keys();
    let engines = rig.accelerator.engines;
    let bus = &mut rig.accelerator.simulator;
    let settings = [Register::Mode, Register::Rows, Register::Columns];
    let addresses: Vec<_> = (0..engines)
        .flat_map(|engine| settings.map(|r| r.of(engine)))
        .collect();
    addresses
        .iter()
        .for_each(|&address| bus.write(address, !address).unwrap());
    for register in [
        Register::Id,
        Register::Configuration,
        Register::Status,
        Register::Cycles,
    ] {
        assert!(refused(bus.write(register.of(0), 1)), "{register:?}");
    }
    for address in [Register::Rows.of(engines), Register::Rows.of(0) + 1, 0xff4] {
        assert!(
            refused(bus.write(address, 1)) && refused(bus.read(address)),
            "{address}"
        );
    }
    assert!(refused(bus.write_bytes(Register::Rows.of(0), 1, 0b0111)));
    addresses
        .iter()
        .for_each(|&address| assert_eq!(bus.read(address).unwrap(), !address));
}

#[test]
fn a_running_job_cannot_be_changed() {
    let mut rig = Rig::new();
    let case = rig.case(2, rig.degree);
    rig.start(0, &case);
    assert!(rig.accelerator.status(0).unwrap().busy);
    for register in [
        Register::Command,
        Register::Mode,
        Register::Rows,
        Register::Columns,
    ] {
        assert!(
            refused(rig.accelerator.simulator.write(register.of(0), 1)),
            "{register:?}"
        );
    }
    rig.finish(0, &case);
}

#[test]
fn bad_commands_modes_and_shapes_are_refused() {
    let mut rig = Rig::without_keys();
    let degree = rig.degree;
    let widest = rig.accelerator.parts * degree;
    for (mode, rows, columns) in [
        (Mode::Vanilla, 0, 1),
        (Mode::Vanilla, degree + 1, 1),
        (Mode::Vanilla, 1, 0),
        (Mode::Vanilla, 1, degree + 1),
        (Mode::Compressed, 1, degree / 2 + 1),
        (Mode::Compressed, 1 << 31 | 1, 1),
        (Mode::Concatenated, 1, degree),
        (Mode::Concatenated, 1, widest + 1),
    ] {
        let job = Job {
            degree,
            mode,
            rows,
            columns,
        };
        assert_eq!(
            fault(rig.accelerator.start(0, job, &[])),
            Some(Fault::BadShape),
            "{job:?}"
        );
    }
    assert_eq!(
        fault(rig.accelerator.start(0, Job::new(degree, 2, degree), &[])),
        Some(Fault::NoKeys)
    );
    rig.accelerator
        .simulator
        .write(Register::Mode.of(0), 3)
        .unwrap();
    assert_eq!(
        fault(rig.accelerator.command(0, Command::Multiply, &[])),
        Some(Fault::BadMode)
    );
    rig.accelerator
        .simulator
        .write(Register::Command.of(0), 3)
        .unwrap();
    assert_eq!(fault(rig.accelerator.wait(0)), Some(Fault::BadCommand));
    // One plaintext needs no packing, and so no keys.
    rig.check(&rig.case(4, degree / 4));
}

#[test]
fn a_bad_packet_is_swallowed_and_gives_nothing() {
    let mut rig = Rig::new();
    let case = rig.case(2, rig.degree);
    let good = &case.packet;
    let mut packets: Vec<(Vec<Beat>, Fault)> = vec![
        (good[..1].to_vec(), Fault::TooShort),
        (good[..rig.degree].to_vec(), Fault::TooShort),
        (good[..good.len() - 1].to_vec(), Fault::TooShort),
        ([good, &good[..1]].concat(), Fault::TooLong),
        ([good, &good[..99]].concat(), Fault::TooLong),
    ];
    for lane in 0..=6 {
        let mut packet = good.clone();
        match lane {
            6 => packet[7][31] = 0x80,
            _ => packet[7][5 * lane..][..5].copy_from_slice(&PRIMES[lane % 3].to_le_bytes()[..5]),
        }
        packets.push((packet, Fault::OutOfRange));
    }
    rig.accelerator.simulator.stall(FLICKERING, OPEN).unwrap();
    for (packet, expected) in packets {
        rig.accelerator.start(0, case.job, &packet).unwrap();
        assert_eq!(fault(rig.accelerator.wait(0)), Some(expected));
        let traffic = rig.accelerator.simulator.take(0).unwrap();
        assert_eq!((traffic.unsent, traffic.beats.len()), (0, 0));
    }
    rig.check(&case);
}

#[test]
fn half_loaded_keys_are_not_used() {
    let mut rig = Rig::new();
    let (case, keys) = (rig.case(2, rig.degree), of_ciphertexts(&rig.keys[..1]));
    rig.accelerator
        .command(0, Command::LoadKeys, &keys)
        .unwrap();
    assert_eq!(fault(rig.accelerator.wait(0)), Some(Fault::TooShort));
    assert_eq!(
        fault(rig.accelerator.start(0, case.job, &case.packet)),
        Some(Fault::NoKeys)
    );
}

#[test]
fn a_job_that_is_cleared_at_any_point_leaves_nothing_behind() {
    let mut rig = Rig::new();
    let (stopped, next) = (rig.case(4, rig.degree), rig.case(3, rig.degree / 2));
    let cycles = rig.check(&stopped);
    let half = rig.degree as u64 / 2;
    // In the vector, the plaintexts, each level of the tree, and the output.
    for when in [half, cycles / 5, cycles / 2, 3 * cycles / 4, cycles - half] {
        rig.start(0, &stopped);
        rig.accelerator.simulator.wait(when).unwrap();
        assert!(rig.accelerator.status(0).unwrap().busy);
        rig.accelerator.simulator.detach(0).unwrap();
        rig.accelerator.command(0, Command::Clear, &[]).unwrap();
        assert_eq!(
            rig.accelerator.status(0).unwrap(),
            Status {
                has_keys: true,
                ..Status::default()
            }
        );
        rig.check(&next);
    }
}

#[test]
fn a_reset_in_mid_job_forgets_the_job_and_the_keys() {
    let mut rig = Rig::new();
    let case = rig.case(4, rig.degree);
    let cycles = rig.check(&case);
    rig.start(0, &case);
    rig.accelerator.simulator.wait(cycles / 2).unwrap();
    rig.accelerator.simulator.reset().unwrap();
    assert_eq!(rig.accelerator.status(0).unwrap(), Status::default());
    rig.accelerator.load_keys(&rig.keys).unwrap();
    rig.check(&case);
}
