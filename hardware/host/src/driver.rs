//! The register map, and whole products spread over the engines.

use crate::layout::Job;
use crate::packet::{self, Beat};
use crate::scheme::{Ciphertext, RESULT_BITS, SecretKey, full_ring};
use crate::simulator::Simulator;
use crate::{Error, Fault, Result};
use packfed_ring::{Coefficients, Generator, Ring};
use std::path::Path;

/// An engine's registers, in order. `docs/hardware.md` describes them.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Register {
    Id,
    Configuration,
    Command,
    Status,
    Mode,
    Rows,
    Columns,
    Cycles,
}

impl Register {
    /// Its address for `engine`.
    pub fn of(self, engine: usize) -> u32 {
        32 * engine as u32 + 4 * self as u32
    }
}

/// The values of the command register.
#[derive(Clone, Copy, Debug)]
pub enum Command {
    /// Abandons the job, if there is one, and lowers the interrupt.
    Clear,
    /// Takes a packet of keys.
    LoadKeys,
    /// Takes a vector and a matrix, and gives their product.
    Multiply,
}

/// The status register.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Status {
    /// A job is under way.
    pub busy: bool,
    /// A job is over, well or badly.
    pub done: bool,
    /// A whole set of keys is loaded.
    pub has_keys: bool,
    /// What was wrong with the job.
    pub fault: Option<Fault>,
}

/// The outcome of [`Accelerator::product`].
pub struct Product {
    /// `X @ v`.
    pub values: Vec<i64>,
    /// The cycles from command to last beat, for the slower engine of each round of jobs.
    pub cycles: u64,
    /// The cycles of loading the keys, which any number of products could share.
    pub key_cycles: u64,
}

/// A simulated accelerator.
pub struct Accelerator {
    /// Its ports.
    pub simulator: Simulator,
    /// Its full ring.
    pub ring: Ring,
    /// Its number of engines.
    pub engines: usize,
    /// The most ciphertexts in a vector.
    pub parts: usize,
}

impl Accelerator {
    /// Starts the model at `path`, and reads how it was built.
    pub fn open(path: &Path) -> Result<Self> {
        let mut simulator = Simulator::start(path)?;
        if simulator.read(Register::Id.of(0))?.to_be_bytes() != *b"SAFE" {
            return Err(Error::Device("does not give its name"));
        }
        let [log_degree, _, parts, engines] =
            simulator.read(Register::Configuration.of(0))?.to_le_bytes();
        Ok(Self {
            simulator,
            ring: full_ring(1 << log_degree),
            engines: engines.into(),
            parts: parts.into(),
        })
    }

    /// Reads an engine's status.
    pub fn status(&mut self, engine: usize) -> Result<Status> {
        let bits = self.simulator.read(Register::Status.of(engine))?;
        Ok(Status {
            busy: bits & 1 != 0,
            done: bits & 2 != 0,
            has_keys: bits & 4 != 0,
            fault: Fault::from_code(bits >> 8),
        })
    }

    /// Gives a command and, unless the engine refuses it, queues its packet.
    pub fn command(&mut self, engine: usize, command: Command, packet: &[Beat]) -> Result<()> {
        self.simulator
            .write(Register::Command.of(engine), command as u32)?;
        match self.status(engine)?.fault {
            Some(fault) => Err(fault.into()),
            None => self.simulator.send(engine, packet),
        }
    }

    /// Begins a product.
    pub fn start(&mut self, engine: usize, job: Job, packet: &[Beat]) -> Result<()> {
        let settings = [
            (Register::Mode, job.mode as usize),
            (Register::Rows, job.rows),
            (Register::Columns, job.columns),
        ];
        for (register, value) in settings {
            self.simulator
                .write(register.of(engine), value.try_into().unwrap_or(u32::MAX))?;
        }
        self.command(engine, Command::Multiply, packet)
    }

    /// Waits for an engine's interrupt, and returns the cycles that its job took.
    pub fn wait(&mut self, engine: usize) -> Result<u64> {
        // With one butterfly a plaintext takes under 8N cycles, and the deepest tree under 512N to drain.
        let degree = self.ring.degree() as u64;
        let rows = u64::from(self.simulator.read(Register::Rows.of(engine))?).min(degree);
        let patience = (16 * rows * self.parts as u64 + 512) * degree;
        if !self.simulator.run(patience, 1 << engine, 0)? {
            return Err(Error::Device("has stopped in mid-job"));
        }
        match self.status(engine)?.fault {
            Some(fault) => Err(fault.into()),
            None => Ok(self.simulator.read(Register::Cycles.of(engine))?.into()),
        }
    }

    /// The ciphertext of an engine's finished product.
    pub fn result(&mut self, engine: usize) -> Result<Ciphertext<Coefficients>> {
        let traffic = self.simulator.take(engine)?;
        packet::to_ciphertext(&self.ring.prefix(2), &traffic.beats)
            .filter(|_| traffic.ends == [traffic.beats.len()])
            .ok_or(Error::Device("gave a packet that is not a ciphertext"))
    }

    /// Loads [`SecretKey::switching_keys`] into every engine, and returns the cycles that took.
    pub fn load_keys(&mut self, keys: &[Ciphertext]) -> Result<u64> {
        let packet = packet::of_ciphertexts(keys);
        for engine in 0..self.engines {
            self.command(engine, Command::LoadKeys, &packet)?;
        }
        (0..self.engines).try_fold(0, |most, engine| Ok(self.wait(engine)?.max(most)))
    }

    /// `X @ v` under a new key, for the matrix with these entries in row order.
    pub fn product(
        &mut self,
        matrix: &[i32],
        vector: &[i32],
        generator: &mut Generator,
    ) -> Result<Product> {
        let (degree, columns) = (self.ring.degree(), vector.len());
        check_operands(matrix, vector, self.parts * degree)?;
        let secret = SecretKey::new(&self.ring, generator);
        let mut product = Product {
            key_cycles: self.load_keys(&secret.switching_keys(generator))?,
            values: Vec::new(),
            cycles: 0,
        };
        let encrypted = secret.encrypt(vector, generator);
        for round in matrix.chunks(self.engines * degree * columns) {
            let whole = Job::new(degree, round.len() / columns, columns);
            let share = whole.leaves().div_ceil(self.engines) * whole.height();
            let mut jobs = Vec::new();
            for (engine, rows) in round.chunks(share * columns).enumerate() {
                let job = Job::new(degree, rows.len() / columns, columns);
                self.start(
                    engine,
                    job,
                    &packet::of_product(&encrypted, &job.plaintexts(rows)),
                )?;
                jobs.push(job);
            }
            let mut slowest = 0;
            for (engine, job) in jobs.iter().enumerate() {
                slowest = self.wait(engine)?.max(slowest);
                let result = self.result(engine)?;
                product
                    .values
                    .extend(secret.decrypt(&result, &job.places(&self.ring)));
            }
            product.cycles += slowest;
        }
        Ok(product)
    }
}

fn check_operands(matrix: &[i32], vector: &[i32], most_columns: usize) -> Result<()> {
    let columns = vector.len();
    if !(1..=most_columns).contains(&columns) {
        return Err(Error::Input(format!(
            "the vector has {columns} entries, and the accelerator takes 1 to {most_columns}\n\
             hint: split the columns, or build it with more PARTS"
        )));
    }
    if matrix.is_empty() || !matrix.len().is_multiple_of(columns) {
        let entries = matrix.len();
        return Err(Error::Input(format!(
            "{entries} entries do not make rows of {columns}"
        )));
    }
    let magnitude = |(&x, &v): (&i32, &i32)| (i128::from(x) * i128::from(v)).abs();
    let overflows =
        |row: &[i32]| row.iter().zip(vector).map(magnitude).sum::<i128>() >> (RESULT_BITS - 1) != 0;
    match matrix.chunks(columns).position(overflows) {
        Some(row) => Err(Error::Input(format!(
            "the terms of row {} add up to 2^{} or more in magnitude\nhint: scale the operands down",
            row + 1,
            RESULT_BITS - 1
        ))),
        None => Ok(()),
    }
}
