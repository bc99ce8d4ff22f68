"""The look of tables in the terminal."""

from rich import box
from rich.table import Table


def plain_table(labels: list[str], numbers: list[str]) -> Table:
    """Start a table with some columns set to the left, and then some to the right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    for heading in labels:
        table.add_column(heading, overflow="fold")
    for heading in numbers:
        table.add_column(heading, justify="right", overflow="fold")
    return table
