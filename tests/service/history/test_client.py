"""Loading a history from Python."""

import pytest

from trimtab_service.client import Client


def test_an_empty_lab_file_is_not_taken_for_none():
    with Client("http://127.0.0.1:1") as client, pytest.raises(ValueError, match="lab file is empty"):
        client.load_history("c4", b"a,b\n1,2\n", b"")
