"""The HTTP routes under /v1. Each is `async`, which keeps it on the plant's event loop."""

import json
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from offnormal.reader import match
from offnormal.service.plant import LivePlant
from offnormal.service.routes import bodies
from offnormal.service.routes.access import Engineer, Operator, Viewer
from offnormal.service.routes.bodies import Count, Name
from offnormal.service.samples import Batch, Refusal, check_size
from offnormal.service.settings import AssetName
from offnormal.store.layout import layout_of
from offnormal.store.unpublished import expected_text


def _rows(rows: list[str]) -> Response:
    return Response(f'{{"rows": [{", ".join(rows)}]}}', media_type="application/json")


class _SamplesRoute(APIRoute):
    """Checks the request itself: FastAPI's general way takes as long as the judging does."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        name = TypeAdapter(AssetName)

        async def handle(request: Request) -> Response:
            body = await request.body()
            if not request.headers.get("content-type", "").lower().startswith("application/json"):
                raise Refusal("send the header Content-Type: application/json", status=415)
            check_size(body, self.max_body_size or 0)
            try:
                asset, batch = name.validate_python(request.path_params["asset"]), Batch.model_validate_json(body)
            except ValidationError as error:
                first = error.errors(include_input=False)[0]
                raise Refusal(first["msg"], *first["loc"]) from None
            return await self.endpoint(asset, batch)

        return handle


def add_asset_routes(router: APIRouter, plant: LivePlant) -> None:
    async def send_samples(asset: Name, batch: Batch) -> Response:
        """Judge samples. The answer comes when they are on disk, and a retry gets the same one."""
        answer = await plant.take(asset, batch.samples)
        body = f'{{"rows": [{", ".join(answer.rows)}], "dropped": {json.dumps(answer.dropped)}}}'
        return Response(body, media_type="application/json")

    router.add_api_route(
        "/v1/assets/{asset}/samples",
        send_samples,
        methods=["POST"],
        response_model=bodies.AnswerBody,
        max_body_size=plant.settings.limits.body_bytes,
        route_class_override=_SamplesRoute,
    )

    @router.get("/v1/assets", response_model=bodies.AssetList)
    async def list_assets() -> Any:
        """Each asset's state, newest row, open events and shelf."""
        body = to_json({"assets": plant.statuses()}, inf_nan_mode="null")  # every open page asks, so it is not checked
        return Response(body, media_type="application/json")

    @router.get("/v1/assets/{asset}", response_model=bodies.AssetDetail)
    async def get_asset(asset: Name) -> Any:
        """With its notices: the small lasting changes that stand now."""
        return plant.statuses(asset)[0] | {"notices": plant.asset(asset).notices()}

    @router.delete("/v1/assets/{asset}", status_code=204)
    async def delete_asset(asset: Name, user: Engineer) -> None:
        """Drop the asset's state, rows and accepts, and keep its events. Its next sample starts it afresh."""
        plant.forget(asset, user.name)

    @router.get("/v1/assets/{asset}/rows", response_model=bodies.RowList)
    async def list_rows(asset: Name, limit: Count = 1000) -> Response:
        """The newest rows, in time order."""
        return _rows([row["answer"] for row in plant.asset(asset).journal.last(limit)])

    @router.get("/v1/assets/{asset}/expected", response_model=bodies.Expected)
    async def list_expected(asset: Name, limit: Count = 1000) -> Response:
        """What every channel should have read in the newest rows."""
        journal = plant.asset(asset).journal
        layout = json.dumps(layout_of(journal.schema))
        return _rows([expected_text(row["answer"], row["expected"], layout) for row in journal.last(limit)])

    @router.get("/v1/assets/{asset}/trend", response_model=bodies.Trend)
    async def get_trend(
        asset: Name, channel: Annotated[list[str], Query(default_factory=list, max_length=16)], limit: Count = 300
    ) -> Any:
        """What channels read and should have read. By default, those behind the asset's last event."""
        journal = plant.asset(asset).journal
        if not channel:
            evidence = [item for event in plant.history.find(asset, limit=1) for item in event["evidence"]]
            return journal.trend(journal.behind(evidence), limit)
        columns = [column for column in match(journal.schema.channels, channel) if column is not None]
        if len(columns) < len(channel):
            raise Refusal("name each channel once, and only those of the model", "channel")
        return journal.trend(columns, limit)

    @router.post("/v1/assets/{asset}/shelve", response_model=bodies.Status)
    async def shelve(asset: Name, shelf: bodies.Shelf, user: Operator) -> Any:
        """Announce none of the asset's new events for a time. They are still recorded, and one that is still open
        when the shelf ends is announced then."""
        plant.shelve(asset, shelf.seconds, shelf.reason, user.name)
        return plant.statuses(asset)[0]

    @router.delete("/v1/assets/{asset}/shelve", response_model=bodies.Status)
    async def unshelve(asset: Name, user: Operator) -> Any:
        plant.shelve(asset, 0, "", user.name)
        return plant.statuses(asset)[0]

    @router.get("/v1/me", response_model=bodies.Me)
    async def get_user(user: Viewer) -> Any:
        return user
