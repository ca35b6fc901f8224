"""One broker from Apache's own image. Testcontainers' reaper removes it if this process dies."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deploy.local_kafka.settings import HOST, START_TIMEOUT, VERSION, broker_settings, claim_port


def docker_answers() -> bool:
    """Only an engine on this machine counts: a remote one could not publish the broker on our loopback address."""
    url = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock")
    if not url.startswith("unix://") or not Path(url.removeprefix("unix://")).exists():
        return False
    import docker  # type: ignore[import-untyped]

    try:
        return bool(docker.DockerClient(url, timeout=5).ping())
    except (docker.errors.DockerException, OSError):
        return False


@contextmanager
def container(port: int | None) -> Iterator[str]:
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    port = claim_port(port)
    settings = broker_settings(nodes=1) | {
        "node.id": 1,
        "controller.quorum.voters": "1@localhost:9093",
        "listeners": "CLIENT://:9092,CONTROLLER://localhost:9093,BROKER://localhost:9094",
        "advertised.listeners": f"CLIENT://{HOST}:{port},BROKER://localhost:9094",
        "listener.security.protocol.map": "CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT,BROKER:PLAINTEXT",
        "inter.broker.listener.name": "BROKER",
    }
    kafka = DockerContainer(f"apache/kafka:{VERSION}")
    for name, value in settings.items():
        kafka.with_env("KAFKA_" + name.upper().replace(".", "_"), str(value))
    kafka.with_bind_ports(9092, (HOST, port))  # type: ignore[arg-type]  # Docker takes an address here too.
    kafka.waiting_for(LogMessageWaitStrategy("Kafka Server started").with_startup_timeout(START_TIMEOUT))
    with kafka:
        yield f"{HOST}:{port}"
