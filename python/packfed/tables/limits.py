"""The largest tables that are read. docs/tables.md states each limit."""

from packfed.errors import InputError

COLUMNS = 20_000  # in a file, and after encoding
CELLS = 2_000_000_000  # rows times columns, likewise
CELL_LENGTH = 100_000  # characters; below the csv module's own limit of 131,072
INDICATORS = 1_000  # from one column
LEVELS = 100_000  # of one column that stays in the model, which lists them all
MAGNITUDE = 1e100  # so that sums of squares stay finite
TITLE_ROWS = 100  # above the header
FILE_BYTES = 16 << 30  # unpacked
EXPANSION = 200  # unpacked size over packed size,
EXPANSION_FREE_BYTES = 256 << 20  # once the unpacked size passes this
SHEET_CELLS = 200_000_000  # a worksheet's used range, which is held densely


def check(source: str, what: str, found: int, limit: int, hint: str) -> None:
    if found > limit:
        raise InputError(
            f"{source} has {found:,} {what}; the limit is {limit:,}",
            hint,
            public_cause=f"its table is over the limit of {limit:,} {what}",
        )


def check_shape(source: str, rows: int, columns: int, stage: str = "") -> None:
    hint = "keep only the columns that the model needs"
    check(source, f"columns{stage}", columns, COLUMNS, hint)
    check(source, f"cells{stage}", rows * columns, CELLS, hint)


def unpacked_bytes(packed: int) -> int:
    """The most that a compressed file of this size may hold."""
    return min(FILE_BYTES, max(EXPANSION_FREE_BYTES, EXPANSION * packed))
