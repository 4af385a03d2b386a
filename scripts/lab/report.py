"""The result of a measurement, for people and for programs."""

from dataclasses import dataclass, field

PROSE = ("blame", "error")
"""The headings of columns that hold sentences."""


def verdict(met: bool) -> str:
    return "yes" if met else "NO"


@dataclass(frozen=True)
class Plot:
    title: str
    curves: dict[str, list[tuple[int, float]]]
    """By name, a ratio for each size in bytes."""


@dataclass
class Report:
    title: str
    table: list[list[str]]
    """The first row holds the headings."""
    figures: dict[str, object]
    notes: list[str] = field(default_factory=list)
    failed: bool = False
    """There was an error, a hang or a wrong value. A figure that misses its target is no failure."""
    markdown: bool = False
    plot: Plot | None = None

    def _format(self, row: list[str], widths: list[int]) -> str:
        aligners = [
            str.ljust if column == 0 or heading in PROSE else str.rjust for column, heading in enumerate(self.table[0])
        ]
        cells = [align(cell, width) for align, cell, width in zip(aligners, row, widths, strict=True)]
        return f"| {' | '.join(cells)} |" if self.markdown else "  ".join(cells).rstrip()

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        rows = [self._format(row, widths) for row in self.table]
        if self.markdown:
            rows.insert(1, self._format(["-" * width for width in widths], widths))
        return "\n\n".join(filter(None, [self.title, "\n".join(rows), "\n".join(self.notes)]))
