"""XML as people write it, and XML that is meant to do harm."""

import itertools
import os
import re
import socket
import xml.etree.ElementTree as ET

import pytest

from harness import SOURCE, outside_samples
from harness.wire import Command, Response

FIXTURES = SOURCE / "tests/fixtures/events"
MIB = 1 << 20
# The forms whose bytes are not what they declare, and the line that shows it.
CONTRADICTED = {"latin1-declared-utf8": r"\d+", "latin1-undeclared": r"\d+",
                "utf16-no-bom-declared-utf8": 1, "utf8-declared-utf16": 1}


def form_entries(gatord, path):
    """With --forward-raw, what is served includes the attributes that say how to evaluate."""
    run = gatord.run("--forward-raw", "-E", path, "--print", "events.xml")
    line = CONTRADICTED.get(path.stem)
    assert re.search(f"{path.name}:{line}: .*Save it as UTF-8", run.stderr) if line \
        else run.stderr == "", (path, run.stderr)
    category = ET.fromstring(run.stdout).find("category[@name='Forms']")
    inherited = {"per_cpu": category.get("per_cpu")}
    return [inherited | event.attrib | {"counter": event.get("counter").lower()}
            for event in category]


def test_every_form_gives_the_same_catalogue(gatord):
    clean = form_entries(gatord, FIXTURES / "clean.xml")
    assert clean[0]["title"] == "Café" and clean[1]["regex"] == " errno=([0-9]+) "
    for path in sorted(FIXTURES.glob("forms/*.xml")):
        assert form_entries(gatord, path) == clean, path


def encoded_entry(gatord, tmp_path, declared, saved, title, status=0):
    text = (f'<?xml version="1.0" encoding="{declared}"?>\r\n<category name="C">\r\n'
            f'<event counter="ftrace_x" enable="irq/softirq_entry" title="{title}"'
            r' regex="vec=(\d+)~?"/></category>')
    (tmp_path / "e.xml").write_bytes(text.encode(saved))
    run = gatord.run("--forward-raw", "-E", "e.xml", "--print", "events.xml", status=status)
    if not status:
        entry = ET.fromstring(run.stdout).find(".//event[@counter='ftrace_x']")
        assert (entry.get("title"), entry.get("regex")) == (title, r"vec=(\d+)~?")
    return run.stderr


@pytest.mark.parametrize("encoding, title", [
    ("GB2312", "温度"), ("Shift_JIS", "温度表"), ("EUC-KR", "온도"), ("windows-1251", "Тепло"),
    ("ISO-8859-2", "Łącze"), ("windows-1252", "“µs” – €"),
])
def test_a_declared_encoding(gatord, tmp_path, encoding, title):
    assert encoded_entry(gatord, tmp_path, encoding, encoding, title) == ""
    for saved, text in ("utf-8", title), ("utf-8-sig", "µs"):
        assert f"e.xml:3: the text is UTF-8, but the file declares {encoding}" in \
            encoded_entry(gatord, tmp_path, encoding, saved, text)


def test_chinese_that_is_also_utf8_is_read_as_declared(gatord, tmp_path):
    assert "状态".encode("gb2312").decode("utf-8")
    assert encoded_entry(gatord, tmp_path, "GB2312", "gb2312", "状态") == ""


def test_bytes_of_another_encoding_are_refused_with_their_line(gatord, tmp_path):
    message, = encoded_entry(gatord, tmp_path, "EUC-KR", "cp1252", "é!", status=1).splitlines()
    assert "e.xml:3: the text is not EUC-KR" in message and "save it as UTF-8" in message


@pytest.mark.parametrize("form", ["utf16-le", "unquoted", "stray-spaces"])
def test_a_form_gives_exact_totals(gatord, load, cpus, form):
    with gatord.recording("-E", FIXTURES / f"forms/{form}.xml",
                          "-C", "FTRACE_FORM_SUM,ftrace_form_text") as recording:
        totals = load.fire("signal", {cpus[0]: 300, cpus[1]: 200})
    assert recording.capture.per_cpu("ftrace_form_sum") == totals.sum_per_cpu
    assert recording.capture.total("ftrace_form_text") == totals.sum


def test_a_host_may_leave_out_quotes_and_declarations(gatord):
    with gatord.serve().connect() as client:
        client.call(Command.DELIVER_XML, "<?xml version=1.0 encoding=US-ASCII ?>\n<session "
                    "version=1 buffer_mode=streaming\nsample_rate=low call_stack_unwinding=True>\n"
                    "</session>\0")
        client.call(Command.DELIVER_XML, "<configurations revision=1><configuration "
                    "counter=linux_sched_switch title=Old/></configurations>".encode("utf-16"))
        captured = ET.fromstring(
            client.call(Command.REQUEST_XML, "<request type=captured/>", Response.XML))
    assert captured.get("backtrace_processing") == "perf"
    assert captured.find("target").get("sample_rate") == "101"
    assert any(counter.get("type").endswith("_switch") for counter in captured.iter("counter"))


def test_files_from_the_wild(gatord):
    folder = outside_samples("public-xml")
    for path in folder.glob("*-events-*.xml"):
        listed = ET.fromstring(gatord.run("-e", path, "--print", "events.xml").stdout)
        written = {event.get("counter") for event in ET.parse(path).iter("event")}
        assert written <= {event.get("counter") for event in listed.iter("event")}, path

    with gatord.serve().connect() as client:
        for path in sorted(folder.glob("*.xml")):
            if "-request-" in path.name:
                client.call(Command.REQUEST_XML, path.read_bytes(), Response.XML)
            elif "-events-" not in path.name:
                client.call(Command.DELIVER_XML, path.read_bytes())


def numbered(template, count):
    return "".join(template.format(n) for n in range(count))


def expanding_entities():
    steps = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    return f'<!DOCTYPE events [<!ENTITY e0 "x">{steps}]><events>&e12;</events>'


def distinct_attributes():
    serial = itertools.count()
    return "".join("<event " + " ".join(f"a{next(serial):x}=1" for _ in range(100)) + "/>"
                   for _ in range(5001))


EXCESSES = {
    "size": (lambda: "<events>" + " " * 16 * MIB + "</events>", "larger than the limit"),
    "nesting": (lambda: "<events>" * 1_000_000, "nested deeper than the limit of 32"),
    "elements": (lambda: "<events>" + "<a/>" * 1_000_000, "more elements than the limit"),
    "attributes": (lambda: "<event " + numbered("a{}='' ", 200_000) + "/>", "limit of 128"),
    "all-attributes": (distinct_attributes, "limit of 500000"),
    "value": (lambda: f"<event title='{'&' * 8 * MIB}'/>", "limit of 65536 bytes"),
    "counters": (lambda: numbered("<event counter='ftrace_{}' tracepoint='a/b'/>", 20_000),
                 "more counters than the limit of 10000"),
    "categories": (lambda: numbered("<category name='{}'/>", 50_000), "limit of 2000"),
    "entities": (expanding_entities, "entities and other DOCTYPE declarations"),
    "back-reference": (lambda: r"<event counter='ftrace_x' regex='(a+)b\1'/>", "back-reference"),
    "repeats": (lambda: "<event counter='ftrace_x' regex='((a{200}){200}){200}'/>", "regex"),
}


def run_capped(gatord, *args, status):
    """With 20 s of CPU and 256 MiB of data; a sanitizer needs far more of both."""
    sanitized = os.environ.get("GAVIAL_SANITIZE")
    limits = "ulimit -t 60" if sanitized else f"ulimit -t 20; ulimit -d {256 * 1024}"
    run = gatord.machine.run("sh", "-ec", f'{limits}; exec "$@"', "sh", gatord.path, *args,
                             status=status)
    return run.stdout + run.stderr


@pytest.mark.parametrize("excess", EXCESSES)
def test_an_excess_is_refused_quickly(gatord, tmp_path, excess):
    make, message = EXCESSES[excess]
    (tmp_path / "big.xml").write_text(make())
    output = run_capped(gatord, "-E", "big.xml", "--check", status=1)
    assert any("big.xml" in line and message in line for line in output.splitlines()), output[-999:]
    (tmp_path / "big.xml").unlink()


def test_an_endless_file_is_refused(gatord):
    assert "larger than the limit" in run_capped(gatord, "-E", "/dev/zero", "--check", status=1)


def test_the_largest_catalogue_is_checked_within_the_caps(gatord, tmp_path):
    good = "<event counter='ftrace_g{0}' tracepoint='irq/softirq_entry' arg='vec'/>"
    misspelt = "<event counter='ftrace_m{0}' tracepoint='irq/softirq_entr{0}'/>"
    (tmp_path / "many.xml").write_text(numbered(good + misspelt, 5000))
    counters = run_capped(gatord, "-E", "many.xml", "--print", "counters.xml", status=0)
    assert counters.count('"ftrace_g') == 5000 and "4800 more warnings" in counters


def test_nothing_outside_the_document_is_read(gatord, tmp_path):
    (tmp_path / "secret").write_text("swordfish")
    (tmp_path / "outer.dtd").write_text('<!ENTITY secret "swordfish">')
    entry = "<event counter='ftrace_x' tracepoint='irq/softirq_entry' title='{}'/>"
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = "http://127.0.0.1:%d/outer.dtd" % server.getsockname()[1]
        for status, text in [
            (1, '<!DOCTYPE event [<!ENTITY secret SYSTEM "secret">]>' + entry.format("&secret;")),
            (1, f'<!DOCTYPE event [<!ENTITY % outer SYSTEM "{url}"> %outer;]>' + entry.format("")),
            (1, '<!DOCTYPE event SYSTEM "outer.dtd">' + entry.format("&secret;")),
            (0, f'<!DOCTYPE event SYSTEM "{url}">' + entry.format("")),
            (0, '<category xmlns:xi="http://www.w3.org/2001/XInclude">'
                '<xi:include href="secret" parse="text"/></category>'),
        ]:
            (tmp_path / "a.xml").write_text(text)
            run = gatord.run("-E", "a.xml", "--print", "events.xml", status=status)
            assert "swordfish" not in run.stdout + run.stderr
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
