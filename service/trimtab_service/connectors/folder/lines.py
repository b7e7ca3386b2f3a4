"""The part of a file that its writer has finished."""

import codecs

_NOT_TEXT = (b"PK\x03\x04", b"\x1f\x8b", b"PAR1", b"\xd0\xcf\x11\xe0")
_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def finished_lines(content: bytes) -> bytes:
    """Without a last line that has no end, for `9` may yet become `97.9`. Other formats show by themselves if cut."""
    if content.startswith(_NOT_TEXT):
        return content
    encoding = _WIDE.get(content[:2], "latin-1")
    text = content.decode(encoding, errors="ignore")
    # Some loggers reserve their space in advance.
    written = text.rstrip("\0\x1a \t")
    is_json = written.lstrip("\ufeff\xef\xbb\xbf \t\r\n").startswith(("{", "[")) and written.endswith(("}", "]"))
    if is_json or written.endswith(("\n", "\r")):
        return content
    return text[: max(text.rfind("\n"), text.rfind("\r")) + 1].encode(encoding)
