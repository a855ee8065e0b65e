"""The user's own fields: constants, and a table joined by path."""

import json
import logging
import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from clipcut.errors import InputError, first_line
from clipcut.support import progress
from clipcut.support.paths import PathFinder
from clipcut.support.table_values import TYPES, iso_dates, typed_columns
from clipcut.support.tables import PATH_COLUMNS, check_size, column_name, read_rows
from clipcut_ingest.rows import OWN_FIELDS, Row

MAX_ROW_BYTES = 60_000  # Milvus allows 65,536 for all dynamic fields of a row

logger = logging.getLogger(__name__)


def field_name(heading: str) -> str:
    name = column_name(heading)
    return f"meta_{name}" if name in OWN_FIELDS or not name or name[0].isdigit() else name


def storable(value: Any) -> Any:
    """A value as JSON can hold it; None where it cannot."""
    if isinstance(value, dict):
        return {str(name): storable(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [storable(each) for each in value]
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).encode(errors="backslashreplace").decode()  # as filters are typed
    if isinstance(value, int):
        return value if abs(value) < 2**63 else str(value)
    return storable(value.tolist()) if hasattr(value, "tolist") else None


class Metadata:
    def __init__(
        self, table: Path | None, constants: Mapping[str, Any], types: Mapping[str, str], paths: Iterable[str]
    ) -> None:
        """`types` states the type of some fields, and `paths` are the stored paths that the table may name."""
        for name in constants:
            if field_name(name) != column_name(name):
                raise InputError(f"Cannot set {name!r}: clipcut uses that name, or filters cannot. Choose another.")
        self._types = {field_name(name): kind.lower() for name, kind in types.items()}
        for name, kind in self._types.items():
            if kind not in TYPES:
                raise InputError(f"The type of {name!r} must be one of {', '.join(TYPES)}, not {kind!r}.")
        given = dict(constants)
        _apply_types([given], self._types, "--set")
        self._constants = _checked({field_name(name): storable(value) for name, value in given.items()}, "--set")
        self._by_path: dict[str, Row] = {}
        self.unmatched: list[str] = []
        if table:
            self._join(table, PathFinder(paths, table.absolute().parent))
        for name in self._types:
            if not any(name in fields for fields in (self._constants, *self._by_path.values())):
                raise InputError(f"A type is given for {name!r}, but neither --set nor --metadata has that field.")

    def __bool__(self) -> bool:
        return bool(self._constants or self._by_path)

    def field_names(self) -> set[str]:
        return {name for fields in (self._constants, *self._by_path.values()) for name in fields}

    def apply(self, row: Row) -> Row:
        """The row with its metadata. An empty cell removes the value that the row had."""
        merged = row | self._constants | self._by_path.get(row["path"], {})
        return {name: value for name, value in merged.items() if value is not None}

    @progress.step("Joining the metadata")
    def _join(self, table: Path, finder: PathFinder) -> None:
        names: dict[str, str] = {}
        for where, record in _records(table, self._types):
            key = next((name for name in record if column_name(name) in PATH_COLUMNS), None)
            if key is None or not isinstance(record[key], str) or not record[key]:
                raise InputError(f"{where}: there is no path. Give each row a path, file or image.")
            path = finder.find_one(name := record.pop(key), where)
            if path is None:
                self.unmatched.append(name)
                continue
            names.update((heading, field_name(heading)) for heading in record if heading not in names)
            fields = {names[heading]: storable(value) for heading, value in record.items()}
            if len(fields) < len(record):
                raise InputError(f"{where}: two of its names differ only in letter case or punctuation. Rename one.")
            fields = {name: value for name, value in fields.items() if value is not None or name not in self._constants}
            if self._by_path.setdefault(path, _checked(fields, where)) != fields:
                raise InputError(f"{where}: {name!r} is listed twice, with different values.")
        if not self._by_path:
            example = f" Its first is {self.unmatched[0]!r}." if self.unmatched else ""
            raise InputError(f"No path in {table} matches a file of the sources.{example}")
        kinds = {name: type(v).__name__ for row in self._by_path.values() for name, v in row.items() if v is not None}
        logger.info("Fields from %s: %s.", table.name, ", ".join(f"{name} ({kind})" for name, kind in kinds.items()))


def _checked(fields: Row, where: str) -> Row:
    if len(json.dumps(fields, ensure_ascii=False).encode()) > MAX_ROW_BYTES:
        raise InputError(f"{where}: the fields take more than the limit of {MAX_ROW_BYTES:,} bytes a row.")
    return fields


def _apply_types(records: Sequence[Row], types: Mapping[str, str], where: str) -> None:
    """For values that already have a type, which the stated one replaces."""
    for heading in {heading for record in records for heading in record if field_name(heading) in types}:
        having = [record for record in records if storable(record.get(heading)) is not None]
        cells = [str(storable(record[heading])) for record in having]
        values = typed_columns({heading: cells}, where, {heading: types[field_name(heading)]})[heading]
        for record, value in zip(having, values, strict=True):
            record[heading] = value


def _records(table: Path, types: Mapping[str, str]) -> Iterable[tuple[str, Row]]:
    check_size(table)
    if table.suffix.lower() not in (".parquet", ".jsonl", ".ndjson"):
        return _from_csv(table, types)
    records = _from_parquet(table) if table.suffix.lower() == ".parquet" else _from_json_lines(table, types)
    if not types:
        return records
    listed = list(records)
    _apply_types([record for _, record in listed], types, str(table))
    return listed


def _from_csv(table: Path, types: Mapping[str, str]) -> Iterator[tuple[str, Row]]:
    rows: list[tuple[int, Row]] = list(read_rows(table, PATH_COLUMNS))
    columns = {
        name: [row[name] for _, row in rows] for name in (rows[0][1] if rows else ()) if name not in PATH_COLUMNS
    }
    stated = {name: types[field_name(name)] for name in columns if field_name(name) in types}
    for name, values in typed_columns(columns, str(table), stated).items():
        for (_, row), value in zip(rows, values, strict=True):
            row[name] = value
    return ((f"{table}, line {line}", row) for line, row in rows)


def _from_json_lines(table: Path, types: Mapping[str, str]) -> Iterator[tuple[str, Row]]:
    rows, texts = [], defaultdict(set)
    for number, line in enumerate(table.read_bytes().splitlines(), 1):
        if line.strip():
            try:
                rows.append((f"{table}, line {number}", dict(json.loads(line).items())))
            except (ValueError, AttributeError, RecursionError):
                raise InputError(f"{table}, line {number}: this is not one JSON object in UTF-8.") from None
            for name, value in rows[-1][1].items():
                if value and isinstance(value, str) and field_name(name) not in types:
                    texts[name].add(value)
    dates = {name: iso_dates(cells, f"{table}, {name}") or {} for name, cells in texts.items()}  # JSON has no dates
    for where, row in rows:
        yield where, {name: dates.get(name, {}).get(v, v) if v and isinstance(v, str) else v for name, v in row.items()}


def _from_parquet(table: Path) -> Iterator[tuple[str, Row]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        records = (record for batch in pq.ParquetFile(table).iter_batches() for record in batch.to_pylist())
        for number, record in enumerate(records, 1):
            yield f"{table}, row {number}", record
    except pa.ArrowException as error:
        raise InputError(f"Cannot read {table}: {first_line(error)}") from None
