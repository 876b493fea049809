"""`orelight log`. A subcommand is a function in a module of this package, named here."""

from collections.abc import Callable

from cyclopts import App

from orelight_ground.commands.log.records import export, replay, show
from orelight_ground.commands.log.report import report
from orelight_ground.commands.log.unknowns import name, unknowns

_SUBCOMMANDS: list[Callable[..., None]] = [show, replay, export, report, unknowns, name]

command = App(name="log", help="Read, replay, export and report on a daemon's log.")
for order, function in enumerate(_SUBCOMMANDS):
    command.command(function, sort_key=order)
