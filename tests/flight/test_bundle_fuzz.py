"""Whatever an uplink delivers, loading it gives a working model or a BundleError."""

import hashlib
import random
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orelight import Model
from orelight.bundle import _HEADER
from orelight.errors import BundleError
from tests.toy import toy_frames

# Where in the file, how many bytes go, and what comes in their place.
splices = st.tuples(st.floats(0, 1), st.integers(0, 4), st.binary(max_size=4))


def spliced(data, splice):
    share, removed, inserted = splice
    at = int(share * len(data))
    return data[:at] + inserted + data[at + removed :]


@given(splices, st.booleans())
def test_any_change_to_a_bundle_is_refused(toy_model, splice, cut):
    data = spliced(toy_model.data, splice)
    data = data[: int(splice[0] * len(data))] if cut else data
    if data != toy_model.data:
        with pytest.raises(BundleError):
            Model(data)


@settings(max_examples=200)
@given(st.integers(), st.binary(min_size=1, max_size=4), st.booleans())
def test_a_change_under_a_fresh_checksum_is_refused_or_harmless(toy_model, seed, new, near_a_key):
    draw = random.Random(seed)
    magic, version, *_ = _HEADER.unpack_from(toy_model.data)
    content = zlib.decompress(toy_model.data[_HEADER.size :])
    at = draw.randrange(len(content))
    if near_a_key:  # most bytes are weights, so aim for the structure too
        key = draw.choice(toy_model.bundle.__struct_encode_fields__).encode()
        at = content.index(key) + len(key) + draw.randrange(40)
    body = zlib.compress(content[:at] + new + content[at + len(new) :], 1)
    try:
        model = Model(_HEADER.pack(magic, version, len(body), hashlib.sha256(body).digest()) + body)
    except BundleError:
        return
    verdict = model.classify(toy_frames("alpha", 3))
    assert verdict.label is None or verdict.label in model.classes
