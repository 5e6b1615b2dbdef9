"""One table, saved in each format that the service takes."""

import csv
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def as_csv(rows, separator=",", **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=separator, **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def as_parquet(rows, **options):
    file = io.BytesIO()
    pq.write_table(
        rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows), file, **options
    )
    return file.getvalue()


def as_workbook(*sheets):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    workbook.save(file)
    return file.getvalue()


def grid(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


FORMATS = {
    "text/csv": as_csv,
    "text/tab-separated-values": lambda rows: as_csv(rows, "\t"),
    "application/x-ndjson": lambda rows: "\n".join(map(json.dumps, rows)).encode(),
    "application/octet-stream": lambda rows: json.dumps(rows, indent=1).encode(),
    "application/vnd.apache.parquet": as_parquet,
    XLSX: lambda rows: as_workbook(grid(rows)),
}
