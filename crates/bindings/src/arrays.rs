//! NumPy arrays of any stride, as the crates' integer matrices.

use numpy::PyReadonlyArray2;
use numpy::ndarray::{ArrayView2, s};
use packfed_matvec::{Error, Matrix, Result};
use packfed_ring::Kernel;
use pyo3::prelude::*;

/// `convert` of each entry, row by row; `None` if `valid` refuses any.
pub fn to_rows<T: Copy>(
    view: ArrayView2<T>,
    valid: impl Fn(T) -> bool,
    convert: impl Fn(T) -> i32,
) -> Option<Vec<i32>> {
    // A transposed array is read in strips of columns that stay in cache.
    const STRIP: usize = 256;
    let (mut out, columns) = (vec![0; view.len()], view.ncols());
    let all_valid = Kernel::best().vectorised(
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
    );
    all_valid.then_some(out)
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
        let ((rows, columns), entries) = match self {
            Self::Narrow(view) => match view.to_slice() {
                Some(entries) => return Ok(Matrix::new(view.nrows(), view.ncols(), entries)),
                None => (view.dim(), to_rows(view, |_| true, |x| x)),
            },
            Self::Wide(view) => (
                view.dim(),
                to_rows(view, |x| i32::try_from(x).is_ok(), |x| x as i32),
            ),
        };
        let entries = entries
            .ok_or_else(|| Error::Mismatch("a matrix entry is past its bound of 32 bits".into()))?;
        Ok(Matrix::new(rows, columns, entries))
    }
}
