"""The files of the live page. They hold nothing of the plant, so they need no token."""

from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from offnormal.report.page import PLOTLY, STATIC
from offnormal.service.samples import Refusal

PAGE = Path(__file__).with_name("static")
FILES = {
    "live.js": (PAGE / "live.js", "text/javascript"),
    "live.css": (PAGE / "live.css", "text/css"),
    "draw.js": (STATIC / "draw.js", "text/javascript"),
    "style.css": (STATIC / "style.css", "text/css"),
    "plotly.js": (PLOTLY, "text/javascript"),
}


def add_page(router: APIRouter) -> None:
    @router.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(PAGE / "live.html", media_type="text/html", headers={"Cache-Control": "no-cache"})

    @router.get("/static/{name}", include_in_schema=False)
    async def static(name: str) -> Response:
        if name not in FILES:
            raise Refusal("there is no such file", status=404)
        return FileResponse(FILES[name][0], media_type=FILES[name][1], headers={"Cache-Control": "no-cache"})
