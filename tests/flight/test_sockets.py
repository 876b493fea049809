"""Who can reach the daemon, and what a peer can make it hold."""

import os
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import psutil
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from orelight_flight import addresses, zmtp
from orelight_flight.client import Client
from orelight_flight.config import CommandsTable
from orelight_flight.host_sockets import HostSockets
from orelight_flight.sockets import Sockets


@pytest.fixture
def folder(bench):
    """Its path is short enough for a socket's."""
    return Path(bench.stack.enter_context(tempfile.TemporaryDirectory()))


@pytest.fixture
def defaults(folder):
    """An environment in which the default addresses are this test's own."""
    if addresses.SERVICE_FOLDER.exists():
        pytest.skip("the service is installed, and the default addresses may be its own")
    return {"TMPDIR": str(folder)}


def test_by_default_nothing_is_open_to_other_users(bench, cli, background, defaults, toy_files):
    environment = os.environ | defaults
    instrument = background("instrument", "--replay", toy_files.test, env=environment)
    bench.start({"link.address": None, "commands.address": None}, **defaults)
    cli("ctl", "arm", env=environment)
    assert "alpha" in cli("ctl", "identify", "rock", env=environment).stdout
    for process in (instrument, bench.process):
        assert not psutil.Process(process.pid).net_connections("inet")
        sockets = [each.laddr for each in psutil.Process(process.pid).net_connections("unix")]
        [folder] = {Path(name).parent for name in sockets if name}
        assert folder.stat().st_mode & 0o777 == 0o700

    bench.kill()
    folder.chmod(0o777)  # as if another user had made it
    assert "open to other users" in bench.launch(**defaults).stderr.read()


def test_a_second_daemon_cannot_take_over_an_ipc_address(bench, folder):
    daemon = bench.start({"commands.address": f"ipc://{folder}/c"})
    daemon.arm()
    bench.config["state"] = "another"
    second = bench.launch()
    assert (second.wait(60), "already in use" in second.stderr.read()) == (1, True)
    with Client(bench.address, timeout_s=30) as newcomer:
        assert newcomer.status().armed

    (folder / "notes").write_text("mine")
    bench.config["commands.address"] = f"ipc://{folder}/notes"
    assert "no socket" in bench.launch().stderr.read()
    assert (folder / "notes").read_text() == "mine"

    (folder / "c").unlink()  # now no `ctl disarm` could reach it
    assert "deleted" in bench.until(lambda status: not status.armed).fault


def test_a_config_that_states_the_former_default_is_also_reached_at_the_new(folder, monkeypatch):
    monkeypatch.setattr(addresses, "FORMER_COMMAND_ADDRESS", f"ipc://{folder}/former")
    monkeypatch.setattr(addresses, "COMMAND_ADDRESS", f"ipc://{folder}/new")
    sockets = Sockets(None, me="daemon", peer="operator")
    hosts = HostSockets(sockets, CommandsTable(f"ipc://{folder}/former"))
    client = sockets.connect(zmq.DEALER, f"ipc://{folder}/new", 99, 1)
    client.send(b"disarm")
    while not (message := hosts.commands.receive()):
        assert hosts.commands.socket.poll(30_000)
    sockets.close()
    assert message[1:] == [b"disarm"]


def test_where_there_is_no_ipc_a_default_address_gets_private_keys(folder, monkeypatch):
    address = f"ipc://{folder}/c"
    monkeypatch.setattr(addresses, "KEYED_ADDRESSES", {address})
    monkeypatch.setattr(addresses, "USER_FOLDER", folder / "user")
    daemon = Sockets(None, me="daemon", peer="operator")
    operator = Sockets(None, me="operator", peer="daemon")
    server, client = (
        daemon.bind(zmq.ROUTER, address, 999, 1),
        operator.connect(zmq.DEALER, address, 999, 1),
    )
    client.send(b"hello")
    heard, mechanism = server.poll(30_000), server.mechanism
    daemon.close()
    operator.close()
    assert heard and mechanism == zmq.CURVE


def peak_mb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1000


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_message_of_many_parts_is_not_held_in_memory(bench):
    daemon = bench.start()
    before_mb, telemetry = peak_mb(bench.process), daemon.status().telemetry_address
    for kind, address, parts in [
        (zmq.DEALER, bench.address, [bytes(60_000)] * 2000),
        (zmq.XSUB, telemetry, [b"x" * 4000] * 10_000),
    ]:
        with zmq.Context() as context, context.socket(kind) as peer:
            peer.linger = 0
            with peer.get_monitor_socket(zmq.EVENT_DISCONNECTED) as monitor:
                peer.connect(address)
                peer.send_multipart(parts)
                assert monitor.poll(30_000)
    assert daemon.subscribe().activity == "idle"
    assert peak_mb(bench.process) < before_mb + 10


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_nor_is_one_from_the_instrument(bench, folder):
    with zmq.Context() as context, context.socket(zmq.ROUTER) as instrument:
        instrument.linger, instrument.rcvtimeo = 0, 30_000
        instrument.bind(address := f"ipc://{folder}/i")
        bench.start({"link.address": address}, linked=False)
        before_mb = peak_mb(bench.process)
        instrument.send_multipart(
            [first := instrument.recv_multipart()[0], *[bytes(60_000)] * 2000]
        )
        while instrument.recv_multipart()[0] == first:  # until it has hung up and come back
            pass
    assert peak_mb(bench.process) < before_mb + 10


def test_a_req_socket_with_heartbeats_is_a_host_too(bench):
    bench.start()
    with zmq.Context() as context, context.socket(zmq.REQ) as host:
        host.linger, host.rcvtimeo, host.heartbeat_ivl, host.heartbeat_timeout = (
            0,
            30_000,
            5,
            30_000,
        )
        host.connect(bench.address)
        for id in "ab":
            packet = {"id": id, "run": "", "expires_s": 0, "command": {"type": "getstatus"}}
            host.send(msgspec.msgpack.encode(packet))
            assert msgspec.msgpack.decode(host.recv())["id"] == id
            time.sleep(0.02)


@given(st.lists(st.lists(st.binary(max_size=300), min_size=1, max_size=3)), st.integers(1, 99))
def test_messages_survive_any_split_of_their_bytes(messages, size):
    data, decoder = (
        zmtp.opening(b"DEALER") + b"".join(map(zmtp.encode, messages)),
        zmtp.Decoder(900, 3),
    )
    pieces = [data[at : at + size] for at in range(0, len(data), size)]
    assert [message for piece in pieces for message in decoder.feed(piece)] == messages


@pytest.mark.parametrize(
    "data",
    [
        b"GET / HTTP/1.1",
        zmtp.opening(b"DEALER").replace(b"NULL\0", b"CURVE"),
        zmtp.opening(b"DEALER") + zmtp.encode([b""] * 4),
        zmtp.opening(b"DEALER") + zmtp.encode([bytes(500), bytes(500)])[:520],
    ],
)
def test_another_protocol_or_an_overlong_message_is_a_breach(data):
    with pytest.raises(zmtp.Breach):
        zmtp.Decoder(900, 3).feed(data)
