//! A Verilator model, run by `sim/harness.cpp` in a process of its own. Its clock runs only in calls.

use crate::packet::Beat;
use crate::{Error, Result};
use std::io::{self, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

/// The harness's commands, in its order.
enum Request {
    Reset,
    Write,
    Read,
    Send,
    Run,
    Take,
    Stall,
    Detach,
}

/// How one end of a stream stalls: runs of up to `open` cycles, between pauses of up to `shut`.
#[derive(Clone, Copy, Debug)]
pub struct Gate {
    /// At least 1.
    pub open: u64,
    /// Zero for no stalls.
    pub shut: u64,
}

/// What has happened on an engine's streams.
#[derive(Default)]
pub struct Traffic {
    /// The beats that it has yet to take.
    pub unsent: usize,
    /// The cycle in which it last took one.
    pub last_sent: u64,
    /// The beats that it gave.
    pub beats: Vec<Beat>,
    /// The cycle of each.
    pub cycles: Vec<u64>,
    /// How many had come at each `TLAST`.
    pub ends: Vec<usize>,
}

/// A running model.
pub struct Simulator {
    process: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Simulator {
    /// Starts and resets the model that `make` built at `path`.
    pub fn start(path: &Path) -> Result<Self> {
        let named = |error: io::Error| io::Error::other(format!("{}: {error}", path.display()));
        let spawned = Command::new(path)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut process = spawned.map_err(named)?;
        Ok(Self {
            requests: process.stdin.take().expect("it is piped"),
            answers: BufReader::new(process.stdout.take().expect("it is piped")),
            process,
        })
    }

    fn ask(&mut self, request: Request, arguments: &[u64]) -> Result<()> {
        let words = [&[request as u64], arguments].concat();
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
        Ok(self.requests.write_all(&bytes)?)
    }

    fn answer(&mut self) -> Result<u64> {
        let mut bytes = [0; 8];
        self.answers.read_exact(&mut bytes)?;
        Ok(u64::from_ne_bytes(bytes))
    }

    fn response(&mut self, address: u32) -> Result<Result<()>> {
        Ok((self.answer()? == 0)
            .then_some(())
            .ok_or(Error::Refused(address)))
    }

    /// Pulses the reset, and drops what was under way on every stream.
    pub fn reset(&mut self) -> Result<()> {
        self.ask(Request::Reset, &[])
    }

    /// Writes a whole register.
    pub fn write(&mut self, address: u32, value: u32) -> Result<()> {
        self.write_bytes(address, value, 0xf)
    }

    /// Writes the bytes of a register that `strobes` has bits for.
    pub fn write_bytes(&mut self, address: u32, value: u32, strobes: u8) -> Result<()> {
        self.ask(
            Request::Write,
            &[address.into(), value.into(), strobes.into()],
        )?;
        self.response(address)?
    }

    /// Reads a register.
    pub fn read(&mut self, address: u32) -> Result<u32> {
        self.ask(Request::Read, &[address.into()])?;
        let (response, value) = (self.response(address)?, self.answer()?);
        response.map(|()| value as u32)
    }

    /// Queues a packet for an engine, with `TLAST` on its last beat.
    pub fn send(&mut self, engine: usize, packet: &[Beat]) -> Result<()> {
        let mut words = vec![engine as u64, packet.len() as u64];
        for (index, beat) in packet.iter().enumerate() {
            words.extend(beat.as_chunks().0.iter().copied().map(u64::from_le_bytes));
            words.push((index + 1 == packet.len()).into());
        }
        self.ask(Request::Send, &words)
    }

    /// Runs until all of the `interrupts` are raised and engine 0 has given `beats`; or else for `most`
    /// cycles, and returns false.
    pub fn run(&mut self, most: u64, interrupts: u64, beats: u64) -> Result<bool> {
        self.ask(Request::Run, &[most, interrupts, beats])?;
        Ok(self.answer()? != 0)
    }

    /// Runs for `cycles`.
    pub fn wait(&mut self, cycles: u64) -> Result<()> {
        self.run(cycles, 0, u64::MAX).map(drop)
    }

    /// Collects what an engine has given since the last call.
    pub fn take(&mut self, engine: usize) -> Result<Traffic> {
        self.ask(Request::Take, &[engine as u64])?;
        let mut traffic = Traffic {
            unsent: self.answer()? as usize,
            last_sent: self.answer()?,
            ..Traffic::default()
        };
        for count in 1..=self.answer()? as usize {
            let mut beat = Beat::default();
            for word in beat.as_chunks_mut().0 {
                *word = self.answer()?.to_le_bytes();
            }
            traffic.beats.push(beat);
            traffic.ends.extend((self.answer()? != 0).then_some(count));
            traffic.cycles.push(self.answer()?);
        }
        Ok(traffic)
    }

    /// Makes the host's ends of all streams stall at random.
    pub fn stall(&mut self, source: Gate, sink: Gate) -> Result<()> {
        self.ask(
            Request::Stall,
            &[source.open, source.shut, sink.open, sink.shut],
        )
    }

    /// Drops what was under way on an engine's streams, as a reset of their DMA would.
    pub fn detach(&mut self, engine: usize) -> Result<()> {
        self.ask(Request::Detach, &[engine as u64])
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        // Either fails only if the process has ended already.
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
