"""What the commands that talk to Kafka share. `kafka.settings.read_settings` takes the two options."""

from pathlib import Path
from typing import Annotated

import typer

from streamsift.cli.common import err

BrokerOption = Annotated[
    str | None, typer.Option("--broker", metavar="HOST:PORT", help="A Kafka broker, or several with commas between.")
]
KafkaConfigOption = Annotated[
    Path | None,
    typer.Option("--kafka-config", metavar="FILE", help="Client properties: the brokers, TLS and credentials."),
]


def warn_of_expiry(topic: str, count: int) -> None:
    if count:
        err.print(
            f"warning: {count:,} records have a timestamp older than the retention.ms of {topic}, "
            f"so the broker may remove them within minutes unless a worker is running"
        )
