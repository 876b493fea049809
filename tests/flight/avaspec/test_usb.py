"""The USB path: through pyusb itself, and through the real daemon."""

import errno
import json
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import usb.backend
import usb.backend.libusb1
import usb.core

from orelight.acquisition import Acquisition
from orelight.errors import OrelightError
from orelight_flight.client import Client
from orelight_flight.commands import Record
from orelight_flight.config import load_config
from orelight_flight.laser.counter import ShotCounter
from orelight_flight.links.avaspec.tables import AvaSpecUsbTable
from orelight_flight.links.interface import Captured, Connected, Disconnected, Lost
from orelight_flight.log.reader import open_log
from orelight_flight.serve import Spectrometer
from orelight_sim.rig.avaspec import usb_bus
from orelight_sim.rig.avaspec.emulator import AvaSpecEmulator
from orelight_sim.rig.avaspec.rack import units_for
from orelight_sim.rig.child import Child
from orelight_sim.rig.line_faults import LineFaults
from orelight_sim.rig.rig import Rig, config_text
from orelight_sim.rig.sources import Replay
from orelight_sim.spectrometer.instrument import load_instrument
from tests.toy import WAVELENGTH_NM, toy_frames

AVANTES_NM = load_instrument("avantes").wavelength_nm
LIGHT = np.arange(len(AVANTES_NM)) + 1000


class Descriptor(SimpleNamespace):
    def __getattr__(self, name):
        return 0


class Backend(usb.backend.IBackend):
    """What libusb would be to pyusb, with the emulated units on its bus."""

    def __init__(self, bus):
        self.bus, self.vendor, self.product, self.open_error = bus, 0x1992, 0x0667, None
        self.handles, self.claimed = set(), defaultdict(set)

    def enumerate_devices(self):
        return usb_bus.attached(self.bus)

    def get_device_descriptor(self, device):
        ids = {"idVendor": self.vendor, "idProduct": self.product}
        return Descriptor(**ids, address=device.address, bNumConfigurations=1)

    def get_configuration_descriptor(self, device, config):
        return Descriptor(bNumInterfaces=1, bConfigurationValue=1)

    def get_interface_descriptor(self, device, interface, alternative, config):
        if alternative:
            raise IndexError
        return Descriptor(bNumEndpoints=2)

    def get_endpoint_descriptor(self, device, endpoint, interface, alternative, config):
        return Descriptor(bEndpointAddress=[0x02, 0x86][endpoint], bmAttributes=2)

    def open_device(self, device):
        if self.open_error:
            raise self.open_error
        self.handles.add(device)
        return device

    def close_device(self, device):
        self.handles.remove(device)
        device.finalize()

    def set_configuration(self, device, value):
        device.set_configuration()

    def claim_interface(self, device, interface):
        self.claimed[device].add(interface)

    def release_interface(self, device, interface):
        self.claimed[device].remove(interface)

    def bulk_write(self, device, endpoint, interface, data, timeout):
        return device.write(endpoint, data, timeout)

    def bulk_read(self, device, endpoint, interface, buffer, timeout):
        try:
            return device.read(endpoint, buffer, timeout)
        except TimeoutError:
            raise usb.core.USBTimeoutError("Operation timed out", -7, errno.ETIMEDOUT) from None


@pytest.fixture
def plugged(tmp_path, monkeypatch):
    spectrometer = Spectrometer(AVANTES_NM, lambda: LIGHT, lambda: 0 * LIGHT)
    emulator = AvaSpecEmulator(spectrometer, tmp_path, LineFaults(0, 0, timeout_s=0.05))
    backend = Backend(tmp_path / "usb")
    monkeypatch.setattr(usb.backend.libusb1, "get_backend", lambda: backend)
    serials = tuple(emulator.link_table["serials"])
    link = AvaSpecUsbTable(serials=serials, laser_width_us=10, timeout_s=30).open()

    def until(kind):
        give_up_at = time.monotonic() + 60
        while not (found := [e for e in link.poll(time.monotonic()) if isinstance(e, kind)]):
            assert time.monotonic() < give_up_at
            emulator.poll(0.001)
        return found[0]

    with closing(emulator), closing(link):
        yield SimpleNamespace(link=link, emulator=emulator, backend=backend, until=until)
    for thread in threading.enumerate():
        if thread.name.startswith("USB"):
            thread.join()
    assert not backend.handles and not any(backend.claimed.values())


def test_six_channels_work_through_pyusb_and_after_replugging(plugged):
    link, until = plugged.link, plugged.until
    for shots in (1, 2):
        assert until(Connected).wavelength_nm == pytest.approx(AVANTES_NM, abs=1e-4)
        link.request(time.monotonic(), fire=True)
        assert until(Captured | Lost).counts.tolist() == LIGHT.tolist()
        assert plugged.emulator.rack.pulses == {"EMU0001U2": shots}
        plugged.emulator.suffer("unplug")
        assert until(Disconnected).reason.startswith("USB")


def test_a_start_whose_write_times_out_is_not_sent_again(plugged):
    write, starts = plugged.backend.bulk_write, []

    def delivered_but_timed_out(device, endpoint, interface, data, timeout):
        size = write(device, endpoint, interface, data, timeout)
        starts.extend([data] * (data[4] == 0x06))
        if len(starts) == 6 and data[4] == 0x06:
            raise usb.core.USBTimeoutError("Operation timed out", -7, errno.ETIMEDOUT)
        return size

    plugged.backend.bulk_write = delivered_but_timed_out
    plugged.until(Connected)
    plugged.link.request(time.monotonic(), fire=True)
    assert "timed out" in plugged.until(Captured | Lost).reason
    plugged.until(Connected)
    assert len(starts) == 6 and plugged.emulator.rack.pulses.total() == 1


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"product": 0x0666}, "another command set"),
        ({"product": 0x0669}, "EVO"),
        ({"open_error": usb.core.USBError("Access denied", -3, errno.EACCES)}, "udev rule"),
    ],
)
def test_a_unit_that_cannot_be_used_is_explained(plugged, change, reason):
    vars(plugged.backend).update(change)
    assert reason in plugged.until(Disconnected).reason


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ('kind = "avaspec"', "say what fires the laser"),
        ('kind = "avaspec"\nlaser_width_us = 5\nlisten_only = true', "never fires"),
        ('kind = "avaspec"\nlaser_width_us = 5\nserials = ["A", "A"]', "twice"),
        ('kind = "avaspec"\nlaser_width_us = 1366', "at most 1,365 µs"),
        ('kind = "avaspec"\nlaser_width_us = 5\nlaser_delay_us = 1500', "399 µs after the exp"),
        ('kind = "avaspec-serial"\ndevices = ["x"]\nlisten_only = false', "no checksum"),
        ('kind = "avaspec-serial"\ndevices = ["x"]\nlaser_width_us = 5', "laser_width_us"),
    ],
)
def test_an_unsafe_or_unclear_config_is_refused(tmp_path, keys, reason):
    (tmp_path / "d.toml").write_text(f'state = "s"\n[link]\n{keys}')
    with pytest.raises(OrelightError, match=reason):
        load_config(tmp_path / "d.toml")


def test_the_daemon_does_not_start_with_a_pulse_that_the_unit_cannot_give(bench):
    bench.config |= {"link.kind": "avaspec", "link.laser_width_us": 1e6}
    process = bench.launch()
    assert "link.laser_width_us is 1e+06" in process.stderr.read()
    assert process.wait() != 0


def test_the_longest_pulse_and_a_pulse_within_the_exposure_are_accepted(plugged):
    AvaSpecUsbTable(laser_width_us=1365, laser_delay_us=2000, integration_delay_us=1000).check()


def test_under_the_vendor_id_of_philips_only_an_avaspec_is_touched(plugged):
    plugged.backend.vendor, plugged.backend.product = 0x0471, 0x0668
    assert "no AvaSpec is plugged in" in plugged.until(Disconnected).reason
    assert not plugged.backend.handles
    plugged.backend.product = 0x0667
    assert len(plugged.until(Connected).wavelength_nm) == len(AVANTES_NM)


def test_the_delay_is_the_time_after_the_pulse_and_by_default_suits_avantes():
    avantes = load_instrument("avantes")
    source = Replay(WAVELENGTH_NM, Acquisition())
    timing = {"link.integration_delay_us": 0, "link.laser_delay_us": 0, "link.integration_ms": 1.2}
    with Rig(source, None, "avaspec", config=timing) as rig:

        def acquisition():
            rig.ready()
            rig.aim(toy_frames("alpha", 2))
            rig.client.arm()
            rig.client.record("alpha", "a", 1)
            return [*open_log(rig.state).frames()][-1].acquisition

        assert acquisition().delay_ns == 1280
        assert acquisition().mismatches(avantes.acquisition) == []
        rig.config |= {"link.integration_delay_us": 201, "link.laser_delay_us": 200}
        rig.restart_daemon()
        assert acquisition().delay_ns == 2280


def test_a_unit_that_fails_a_measurement_stops_the_laser_until_a_new_arm():
    def fire():
        emulator.rack.units[0].fail()
        return LIGHT

    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        spectrometer = Spectrometer(AVANTES_NM, fire, lambda: 0 * LIGHT)
        emulator = AvaSpecEmulator(spectrometer, folder, LineFaults(0, 0, timeout_s=1))
        stack.callback(emulator.close)
        (folder / "state").mkdir()
        ShotCounter(folder / "state" / "counter", 0).create(0, 0, 0)
        process = stack.enter_context(closing(Child("orelight_sim.rig.daemon_process", folder)))
        keys = {f"link.{key}": value for key, value in emulator.link_table.items()}
        keys |= {"state": "state", "commands.address": "tcp://127.0.0.1:*"}
        daemon = stack.enter_context(Client(process.call("start", config_text(keys))))

        def until(condition):
            give_up_at = time.monotonic() + 60
            while not condition(status := daemon.status()):
                assert time.monotonic() < give_up_at, status
                emulator.poll(0.001)
            return status

        until(lambda status: not status.link.trouble)
        daemon.arm()
        daemon.send(Record("a", "b", 5))
        status = until(lambda status: status.last and not status.link.trouble)
        assert (status.armed, emulator.rack.pulses.total()) == (False, 1)
        assert "the measurement failed" in status.fault


def hil(cli, *arguments):
    return [json.loads(line) for line in cli("hil", *arguments, "--json").stdout.splitlines()]


def test_the_simulated_avantes_gives_the_verdicts_that_it_gives_over_zeromq(cli):
    ours, theirs = (hil(cli, "minerals", "--limit", 4, "--link", k) for k in ("avaspec", "zmq"))
    assert len(ours) == 4
    for one, other in zip(ours, theirs, strict=True):
        assert one["fired"] == one["shots"] == other["shots"]
        assert (one["outcome"], one["label"]) == (other["outcome"], other["label"])
        assert one["probabilities"] == pytest.approx(other["probabilities"], abs=1e-3)


def test_with_faults_no_pulse_goes_uncharged(cli):
    found = hil(cli, "minerals", "--limit", 8, "--link", "avaspec", "--faults")
    assert len(found) == 8
    assert all(line["fired"] <= line["shots"] for line in found)
    assert sum(line["fired"] for line in found) > 0


def test_a_replay_runs_if_its_counts_fit_16_bits(cli, toy_files, tmp_path):
    found = hil(cli, toy_files.model, "--replay", toy_files.test, "--link", "avaspec")
    assert found and all(line["label"] == line["truth"] for line in found)
    arrays = dict(np.load(toy_files.test))
    np.savez(tmp_path / "bright.npz", **arrays | {"X": arrays["X"] + 150_000})
    arguments = toy_files.model, "--replay", tmp_path / "bright.npz", "--link", "avaspec"
    assert "from 0 to 65,535" in cli("hil", *arguments, status=1).stderr


def test_an_axis_that_no_avaspec_could_have_is_refused():
    with pytest.raises(OrelightError, match="--link zmq"):
        units_for(300 + np.cumsum(np.random.default_rng(0).uniform(0.1, 1, 500)))
