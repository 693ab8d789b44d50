//! The negacyclic NTT, in passes of up to three stages held in registers.
//!
//! The last three stages pair neighbours, so each tile of 64 values is transposed around them.
//! Evaluations are in bit-reversed order.

use super::lanes::{Arithmetic, Constant, Registers, Task, Vector};

/// Values in a tile.
pub const TILE: usize = 64;
/// A tile's last three stages take seven constants for each of its eight rows.
type TileConstants = [[[u64; 8]; 2]; 7];

/// One direction's multipliers, as one kernel's constants.
pub struct Twiddles {
    modulus: u64,
    /// A binary tree: stage `s` uses entries `2^s..2^(s+1)`. Entry 0 scales the inverse's last sums.
    tree: Vec<[u64; 2]>,
    /// The tree's last three levels, in the order that the lanes load them.
    tiles: Vec<Aligned>,
}

#[repr(align(64))]
struct Aligned(TileConstants);

/// Makes [`Twiddles`] from a whole tree of residues.
pub struct Tabulate<'a> {
    pub modulus: u64,
    pub tree: &'a [u64],
}

impl Task for Tabulate<'_> {
    type Output = Twiddles;

    fn run<A: Arithmetic>(self, _: A::Registers) -> Twiddles {
        let (degree, constant) = (self.tree.len(), |node: usize| {
            A::constant(self.modulus, self.tree[node])
        });
        let tile = |first_row: usize| {
            let mut constants: TileConstants = Default::default();
            for (index, [values, quotients]) in constants.iter_mut().enumerate() {
                for row in 0..8 {
                    [values[row], quotients[row]] = constant(descendant(first_row + row, index));
                }
            }
            Aligned(constants)
        };
        Twiddles {
            modulus: self.modulus,
            tree: (0..degree / 8).map(constant).collect(),
            tiles: (degree / 8..degree / 4).step_by(8).map(tile).collect(),
        }
    }
}

/// The node at `index` in breadth-first order below `root`, which is index 0.
#[inline(always)]
fn descendant(root: usize, index: usize) -> usize {
    ((root - 1) << (index + 1).ilog2()) + index + 1
}

/// Repeats `$body` for each literal, since a loop that indexes registers must be unrolled.
macro_rules! unroll {
    ($i:ident in $($value:literal)+ => $body:block) => {$({ let $i: usize = $value; $body })+};
}

/// A pass's stages on its first `size` registers: 2, 4 or 8.
#[inline(always)]
fn butterflies<A: Arithmetic, const FORWARD: bool>(
    a: A,
    x: &mut [Vector<A>; 8],
    size: usize,
    w: &[Constant<A>; 7],
    reduce: bool,
) {
    let stages = size.ilog2() as usize;
    unroll!(step in 0 1 2 => {
        if step < stages {
            let level = if FORWARD { step } else { stages - 1 - step };
            let gap = size >> (level + 1);
            unroll!(pair in 0 1 2 3 => {
                if pair < size / 2 {
                    let (group, offset) = (pair / gap, pair % gap);
                    let (i, w) = (2 * gap * group + offset, w[(1 << level) - 1 + group]);
                    [x[i], x[i + gap]] = if FORWARD {
                        a.forward([x[i], x[i + gap]], w, reduce && step == 0)
                    } else {
                        a.inverse([x[i], x[i + gap]], w, level == 0 || (step == 1 && offset == 0))
                    };
                }
            });
        }
    });
}

/// The constants of a pass of `size` registers below `root`.
#[inline(always)]
fn constants<A: Arithmetic>(
    a: A,
    twiddles: &Twiddles,
    root: usize,
    size: usize,
) -> [Constant<A>; 7] {
    let mut w = [a.broadcast([0; 2]); 7];
    unroll!(i in 0 1 2 3 4 5 6 => {
        if i + 1 < size {
            w[i] = a.broadcast(twiddles.tree[descendant(root, i)]);
        }
    });
    w
}

/// `log2(SIZE)` stages across `block`. The `OUTERMOST` pass converts from or to residues.
#[inline(always)]
fn pass<A: Arithmetic, const FORWARD: bool, const SIZE: usize, const OUTERMOST: bool>(
    a: A,
    block: &mut [u64],
    twiddles: &Twiddles,
    root: usize,
) {
    let (r, stride) = (a.registers(), block.len() / SIZE);
    let w = constants(a, twiddles, root, SIZE);
    let normaliser = a.broadcast(twiddles.tree[0]);
    let mut parts = block.chunks_exact_mut(stride);
    let rows: [_; SIZE] = std::array::from_fn(|_| parts.next().expect("SIZE parts"));
    for column in 0..stride / A::WIDTH {
        let at = column * A::WIDTH..(column + 1) * A::WIDTH;
        let mut x = [r.splat(0); 8];
        for (x, row) in x.iter_mut().zip(&rows) {
            *x = if FORWARD && OUTERMOST {
                a.read(&row[at.clone()])
            } else {
                r.load(&row[at.clone()])
            };
        }
        butterflies::<A, FORWARD>(a, &mut x, SIZE, &w, !OUTERMOST);
        unroll!(i in 0 1 2 3 4 5 6 7 => {
            if i < SIZE && !FORWARD && OUTERMOST {
                // The differences got their 1/N with the root's multiplier.
                a.write(if i < SIZE / 2 { a.scale(x[i], normaliser) } else { x[i] }, &mut rows[i][at.clone()]);
            } else if i < SIZE {
                r.store(x[i], &mut rows[i][at.clone()]);
            }
        });
    }
}

/// The three stages that pair a tile's rows, from one tile into another.
#[inline(always)]
fn across_rows<A: Arithmetic, const FORWARD: bool>(
    a: A,
    from: &[u64; TILE],
    to: &mut [u64; TILE],
    w: &[Constant<A>; 7],
) {
    let r = a.registers();
    for part in 0..8 / A::WIDTH {
        let mut x = [r.splat(0); 8];
        unroll!(i in 0 1 2 3 4 5 6 7 => { x[i] = r.load(&from[8 * i + part * A::WIDTH..]); });
        butterflies::<A, FORWARD>(a, &mut x, 8, w, true);
        unroll!(i in 0 1 2 3 4 5 6 7 => { r.store(x[i], &mut to[8 * i + part * A::WIDTH..]); });
    }
}

/// The three stages within each row. The evaluations' side holds residues.
#[inline(always)]
fn within_rows<A: Arithmetic, const FORWARD: bool>(
    a: A,
    from: &[u64; TILE],
    to: &mut [u64; TILE],
    table: &TileConstants,
) {
    let r = a.registers();
    for part in 0..8 / A::WIDTH {
        let first = part * A::WIDTH;
        let upright = |i: usize| 8 * (first + i % A::WIDTH) + i / A::WIDTH * A::WIDTH;
        let (mut x, mut w) = ([r.splat(0); 8], [[r.splat(0); 2]; 7]);
        unroll!(i in 0 1 2 3 4 5 6 => { w[i] = [r.load(&table[i][0][first..]), r.load(&table[i][1][first..])]; });
        unroll!(i in 0 1 2 3 4 5 6 7 => {
            x[i] = if FORWARD { r.load(&from[upright(i)..]) } else { a.read(&from[upright(i)..]) };
        });
        x = r.transpose(x);
        butterflies::<A, FORWARD>(a, &mut x, 8, &w, false);
        x = r.transpose(x);
        unroll!(i in 0 1 2 3 4 5 6 7 => {
            r.store(if FORWARD { a.leave(x[i]) } else { x[i] }, &mut to[upright(i)..]);
        });
    }
}

/// The six stages inside each tile of `block`, whose first tile is number `first` of the whole.
#[inline(always)]
fn tiles<A: Arithmetic, const FORWARD: bool>(
    a: A,
    block: &mut [u64],
    twiddles: &Twiddles,
    first: usize,
) {
    for (tile, index) in block.as_chunks_mut::<TILE>().0.iter_mut().zip(first..) {
        let w = constants(a, twiddles, twiddles.tiles.len() + index, 8);
        let (table, mut between) = (&twiddles.tiles[index].0, [0; TILE]);
        if FORWARD {
            across_rows::<A, true>(a, tile, &mut between, &w);
            within_rows::<A, true>(a, &between, tile, table);
        } else {
            within_rows::<A, false>(a, tile, &mut between, table);
            across_rows::<A, false>(a, &between, tile, &w);
        }
    }
}

/// Stages `from..to` over the block below `root`, as one pass for each of its parts.
#[inline(always)]
fn middle<A: Arithmetic, const FORWARD: bool>(
    a: A,
    block: &mut [u64],
    twiddles: &Twiddles,
    root: usize,
    from: u32,
    to: u32,
) {
    for (part, node) in block
        .chunks_exact_mut(block.len() >> from)
        .zip(root << from..)
    {
        match to - from {
            1 => pass::<A, FORWARD, 2, false>(a, part, twiddles, node),
            2 => pass::<A, FORWARD, 4, false>(a, part, twiddles, node),
            _ => pass::<A, FORWARD, 8, false>(a, part, twiddles, node),
        }
    }
}

/// Transforms `values` in place. Each eighth is finished while it is in the first-level cache.
pub struct Transform<'a, const FORWARD: bool> {
    pub values: &'a mut [u64],
    pub twiddles: &'a Twiddles,
}

impl<const FORWARD: bool> Task for Transform<'_, FORWARD> {
    type Output = ();

    #[inline(always)]
    fn run<A: Arithmetic>(self, registers: A::Registers) {
        let Self { values, twiddles } = self;
        let a = A::new(registers, twiddles.modulus);
        let eighth = values.len() / 8;
        let stages = (eighth / TILE).ilog2();
        let passes = stages.div_ceil(3);
        if FORWARD {
            pass::<A, true, 8, true>(a, values, twiddles, 1);
        }
        for (index, block) in values.chunks_exact_mut(eighth).enumerate() {
            if !FORWARD {
                tiles::<A, false>(a, block, twiddles, index * eighth / TILE);
            }
            for step in 0..passes {
                let step = if FORWARD { step } else { passes - 1 - step };
                let (from, to) = (stages * step / passes, stages * (step + 1) / passes);
                middle::<A, FORWARD>(a, block, twiddles, 8 + index, from, to);
            }
            if FORWARD {
                tiles::<A, true>(a, block, twiddles, index * eighth / TILE);
            }
        }
        if !FORWARD {
            pass::<A, false, 8, true>(a, values, twiddles, 1);
        }
    }
}
