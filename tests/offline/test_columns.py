import io
import random

from rich.console import Console
from rich.segment import Segments
from rich.table import Table
from rich.text import Text

from webhook.offline.columns import Cell, lay_out

WORDS = ("a", "ml/jobset/decoder", "64 nvidia.com/gpu,", "訓練", "[bold]", "x" * 70)


def printed(width, make):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    console.print(make(console))
    return console.file.getvalue()


def test_the_layout_is_that_of_a_rich_table():
    choose = random.Random(1)
    for _ in range(100):
        width, titles = choose.randrange(40, 200), ["TITLE"] * choose.choice((5, 6))
        rows = [[" ".join(choose.choices(WORDS, k=choose.randrange(3))) for _ in titles] for _ in range(2)]
        table = Table(box=None, pad_edge=False)
        for title in titles:
            table.add_column(title, overflow="fold")
        for row in rows:
            table.add_row(*map(Text, row))
        cells = [list(map(Cell, row)) for row in (titles, *rows)]
        ours = printed(width, lambda console, cells=cells: Segments(lay_out(console, cells)))
        assert ours == printed(width, lambda _, table=table: table)
