"""What a reader is given: bytes, or bytes that are still in a file."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class FileBytes:
    """They are read when wanted and not kept, so a large file's text is gone before its numbers need their room."""

    path: Path
    span: range

    @classmethod
    def of(cls, path: Path) -> "Data":
        """A pipe can be read only once, so that is done now."""
        return cls(path, range(path.stat().st_size)) if path.is_file() else path.read_bytes()

    def __len__(self) -> int:
        return len(self.span)

    def __getitem__(self, part: slice) -> "FileBytes":
        return FileBytes(self.path, self.span[part])

    def __bytes__(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.span.start)
            return file.read(len(self))


Data = bytes | FileBytes
