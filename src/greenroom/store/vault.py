"""Encrypts what must not be stored in plain text."""

import base64
import hashlib
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from greenroom.core.errors import InputError

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


class Vault:
    def __init__(self, key: Callable[[], str]) -> None:
        """The key is asked for on first use."""
        self._key = key

    @cached_property
    def _cipher(self) -> "Fernet":
        from cryptography.fernet import Fernet

        return Fernet(base64.urlsafe_b64encode(self.derive("vault")))

    @cached_property
    def _root(self) -> bytes:
        return hashlib.sha256(self._key().encode()).digest()

    def derive(self, purpose: str) -> bytes:
        """Thirty-two secret bytes that are the same on every replica and after every restart."""
        return hashlib.blake2b(purpose.encode(), key=self._root, digest_size=32).digest()

    def seal(self, text: str) -> str:
        return self.seal_bytes(text.encode()).decode()

    def unseal(self, sealed: str) -> str:
        return self.unseal_bytes(sealed.encode()).decode()

    def seal_bytes(self, data: bytes) -> bytes:
        return self._cipher.encrypt(data)

    def unseal_bytes(self, sealed: bytes) -> bytes:
        from cryptography.fernet import InvalidToken

        try:
            return self._cipher.decrypt(sealed)
        except InvalidToken:
            raise InputError(
                "A stored secret cannot be decrypted, because the key has changed. "
                "Restore GREENROOM_SECRET_KEY or the data folder's secret.key, or enter the secret again."
            ) from None
