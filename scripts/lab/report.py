"""The result of a measurement, for people and for programs."""

from dataclasses import dataclass, field


@dataclass
class Report:
    title: str
    table: list[list[str]]
    """The first row holds the headings."""
    figures: dict[str, object]
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        rows = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in self.table]
        return "\n\n".join(filter(None, [self.title, "\n".join(rows), "\n".join(self.notes)]))
