"""The dashboard's files."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from trimtab_service.core.errors import NotFoundError
from trimtab_service.dashboard.assets import MEDIA_TYPES, PAGE_HEADERS, asset

router = APIRouter(include_in_schema=False)


@router.get("/")
@router.get("/dashboard/static/{file}")
async def static(request: Request, file: str = "index.html") -> Response:
    """The files hold no data, so they need no key."""
    if (path := asset(file)) is None:
        raise NotFoundError("There is no such file.")
    response = FileResponse(path, headers=PAGE_HEADERS, media_type=MEDIA_TYPES[path.suffix], stat_result=path.stat())
    return Response(status_code=304) if request.headers.get("if-none-match") == response.headers["etag"] else response
