"""Text tables of numbers, read as people and spreadsheets save them, and written one way."""

import csv
import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from globalfit.errors import InputError, read_text
from samplers.atomic import replacing

Table = dict[str, np.ndarray]
Rows = list[tuple[int, list[str]]]

MAX_TABLE_BYTES = 200_000_000
HEADER_SEARCH_LINES = 1000
SEPARATORS = (",", ";", "\t", "|", " ")
# A spreadsheet runs text that starts like a formula, and our reader skips a line that starts with
# a hash. A leading apostrophe prevents both.
GUARDED_STARTS = ("=", "+", "-", "@", "#", "'", "\t", "\r")
HEADING_UNIT = re.compile(r"[(\[]([^()\[\]]*)[)\]]\s*$")
MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,]\d{3})+")
# A spreadsheet's error, such as #N/A or #DIV/0!, is a value and not a comment.
COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?]|#{2,}[,;\t])")


@dataclass(frozen=True)
class Column:
    """A column to look for. `units` are the spellings that its heading may give in brackets."""

    name: str
    units: tuple[str, ...] = ()
    required: bool = True
    text: bool = False


def read_table(path: str | Path, columns: Sequence[Column], unnamed: Sequence[str] = ()) -> Table:
    """Read the wanted columns, as finite float64 or as text, and ignore the others.

    Headings match whatever their case, spacing and punctuation. Titles above the header, empty
    rows, comment lines and unambiguous decimal commas are accepted. If `unnamed` is given, a
    file of just that many columns of numbers needs no header.
    """
    lines = read_text(Path(path), MAX_TABLE_BYTES).replace("\N{MINUS SIGN}", "-").split("\n")
    try:
        start, separator, headings = _find_header(lines, columns, unnamed)
        rows = _data_rows(lines, start, separator, headings)
        positions = _positions(headings, columns)
        numeric = [index for column, index in positions.items() if not column.text]
        _replace_decimal_commas(rows, numeric)
        return {
            column.name: _texts(rows, index) if column.text else _numbers(rows, index, column.name)
            for column, index in positions.items()
        }
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def write_table(path: str | Path, table: Mapping[str, ArrayLike]) -> None:
    """Write comma-separated columns atomically, with every digit. NaN and None are left empty."""
    cells = [map(_cell, np.asarray(values, object).tolist()) for values in table.values()]
    with replacing(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(table)
        writer.writerows(zip(*cells, strict=True))


def _cell(value: str | float | None) -> str | float:
    if isinstance(value, str):
        return f"'{value}" if value.startswith(GUARDED_STARTS) else value
    return "" if value is None or math.isnan(value) else value


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", HEADING_UNIT.sub("", heading)).casefold()


def _split(lines: Iterable[str], separator: str, lines_before: int = 0) -> Rows:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    return [(lines_before + reader.line_num, [cell.strip() for cell in row]) for row in reader]


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def _find_header(
    lines: list[str], columns: Sequence[Column], unnamed: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The index of the first line of data, the separator and the headings."""
    required = {_key(column.name): column.name for column in columns if column.required}
    fewest_missing = list(required.values())
    for number, line in enumerate(lines[:HEADER_SEARCH_LINES]):
        splits = [(mark, _split([line.lstrip("# ")], mark)[0][1]) for mark in SEPARATORS]
        for separator, cells in splits:
            keys = {_key(cell) for cell in cells}
            missing = [name for key, name in required.items() if key not in keys]
            wanted = sum(_key(column.name) in keys for column in columns)
            # One matching word may be a title, such as "Frequency and noise".
            if not missing and wanted >= min(2, len(columns)):
                return number + 1, separator, cells
            fewest_missing = min(fewest_missing, missing, key=len)
        if not line.strip() or COMMENT.match(line):
            continue
        for separator, cells in splits:
            if len(cells) == len(unnamed) and all(map(_is_number, cells)):
                return number, separator, list(unnamed)
        # This line may be a header that we do not understand, so its columns are not guessed.
        unnamed = ()
    if not fewest_missing:
        optional = ", ".join(column.name for column in columns if not column.required)
        raise InputError(f"the header has none of the columns {optional}")
    raise InputError(f"no header with the column(s) {', '.join(fewest_missing)} was found")


def _positions(headings: list[str], columns: Sequence[Column]) -> dict[Column, int]:
    positions = {}
    for column in columns:
        found = [i for i, heading in enumerate(headings) if _key(heading) == _key(column.name)]
        if len(found) > 1:
            raise InputError(f"the column {column.name} appears {len(found)} times")
        if not found:
            continue
        unit = HEADING_UNIT.search(headings[found[0]])
        if unit and column.units and unit[1].strip().lower() not in map(str.lower, column.units):
            raise InputError(f"{column.name} is in {unit[1]}; convert it to {column.units[0]}")
        positions[column] = found[0]
    return positions


def _data_rows(lines: list[str], start: int, separator: str, headings: list[str]) -> Rows:
    """Line numbers and cells, without empty rows, comments and repeats of the header."""
    width = max(index for index, heading in enumerate(headings) if heading) + 1
    rows = []
    body = ("" if COMMENT.match(line) else line for line in lines[start:])
    for number, cells in _split(body, separator, start):
        if not any(cells) or cells == headings:
            continue
        if len(cells) < width or any(cells[width:]):
            raise InputError(f"line {number} has {len(cells)} values, but the header has {width}")
        rows.append((number, cells))
    return rows


def _replace_decimal_commas(rows: Rows, numeric: list[int]) -> None:
    cells = itertools.product(rows, numeric)
    commas = [(number, row, index) for (number, row), index in cells if "," in row[index]]
    if not commas:
        return
    # One comma that can only be a decimal mark settles the others, and casts doubt on "1.234".
    settled = not all(MAYBE_THOUSANDS.fullmatch(row[index]) for _, row, index in commas)
    doubtful_mark = "." if settled else ","
    for (number, row), index in itertools.product(rows, numeric):
        if doubtful_mark in row[index] and MAYBE_THOUSANDS.fullmatch(row[index]):
            raise InputError(
                f"line {number}: {row[index]!r} may mark decimals or thousands; write every "
                "number with a decimal point and no thousands separator"
            )
    for _, row, index in commas:
        row[index] = row[index].replace(",", ".")


def _numbers(rows: Rows, index: int, name: str) -> np.ndarray:
    values = np.empty(len(rows))
    for position, (number, cells) in enumerate(rows):
        try:
            value = float(cells[index])
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            found = repr(cells[index][:40]) if cells[index] else "empty"
            raise InputError(f"line {number}: {name} is {found}, not a finite number")
        values[position] = value
    return values


def _texts(rows: Rows, index: int) -> np.ndarray:
    texts = [cells[index] for _, cells in rows]
    guarded = tuple(f"'{start}" for start in GUARDED_STARTS)
    return np.array([text[1:] if text.startswith(guarded) else text for text in texts], object)
