"""A text file's bytes as UTF-8, with lines that end in a line feed."""

import codecs
import re

from packfed.tables.sheet import unreadable

_MARKS = (  # UTF-32 first: its little-endian mark starts with UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Western text has lone accented letters. Long runs of high bytes are another script's code page,
# and a well-formed UTF-8 letter means that two encodings were joined.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\xc2\xc3][\x80-\xbf]|[\x81\x8d\x8f\x90\x9d]")
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")
_SAVE = 'save it as "CSV UTF-8"'


def to_utf8(source: str, data: bytes, notes: list[str]) -> bytes:
    if wide := _wide_encoding(data):
        try:
            data = data.decode(wide).encode()
        except UnicodeDecodeError:
            raise unreadable(f"{source} is damaged {wide.upper()} text", _SAVE) from None
    if len(_CONTROL.findall(head := data[:4096])) > len(head) // 50 + 1:
        raise unreadable(
            f"{source} is not a table that can be read",
            "give CSV (plain or gzip), Parquet or Excel",
        )
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        data = re.sub(rb"\r+\n|\r", b"\n", data)
    if data.isascii():
        return data
    try:
        data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        if _NOT_WESTERN.search(data):
            raise unreadable(
                f"{source}, line {line}: the text is not UTF-8, UTF-16 or Windows-1252", _SAVE
            ) from None
        notes.append(f"{source} is not UTF-8 (line {line}), so it was read as Windows-1252")
        return data.decode("cp1252").encode()
    return data


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) // 8 + 4 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None
