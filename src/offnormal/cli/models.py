"""`offnormal models`."""

import json
from typing import Annotated

import typer


def models(as_json: Annotated[bool, typer.Option("--json", help="Print JSON alone.")] = False) -> None:
    """List every architecture, its source and its size."""
    from rich.console import Console
    from rich.table import Table

    from offnormal.nets.catalogue import SIZED_FOR, catalogue

    records = catalogue()
    if as_json:
        print(json.dumps(records, indent=2))
        return
    console = Console(markup=False, highlight=False)
    for task, source in dict.fromkeys((record["task"], record["source"]) for record in records):
        channels, classes = SIZED_FOR[task]
        console.print(f"--{task}-model, sized for {channels} channels and {classes} classes. Source: {source}")
        table = Table("Name", box=None)
        table.add_column("Parameters", justify="right")
        table.add_column("What it is")
        for record in records:
            if (record["task"], record["source"]) == (task, source):
                remark = "" if record["diagnoses"] else " (benchmarks only)"
                table.add_row(record["name"], f"{record['parameters']:,}", record["summary"] + remark)
        console.print(table, "")
