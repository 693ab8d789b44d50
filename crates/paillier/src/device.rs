//! Powers and products on a device. Residues cross as plain integers, in batches that fit.

use crate::group::{Group, Residues};
use crate::integers::Integers;
use crate::kernel::MAX_WINDOW;
use crate::natural::Natural;
use crate::powers::Comb;
use packfed_device::{Buffer, Device, Routine};
use packfed_ring::{Generator, Seed};
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Arc;

const WINDOW: usize = 4;
/// The threads that fill a large device.
const THREADS: usize = 1 << 15;
/// The most factors that one thread multiplies in a row.
const RUN: usize = 16;

/// A group, on a device.
#[derive(Clone)]
pub(crate) struct Resident<'a> {
    group: &'a Group,
    device: Device,
    modulus: Arc<Buffer>,
}

/// Residues on the device, in its own Montgomery form.
struct Values(Buffer, usize);

/// The shape of the kernel `powers`.
struct Straus {
    window: usize,
    windows: usize,
    rows: usize,
    columns: usize,
    /// The columns that one thread takes.
    terms: usize,
    own_bases: bool,
    own_digits: bool,
}

impl Group {
    /// This group on the device in use, which is first held to the processor's results: a wrong power
    /// could expose a prime, or leave a plaintext with no randomiser.
    pub fn device(&self) -> Option<Resident<'_>> {
        let device = packfed_device::chosen()?;
        let on = |modulus| Resident {
            group: self,
            device: device.clone(),
            modulus,
        };
        let modulus = self.resident.on(&device, || {
            if !on(Arc::new(device.upload(self.constants()))).agrees() {
                packfed_device::fail("its Paillier kernels give wrong results");
            }
            device.upload(self.constants())
        });
        Some(on(modulus))
    }

    /// The kernels' `Modulus`.
    fn constants(&self) -> Vec<u64> {
        let (square, width) = (&self.square, self.square.width());
        let powers = [0, 1, 2].map(|power| Natural::power_of_two(power * width).rem(square));
        let inverse = square.inverse_word().wrapping_neg();
        let [one, r, r_squared] = powers.each_ref().map(Natural::words);
        [square.words(), one, r, r_squared, &[inverse]].concat()
    }
}

impl Resident<'_> {
    fn words(&self) -> usize {
        self.group.square.width() / 64
    }

    fn launch(&self, name: &'static str, threads: usize, buffers: &[&Buffer], counts: &[usize]) {
        let addresses = [&*self.modulus]
            .into_iter()
            .chain(buffers.iter().copied())
            .map(|x| x.address);
        let arguments: Vec<_> = addresses.chain(counts.iter().map(|&x| x as u64)).collect();
        let routine = Routine {
            file: "paillier",
            limbs: 2 * self.words(),
            name,
        };
        self.device.launch(routine, threads, &arguments);
    }

    fn blank(&self, count: usize) -> Values {
        Values(self.device.zeros(count * self.words()), count)
    }

    /// Residue `index` of `from`, for each `(from, index)` that `source` gives.
    fn send<'r>(
        &self,
        count: usize,
        source: impl Fn(usize) -> (&'r Residues, usize) + Sync,
    ) -> Values {
        let (group, size) = (self.group, self.words());
        let mut words = vec![0; count * size];
        let places = words.par_chunks_mut(size * group.kernel.lanes);
        places.zip(group.runs(count)).for_each(|(place, run)| {
            let (mut bundle, lanes) = (group.bundle(), group.kernel.lanes);
            for (lane, (from, index)) in run.clone().map(&source).enumerate() {
                for (limbs, &word) in bundle.chunks_exact_mut(lanes).zip(from.at(index)) {
                    limbs[lane] = word;
                }
            }
            for (place, integer) in place.chunks_mut(size).zip(group.export(&bundle, run.len())) {
                place.copy_from_slice(integer.words());
            }
        });
        let values = Values(self.device.upload(words), count);
        self.launch("convert", count, &[&values.0], &[2]);
        values
    }

    fn fetch(&self, Values(buffer, count): Values) -> Residues {
        self.launch("convert", count, &[&buffer], &[0]);
        let (words, size) = (
            zeroize::Zeroizing::new(self.device.download(&buffer)),
            self.words(),
        );
        let integer = |i: usize| {
            Natural::build(64 * size, |to| {
                to.copy_from_slice(&words[i * size..][..size])
            })
        };
        self.group.map(count, |run| {
            self.group.import(&run.map(integer).collect::<Vec<_>>())
        })
    }

    /// `0..count` in runs whose items, of `residues` residues and `bytes` more each, fit the device.
    fn batches(
        &self,
        count: usize,
        residues: usize,
        bytes: usize,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let room = (self.device.free_bytes() / 4).min(1 << 30);
        let len = (room / (8 * self.words() * residues + bytes)).max(1);
        (0..count)
            .step_by(len)
            .map(move |start| start..count.min(start + len))
    }

    fn joined(&self, parts: impl Iterator<Item = Values>) -> Residues {
        let parts: Vec<_> = parts.map(|part| self.fetch(part)).collect();
        self.group.residues(&[]).concatenate(parts.iter())
    }

    /// `digit(row, column, first bit)` gives a window of an exponent.
    fn straus(
        &self,
        bases: &Values,
        shape: Straus,
        digit: impl Fn(usize, usize, usize) -> u64 + Sync,
    ) -> Values {
        let Straus {
            window,
            windows,
            rows,
            columns,
            terms,
            ..
        } = shape;
        let tables = self.blank(bases.1 << window);
        self.launch("tabulate", bases.1, &[&tables.0, &bases.0], &[window]);
        let count = if shape.own_digits { rows } else { 1 } * columns * windows;
        let byte = |i: usize| {
            digit(
                i / windows / columns,
                i / windows % columns,
                i % windows * window,
            ) << (i % 8 * 8)
        };
        let words = (0..count.div_ceil(8))
            .into_par_iter()
            .map(|word| (8 * word..count.min(8 * word + 8)).map(byte).sum());
        let digits = self.device.upload(words.collect());
        let out = self.blank(rows * columns.div_ceil(terms));
        let table_step = usize::from(shape.own_bases) * columns;
        let digit_step = usize::from(shape.own_digits) * columns * windows;
        let counts = [
            window, windows, rows, columns, terms, table_step, digit_step,
        ];
        self.launch("powers", out.1, &[&out.0, &tables.0, &digits], &counts);
        out
    }

    /// As [`Group::same_powers`].
    pub fn same_powers(&self, bases: &Residues, exponent: &Natural) -> Residues {
        self.joined(self.batches(bases.len(), 2 + (1 << WINDOW), 0).map(|run| {
            let (rows, windows) = (run.len(), exponent.width().div_ceil(WINDOW));
            let shape = Straus {
                window: WINDOW,
                windows,
                rows,
                columns: 1,
                terms: 1,
                own_bases: true,
                own_digits: false,
            };
            let bases = self.send(rows, |i| (bases, run.start + i));
            self.straus(&bases, shape, |_, _, first| exponent.field(first, WINDOW))
        }))
    }

    /// As [`Group::powers`]: a base to the exponent's low bits, times its inverse to the sign's weight.
    pub fn powers(&self, bases: &Residues, inverses: &Residues, exponents: &Integers) -> Residues {
        let (bits, windows) = (exponents.bits(), exponents.bits() / WINDOW + 1);
        self.joined(
            self.batches(bases.len(), 3 + (2 << WINDOW), 2 * windows)
                .map(|run| {
                    let shape = Straus {
                        window: WINDOW,
                        windows,
                        rows: run.len(),
                        columns: 2,
                        terms: 2,
                        own_bases: true,
                        own_digits: true,
                    };
                    let pairs = self.send(2 * run.len(), |i| {
                        ([bases, inverses][i % 2], run.start + i / 2)
                    });
                    self.straus(&pairs, shape, |row, column, first| {
                        match (column, bits - first) {
                            (0, left) => exponents.field(run.start + row, first, left.min(WINDOW)),
                            (_, left @ ..WINDOW) => {
                                exponents.field(run.start + row, bits, 1) << left
                            }
                            _ => 0,
                        }
                    })
                }),
        )
    }

    /// The base whose powers 2^(6i) are `bases`, to each exponent.
    pub fn comb_powers(&self, bases: &Residues, exponents: &[Natural]) -> Residues {
        let (columns, bases) = (bases.len(), self.send(bases.len(), |i| (bases, i)));
        self.joined(self.batches(exponents.len(), 1, columns).map(|run| {
            let shape = Straus {
                window: MAX_WINDOW,
                windows: 1,
                rows: run.len(),
                columns,
                terms: columns,
                own_bases: false,
                own_digits: true,
            };
            self.straus(&bases, shape, |row, column, _| {
                exponents[run.start + row].field(column * MAX_WINDOW, MAX_WINDOW)
            })
        }))
    }

    /// Factors of [`Group::multi_powers`] with each exponent raised by 2^bits: one for each batch.
    pub fn raised_multi_powers(
        &self,
        bases: &Residues,
        matrix: &Integers,
        rows: usize,
    ) -> Vec<Residues> {
        let (bits, windows) = (matrix.bits(), matrix.bits() / WINDOW + 1);
        let factor = |run: Range<usize>| {
            let (columns, terms) = (run.len(), (rows * run.len()).div_ceil(THREADS).max(4));
            let shape = Straus {
                window: WINDOW,
                windows,
                rows,
                columns,
                terms,
                own_bases: false,
                own_digits: true,
            };
            let parts = self.straus(
                &self.send(columns, |i| (bases, run.start + i)),
                shape,
                |row, column, first| {
                    let (index, left) = (row * bases.len() + run.start + column, bits - first);
                    let sign = if left < WINDOW { 1 << left } else { 0 };
                    matrix.field(index, first, WINDOW.min(left + 1)) ^ sign
                },
            );
            let pairs = (0..parts.1).map(|part| (part, part % rows)).collect();
            self.fetch(self.products(parts, pairs, rows))
        };
        self.batches(bases.len(), 1 + (1 << WINDOW), rows * windows)
            .map(factor)
            .collect()
    }

    /// As [`Group::scatter`].
    pub fn scatter(
        &self,
        from: &Residues,
        mut pairs: Vec<(usize, usize)>,
        count: usize,
    ) -> Residues {
        pairs.sort_unstable();
        let mut targets = Vec::new();
        let partial = self.joined(self.batches(from.len(), 2, 0).map(|run| {
            let [start, end] =
                [run.start, run.end].map(|i| pairs.partition_point(|pair| pair.0 < i));
            let own = pairs[start..end]
                .iter()
                .map(|&(source, target)| (source - run.start, target));
            targets.extend(0..count);
            self.products(
                self.send(run.len(), |i| (from, run.start + i)),
                own.collect(),
                count,
            )
        }));
        if partial.len() == count {
            return partial;
        }
        self.group
            .scatter(&partial, targets.into_iter().enumerate().collect(), count)
    }

    /// Runs of a target's factors are multiplied side by side, until each target has one.
    fn products(&self, values: Values, mut pairs: Vec<(usize, usize)>, count: usize) -> Values {
        pairs.sort_by_key(|&(_, target)| target);
        let (mut starts, mut next) = (Vec::new(), Vec::new());
        for target in 0..count {
            let [start, end] =
                [target, target + 1].map(|t| pairs.partition_point(|pair| pair.1 < t));
            for first in (start..end.max(start + 1)).step_by(RUN) {
                next.push((starts.len(), target));
                starts.push(first as u64);
            }
        }
        starts.push(pairs.len() as u64);
        let sources = self
            .device
            .upload(pairs.iter().map(|pair| pair.0 as u64).collect());
        let (out, starts) = (self.blank(next.len()), self.device.upload(starts));
        self.launch(
            "products",
            out.1,
            &[&out.0, &values.0, &sources, &starts],
            &[],
        );
        if out.1 == count {
            out
        } else {
            self.products(out, next, count)
        }
    }

    /// Whether each operation gives the processor's integers, on a few fixed operands.
    fn agrees(&self) -> bool {
        let (group, mut generator) = (self.group, Generator::new(&Seed::from([0; 32])));
        // A power of two is a unit modulo any odd number.
        let unit = |i| Natural::power_of_two(2 * group.square.width() - i).rem(&group.square);
        let bases = group.residues(&[1, 700, 1500].map(unit));
        let exponents = [0, 1].map(|_| Natural::random(64, &mut generator));
        let signed = |count| {
            Integers::build(count, 9, |i, _| {
                [-512, 511, -77, 0, 300, -1][i] as i64 as u64
            })
        };
        let comb = Comb::new(group, group.gather(&bases, [0]), 64);
        let pairs: Vec<_> = (0..RUN + 3)
            .map(|i| (i % 3, 2 * usize::from(i > 0)))
            .collect();
        let results = |device: Option<Self>| {
            let combed = comb.powers(group, device.clone(), &exponents);
            let all = [
                group.same_powers(device.clone(), &bases, &exponents[0]),
                group.powers(device.clone(), &bases, &signed(3)),
                group.multi_powers(device.clone(), &bases, &signed(6), 2),
                group.map(2, |run| combed[run.start / group.kernel.lanes].clone()),
                match device {
                    Some(device) => device.scatter(&bases, pairs.clone(), 3),
                    None => group.scatter(&bases, pairs.clone(), 3),
                },
            ];
            all.iter()
                .flat_map(|residues| group.integers(residues))
                .collect::<Vec<_>>()
        };
        let (found, expected) = (results(Some(self.clone())), results(None));
        found
            .iter()
            .map(Natural::inner)
            .eq(expected.iter().map(Natural::inner))
    }
}
