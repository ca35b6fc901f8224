import json
import subprocess
import sys

SCRIPT = """
import logging, sys
from streamsift.app import logs
logs.configure(sys.argv[1] == "json")
logging.getLogger("aiokafka.conn").error("4111 from a library")
try:
    {}["4111"]
except KeyError:
    logging.getLogger("streamsift.kafka").exception("two\\nlines \\x1b[31m")
"""


def logged(form):
    return subprocess.run([sys.executable, "-c", SCRIPT, form], capture_output=True, text=True).stderr


def test_an_event_is_one_line_without_the_exceptions_text():
    [line] = logged("text").splitlines()
    assert line.endswith(r"ERROR   two\nlines \x1b[31m (KeyError at <string>:7)")


def test_json():
    event = json.loads(logged("json"))
    assert (event["level"], event["message"]) == ("error", "two\nlines \x1b[31m (KeyError at <string>:7)")
