"""How the way to a broker, a server or the disk stands."""

from dataclasses import dataclass, field


@dataclass
class Link:
    name: str
    assets: list[str] = field(default_factory=list)  # those that the settings feed from it
    connected: bool = False
    troubles: dict[str, str | None] = field(default_factory=lambda: {"": "not connected yet"})  # by the part at fault

    @property
    def trouble(self) -> str | None:
        return "; ".join(filter(None, self.troubles.values())) or None

    def report(self, connected: bool, trouble: str | None) -> None:
        self.connected, self.troubles[""] = connected, trouble
