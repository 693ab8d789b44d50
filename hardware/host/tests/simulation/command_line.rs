//! The driver as a program.

use std::path::Path;
use std::process::Command;

/// Its exit status, output and messages, for two files with these contents.
fn multiply(name: &str, matrix: &str, vector: &str, model: &Path) -> (i32, String, String) {
    let folder =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("x.csv"), matrix).unwrap();
    std::fs::write(folder.join("v.csv"), vector).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_packfed-hardware"));
    let output = command
        .current_dir(&folder)
        .args(["x.csv", "v.csv"])
        .arg(model)
        .output()
        .unwrap();
    std::fs::remove_dir_all(&folder).unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

#[test]
fn it_prints_the_product() {
    let (status, output, messages) = multiply(
        "good",
        "1, 2, 3\n\n-4 5 6\r\n",
        "7\n8\n-9\n",
        &crate::simulator("top"),
    );
    assert_eq!((status, output.as_str()), (0, "-4\n-42\n"));
    assert!(messages.contains(" cycles"));
}

#[test]
fn it_names_what_is_wrong() {
    let model = crate::simulator("top");
    for (matrix, vector, expected) in [
        ("1,2\n3,0.5\n", "1,2", "x.csv, line 2, column 2: \"0.5\""),
        ("1,,2\n", "1,2", "x.csv, line 1, column 2"),
        ("1,2\n", "1,2147483648", "v.csv, line 1, column 2"),
        ("1,2\n\n3\n", "1,2", "x.csv, line 3: the row has 1 entries"),
        ("", "1,2", "0 entries do not make rows"),
        ("", "", "the vector has 0 entries"),
    ] {
        let (status, output, messages) = multiply("bad", matrix, vector, &model);
        assert!(
            status == 2 && output.is_empty() && messages.contains(expected),
            "{messages}"
        );
    }
    let (status, _, messages) = multiply("bad", "1", "1", &model.with_extension("absent"));
    assert!(
        status == 1 && messages.contains("make -C hardware model"),
        "{messages}"
    );
}
