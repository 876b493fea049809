"""Logs written as the daemon writes them, without the time that a daemon takes to start."""

import secrets

import pytest

from orelight.acquisition import Acquisition
from orelight.policy import Policy
from orelight_flight.commands import PackDownlink
from orelight_flight.config import LogTable
from orelight_flight.control.tasks import IdentifyTask, Recording
from orelight_flight.downlink.packer import pack
from orelight_flight.links.wire import pack_counts
from orelight_flight.log.reader import Log
from orelight_flight.log.records import FrameRecord, SetupRecord
from orelight_flight.log.writer import LogWriter
from orelight_ground.campaign.downlink_folder import WHOLE, latest_id, next_path, read_downlink
from tests.toy import WAVELENGTH_NM, toy_frames


class Board:
    def __init__(self, folder, model):
        self.state, self.down, self.model = folder / "state", folder / "down", model
        for path in (self.state / "downlinks", self.down):
            path.mkdir(parents=True)
        self.writer = LogWriter(self.state / "log", LogTable(min_free_mb=1))
        self.writer.keep_model(model)
        self.log, self.targets = Log(self.state / "log"), 0

    def identify(self, name, material, policy=Policy(), frames=None, axis_nm=WAVELENGTH_NM):  # noqa: B008
        self.targets += 1
        task = IdentifyTask(secrets.token_hex(8), name, self.model, policy, axis_nm)
        frames = toy_frames(material, 20, seed=self.targets) if frames is None else frames
        return self._run(task, frames, SetupRecord.of(axis_nm), Acquisition())

    def record(self, label, specimen, frames, wavelength_nm=WAVELENGTH_NM, dark=b"", **settings):
        task = Recording(secrets.token_hex(8), label, specimen, len(frames))
        return self._run(task, frames, SetupRecord.of(wavelength_nm, dark), Acquisition(**settings))

    def downlink(self, budget_bytes, *wanted):
        """Pack one, and put it where a transfer would."""
        order = PackDownlink(secrets.token_hex(6), budget_bytes, list(wanted), latest_id(self.down))
        pack(self.log, self.state / "downlinks", order)
        self.latest = next_path(self.down, order.id).with_suffix(WHOLE)
        (self.state / "downlinks" / f"{order.id}.downlink").rename(self.latest)
        return read_downlink(self.latest)

    def names(self, downlink):
        """The target of each frame, in the order sent."""
        names = {report.target_id: report.target for report in self.log.verdicts()}
        return [names[frame.target_id] for frame, _ in downlink.frames]

    def _run(self, task, frames, setup, acquisition):
        for counts in frames:
            if task.next != "fire":
                break
            place = (0, task.id, task.shots + 1, True, setup.id)
            self.writer.write_frame(FrameRecord(*place, *pack_counts(counts), acquisition), setup)
            task.add(counts, acquisition)
        self.writer.write(result := task.result(None, (1_800_000_000 + self.targets) * 10**9))
        return result


@pytest.fixture
def board(tmp_path, toy_model):
    board = Board(tmp_path, toy_model)
    yield board
    board.writer.close()


@pytest.fixture
def traversed(board):
    """Four targets of one stranger and one of another, two ambiguous, two known and a blank."""
    materials = ["alpha", "epsilon", "Gamma", "epsilon", "epsilon", None, "zeta", "beta"]
    for number, material in enumerate([*materials, "epsilon", "Gamma"]):
        board.identify(f"{material}-{number}", material)
    return board
