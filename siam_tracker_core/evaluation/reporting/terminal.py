"""Prints tables with Rich."""

from dataclasses import dataclass

import rich.box
import rich.console
import rich.table


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[str]]


def print_table(table: Table) -> None:
    """The first column is aligned left and the others right. A table without rows prints nothing."""
    if not table.rows:
        return
    first_heading, *headings = map(escape_surrogates, table.headings)
    # Headings on two lines keep the usual table within 80 columns. A wider one is not truncated.
    columns = [rich.table.Column("\n".join(text.rsplit(" ", 1)), justify="right") for text in headings]
    rich_table = rich.table.Table(
        first_heading, *columns, box=rich.box.SIMPLE_HEAD, padding=(0, 0, 0, 1), show_edge=False
    )
    for row in table.rows:
        rich_table.add_row(*map(escape_surrogates, row))
    console = rich.console.Console(width=10_000, markup=False, emoji=False, highlight=False)  # Names are plain text.
    console.print(escape_surrogates(table.title), rich_table, "", sep="\n")


def escape_surrogates(text: str) -> str:
    """Python holds the bytes of a file name that is not UTF-8 as surrogates, which do not encode. They become \\xe9."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
