"""`orelight log`. A subcommand is a function in a module of this package, named here."""

from collections.abc import Callable

from cyclopts import App

from orelight_ground.commands.log import export, replay, report, show, unknowns

_SUBCOMMANDS: dict[str, Callable[..., None]] = {
    "show": show.show,
    "replay": replay.replay,
    "export": export.export,
    "report": report.report,
    "unknowns": unknowns.unknowns,
    "name": unknowns.name,
}

command = App(name="log", help="Read, replay, export and report on a daemon's log.")
for order, (name, function) in enumerate(_SUBCOMMANDS.items()):
    command.command(function, name=name, sort_key=order)
