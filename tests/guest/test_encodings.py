"""The static daemon has neither ICU nor iconv's modules, and still reads every encoding."""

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
