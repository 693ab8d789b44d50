//! Multiplies a matrix by an encrypted vector on the simulated accelerator.

use packfed_hardware::driver::Accelerator;
use packfed_hardware::{Error, Result};
use packfed_ring::Generator;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const USAGE: &str = "usage: packfed-hardware MATRIX VECTOR [MODEL]
  MATRIX  a text file with a row of 32-bit integers on each line, between commas or spaces
  VECTOR  the same, on one line or many
  MODEL   a simulator other than the one from `make -C hardware model`";
const MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../build/full/top/Vmodel");

/// Each line that is not blank, with its number.
fn read_rows(path: &Path) -> Result<Vec<(usize, Vec<i32>)>> {
    let name = path.display();
    let text =
        std::fs::read_to_string(path).map_err(|error| Error::Input(format!("{name}: {error}")))?;
    let parse = |(line, number): (&str, usize)| {
        let entry = |(field, column): (&str, usize)| {
            field.parse().map_err(|_| {
                Error::Input(format!(
                    "{name}, line {number}, column {column}: {field:?} is not a 32-bit integer\n\
                     hint: scale real numbers and round them, and leave out any header"
                ))
            })
        };
        let fields: Vec<_> = if line.contains(',') {
            line.split(',').map(str::trim).collect()
        } else {
            line.split_whitespace().collect()
        };
        Ok((
            number,
            fields
                .into_iter()
                .zip(1..)
                .map(entry)
                .collect::<Result<_>>()?,
        ))
    };
    text.lines()
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty())
        .map(parse)
        .collect()
}

fn run(matrix_path: &Path, vector_path: &Path, model: &Path) -> Result<()> {
    let vector: Vec<_> = read_rows(vector_path)?
        .into_iter()
        .flat_map(|(_, row)| row)
        .collect();
    let mut matrix = Vec::new();
    for (number, row) in read_rows(matrix_path)? {
        if row.len() != vector.len() {
            return Err(Error::Input(format!(
                "{}, line {number}: the row has {} entries, and the vector {}",
                matrix_path.display(),
                row.len(),
                vector.len()
            )));
        }
        matrix.extend(row);
    }
    let mut accelerator = Accelerator::open(model)?;
    let product = accelerator.product(&matrix, &vector, &mut Generator::fresh())?;
    let lines: String = product
        .values
        .iter()
        .map(|value| format!("{value}\n"))
        .collect();
    let written = std::io::stdout().write_all(lines.as_bytes());
    written.map_err(|error| Error::Input(format!("the product cannot be written: {error}")))?;
    eprintln!(
        "{} cycles, after {} to load the keys (engines: {})",
        product.cycles, product.key_cycles, accelerator.engines
    );
    Ok(())
}

fn main() -> ExitCode {
    let paths: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let outcome = match &paths[..] {
        [matrix, vector] => run(matrix, vector, Path::new(MODEL)),
        [matrix, vector, model] => run(matrix, vector, model),
        _ => Err(Error::Input(format!("two files are needed\n{USAGE}"))),
    };
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error}");
    ExitCode::from(if matches!(error, Error::Input(_)) {
        2
    } else {
        1
    })
}
