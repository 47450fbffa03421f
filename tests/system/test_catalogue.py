"""Events XML through the real daemon: merging, faulty entries, and what each client is told."""

import re
import xml.etree.ElementTree as ET

import pytest

from harness import SOURCE
from harness.events import SUM, SUM_EVENT, write_events

STOCK = "ftrace_kmem_kmalloc"
EVALUATION = {"tracepoint", "arg", "regex", "enable", "filter", "group_by", "span_end", "meter"}

BOARD = """<events>
<category name="Board">
  <event counter="ftrace_good" tracepoint="irq/softirq_entry" title="Board" name="good"/>
  <event counter="ftrace_field" tracepoint="irq/softirq_entry"
         arg="vector" title="Board" name="field"/>
  <event counter="ftrace_typo" tracepoint="irq/sofirq_exit" title="Board" name="typo"/>
  <event counter="ftrace_attribute" tracepoint="irq/softirq_exit" agr="vec"/>
  <event counter="ftrace_regex" regex="^softirq_exit: (a|b"/>
  <event counter="ftrace_filter" tracepoint="irq/softirq_exit" filter="vector == 1"/>
  <event counter="ftrace_last" tracepoint="irq/softirq_exit" title="Board" name="last"/>
</category>
</events>
"""
FAULTS = {
    "ftrace_field": 'board.xml:4: irq/softirq_entry has no field "vector"; it has: vec',
    "ftrace_typo": "board.xml:6: .*did you mean irq/softirq_exit",
    "ftrace_attribute": "board.xml:7: unknown attribute agr; did you mean arg",
    "ftrace_regex": "board.xml:8: .*regex",
    "ftrace_filter": "board.xml:9: .*filter",
}


@pytest.fixture
def board(tmp_path):
    (tmp_path / "board.xml").write_text(BOARD)
    return "board.xml"


def entries(root):
    return {event.get("counter"): event.attrib for event in root.iter("event")}


def catalogue(gatord, *flags):
    return entries(ET.fromstring(gatord.run(*flags, "--print", "events.xml").stdout))


def drop_in(path, counter, **attributes):
    return write_events(path, dict(counter=counter, tracepoint="irq/softirq_entry", **attributes))


def test_the_builtin_catalogue_has_no_faults(gatord):
    check = gatord.run("--check")
    assert re.search(f"^ok +{STOCK}$", check.stdout, re.M)
    assert check.stdout.endswith(" 0 faulty\n")
    assert check.stderr == ""


def test_the_examples_are_usable(gatord, tmp_path):
    page = (SOURCE / "docs/man/gatord-events.5").read_text()
    documented = re.findall(r"```xml\n(.*?)```", (SOURCE / "docs/events-xml.md").read_text(), re.S)
    documented += re.findall(r"<events>.*?</events>", page, re.S)
    assert len(documented) >= 4
    for number, text in enumerate(documented):
        (tmp_path / f"{number}.xml").write_text(text)
    for path in [*SOURCE.glob("examples/*.xml"), *tmp_path.glob("*.xml")]:
        verdicts = gatord.run("-E", path, "--check").stdout
        own = re.findall(f"^(\\w+) .*{path.name}:", verdicts, re.M)
        assert own == ["ok"] * path.read_text().count("<event "), verdicts


def test_check_explains_each_faulty_entry(gatord, board):
    verdicts = gatord.run("-E", board, "--check", status=1).stdout
    for counter, message in FAULTS.items():
        assert re.search(f"^faulty +{counter} +{message}", verdicts, re.M), verdicts
    assert re.search("^ok +ftrace_last +board.xml:10$", verdicts, re.M)


def test_a_faulty_entry_is_listed_but_not_offered(gatord, board):
    daemon = gatord.serve("-E", board)
    with daemon.connect() as client:
        listed, offered = entries(client.request("events")), set(client.available())
        warnings = client.request("counters").findtext("setup_warnings").split("|")
    assert FAULTS.keys() <= listed.keys() and not FAULTS.keys() & offered
    assert {"ftrace_good", "ftrace_last", STOCK} <= offered
    for counter, message in FAULTS.items():
        assert any(re.match(f"{counter} is disabled\n{message}", note) for note in warnings)
        assert re.search(f"^WARN: {message}", daemon.stderr, re.M)
    assert len(warnings) == len(FAULTS) + 1, "a built-in entry that the kernel lacks is no fault"


def test_trying_filters_leaves_nothing_in_the_kernel(gatord, board, tracing):
    with gatord.serve("-E", board).connect() as client:
        assert "ftrace_filter" not in client.available()
        assert not tracing.instances()


def test_a_faulty_entry_does_not_spoil_a_capture(gatord, board, load, load_events, cpus):
    client = gatord.serve("-E", board, "-E", load_events).connect()
    client.start([*FAULTS, SUM.upper(), "no_such_counter"])
    totals = load.fire("signal", {cpus[0]: 100})
    capture = client.stop()
    assert capture.total(SUM) == totals.sum
    assert set(capture.keys) == {SUM, "Capture_lost_events"}


@pytest.mark.parametrize("name, message", [("ftrace_field", FAULTS["ftrace_field"]),
                                           ("ftrace_goood", r"did you mean ftrace_good\?")])
def test_naming_an_unusable_counter_is_an_error(gatord, board, tmp_path, name, message):
    run = gatord.run("-E", board, "-C", name, "-o", "x.apc", "-t", "1", status=1)
    assert re.search(f"^ERROR: .*{name}.*{message}", run.stderr, re.M)
    assert not (tmp_path / "x.apc").exists()


def test_a_replacement_drops_the_builtin_entries(gatord, tmp_path):
    listed = catalogue(gatord, "-e", drop_in(tmp_path / "a.xml", "ftrace_a"),
                       "-E", drop_in(tmp_path / "b.xml", "ftrace_b"))
    assert {"ftrace_a", "ftrace_b", "Capture_lost_events"} <= listed.keys()
    assert not {STOCK, "Linux_net_rx"} & listed.keys()


def test_later_entries_replace_earlier_ones(gatord, tmp_path):
    listed = catalogue(gatord,
                       "-E", drop_in(tmp_path / "1.xml", STOCK, title="Mine"),
                       "-E", drop_in(tmp_path / "2.xml", "ftrace_old", name="Shared"),
                       "-E", drop_in(tmp_path / "3.xml", "ftrace_new", name="Shared"))
    assert listed[STOCK]["title"] == "Mine" and "units" not in listed[STOCK]
    assert "ftrace_new" in listed and "ftrace_old" not in listed


def test_a_folder_is_read_in_name_order_for_each_connection(gatord, tmp_path):
    folder = tmp_path / "events.d"
    folder.mkdir()
    for name in "20-b.xml", "10-a.xml", "30-c.xml.orig", ".40-d.xml":
        drop_in(folder / name, "ftrace_x", description=name)
    (folder / "15-broken.xml").write_text("<events>\n<category>\n</events>")
    gatord.machine.run("mkfifo", folder / "16-pipe.xml")
    daemon = gatord.serve("-E", folder)

    with daemon.connect() as client:
        assert entries(client.request("events"))["ftrace_x"]["description"] == "20-b.xml"
        warnings = client.request("counters").findtext("setup_warnings")
        assert "15-broken.xml:2: <category> is still open" in warnings
        assert "16-pipe.xml is not a regular file" in warnings
    drop_in(folder / "25-new.xml", "ftrace_new")
    with daemon.connect() as client:
        assert "ftrace_new" in client.available()
    gatord.run("-E", folder, "--check", status=1)


@pytest.mark.parametrize("flag", ["-e", "-E"])
def test_a_named_file_must_load(gatord, tmp_path, flag):
    assert "cannot open absent.xml" in gatord.run(flag, "absent.xml", status=1).stderr
    (tmp_path / "session.xml").write_text("<session/>")
    run = gatord.run(flag, "session.xml", status=1)
    assert "session.xml:1: this is not events XML" in run.stderr


def test_a_host_gets_display_attributes_only(gatord, tmp_path):
    display = dict(title='<b>"&', description="a\nb ]]> 'é'", units="µs", color="0x00ff0000",
                   multiplier="0.5", rendering_type="bar", of_the_future="kept")
    listed = catalogue(gatord, "-E", write_events(tmp_path / "a.xml", SUM_EVENT | display))
    assert display.items() <= listed[SUM].items()
    assert not any(EVALUATION & entry.keys() for entry in listed.values())


def test_known_groups_are_counters_of_their_own(gatord):
    with gatord.serve().connect() as client:
        listed, offered = entries(client.request("events")), client.available()
        assert len(offered) == len(set(offered))
        groups = {name for name in offered if name.startswith("ftrace_softirq_count")}
        assert groups >= {f"ftrace_softirq_count_{group}" for group in ("timer", "net_rx", "other")}
        assert groups <= listed.keys() and "ftrace_softirq_count" not in groups
        assert listed["ftrace_softirq_time_timer"]["units"] == "ns"

        client.configure(["ftrace_softirq_count", "ftrace_softirq_time_rcu"])
        captured = [counter.get("type") for counter in client.request("captured").iter("counter")]
    assert captured == sorted(groups | {"ftrace_softirq_time_rcu", "Capture_lost_events"})


def test_the_defaults_are_offered_and_useful(gatord):
    with gatord.serve().connect() as client:
        defaults = {entry.get("counter") for entry in client.request("defaults")}
        assert defaults <= set(client.available())
        cluster = client.request("counters").find("cluster").get("name")
    assert {f"{cluster}_user", "Linux_meminfo_memfree"} <= defaults
