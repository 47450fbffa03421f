"""What `gavial doctor --json` says."""

import re

CAPTURES = ["capture_ftrace", "capture_perf", "capture_bpf"]
CALLS_PER_CPU = 50


class Diagnosis(dict):
    """The checks, by name. Making one asserts what must hold of every diagnosis."""

    def __init__(self, process):
        checks = process.json()["doctor"]["checks"]
        super().__init__((check["name"], check) for check in checks)
        assert len(self) == len(checks)
        assert process.returncode == bool(self.having("failed")), process
        for check in checks:
            is_problem = check["status"] in ("warning", "failed")
            assert is_problem == bool(check["advice"]) == bool(check["cost"]), check
            assert not check["cause"] or self[check["cause"]]["advice"], check

    def having(self, status):
        return {name for name, check in self.items() if check["status"] == status}

    def ruled_out_by(self, cause):
        return {name for name, check in self.items() if check["cause"] == cause}

    def commands(self, name, *programs):
        """Those that the check's advice gives for these programs, as a script."""
        found = [command for command in re.findall(r"`([^`]+)`", self[name]["advice"])
                 if command.split()[0] in programs]
        assert found, self[name]
        return "\n".join(found)

    def is_exact(self, name, cpus):
        calls = CALLS_PER_CPU * len(cpus)
        assert self[name]["status"] == "ok", self[name]
        return self[name]["found"].startswith(f"counted {calls} of {calls} calls on {len(cpus)} ")


def diagnose(gavial, *flags, **options):
    return Diagnosis(gavial.run("doctor", "--json", *flags, status=None, **options))
