"""The client that docs/protocol.md prints must work."""

import ast
import re
import sys

from harness import SOURCE
from harness.events import SUM
from harness.programs import Totals


def test_the_minimal_client_gets_the_loads_totals(local, gatord, load, load_events, cpus, tmp_path):
    page = (SOURCE / "docs/protocol.md").read_text()
    client = re.search(r"```python\n(.*?)```", page, re.S)[1]
    # The load, and not a second on the clock, sets how long the capture runs.
    (tmp_path / "client.py").write_text(client.replace('duration="1"', 'duration="0"'))
    command = load.argv("signal", {cpus[0]: 2000, cpus[1]: 1000})
    daemon = gatord.serve("-E", load_events, "-S", "yes", "-x", "yes", "-A", *command)

    printed = local.run(sys.executable, "client.py", "127.0.0.1", daemon.port, SUM).stdout
    assert ast.literal_eval(printed) == Totals(daemon.stdout.split("Gator ready\n")[1]).sum_per_cpu
