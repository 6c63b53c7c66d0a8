"""Ed25519 over a manifest, and the text form of public keys."""

import re
from collections.abc import Iterable

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from edgefs.protocol.messages import MANIFEST_BYTES, OFFER_BYTES, Manifest

_PUBLIC_KEY = re.compile(r"^[^#\n]*?edgefs-public-1 ([0-9a-f]{64})\b", re.MULTILINE)


def sign(manifest: Manifest, key: Ed25519PrivateKey) -> bytes:
    """An offer: the manifest and its signature."""
    signed = manifest.encode()
    return signed + key.sign(signed)


def is_signed_by(offer: bytes, keys: Iterable[Ed25519PublicKey]) -> bool:
    for key in keys:
        try:
            key.verify(offer[MANIFEST_BYTES:OFFER_BYTES], offer[:MANIFEST_BYTES])
        except InvalidSignature:
            continue
        return True
    return False


def format_public_key(key: Ed25519PublicKey) -> str:
    return f"edgefs-public-1 {key.public_bytes_raw().hex()}"


def parse_public_keys(text: str) -> list[Ed25519PublicKey]:
    """The keys in a trust file: one on a line, unless a `#` stands before it."""
    return [Ed25519PublicKey.from_public_bytes(bytes.fromhex(digits)) for digits in _PUBLIC_KEY.findall(text)]
