"""Read the points of a survey from a table."""

from pathlib import Path

from orelight.errors import OrelightError
from orelight_ground.readers.contents import naming
from orelight_ground.readers.dialect import find_dialect
from orelight_ground.readers.headings import find_positions
from orelight_ground.readers.sheets import decode

_MAX_BYTES = 2_000_000


def read_points(path: Path) -> list[tuple[float, float]]:
    """The columns headed x and y, or else the only two. A title may come before them."""
    with naming(path):
        if path.stat().st_size > _MAX_BYTES:
            raise OrelightError("it is far too large for a list of points")
        lines = decode(path, None).lines
        dialect = find_dialect(lines)
        columns: list[int] = []
        points: list[tuple[float, float]] = []
        for line, cells in dialect.rows(lines):
            while cells and not cells[-1]:
                cells.pop()
            numbers = [dialect.number(cell) for cell in cells]
            if not points and (headed := find_positions(cells)):
                columns = [*headed]
            elif cells and (columns or points or any(each is not None for each in numbers[:1])):
                if len(cells) <= max(columns) if columns else len(cells) != 2:
                    raise OrelightError(
                        f"line {line} does not have an x and a y. If the table has other columns "
                        "too, head these two x and y"
                    )
                x, y = dialect.numbers([cells[at] for at in columns or (0, 1)], line).tolist()
                points.append((x, y))
        if not points:
            raise OrelightError("it has no points. Give an x and a y on each line")
    return points
