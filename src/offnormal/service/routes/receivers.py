"""The HTTP routes that show links and receivers, and what has not been delivered."""

import json
import time
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from offnormal.service.notify.courier import Courier
from offnormal.service.notify.delivery import Undelivered
from offnormal.service.plant import LivePlant
from offnormal.service.routes.access import Engineer, Operator
from offnormal.service.routes.bodies import Count
from offnormal.service.samples import Refusal
from offnormal.store.events import unsaved_outage
from offnormal.store.times import utc_text


class LinkBody(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    name: str = Field(description="mqtt, opcua-1 and so on, or store for the state folder")
    connected: bool
    trouble: str | None = Field(description="What is wrong, which something can be while it is connected")
    assets: list[str] = Field(description="Those that the settings feed from it")


class Links(BaseModel):
    links: list[LinkBody]


class ReceiverBody(BaseModel):
    name: str
    waiting: int = Field(description="Messages that are tried until they arrive")
    refused: int = Field(description="Messages that it objected to, which are tried every ten minutes")
    since: str | None = Field(description="When the oldest of them was made")
    trouble: str | None


class Receivers(BaseModel):
    receivers: list[ReceiverBody]


class Message(BaseModel):
    posted: str
    refused: str | None
    message: dict[str, Any]


class Messages(BaseModel):
    messages: list[Message]


def trial_message() -> str:
    return unsaved_outage("test", "offnormal", time.time(), None, "Announcements reach this receiver.")


def add_receiver_routes(router: APIRouter, plant: LivePlant, couriers: dict[str, Courier]) -> None:
    def statuses() -> dict[str, dict[str, Any]]:
        troubles = {name: courier.trouble for name, courier in couriers.items()}
        return {
            name: counts
            | {"name": name, "since": utc_text(counts["since"])}
            | {"trouble": troubles.get(name, "it is no longer in the settings") or counts["cause"]}
            for name, counts in plant.outbox.counts().items()
        }

    def check(name: str) -> None:
        if name not in statuses():
            raise Refusal(f"there is no receiver {name!r}", status=404)

    def courier(name: str) -> Courier:
        if name not in couriers:
            raise Refusal(f"the settings have no receiver {name!r}", status=404)
        return couriers[name]

    @router.get("/v1/links", response_model=Links)
    async def list_links() -> Any:
        """How the brokers, the servers and the disk stand."""
        return {"links": list(plant.links.values())}

    @router.get("/v1/receivers", response_model=Receivers)
    async def list_receivers() -> Any:
        """How many announcements wait for each receiver, and why."""
        return {"receivers": list(statuses().values())}

    @router.get("/v1/receivers/{name}/messages", response_model=Messages)
    async def list_messages(name: str, limit: Count = 100) -> Any:
        """What the receiver has not taken, oldest first."""
        check(name)
        return {
            "messages": [
                {"posted": utc_text(row["posted_at"]), "refused": row["refused"], "message": json.loads(row["message"])}
                for row in plant.outbox.undelivered(name, limit)
            ]
        }

    @router.delete("/v1/receivers/{name}/messages", status_code=204)
    async def discard_messages(name: str, user: Engineer) -> None:
        """Give up all that the receiver has not taken."""
        check(name)
        with plant.saving():
            plant.actions.add(user.name, "discarded", detail=f"{plant.outbox.discard(name)} messages for {name}")

    @router.post("/v1/receivers/{name}/retry", status_code=204)
    async def retry_messages(name: str, user: Operator) -> None:
        """Send the messages that it refused again now."""
        courier(name).retry()
        with plant.saving():
            plant.actions.add(user.name, "retried", detail=f"the messages for {name}")

    @router.post("/v1/receivers/{name}/test", status_code=204)
    async def send_test(name: str) -> None:
        """Send a test message, and answer when it has arrived."""
        try:
            await courier(name).receiver.send([trial_message()])
        except Undelivered as error:
            raise Refusal(f"{name} did not take the message: {error}", status=424) from None
