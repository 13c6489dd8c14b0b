"""The files of the live page. They hold nothing of the plant, so they need no token."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

from offnormal.report.page import PLOTLY, STATIC
from offnormal.service.samples import Refusal

PAGE = Path(__file__).parents[1] / "static"
FILES = {path.name: path for path in (*PAGE.iterdir(), STATIC / "draw.js", STATIC / "style.css")} | {
    "plotly.js": PLOTLY
}
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}  # Windows may have others on record


def _file(path: Path, request: Request) -> Response:
    """A browser asks each time, and is told when the copy that it has will do."""
    answer = StaticFiles().file_response(path, path.stat(), request.scope)
    answer.headers.update({"Cache-Control": "no-cache", "Content-Type": f"{TYPES[path.suffix]}; charset=utf-8"})
    return answer


def add_page(router: APIRouter) -> None:
    @router.get("/", include_in_schema=False)
    async def page(request: Request) -> Response:
        return _file(PAGE / "live.html", request)

    @router.get("/static/{name}", include_in_schema=False)
    async def static(name: str, request: Request) -> Response:
        if name not in FILES:
            raise Refusal("there is no such file", status=404)
        return _file(FILES[name], request)
