"""Acquisition settings: reading them from a table's notes, and pooling those of several files."""

import re

from orelight.acquisition import Acquisition

_NS_PER_UNIT = {"p": 1e-3, "n": 1.0, "u": 1e3, "µ": 1e3, "m": 1e6, "": 1e9}
_UNIT = re.compile(r"(?<![a-z])([pnuµm]?)s(?:ecs?)?(?![a-z])")
_VALUE = re.compile(r"\d+(?:[.,]\d+)?(?:e[-+]?\d+)?")


def common_settings(all_settings: list[Acquisition]) -> tuple[Acquisition, list[str]]:
    """The settings on which all agree that know them, and a remark for each of the others."""
    agreed, remarks = {}, []
    for name in Acquisition.__struct_fields__:
        values = {getattr(settings, name) for settings in all_settings} - {None}
        if len(values) == 1:
            agreed[name] = values.pop()
        elif values:
            remarks.append(f"{name} from {min(values):g} to {max(values):g}")
    return Acquisition(**agreed), remarks


def read_settings(notes: list[str]) -> Acquisition:
    """What Solis, AvaSoft and Ocean's programs write above or below the numbers, in English."""
    lines = [line[:200].casefold().lstrip('#" \t') for line in notes]
    scans = _setting(
        lines, r"number of accumulations|averaging nr|average:|nrofaverages|s\w+ (to )?average"
    )
    return Acquisition(
        delay_ns=_setting(lines, r"gate delay(?! step)", timed=True),
        gate_ns=_setting(lines, r"gate width(?! step)", timed=True)
        or _setting(lines, r"int(egration |\.)time", timed=True),
        gain=_setting(lines, "gain level"),
        accumulations=round(scans) if scans and scans < 1e9 else None,
    )


def _setting(lines: list[str], name: str, timed: bool = False) -> float | None:
    """The number on the first line that starts with `name`. A time is converted to ns."""
    for line in filter(re.compile(name).match, lines):
        value, unit = _VALUE.search(line), _UNIT.search(line)
        if value and (unit or not timed):
            return float(value[0].replace(",", ".")) * (
                _NS_PER_UNIT[unit[1]] if timed and unit else 1
            )
    return None
