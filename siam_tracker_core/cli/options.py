"""Options that several commands share."""

from typing import Annotated

import typer

ModelName = Annotated[str, typer.Option(help="A shipped model's name, or a bundle's directory.")]
BackendName = Annotated[str, typer.Option(help="auto, cpu, cuda or tensorrt.")]
Threads = Annotated[int, typer.Option(min=1, help="CPU threads for the network.")]
Topic = Annotated[str | None, typer.Option(help="The image topic, for a bag that has several.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a tracking setting. Repeatable.")
]


def parse_settings(overrides: list[str] | None) -> dict[str, float]:
    try:
        return {name.strip(): float(value) for name, value in (override.split("=") for override in overrides or ())}
    except ValueError:
        raise ValueError(f"--set takes NAME=NUMBER, got {' '.join(overrides or ())}") from None
