"""Writes and reads workbooks with openpyxl, for the black-box tests.

`workbook.py write FILE` takes {"sheets": [{"name", "rows", "hidden"}], "date1904"} on stdin. A cell is a JSON value,
or {"date": ISO}, {"time": ISO} or {"number": N, "format": F}. Text that starts with = is a formula without a value.
`workbook.py read FILE` prints the first sheet's rows, each cell with its text, type and number format.
"""

import datetime
import json
import sys
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils.datetime import CALENDAR_MAC_1904


def cell(sheet: Any, given: Any) -> Any:
    match given:
        case {"date": text}:
            return datetime.datetime.fromisoformat(text)
        case {"time": text}:
            return datetime.time.fromisoformat(text)
        case {"number": number, "format": code}:
            formatted = WriteOnlyCell(sheet, number)
            formatted.number_format = code
            return formatted
    return given


def write(file: str) -> None:
    described = json.load(sys.stdin)
    workbook = openpyxl.Workbook(write_only=True)
    if described.get("date1904"):
        workbook.epoch = CALENDAR_MAC_1904
    for given in described["sheets"]:
        sheet = workbook.create_sheet(given.get("name"))
        sheet.sheet_state = "hidden" if given.get("hidden") else "visible"
        for row in given["rows"]:
            sheet.append([cell(sheet, one) for one in row])
    workbook.save(file)


def read(file: str) -> None:
    for row in openpyxl.load_workbook(file).worksheets[0].iter_rows():
        texts = ["" if one.value is None else str(one.value) for one in row]
        cells = [
            {"text": text, "type": one.data_type, "format": one.number_format}
            for text, one in zip(texts, row, strict=True)
        ]
        print(json.dumps(cells))


if __name__ == "__main__":
    {"write": write, "read": read}[sys.argv[1]](sys.argv[2])
