"""The sandbox, with each architecture's system calls and with no user database."""

import pytest

from harness.events import SUM
from harness.privilege import assert_held_by_nobody, tcp_connections


@pytest.mark.every_guest
def test_a_host_is_held_by_nobody(guest, gatord, load, load_events, cpus):
    guest.undo.append("mv /etc/passwd.away /etc/passwd")
    guest.sh("mv /etc/passwd /etc/passwd.away")
    daemon = gatord.serve("-E", load_events)
    with daemon.connect() as client:
        client.start([SUM])
        assert_held_by_nobody(guest, lambda: tcp_connections(guest, daemon.port))
        totals = load.fire("signal", {cpus[0]: 100})
        assert client.stop().total(SUM) == totals.sum
