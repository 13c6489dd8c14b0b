"""The HTTP route that gives a period's summary, since `offnormal summary` cannot open a state that is in use."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from offnormal.api.summary import Accounts
from offnormal.core.errors import InputError
from offnormal.report.summary import summary_page
from offnormal.service.plant import LivePlant
from offnormal.service.samples import Refusal


def add_summary_route(router: APIRouter, plant: LivePlant) -> None:
    @router.get("/v1/summary.html", response_class=HTMLResponse)
    async def get_summary(
        start: Annotated[str | None, Query(alias="from")] = None, until: str | None = None
    ) -> HTMLResponse:
        """The page of `offnormal summary`, for all assets. By default it covers the week up to the newest row."""
        accounts, found = Accounts(plant.store), []
        waiting = accounts.between(start, until, accounts.newest())
        while True:
            with plant.changing():  # rows may be counted now
                try:
                    account = next(waiting, None)
                except InputError as error:
                    raise Refusal(str(error).replace("--", "")) from None
            if account is None:
                break
            found.append(account)
            await asyncio.sleep(0)  # samples are judged in between
        if not found:
            raise Refusal("no asset has a row yet", status=404)
        return HTMLResponse(summary_page(found), headers={"Content-Disposition": 'attachment; filename="summary.html"'})
