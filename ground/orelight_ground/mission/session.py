"""Decides whether a command from the ground is fresh: no I/O, and time is passed in."""

import secrets

from orelight.errors import OrelightError
from orelight_ground.mission.packets import SEQUENCE_MODULUS, Stamp, Telecommand


class Session:
    """One connection's stamps, and the order of the commands that quote them.

    The ground's clock plays no part. A command is as old as the telemetry that it quotes, and
    commands are ordered by that and then by their sequence counts. Each must come after the last,
    so none passes twice. Nothing is stored: a new session's number refuses all that came before.
    """

    def __init__(self, validity_s: float, now: float) -> None:
        self._validity_s, self._opened_at = validity_s, now
        self._number = 0
        self._last: Telecommand | None = None
        self.renew("this connection opened")

    def renew(self, cause: str) -> None:
        """Refuse every command that has been made so far, with `cause` as the reason."""
        self._number, self._cause, self._last = 1 + secrets.randbelow(2**32 - 1), cause, None

    def stamp(self, now: float) -> Stamp:
        return Stamp(self._number, int(1000 * (now - self._opened_at)))

    def admit(self, command: Telecommand, now: float) -> float:
        """Return the time at which the command lapses, or raise OrelightError to refuse it."""
        if command.stamp.session != self._number:
            raise OrelightError(f"it was made before {self._cause}, so it was not obeyed")
        made_at = self._opened_at + command.stamp.clock_ms / 1000
        if made_at > now:
            raise OrelightError("it quotes a time that has not come, so it was not obeyed")
        if now >= made_at + self._validity_s:
            raise OrelightError(
                f"it quotes telemetry from {now - made_at:.1f} s ago, so it was not obeyed. "
                f"A command is valid for {self._validity_s:g} s"
            )
        if self._last and not _follows(command, self._last):
            raise OrelightError("it is a repeat or was overtaken, so it was not obeyed")
        self._last = command
        return made_at + self._validity_s


def _follows(command: Telecommand, last: Telecommand) -> bool:
    if command.stamp.clock_ms != last.stamp.clock_ms:
        return command.stamp.clock_ms > last.stamp.clock_ms
    return 0 < (command.sequence - last.sequence) % SEQUENCE_MODULUS < SEQUENCE_MODULUS // 2
