"""Runs one nligen command in this process, and lets a mishap befall it. Started by the `spawn` fixture.

A step is a change to the file system under the working folder: opening a file to write, a rename or a removal.
The `signal` is sent just before step `at_step`, or before the rename to a path that holds `on_moving`.
"""

import os
import resource
import signal
import sys
import threading
from pathlib import Path

from nligen.commands.main import run

orders = globals()["ORDERS"]
steps = 0


def watch(event, details):
    global steps
    writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
    if not (writes or event in ("os.rename", "os.remove", "os.rmdir")) or isinstance(details[0], int):
        return
    if Path(os.fsdecode(details[0])).absolute().is_relative_to(orders["folder"]):
        steps += 1
        chosen_move = event == "os.rename" and orders.get("on_moving", "\0") in str(details[1])
        if steps == orders.get("at_step") or chosen_move:
            send = threading.Timer(orders.get("delay", 0), os.kill, (os.getpid(), orders["signal"]))
            send.start() if "delay" in orders else send.run()


os.chdir(orders["folder"])
signal.signal(signal.SIGINT, signal.default_int_handler)  # a test run in the background inherits "ignore"
log = Path(orders.get("log", os.devnull)).open("w")  # noqa: SIM115
sys.stdout = sys.stderr = log
if "file_size_limit" in orders:
    sys.dont_write_bytecode = True  # Python would cache a cut-off file, and every later import of it would fail
    resource.setrlimit(resource.RLIMIT_FSIZE, (orders["file_size_limit"],) * 2)
sys.addaudithook(watch)
code = run(orders["arguments"])
print(f"steps: {steps}", flush=True)  # noqa: T201
sys.exit(code)
