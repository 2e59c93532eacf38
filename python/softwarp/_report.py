"""A report as objects, as a DataFrame and in a notebook."""

import html
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas

SCHEMA = 1
MOST_SHOWN = 50


@dataclass(frozen=True)
class Location:
    file: str
    line: int


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: str
    kernel: str | None
    message: str
    locations: tuple[Location, ...]


@dataclass(frozen=True)
class Launch:
    """The fields from `cycles` on are those of a launch that `profile` has timed.

    A library call is `modelled`: it has no grid, a formula gives its time, and `location` is the line that made it.
    """

    kernel: str
    process: int
    device: int
    stream: int
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    warp_instructions: int
    thread_instructions: int
    host_seconds: float
    cycles: int | None = None
    start_ns: int | None = None
    duration_ns: int | None = None
    estimated: bool = False
    bottleneck: str | None = None
    metrics: Mapping[str, float] = field(default_factory=dict, repr=False)
    modelled: bool = False
    location: Location | None = None


@dataclass(frozen=True)
class Report:
    """`data` is the whole JSON. `status`, `stdout` and `stderr` are the command's, where it has just been run."""

    gpu: str
    launches: tuple[Launch, ...]
    findings: tuple[Finding, ...]
    data: Mapping[str, Any] = field(repr=False)
    status: int | None = None
    stdout: str = field(default="", repr=False)
    stderr: str = field(default="", repr=False)
    _page: str | None = field(default=None, repr=False)

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "error")

    def to_dataframe(self) -> "pandas.DataFrame":
        """A row for each launch, with a column for each field and metric."""
        import pandas

        names = [each.name for each in fields(Launch) if each.name != "metrics"]
        rows = [{name: getattr(launch, name) for name in names} | dict(launch.metrics) for launch in self.launches]
        return pandas.DataFrame(rows, columns=None if rows else names)

    def _repr_html_(self) -> str:
        if self._page:
            style = "width: 100%; height: 48rem; border: 0"
            page = html.escape(self._page)
            # In a div, IPython does not mistake it for a link to another page.
            return (
                f'<div><iframe title="Profile" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe></div>'
            )
        heading = ("Kernel", "Grid", "Block", "Warp instructions", "Cycles")
        rows = [
            (
                each.kernel + " (modelled)" * each.modelled,
                each.grid,
                each.block,
                each.warp_instructions,
                each.cycles or "",
            )
            for each in self.launches
        ]
        table = _row("th", heading) + "".join(_row("td", row) for row in rows[:MOST_SHOWN])
        found = [f"{finding.severity}[{finding.kind}]: {finding.message}" for finding in self.findings]
        more = [f"and {len(rows) - MOST_SHOWN} more launches"] if len(rows) > MOST_SHOWN else []
        return f"<table>{table}</table>" + "".join(f"<pre>{html.escape(text)}</pre>" for text in more + found)


def _row(tag: str, cells: tuple[object, ...]) -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"


def load(path: str | os.PathLike[str]) -> Report:
    """Reads what `--json` wrote. Raises ValueError for any other file."""
    try:
        data = json.loads(Path(path).read_bytes())
        if data["schema"] != SCHEMA:
            raise ValueError(f"its schema is {data['schema']}")
        return Report(data["gpu"], tuple(map(_launch, data["launches"])), tuple(map(_finding, data["findings"])), data)
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{os.fspath(path)} is no report that this softwarp can read: {error}") from error


def _launch(data: Mapping[str, Any]) -> Launch:
    known = {each.name: data[each.name] for each in fields(Launch) if each.name in data}
    known |= {"grid": tuple(data["grid"]), "block": tuple(data["block"]), "estimated": "estimate" in data}
    if place := data.get("location"):
        known["location"] = Location(place["file"], place["line"])
    return Launch(**known, bottleneck=next((cause["cause"] for cause in data.get("bottlenecks", ())), None))


def _finding(data: Mapping[str, Any]) -> Finding:
    locations = tuple(Location(place["file"], place["line"]) for place in data["locations"])
    return Finding(data["kind"], data["severity"], data.get("kernel"), data["message"], locations)
