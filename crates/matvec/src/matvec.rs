//! The product of real numbers, opened to the key holder.

use crate::circuit::{Circuit, Layout, Packing, Problem};
use crate::evaluate;
use crate::message::{HEADER_BYTES, Keys, Kind, Origin, Public, Secret};
use crate::packings::{self, Family};
use crate::prepared::{Prepared, plaintext_bytes};
use crate::{Error, Matrix, Result, planner, slots};
use packfed_ring::{Generator, parallel};
use packfed_rlwe::wire::{Reader, Wire};
use packfed_rlwe::{Fresh, PlainModulus, Released, Sizes};

/// Exact packings round each operand to this many bits and a sign.
const OPERAND_BITS: u32 = 15;

/// Ciphertexts for one vector or several.
pub struct Batch<T> {
    origin: Origin,
    kind: Kind,
    /// Whether the caller gave one vector, not a matrix with one column.
    single: bool,
    vectors: Vec<Vec<T>>,
}

/// Encrypted vectors.
pub type Request = Batch<Fresh>;
/// Their encrypted products, safe to send.
pub type Reply = Batch<Released>;

impl<T: Wire + Sync> Batch<T> {
    /// How many vectors it holds.
    pub fn vectors(&self) -> usize {
        self.vectors.len()
    }

    /// Whether it holds a lone vector.
    pub fn single(&self) -> bool {
        self.single
    }

    /// Its wire form: the header, the number of vectors (zero for a lone one), and the ciphertexts.
    pub fn to_bytes(&self) -> Vec<u8> {
        let parts = parallel::map(self.vectors.iter().flatten(), |ciphertext| {
            let mut part = Vec::new();
            ciphertext.write(&mut part);
            part
        });
        let len = size_of::<u32>() + parts.iter().map(Vec::len).sum::<usize>();
        let mut out = self.origin.header(self.kind, len);
        out.extend(
            if self.single {
                0
            } else {
                self.vectors.len() as u32
            }
            .to_le_bytes(),
        );
        parts.iter().for_each(|part| out.extend_from_slice(part));
        out
    }
}

/// Whatever crosses the wire.
pub enum Message {
    /// A public key.
    Public(Box<Public>),
    /// A request.
    Request(Request),
    /// A reply.
    Reply(Reply),
}

/// A plan for `X @ v`, where the entries of `X` and `v` are given as integers within [`Self::unit`].
pub struct MatVec {
    problem: Problem,
    layout: Box<dyn Layout>,
    packing: Box<dyn Packing>,
    keys: Keys,
    unit: i32,
}

impl MatVec {
    /// The names of the packings.
    pub fn packings() -> Vec<&'static str> {
        packings::names().collect()
    }

    /// The cheapest plan under `packing`. The operands' `bounds` only tell plans apart.
    pub fn new((outputs, inputs): (usize, usize), packing: &str, bounds: [f64; 2]) -> Result<Self> {
        let family = packings::find(packing)?;
        let count = inputs.clamp(1, 1 << 40);
        let (modulus, unit) = match family {
            Family::Exact(_) => {
                // The modulus is a little under its power of two, so the unit may be too.
                let modulus =
                    PlainModulus::new(1 + 2 * OPERAND_BITS + count.next_power_of_two().ilog2())?;
                (
                    modulus,
                    (modulus.value() / 2 / count as u128)
                        .isqrt()
                        .min(1 << OPERAND_BITS) as i32,
                )
            }
            Family::Approximate(_) => (PlainModulus::new(i32::BITS + 1)?, slots::UNIT),
        };
        let problem = Problem {
            outputs,
            inputs,
            modulus,
            row_norm: f64::from(unit) * (inputs as f64).sqrt(),
        };
        let (layout, sizes) = planner::cheapest(problem, |degree| family.layouts(problem, degree))?;
        let packing = layout.build(sizes);
        let keys = Keys::new(
            (&layout, bounds),
            packing.parameters(),
            packing.circuit().powers(),
        );
        Ok(Self {
            problem,
            layout,
            packing,
            keys,
            unit,
        })
    }

    /// The integer that stands for an operand's bound.
    pub fn unit(&self) -> i32 {
        self.unit
    }

    /// The layout that was picked.
    pub fn name(&self) -> &'static str {
        self.layout.name()
    }

    /// Its operation counts.
    pub fn circuit(&self) -> &Circuit {
        self.packing.circuit()
    }

    /// Its parameters.
    pub fn sizes(&self) -> &Sizes {
        self.packing.parameters().sizes()
    }

    /// Its keys.
    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    /// The largest error of a result, where both operands' bounds are 1: from rounding each to half a
    /// unit (and a little for the doubles' own rounding), and from an approximate packing.
    pub fn error_bound(&self) -> f64 {
        1.001 * self.problem.inputs as f64 / f64::from(self.unit) + self.layout.error_bound()
    }

    /// The wire sizes of the request and the reply for one vector.
    pub fn message_bytes(&self) -> [usize; 2] {
        let bodies = [
            self.circuit().inputs * self.sizes().fresh_bytes(),
            self.circuit().reply_bytes(self.sizes()),
        ];
        bodies.map(|body| HEADER_BYTES + size_of::<u32>() + body)
    }

    /// The memory of a matrix that is prepared whole.
    pub fn prepared_bytes(&self) -> usize {
        self.circuit().multiplications() * plaintext_bytes(&*self.packing)
    }

    /// Encrypts each row of `vectors`. A `single` one is not a batch of one.
    pub fn encrypt(&self, secret: &Secret, vectors: &Matrix, single: bool) -> Result<Request> {
        self.keys.plan.check(secret.origin.plan, "the secret key")?;
        let (count, inputs) = vectors.shape();
        Error::check_count("values in a vector", inputs, self.problem.inputs)?;
        Error::check_count(
            "vectors",
            count,
            if single {
                1
            } else {
                count.clamp(1, u32::MAX as usize)
            },
        )?;
        vectors.check((count, inputs), self.unit)?;
        let vectors = parallel::map(vectors.rows(), |vector| {
            let vector = self
                .problem
                .modulus
                .encode(vector.iter().map(|&x| x.into()))?;
            Ok(evaluate::encrypt(
                &*self.packing,
                &secret.key,
                &vector,
                self.circuit().inputs,
                &mut Generator::fresh(),
            ))
        });
        let vectors = vectors.into_iter().collect::<Result<_>>()?;
        Ok(Batch {
            origin: secret.origin,
            kind: Kind::Request,
            single,
            vectors,
        })
    }

    /// Transforms as much of `matrix` as fits in `cap` bytes; the rest is transformed at each use.
    pub fn prepare(&self, matrix: Matrix, cap: usize) -> Result<Prepared<'static>> {
        matrix.check((self.problem.outputs, self.problem.inputs), self.unit)?;
        Ok(Prepared::new(
            self.keys.plan,
            &*self.packing,
            matrix,
            self.circuit().inputs,
            cap,
        )
        .into_owned())
    }

    /// Multiplies, and takes the results through the exit to the key holder.
    pub fn apply(&self, public: &Public, matrix: &Prepared, request: &Request) -> Result<Reply> {
        self.keys.plan.check(public.origin.plan, "the public key")?;
        self.keys.plan.check(matrix.plan, "the matrix")?;
        public.origin.check(request.origin, "the request")?;
        // Vectors share each reading of the matrix, in groups that bound the memory.
        let groups = request.vectors.chunks(8);
        let vectors = groups.flat_map(|group| {
            parallel::map(
                evaluate::evaluate(&*self.packing, &public.key, matrix, group),
                |results| {
                    evaluate::release(
                        &*self.packing,
                        &public.key,
                        results,
                        None,
                        &mut Generator::fresh(),
                    )
                },
            )
        });
        Ok(Batch {
            origin: public.origin,
            kind: Kind::Reply,
            single: request.single,
            vectors: vectors.collect(),
        })
    }

    /// Each vector's results, where both operands' bounds are 1.
    pub fn decrypt(&self, secret: &Secret, reply: &Reply) -> Result<Vec<Vec<f64>>> {
        self.keys.plan.check(secret.origin.plan, "the secret key")?;
        secret.origin.check(reply.origin, "the reply")?;
        Ok(parallel::map(&reply.vectors, |replies| {
            let opened = parallel::map(replies.iter().enumerate(), |(index, released)| {
                self.packing.open(&secret.key, released, index)
            });
            let results = opened.into_iter().flatten().take(self.problem.outputs);
            results
                .map(|result| result / f64::from(self.unit).powi(2))
                .collect()
        }))
    }

    /// The one door for bytes from a peer.
    pub fn load(&self, bytes: &[u8]) -> Result<Message> {
        let (circuit, parameters) = (self.circuit(), self.packing.parameters());
        Reader::whole(bytes, |reader| match self.keys.read_header(reader)? {
            (Kind::Public, origin) => self
                .keys
                .read_public(reader, origin)
                .map(Box::new)
                .map(Message::Public),
            (kind @ Kind::Request, origin) => {
                let sizes = vec![self.sizes().fresh_bytes(); circuit.inputs];
                read_batch(reader, origin, kind, &sizes, |reader, _| {
                    Fresh::read(reader, parameters)
                })
                .map(Message::Request)
            }
            (kind @ Kind::Reply, origin) => {
                let size = |reply| self.sizes().released_bytes(circuit.results_in(reply));
                let sizes: Vec<_> = (0..circuit.replies()).map(size).collect();
                let read = |reader: &mut Reader, reply| {
                    Released::read(reader, parameters, circuit.results_in(reply))
                };
                read_batch(reader, origin, kind, &sizes, read).map(Message::Reply)
            }
        })
    }
}

/// Reads ciphertexts of these `sizes` for each vector. Nothing is reserved for the claimed count:
/// the bytes are cut up first, which fails as soon as they run out.
fn read_batch<T: Send>(
    reader: &mut Reader,
    origin: Origin,
    kind: Kind,
    sizes: &[usize],
    read: impl Fn(&mut Reader, usize) -> Result<T> + Sync,
) -> Result<Batch<T>> {
    let count = u32::from_le_bytes(reader.array()?);
    let parts = (0..count.max(1)).map(|_| sizes.iter().map(|&size| reader.take(size)).collect());
    let vectors = parallel::map(parts.collect::<Result<Vec<Vec<_>>>>()?, |parts| {
        let read = |(index, part)| Reader::whole(part, |reader| read(reader, index));
        parallel::map(parts.into_iter().enumerate(), read)
            .into_iter()
            .collect()
    });
    Ok(Batch {
        origin,
        kind,
        single: count == 0,
        vectors: vectors.into_iter().collect::<Result<_>>()?,
    })
}
