import base64
import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stocktake.files.checksums import parse_checksum

SPELLINGS = [
    bytes.hex,
    lambda digest: digest.hex().upper(),
    lambda digest: f"\\x{digest.hex()}",
    lambda digest: digest.hex().encode().hex(),  # hex text that is kept in a bytea
    lambda digest: f'"{digest.hex()}"',
    lambda digest: f"SHA1:{digest.hex()}  ",
    lambda digest: base64.b64encode(digest).decode(),
    lambda digest: base64.urlsafe_b64encode(digest).decode().rstrip("="),
]


@given(st.binary(), st.sampled_from(["md5", "sha1", "sha256", "sha512"]), st.sampled_from(SPELLINGS))
def test_every_spelling_gives_the_algorithm_and_the_digest(content, algorithm, spell):
    digest = hashlib.new(algorithm, content).digest()
    assert parse_checksum(spell(digest)) == (algorithm, digest)


@pytest.mark.parametrize("text", ["", "pending", "a" * 31, "a" * 33, "a" * 80, "g" * 32, f"{'a' * 32}-12", "é" * 22])
def test_other_text_is_no_checksum(text):
    assert parse_checksum(text) is None
