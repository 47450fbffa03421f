"""The static daemon has neither ICU nor iconv, so it reads only libxml2's own encodings."""

import xml.etree.ElementTree as ET

from harness import SOURCE


def test_utf16_and_latin1(gatord, tmp_path):
    forms = SOURCE / "tests/fixtures/events/forms"
    for name in "utf16-le", "utf16-be", "latin1-declared", "latin1-undeclared":
        path = tmp_path / f"{name}.xml"
        path.write_bytes((forms / path.name).read_bytes())
        run = gatord.run("-e", path, "--print", "events.xml")
        entry = ET.fromstring(run.stdout).find(".//event[@counter='ftrace_form_sum']")
        assert (entry.get("title"), entry.get("units")) == ("Café", "µs"), name


def test_another_encoding_is_refused_with_the_cure(gatord, tmp_path):
    path = tmp_path / "e.xml"
    path.write_bytes('<?xml encoding="GB2312"?>\n<category name="温度"/>'.encode("gb2312"))
    run = gatord.run("-e", path, "--print", "events.xml", status=1)
    assert "e.xml:2: the encoding GB2312 is not supported here; save the file as" in run.stderr
