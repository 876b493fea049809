"""Listen-only mode: groups the frames that an instrument sends on its own into targets."""

from contextlib import suppress
from dataclasses import dataclass

from orelight.errors import OrelightError
from orelight_flight.control.executive import Executive
from orelight_flight.control.publisher import Publisher
from orelight_flight.control.results import Results
from orelight_flight.control.sequencer import Sequencer
from orelight_flight.control.tasks import IdentifyTask
from orelight_flight.events import EventCode
from orelight_flight.links.interface import Captured


@dataclass
class Listener:
    _executive: Executive
    _sequencer: Sequencer
    _results: Results
    _publisher: Publisher
    _last_name: str | None = None  # the target named by the previous frame, unless that ended it

    def hear(self, frame: Captured, now: float) -> None:
        """Give an unrequested frame to the current target, or start a new target with it."""
        executive, sequencer = self._executive, self._sequencer
        same_name = frame.target == self._last_name
        self._last_name = None if frame.last else frame.target
        if sequencer.task and sequencer.task.next == "move":
            sequencer.answer_move(False, now)
        if isinstance(sequencer.task, IdentifyTask) and sequencer.task.shots and not same_name:
            executive.finish(now)
        executive.advance(now)
        try:
            if sequencer.task is None:
                if frame.target and same_name and self._results.last:  # it already has a verdict
                    executive.log_frame(frame, self._results.last.target_id, shot=0)
                    return
                executive.identify_unasked(frame, now)
        except (OrelightError, OSError) as error:
            self._publisher.event(EventCode.FRAME_IGNORED, str(error))
            self._last_name = None
            with suppress(OSError):
                executive.log_frame(frame, "", shot=0)
            return
        executive.on_captured(frame, now)
        if frame.last and isinstance(sequencer.task, IdentifyTask):
            executive.finish(now)
        executive.advance(now)
