//! The traits that each kernel is written once over.

/// A register of 64-bit lanes. A value of this type proves that the processor has the instructions.
pub trait Registers: Copy {
    /// Lanes in a register: 1, 4 or 8.
    const WIDTH: usize;
    type Vector: Copy;

    /// The first `WIDTH` words.
    fn load(self, words: &[u64]) -> Self::Vector;
    /// Overwrites the first `WIDTH` words.
    fn store(self, x: Self::Vector, words: &mut [u64]);
    fn splat(self, word: u64) -> Self::Vector;
    /// `WIDTH` little-endian integers of `BYTES` each, from a slice of at least `8 * WIDTH` bytes.
    fn load_packed<const BYTES: usize>(self, bytes: &[u8]) -> Self::Vector;
    /// Asks for the cache line of `items[ahead]`, which may be past their end.
    #[inline(always)]
    fn prefetch<T>(self, _items: &[T], _ahead: usize) {}
    /// Lane `i` of the result is lane `indices[i] mod WIDTH` of `x`.
    fn shuffle(self, x: Self::Vector, indices: &[u16]) -> Self::Vector;
    /// Transposes each run of `WIDTH` registers as a square.
    fn transpose(self, rows: [Self::Vector; 8]) -> [Self::Vector; 8];
}

/// The register of an [`Arithmetic`].
pub type Vector<A> = <<A as Arithmetic>::Registers as Registers>::Vector;

/// A multiplier beside its precomputed quotient by the modulus.
pub type Constant<A> = [Vector<A>; 2];

/// Products that a [`Arithmetic::Sum`] takes between `start` and `finish`.
pub const BATCH: usize = 8;

/// Arithmetic modulo one prime on lazily reduced values, whose range each implementation derives.
pub trait Arithmetic: Copy {
    type Registers: Registers;
    type Sum: Copy;
    const WIDTH: usize = Self::Registers::WIDTH;

    fn new(registers: Self::Registers, modulus: u64) -> Self;
    fn registers(self) -> Self::Registers;
    /// The two words of the [`Constant`] for `multiplier`.
    fn constant(modulus: u64, multiplier: u64) -> [u64; 2];

    /// From an integer below 2^50.
    fn enter(self, word: Vector<Self>) -> Vector<Self>;
    /// To the residue in `[0, q)`.
    fn leave(self, x: Vector<Self>) -> Vector<Self>;
    /// `x * w`, reduced.
    fn scale(self, x: Vector<Self>, w: Constant<Self>) -> Vector<Self>;

    /// `(x + w y, x - w y)`. At most five stages may follow one that has `reduce` set.
    fn forward(self, pair: [Vector<Self>; 2], w: Constant<Self>, reduce: bool)
    -> [Vector<Self>; 2];
    /// `(x + y, w (x - y))`. Set `reduce` where both inputs are unreduced sums, and where a pass ends.
    fn inverse(self, pair: [Vector<Self>; 2], w: Constant<Self>, reduce: bool)
    -> [Vector<Self>; 2];

    /// A sum that begins at `x`: an entered residue, or what `finish` gave.
    fn start(self, x: Vector<Self>) -> Self::Sum;
    /// Adds `x * y`, for an entered `x` and an entered residue `y`.
    fn accumulate(self, sum: Self::Sum, x: Vector<Self>, y: Vector<Self>) -> Self::Sum;
    fn finish(self, sum: Self::Sum) -> Vector<Self>;

    #[inline(always)]
    fn read(self, words: &[u64]) -> Vector<Self> {
        self.enter(self.registers().load(words))
    }

    #[inline(always)]
    fn write(self, x: Vector<Self>, words: &mut [u64]) {
        self.registers().store(self.leave(x), words);
    }

    #[inline(always)]
    fn broadcast(self, words: [u64; 2]) -> Constant<Self> {
        [
            self.registers().splat(words[0]),
            self.registers().splat(words[1]),
        ]
    }
}

/// Work that is compiled once for each kernel. `run` and all it calls must be `#[inline(always)]`,
/// or they are compiled without the kernel's instructions.
pub trait Task {
    type Output;
    fn run<A: Arithmetic>(self, registers: A::Registers) -> Self::Output;
}
