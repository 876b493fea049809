"""Gathers a bundle chunk by chunk on disk, so that a transfer resumes after any break."""

import hashlib
from pathlib import Path

from orelight.errors import OrelightError
from orelight_flight.commands import Upload
from orelight_flight.state.files import sync_data


class Uploads:
    """One upload at a time: the first chunk of another discards what there was."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def receive(self, chunk: Upload) -> int:
        """Keep the chunk if it is the next one. Return how many bytes there are so far."""
        path = self._path(chunk)
        received = path.stat().st_size if path.exists() else 0
        if chunk.offset != received or not chunk.data:
            return received
        if received + len(chunk.data) > chunk.size:
            raise OrelightError(f"the chunk runs past the upload's {chunk.size:,} bytes")
        if not received:
            self._folder.mkdir(exist_ok=True)
            self.discard()
        with path.open("ab") as file:
            file.write(chunk.data)
            file.flush()
            sync_data(file.fileno())
        return received + len(chunk.data)

    def whole(self, chunk: Upload) -> bytes:
        data = self._path(chunk).read_bytes()
        if hashlib.sha256(data).hexdigest() != chunk.sha256:
            raise OrelightError("the upload does not match its SHA-256, so send it again")
        return data

    def discard(self) -> None:
        for path in self._folder.glob("*.part"):
            path.unlink()

    def _path(self, chunk: Upload) -> Path:
        return self._folder / f"{chunk.sha256}-{chunk.size}.part"
