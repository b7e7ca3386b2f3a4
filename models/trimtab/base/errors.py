"""What can go wrong, in words that a plant engineer can act on."""

from typing_extensions import TypedDict


class TrimtabError(Exception):
    """The base of every error that Trimtab raises on purpose."""


class InputError(TrimtabError, ValueError):
    """Data that cannot be understood. The message names the cause and the fix."""

    def __init__(self, *args: object, setting: str | None = None) -> None:
        super().__init__(*args)
        self.setting = setting
        """The key of the configuration that cures it, such as `input.day_first`, if there is one."""


class LimitError(InputError):
    """Data past a documented limit."""


class ConfigError(InputError):
    """A setting that is unknown, out of range or at odds with another."""


class SnapshotError(TrimtabError):
    """Stored bytes that are damaged, or that another version of a library wrote."""


class Notice(TypedDict):
    """One kind of thing that was dropped or assumed, and how often."""

    code: str
    message: str
    count: int


class Warnings:
    """Collects notices. Repeats of a message add up, and no code can flood a reply."""

    MAX_PER_CODE = 20

    def __init__(self) -> None:
        self._counts: dict[str, dict[str, int]] = {}

    def add(self, code: str, message: str, count: int = 1) -> None:
        if count <= 0:
            return
        messages = self._counts.setdefault(code, {})
        if message not in messages and len(messages) >= self.MAX_PER_CODE:
            message = "More of the same kind."
        messages[message] = messages.get(message, 0) + int(count)

    def copy(self) -> "Warnings":
        other = Warnings()
        other._counts = {code: dict(messages) for code, messages in self._counts.items()}
        return other

    def as_list(self) -> list[Notice]:
        return [
            Notice(code=code, message=message, count=count)
            for code, messages in self._counts.items()
            for message, count in messages.items()
        ]
