"""What must hold of every result of gavial latency."""

LISTS = ("worst", "worst_timers", "worst_preemptions", "overlapping_loss")


def check_sums(result):
    for name in LISTS:
        lengths = [wait["latency_ns"] for wait in result[name]]
        assert lengths == sorted(lengths, reverse=True)
        for wait in result[name]:
            causes = [cause["ns"] for cause in wait["causes"]]
            assert sum(causes) == wait["latency_ns"] and causes == sorted(causes, reverse=True)
    assert result["all"]["wakeups"] == sum(thread["wakeups"] for thread in result["threads"])


def thread_of(result, tid):
    [thread] = [thread for thread in result["threads"] if thread["tid"] == tid]
    return thread
