"""Stands in for the system's keyring, which a test machine does not have."""

import os
from pathlib import Path

from keyring.backend import KeyringBackend


class FileKeyring(KeyringBackend):
    priority = 1

    def get_password(self, service, username):
        path = Path(os.environ["TEST_KEYRING"])
        return path.read_text() if path.exists() else None

    def set_password(self, service, username, password):
        Path(os.environ["TEST_KEYRING"]).write_text(password)
