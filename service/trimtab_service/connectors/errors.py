"""What a source or sink says when it fails."""

import importlib.util
import traceback

from trimtab.base.errors import TrimtabError
from trimtab_service.client import ServiceError
from trimtab_service.connectors.secrets import redacted


class ConnectorError(TrimtabError):
    """A source or sink failed. The message names the cause, and the fix if there is one."""


def require_extra(module: str, extra: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise ConnectorError(f"This needs {module}, which is not installed. Run: pip install 'trimtab[{extra}]'")


def explained(error: Exception) -> str:
    """A failure as it may be shown. One that nobody foresaw comes with its traceback."""
    if isinstance(error, ServiceError) and error.status is None:
        what, _, cause = str(error).partition(" cannot be reached: ")
        return redacted(unreachable(what, cause))
    foreseen = isinstance(error, TrimtabError | OSError)
    return redacted(str(error) if foreseen else "".join(traceback.format_exception(error)).strip())


def unreachable(what: str, cause: str) -> str:
    if "CERTIFICATE_VERIFY_FAILED" not in cause:
        return f"{what} cannot be reached: {cause}"
    if "mismatch" in cause:
        return f"{what} has a certificate for another name. Put the name that it was issued for in `url`."
    reason = cause.partition("verify failed: ")[2].partition(" (_ssl")[0]
    return f"{what} has a certificate that is not trusted ({reason}). Name your CA's PEM file in `ca_file`."
