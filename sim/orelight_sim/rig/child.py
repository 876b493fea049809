"""A process that takes calls from its parent, and cannot outlive it."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from orelight.errors import OrelightError
from orelight_flight.addresses import MAX_FOLDER_BYTES

KILLED = 9  # SIGKILL, and also the status with which Windows ends a process for os.kill(pid, 9)


def private_address(folder: Path, name: str) -> str:
    """In the rig's own folder. Where no socket can be put there, the system picks a port."""
    fits = os.name == "posix" and len(bytes(folder)) <= MAX_FOLDER_BYTES
    return f"ipc://{folder / name}" if fits else "tcp://127.0.0.1:*"


class ChildGone(Exception):
    """The child was killed, or stopped on a signal."""


class Child:
    """Runs a module, with the rig's folder as its argument, in this same Python."""

    def __init__(self, module: str, folder: Path) -> None:
        self._errors = folder / f"{module.rpartition('.')[2]}.err"
        with self._errors.open("wb") as errors:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(folder)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the parent, which stops its children
            )

    def call(self, method: str, *arguments: object) -> Any:
        self.send(method, *arguments)
        return self.receive()

    def send(self, method: str, *arguments: object) -> None:
        assert self.process.stdin
        with suppress(OSError):  # `receive` finds out why
            pickle.dump((method, arguments), self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()

    def receive(self) -> Any:
        assert self.process.stdout
        try:
            answer = pickle.load(self.process.stdout)
        except (EOFError, pickle.UnpicklingError):
            self.process.wait()
            self.alive()
            raise ChildGone from None
        if isinstance(answer, OrelightError):
            raise answer
        return answer

    def alive(self) -> bool:
        """Raise if it failed of its own accord, which no injected fault should make it do."""
        status = self.process.poll()
        if status not in (None, 0, KILLED, -KILLED, -signal.SIGTERM):
            words = self._errors.read_text("utf-8", "replace")[-2000:].strip()
            raise OrelightError(f"{self._errors.stem} ended with status {status}:\n{words}")
        return status is None

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        for pipe in filter(None, (self.process.stdin, self.process.stdout)):
            with suppress(OSError):
                pipe.close()


def take_calls(handler: object, folder: Path) -> None:
    """In the child: answer the parent's calls, in a thread, with `handler`'s methods."""
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # nothing that is printed can spoil an answer

    def answer_all() -> NoReturn:
        try:
            while True:
                method, arguments = pickle.load(calls)
                try:
                    answer = getattr(handler, method)(*arguments)
                except OrelightError as error:
                    answer = error
                pickle.dump(answer, answers)
                answers.flush()
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):  # the parent has died
            shutil.rmtree(folder, ignore_errors=True)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(1)

    threading.Thread(target=answer_all, daemon=True).start()
