"""Runs a throwaway Apache Kafka on loopback: until interrupted, or for as long as COMMAND takes."""

import argparse
import os
import signal
import subprocess
import sys
import time

from deploy.local_kafka import LaunchError, local_kafka

DEFAULT_PORT = 9092


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m deploy.local_kafka", description=__doc__)
    parser.add_argument("--port", type=int, help=f"default: {DEFAULT_PORT}, or any free port with a command")
    parser.add_argument("--jars", action="store_true", help="use Apache's jars even if a Docker engine answers")
    parser.add_argument("command", nargs="*", metavar="COMMAND", help="after --; finds the broker in STREAMSIFT_BROKER")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    port = arguments.port or (None if arguments.command else DEFAULT_PORT)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting Kafka. The first start downloads it.", file=sys.stderr)
    try:
        with local_kafka(port, docker=not arguments.jars) as address:
            if arguments.command:
                return subprocess.call(arguments.command, env={**os.environ, "STREAMSIFT_BROKER": address})
            print(f"Kafka is at {address}. Ctrl-C stops it and deletes its data.", flush=True)
            while True:
                time.sleep(3600)
    except KeyboardInterrupt:
        return 130 if arguments.command else 0
    except (LaunchError, OSError) as error:
        print(error, file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
