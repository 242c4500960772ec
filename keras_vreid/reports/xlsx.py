"""The part of the .xlsx format that plain tables need.

XlsxWriter takes about ten times as long, which on a large site is as long as linking it.
"""

import re
import zipfile
from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice

_OFFICE = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_OFFICE}/spreadsheetml/2006/main"'
_RELATION = f"{_OFFICE}/officeDocument/2006/relationships"
_CONTENT = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
# What XML cannot hold is written as _xHHHH_, and so is the start of text that already looks so.
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_NEEDS_CODE = re.compile("[&<>\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
# Styles 0 and 1 are plain and bold. Lower numbers of formats are Excel's own.
_FIRST_STYLE, _FIRST_FORMAT = 2, 164
_ROWS_A_WRITE = 2000

# A cell's XML after its address, or "" for an empty cell.
Cell = str


def text_cell(text: str, is_bold: bool = False) -> Cell:
    """Returns a cell that is text whatever it starts with."""
    coded = _NEEDS_CODE.sub(_code, text)
    space = "" if text == text.strip() else ' xml:space="preserve"'
    style = ' s="1"' if is_bold else ""
    return f'{style} t="inlineStr"><is><t{space}>{coded}</t></is></c>'


def _code(match: re.Match[str]) -> str:
    return _ENTITIES.get(match[0]) or f"_x{ord(match[0]):04X}_"


def number_cell(number: float) -> Cell:
    """Returns a cell for a finite number, or for True or False."""
    return f' t="b"><v>{number:d}</v></c>' if isinstance(number, bool) else f"><v>{number}</v></c>"


class Package:
    """Adds sheets to an open archive. `finish` makes it a workbook."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.titles: list[str] = []
        self._formats: dict[str, int] = {}

    def formatted_cell(self, number: float, pattern: str) -> Cell:
        """Returns a cell for a number that Excel shows by a pattern, such as `hh:mm`."""
        style = _FIRST_STYLE + self._formats.setdefault(pattern, len(self._formats))
        return f' s="{style}"><v>{number}</v></c>'

    def add_sheet(
        self, title: str, widths: Sequence[int], count: int, rows: Iterable[Iterable[Cell]]
    ) -> None:
        """Writes `count` rows. The first is a header, which stays in view and has filters."""
        self.titles.append(title)
        letters = [_letters(column) for column in range(len(widths))]
        area = f"A1:{letters[-1]}{count}"
        columns = "".join(
            f'<col min="{number}" max="{number}" width="{width}" customWidth="1"/>'
            for number, width in enumerate(widths, start=1)
        )
        start = (
            f'{_DECLARATION}<worksheet {_MAIN}><dimension ref="{area}"/><sheetViews>'
            '<sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" '
            'activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
            f"<cols>{columns}</cols><sheetData>"
        )
        lines = (_row(number, letters, cells) for number, cells in enumerate(rows, start=1))
        name, is_huge = f"xl/worksheets/sheet{len(self.titles)}.xml", count * len(widths) > 1e7
        with self._archive.open(name, "w", force_zip64=is_huge) as stream:
            stream.write(start.encode())
            while text := "".join(islice(lines, _ROWS_A_WRITE)):
                # A file's name need not be valid Unicode.
                stream.write(text.encode(errors="replace"))
            stream.write(f'</sheetData><autoFilter ref="{area}"/></worksheet>'.encode())

    def finish(self) -> None:
        """Writes the list of sheets, the styles, and the indexes of the archive's parts."""
        numbers = range(1, len(self.titles) + 1)
        parts = {f"worksheets/sheet{n}.xml": "worksheet" for n in numbers} | {
            "styles.xml": "styles"
        }
        sheets = "".join(
            f'<sheet name="{escape(title)}" sheetId="{number}" r:id="rId{number}"/>'
            for number, title in enumerate(self.titles, start=1)
        )
        types = "".join(
            f'<Override PartName="/xl/{part}" ContentType="{_CONTENT}.{kind}+xml"/>'
            for part, kind in ({"workbook.xml": "sheet.main"} | parts).items()
        )
        files = {
            "[Content_Types].xml": f'<Types xmlns="{_OFFICE}/package/2006/content-types">'
            '<Default Extension="rels" '
            'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f'<Default Extension="xml" ContentType="application/xml"/>{types}</Types>',
            "_rels/.rels": _relations({"xl/workbook.xml": "officeDocument"}),
            "xl/_rels/workbook.xml.rels": _relations(parts),
            "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATION}">'
            f"<bookViews><workbookView/></bookViews><sheets>{sheets}</sheets></workbook>",
            "xl/styles.xml": _styles(list(self._formats)),
        }
        for name, xml in files.items():
            self._archive.writestr(name, _DECLARATION + xml)


def _row(number: int, letters: list[str], cells: Iterable[Cell]) -> str:
    row = str(number)
    placed = [f'<c r="{at}{row}"{cell}' for at, cell in zip(letters, cells, strict=True) if cell]
    return f'<row r="{row}">{"".join(placed)}</row>'


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _relations(kinds: dict[str, str]) -> str:
    listed = "".join(
        f'<Relationship Id="rId{number}" Type="{_RELATION}/{kind}" Target="{part}"/>'
        for number, (part, kind) in enumerate(kinds.items(), start=1)
    )
    return f'<Relationships xmlns="{_OFFICE}/package/2006/relationships">{listed}</Relationships>'


def _styles(patterns: list[str]) -> str:
    def listed(tag: str, *items: str) -> str:
        return f'<{tag} count="{len(items)}">{"".join(items)}</{tag}>' if items else ""

    def style(number_format: int, font: int, more: str = "") -> str:
        return f'<xf numFmtId="{number_format}" fontId="{font}" fillId="0" borderId="0"{more}/>'

    formats = dict(enumerate(patterns, start=_FIRST_FORMAT))
    font = '<sz val="11"/><name val="Calibri"/></font>'
    parts = [
        listed(
            "numFmts",
            *(f'<numFmt numFmtId="{n}" formatCode="{escape(p)}"/>' for n, p in formats.items()),
        ),
        listed("fonts", f"<font>{font}", f"<font><b/>{font}"),
        listed(
            "fills",
            *(f'<fill><patternFill patternType="{p}"/></fill>' for p in ("none", "gray125")),
        ),
        listed("borders", "<border><left/><right/><top/><bottom/><diagonal/></border>"),
        listed("cellStyleXfs", style(0, 0)),
        listed(
            "cellXfs",
            style(0, 0, ' xfId="0"'),
            style(0, 1, ' xfId="0" applyFont="1"'),
            *(style(number, 0, ' xfId="0" applyNumberFormat="1"') for number in formats),
        ),
        listed("cellStyles", '<cellStyle name="Normal" xfId="0" builtinId="0"/>'),
    ]
    return f"<styleSheet {_MAIN}>{''.join(parts)}</styleSheet>"
