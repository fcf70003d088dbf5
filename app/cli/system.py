"""`parlour serve` and `doctor`."""

import os
import signal
import sys
from contextlib import suppress
from typing import Any

import click
from msgspec import Struct

from app.cli.running import json_flag, print_json, tell, with_services, write
from app.commands import Dictate, Raise, perform
from app.instance import Instance
from backend.doctor import examine
from backend.errors import ParlourError
from backend.profile import Profile
from backend.services import Services
from backend.workers.messages import OnEvent, Request


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help="On 127.0.0.1; 0 picks a free one."
)
@click.pass_obj
def serve(profile: Profile, port: int | None) -> None:
    """Serve the OpenAI-compatible API with no window. PARLOUR_API_KEY sets the key."""
    from app.api.server import ApiServer  # slow to import

    instance = Instance(profile)
    if not instance.claim():
        raise ParlourError(
            "Parlour is already running. Turn the API on in its Settings, or close it."
        )

    async def run(services: Services) -> None:
        async def handle(command: Request[Any], on_event: OnEvent) -> Struct:
            if isinstance(command, Raise | Dictate):
                raise ParlourError("`parlour serve` is running, with no window. Stop it first.")
            return await perform(services, command, on_event)

        instance.serve(handle, services.tasks)
        chosen = services.settings.current.api_port if port is None else port
        server = ApiServer(services.inference, profile.key_for_api(), chosen)
        where = "PARLOUR_API_KEY" if os.environ.get("PARLOUR_API_KEY") else profile.api_key
        tell(f"Serving {server.address} with the key in {where}")
        await server.run()

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            with_services(profile, run)
    finally:
        instance.release()


@click.command()
@json_flag
@click.pass_obj
def doctor(profile: Profile, as_json: bool) -> None:
    """Report on this computer, and test the workers. The report holds no chat text."""
    report = with_services(profile, examine)
    if as_json:
        print_json(report.findings | {"healthy": report.healthy})
    else:
        write(report.text)
    if not report.healthy:
        sys.exit(1)
