"""Child processes and a scratch folder that cannot outlive their owner, even one ended by `kill -9`.

A keeper process reads process ids from a pipe. However the owner ends, the pipe closes, and the keeper cleans up.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil  # type: ignore[import-untyped]


class Tether:
    """Owns `folder` and every process that `spawn` starts. `close` kills them and deletes it."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="local-kafka-"))
        self._children: list[subprocess.Popen[bytes]] = []
        self._keeper = subprocess.Popen(
            [sys.executable, "-P", __file__, self.folder], stdin=subprocess.PIPE, text=True, start_new_session=True
        )

    def spawn(
        self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        """Starts a process out of Ctrl-C's reach, with its output appended to `log`."""
        with log.open("ab") as output:
            child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env, start_new_session=True
            )
        self._children.append(child)
        print(child.pid, file=self._keeper.stdin, flush=True)
        return child

    def close(self) -> None:
        self._keeper.communicate()
        for child in self._children:
            child.wait()


def _keep(folder: str) -> None:
    # A psutil.Process remembers when its process began, so an id that has been used again is never signalled.
    processes = []
    for line in sys.stdin:
        with suppress(psutil.NoSuchProcess):
            processes.append(psutil.Process(int(line)))
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            for member in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _keep(sys.argv[1])
