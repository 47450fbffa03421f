"""The timeline page, in a real browser."""

import pytest

from browser import CONTROL, Browser
from harness.events import SUM
from made_capture import MS, SECOND, MadeCapture, varied_capture


def canvas(counter):
    return f'[data-counter="{counter}"] canvas'


def figure(counter):
    return f'[data-counter="{counter}"] .figure'


@pytest.fixture(scope="module")
def chromium(isolated, tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(chromium, gavial, tmp_path):
    def open_page(capture, *options):
        gavial.run("export", capture, "-o", tmp_path / "page.html", *options)
        chromium.open(tmp_path / "page.html")
        return chromium

    yield open_page
    assert chromium.errors == []
    assert chromium.requests == [(tmp_path / "page.html").as_uri()]


@pytest.fixture
def page(show, tmp_path):
    return show(varied_capture(tmp_path / "varied.apc"))


def seconds_in_view(page):
    return [time / SECOND for time in page.evaluate("[state.view.from, state.view.to]")]


def read_out(page, counter, seconds, down=0.5):
    start, end = seconds_in_view(page)
    page.mouse("Moved", page.point(canvas(counter), (seconds - start) / (end - start), down))
    return page.text("#readout").split("\n")


def test_totals_honour_units_multiplier_and_class(page):
    totals = page.table("#totals")
    assert totals["ftrace_bytes"][:4] == ["7,980 B", "798 B/s", "1,000 B", "6,980 B"]
    assert totals["ftrace_halves"][0] == "150 W"
    assert totals["ftrace_huge"][0] == f"{4 * (2**64 - 1):,}"
    assert totals["ftrace_heat"][0] == "mean 43.6 C"
    assert totals["ftrace_spans[TIMER]"][0] == "2 ms"
    assert totals["ftrace_spans[TIMER].unmatched_ends"][0] == "4"
    assert page.text("#silent") == "No events: ftrace_silent"


def test_the_cursor_reads_what_was_recorded(page):
    assert read_out(page, "ftrace_bytes", 5.51)[:3] == [
        "5.50 s to 5.52 s", "Test: ftrace_bytes", "5,010 B"]
    assert read_out(page, "ftrace_halves", 5.51)[2] == "125 W/s"
    assert read_out(page, "ftrace_heat", 5.51)[2] == "43 C"
    assert read_out(page, "Linux_net_rx", 5.51)[2] == "200 B"


def test_zoom_and_pan(page):
    page.mouse("Wheel", page.point(canvas("ftrace_bytes"), 0.5), deltaX=0, deltaY=-400,
               modifiers=CONTROL)
    assert seconds_in_view(page) == pytest.approx([3.75, 6.25], abs=0.02)
    page.drag(page.point("#axis", 0.9), page.point("#axis", 0.5))
    assert seconds_in_view(page) == pytest.approx([4.75, 7.25], abs=0.02)
    page.press("+")
    assert read_out(page, "ftrace_bytes", 5.501)[0] == "5.500 s to 5.502 s"
    page.press("0")
    assert seconds_in_view(page) == [0, 10]


def test_a_selection_has_its_own_totals(page):
    chart = canvas("ftrace_bytes")
    page.drag(page.point(chart, 0.495), page.point(chart, 0.595))
    assert page.text(figure("ftrace_bytes")) == "5,280 B total in selection"
    assert page.table("#totals")["ftrace_bytes"][2:4] == ["100 B", "5,180 B"]
    assert page.table("#threads")["worker"] == ["100", "100", "100 B"]
    assert page.text(".histogram").split("\n") == ["ftrace_spans[TIMER]", "32.8 µs – 65.5 µs", "5"]

    page.click("#zoom-selection")
    assert seconds_in_view(page) == pytest.approx([4.94, 5.96], abs=0.021)
    page.press("Escape")
    assert page.text(figure("ftrace_bytes")) == "7,980 B total"


def test_split_by_cpu_and_filter(page):
    page.click("#split")
    assert read_out(page, "ftrace_bytes", 5.51, down=0.9)[1:3] == ["CPU 1", "5,000 B"]
    page.click("#filter")
    page.call("Input.insertText", text="HALV")
    assert list(page.table("#totals")) == ["Counter", "ftrace_halves"]


def test_lost_and_coarsened_stretches_are_marked(page):
    assert page.text("#verdict") == "Incomplete"
    assert "12 events lost on CPU 1" in read_out(page, "ftrace_bytes", 7.2)
    assert "bins widened to 64.0 ms" in read_out(page, "ftrace_bytes", 8.5)[-1]

    def tint(seconds):
        return page.evaluate(f"""[...axis.getContext('2d').getImageData(
            axis.width * {seconds / 10}, axis.height - 2, 1, 1).data].join()""")

    assert len({tint(6.7), tint(7.2), tint(8.7)}) == 3


def test_hostile_names_stay_text(page):
    assert page.table("#threads")["</script><b>\\x1b[2J"][0] == "200"
    assert '<img src=x onerror="document.title=1">' in page.text(".legend:not(:empty)")
    assert "<i>Spans</i>" in page.text('[data-counter="ftrace_spans"] h3')
    assert page.evaluate("document.querySelectorAll('img, b, i').length") == 0
    assert page.evaluate("document.title") == "varied.apc – Gavial"


def test_a_spike_survives_wide_bins(show, tmp_path):
    made = MadeCapture({"ftrace_steady": {}})
    steady = made.series("ftrace_steady")
    for tick in range(20_000):
        made.sample(tick * MS, steady, 0, 90 if tick == 12_345 else 3)
    made.end(20 * SECOND)
    page = show(made.write(tmp_path / "spike.apc"), "--bin", "1s")
    assert read_out(page, "ftrace_steady", 12.5)[2:] == ["3,087", "Largest sample", "90"]


def test_a_bin_wider_than_the_capture_does_not_lower_rates(show, tmp_path):
    page = show(varied_capture(tmp_path / "varied.apc"), "--bin", "1m")
    assert page.table("#totals")["ftrace_halves"][1] == "15 W/s"
    assert read_out(page, "ftrace_halves", 5)[2] == "15 W/s"


def test_an_empty_range_says_so(show, tmp_path):
    page = show(varied_capture(tmp_path / "varied.apc"), "--from", "1h", "-C", "ftrace_bytes")
    assert page.text("#silent") == "There are no values in this range."


def test_a_real_capture_shows_the_loads_total(show, gatord, load, load_events, cpus):
    with gatord.recording("-E", load_events, "-C", SUM) as recording:
        fired = load.fire("signal", {cpus[0]: 2000, cpus[1]: 1000})
    page = show(recording.folder, "--bin", "1h")
    assert read_out(page, SUM, seconds_in_view(page)[1] / 2)[2] == f"{fired.sum:,}"
    assert page.text(figure(SUM)) == f"{fired.sum:,} total"
    assert "CPU activity" in page.text("#charts")
