//! NumPy arrays of any stride, as the crates' integer matrices.

use numpy::PyReadonlyArray2;
use numpy::ndarray::{ArrayView2, s};
use packfed_matvec::{Error, Matrix, Result};
use packfed_ring::Kernel;
use pyo3::prelude::*;

/// Writes `convert` of each entry into `out`, row by row, and says whether all are `valid`.
pub fn to_rows<T: Copy>(
    view: ArrayView2<T>,
    out: &mut [i32],
    valid: impl Fn(T) -> bool,
    convert: impl Fn(T) -> i32,
) -> bool {
    // A transposed array is read in strips of columns that stay in cache.
    const STRIP: usize = 256;
    let columns = view.ncols();
    Kernel::best().vectorised(
        #[inline(always)]
        || {
            let mut all_valid = true;
            let mut put = |to: &mut i32, x: T| {
                all_valid &= valid(x);
                *to = convert(x);
            };
            if let Some(entries) = view.as_slice() {
                for (to, &x) in out.iter_mut().zip(entries) {
                    put(to, x);
                }
                return all_valid;
            }
            for start in (0..columns).step_by(STRIP) {
                let strip = view.slice(s![.., start..columns.min(start + STRIP)]);
                for (to, row) in out.chunks_mut(columns).zip(strip.rows()) {
                    to[start..]
                        .iter_mut()
                        .zip(row)
                        .for_each(|(to, &x)| put(to, x));
                }
            }
            all_valid
        },
    )
}

/// A matrix of either integer type.
#[derive(FromPyObject)]
pub enum Integers<'py> {
    Narrow(PyReadonlyArray2<'py, i32>),
    Wide(PyReadonlyArray2<'py, i64>),
}

/// [`Integers`] that can be read without the GIL.
pub enum IntegerView<'a> {
    Narrow(ArrayView2<'a, i32>),
    Wide(ArrayView2<'a, i64>),
}

impl Integers<'_> {
    pub fn view(&self) -> IntegerView<'_> {
        match self {
            Self::Narrow(array) => IntegerView::Narrow(array.as_array()),
            Self::Wide(array) => IntegerView::Wide(array.as_array()),
        }
    }
}

impl<'a> IntegerView<'a> {
    /// The matrix, borrowed if it is already 32-bit rows.
    pub fn matrix(self) -> Result<Matrix<'a>> {
        match self {
            Self::Narrow(view) => match view.to_slice() {
                Some(entries) => Ok(Matrix::new(view.nrows(), view.ncols(), entries)),
                None => narrowed(view),
            },
            Self::Wide(view) => narrowed(view),
        }
    }
}

fn narrowed<T: Copy + Into<i64>>(view: ArrayView2<T>) -> Result<Matrix<'static>> {
    let mut entries = vec![0; view.len()];
    if !to_rows(
        view,
        &mut entries,
        |x| i32::try_from(x.into()).is_ok(),
        |x| x.into() as i32,
    ) {
        return Err(Error::Mismatch(
            "a matrix entry is past its bound of 32 bits".into(),
        ));
    }
    Ok(Matrix::new(view.nrows(), view.ncols(), entries))
}
