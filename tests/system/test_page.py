"""The timeline page, in a real browser."""

import pytest

from browser import CONTROL, SHIFT, Browser
from harness import wait_until
from harness.events import SUM, write_events
from made_capture import (ESTIMATED, LEVEL, MS, SECOND, TIMING, MadeCapture, overflowing_capture,
                          varied_capture)
from made_scheduler import MadeScheduler
from made_threads import threads_capture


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
    assert {url.split("#")[0] for url in chromium.requests} == {(tmp_path / "page.html").as_uri()}
    chromium.resize(1280, 1000)


@pytest.fixture
def page(show, tmp_path):
    return show(varied_capture(tmp_path / "varied.apc"))


@pytest.fixture
def threads(show, tmp_path):
    return show(threads_capture(tmp_path / "threads.apc"))


def seconds_in_view(page):
    return [time / SECOND for time in page.evaluate("[state.view.from, state.view.to]")]


def point_at(page, selector, seconds, down):
    start, end = seconds_in_view(page)
    page.mouse("Moved", page.point(selector, (seconds - start) / (end - start), down))
    return page.text("#readout").split("\n")


def read_out(page, counter, seconds, down=0.5):
    return point_at(page, canvas(counter), seconds, down)


def on_strip(page, row, strip):
    """How far down a row's canvas a strip is."""
    return (38 + 20 * strip) / page.evaluate(f"document.querySelector('{row} canvas').clientHeight")


def read_strip(page, row, strip, seconds):
    return point_at(page, f"{row} canvas", seconds, on_strip(page, row, strip))


def choose(page, name):
    page.evaluate(f"""{{
        const chooser = document.querySelector('select');
        chooser.value = '{name}';
        chooser.dispatchEvent(new Event('change'));
    }}""")


def frames(page):
    """Each box of the flame graph, as its path from the top, with its percentage of the width."""
    paths, path = {}, []
    for name, depth, width in page.evaluate("[...byId('flame').children].map("
                                            "b => [b.textContent, b.depth, b.style.width])"):
        path[depth:] = [name]
        paths[";".join(path[1:])] = round(float(width[:-1]), 1)
    return paths


def click_frame(page, name):
    place = page.texts(".frame").index(name) + 1
    page.click(f".frame:nth-child({place})")


def select(page, start, end):
    """By the address, where the pointer is not what is tested."""
    page.evaluate(f"location.hash = 'select={start},{end}'")
    wait_until(lambda: seconds_selected(page) == pytest.approx([start, end]), "the selection")
    page.settle()


def seconds_selected(page):
    selection = page.evaluate("state.selection")
    return selection and [selection["from"] / SECOND, selection["to"] / SECOND]


def settled_address(page):
    wait_until(lambda: page.evaluate("addressTimer === null"), "the address")
    return page.evaluate("location.href")


def is_reddened(page, selector, across, down):
    red, green, _, _ = page.evaluate(f"""{{
        const node = document.querySelector('{selector}');
        const pen = node.getContext('2d');
        [...pen.getImageData(node.width * {across}, node.height * {down}, 1, 1).data];
    }}""")
    return red > green + 20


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
        "5.50 s to 5.52 s", "ftrace_bytes", "5,010 B"]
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
    assert page.texts(".histogram:first-child :is(h3, .bucket span)") == [
        "ftrace_spans[TIMER]", "32.8 µs – 65.5 µs", "5"]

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


def test_a_range_inside_a_loss_has_it_on_the_cpu_that_lost(page):
    select(page, 7.1, 7.2)
    assert page.text(figure("Capture_lost_events")).startswith("up to 12 total")
    assert page.table("#totals")["Capture_lost_events"][:4] == ["up to 12", "", "0", "up to 12"]
    assert page.text("#totals-marks") == "12 events lost on CPU 1, 7.0 s to 7.5 s"
    select(page, 6.9, 7.6)
    assert page.table("#totals")["Capture_lost_events"][0] == "12"
    select(page, 6, 7)
    assert page.table("#totals")["Capture_lost_events"][0] == "0"
    assert page.text("#totals-marks") == ""

    page.click("#split")
    chart = canvas("ftrace_bytes")
    assert [is_reddened(page, chart, 0.725, down) for down in (0.3, 0.55)] == [False, True]
    assert read_out(page, "ftrace_bytes", 7.25, down=0.3)[1:] == ["CPU 0", "0 B"]
    assert read_out(page, "ftrace_bytes", 7.25, down=0.55)[-1] == "12 events lost on CPU 1"


def test_a_range_between_readings_has_the_rate_that_is_drawn(page):
    for start in (5.02, 5.07):
        select(page, start, start + 0.05)
        total, rate, *_, note = page.table("#totals")["Linux_net_rx"]
        assert (total, rate) == ("≈ 500 B", "10 kB/s")
        assert note == "coarser than the range: read over 100 ms"
        assert page.text(figure("Linux_net_rx")) == "≈ 500 B total, coarser than the selection"
    select(page, 5, 5.2)
    assert page.text(figure("Linux_net_rx")) == "2,000 B total in selection"


def test_the_first_reading_of_a_part_keeps_its_rate(show, tmp_path):
    page = show(varied_capture(tmp_path / "varied.apc"), "--from=5.08s", "--to=6s")
    assert page.text(figure("Linux_net_rx")) == "10,000 B total"
    select(page, 5.08, 5.09)
    assert page.table("#totals")["Linux_net_rx"][:2] == ["≈ 100 B", "10 kB/s"]


def test_a_range_in_widened_bins_or_cells_says_so(show, tmp_path):
    page = show(varied_capture(tmp_path / "varied.apc"), "--bin", "500ms")
    select(page, 8.1, 8.2)
    assert page.text("#totals-range") == (
        "8.0 s to 8.5 s (500 ms), coarser than the selection: cells of 500 ms")
    assert "bins widened to 64.0 ms" in page.text("#totals-marks")


def test_the_keyboard_alone_reads_and_selects(page):
    for _ in range(20):
        page.press("Tab")
        if page.evaluate(f"document.activeElement.matches('{canvas('ftrace_bytes')}')"):
            break
    page.press("Home", *["PageDown"] * 5, *["ArrowRight"] * 5)
    assert page.text("#readout").split("\n")[:3] == ["5.50 s to 5.52 s", "ftrace_bytes", "5,010 B"]
    page.press("ArrowRight", "ArrowRight", modifiers=SHIFT)
    assert page.text(figure("ftrace_bytes")) == "5,040 B total in selection"
    page.press("ArrowDown", "ArrowDown")
    assert page.text("#readout").split("\n")[1:3] == ["ftrace_heat", "43 C"]
    page.press("Enter")
    assert seconds_in_view(page) == [5.5, 5.7]


def test_on_a_phone_a_tap_reads_and_a_pinch_zooms(page):
    page.resize(390, 800, phone=True)
    chart = canvas("ftrace_heat")
    page.touch([page.point(chart, 0.55)])
    assert page.texts("#readout .entry") == ["ftrace_heat43 C"]

    page.touch(*([page.point(chart, 0.5 - half), page.point(chart, 0.5 + half)]
                 for half in (0.1, 0.2, 0.3, 0.4)))
    assert seconds_in_view(page) == pytest.approx([3.75, 6.25], abs=0.1)
    assert seconds_selected(page) is None
    page.touch(*([page.point(chart, across)] for across in (0.2, 0.4, 0.6)))
    assert seconds_selected(page) == pytest.approx([4.25, 5.25], abs=0.1)


@pytest.mark.parametrize("width", [360, 720])
def test_a_narrow_window_hides_no_number(page, width):
    select(page, 2.05, 9.05)
    page.resize(width, 800)
    page.settle()
    cut = page.evaluate("""[...document.querySelectorAll('.figure, td + td, .bucket span')].filter(
        node => node.textContent && !node.closest('[hidden]') && (
            !node.offsetWidth || node.scrollWidth > node.clientWidth + 1 && node.clientWidth ||
            node.getBoundingClientRect().right > innerWidth)).map(node => node.textContent)""")
    assert cut == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def change_the_controls(page):
    page.drag(page.point(canvas("ftrace_bytes"), 0.495), page.point(canvas("ftrace_bytes"), 0.595))
    page.press("+")
    page.type("#filter", "*bytes, spans")
    page.click("#split")
    choose(page, "count")
    return settled_address(page)


def assert_the_controls_are_as_changed(page):
    assert page.evaluate("[...document.querySelectorAll('#filter, select')].map(one => one.value)"
                         ".concat(byId('split').checked)") == ["*bytes, spans", "count", True]
    assert page.texts("#charts .name") == ["ftrace_bytes", "ftrace_spans"]
    assert seconds_in_view(page) == [2.5, 7.5]
    assert page.text(figure("ftrace_bytes")) == "5,280 B total in selection"
    assert read_out(page, "ftrace_spans", 5.505)[1:3] == ["CPU 1", "1"]


def test_the_address_holds_the_view(page):
    address = change_the_controls(page)
    page.reload()
    assert_the_controls_are_as_changed(page)
    page.visit("about:blank")
    page.visit(address)
    assert_the_controls_are_as_changed(page)


def test_the_controls_agree_with_the_charts_after_back(page):
    change_the_controls(page)
    page.visit("about:blank")
    page.back()
    assert_the_controls_are_as_changed(page)


def test_a_damaged_address_shows_everything(page):
    address = settled_address(page)
    page.visit("about:blank")
    page.visit(address + "#view=9,x&select=3&draw=ftrace_spans:size,:&frame=-4&stacks=__proto__&%")
    assert seconds_in_view(page) == [0, 10]
    assert page.text(figure("ftrace_spans")) == "2.08 ms total"


def test_a_filter_takes_groups_and_globs(page):
    page.type("#filter", "timer")
    assert page.texts("#charts .name") == ["ftrace_spans"]
    assert page.texts(".legend > *") == ["TIMER"]
    assert page.text(figure("ftrace_spans")) == "2 ms total"
    assert list(page.table("#totals"))[1:] == [
        "ftrace_spans[TIMER]", "ftrace_spans[TIMER].unmatched_ends"]
    assert page.texts(".histogram h3") == ["ftrace_spans[TIMER]"]

    page.type("#filter", "ftrace_h??e,*_RX")
    assert page.texts("#charts .name") == ["ftrace_huge", "Linux_net_rx"]
    assert list(page.table("#totals"))[1:] == ["ftrace_huge", "Linux_net_rx"]
    page.type("#filter", "worker")
    assert list(page.table("#threads"))[1:] == ["worker"]
    page.type("#filter", "ftrace_(x*")
    assert page.text("#silent") == "No match for “ftrace_(x*”."
    assert page.texts("h2, h3") == []


@pytest.mark.parametrize("link", ["#charts .longest", "#totals .longest"])
def test_a_click_goes_to_the_longest_span(show, tmp_path, link):
    made = MadeCapture({"ftrace_spans": {"span_end": "a/c"}}, resolution_ns=0)
    spans = made.series("ftrace_spans", TIMING)
    for tick in range(1, 1000):
        made.span(tick * 10 * MS, spans, tick % 2, 3 * MS if tick == 777 else 2000, from_cpu=0)
    made.end(10 * SECOND)
    page = show(made.write(tmp_path / "long.apc"))
    assert page.text(link) == "longest 3 ms"
    page.click(link)
    assert seconds_selected(page) == pytest.approx([7.767, 7.770], abs=2e-6)
    assert seconds_in_view(page) == pytest.approx([7.761, 7.776], abs=1e-5)
    assert page.texts("#readout .entry")[-1] == "Longest3 ms"


@pytest.mark.parametrize("pixels", [-30, 0, 6])
def test_a_drag_from_the_left_edge_selects_from_the_start(page, pixels):
    edge = page.point(canvas("ftrace_bytes"), 0, 0.9)
    page.drag(edge | {"x": edge["x"] + pixels}, page.point(canvas("ftrace_bytes"), 0.299))
    assert seconds_selected(page) == [0, 3]


def test_a_chart_and_its_table_have_one_name(page):
    in_table = {label.split("[")[0] for label in list(page.table("#totals"))[1:]}
    assert set(page.texts("[data-counter] .name")) == in_table
    assert page.texts("#part") == []


def test_a_part_is_labelled(show, tmp_path):
    page = show(varied_capture(tmp_path / "varied.apc"), "--from=2s", "--to=3.5s", "-C", "*bytes")
    assert page.texts("#part") == ["Part of the capture: 2.0 s to 3.5 s of 10 s, counters *bytes"]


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


def test_rows_show_who_ran_and_who_waited(threads):
    assert read_strip(threads, "#runs", 0, 3.65) == [
        "3.6 s to 3.7 s", "CPU 0", "<b>logger 20", "100 ms"]
    assert read_strip(threads, "#runs", 1, 3.1)[2:] == ["worker 11", "250 ms"]
    assert read_strip(threads, "#runs", 1, 3.6)[1:] == ["CPU 1", "idle"]
    assert threads.texts("#thread-row .names > *") == ["server 10", "worker 11", "<b>logger 20"]
    assert [read_strip(threads, "#thread-row", 0, at)[2:] for at in (3.31, 3.65, 3.9)] == [
        ["Running", "20 ms"], ["Preempted", "20 ms"], ["Blocked", "20 ms"]]

    threads.click("#runs canvas", 0.365, on_strip(threads, "#runs", 0))
    assert seconds_selected(threads) == [3.6, 3.7]
    assert threads.texts("#thread-row .names > *")[0] == "<b>logger 20"
    assert threads.evaluate("document.querySelectorAll('b, i').length") == 0


def test_time_that_was_not_recorded_does_not_look_idle(show, tmp_path):
    made = MadeScheduler()
    made.exists(10, "server")
    for cpu in range(2):
        made.switch((2 + cpu) * SECOND, cpu, 0, 10)
        made.switch((2 + cpu) * SECOND + 800 * MS, cpu, 10, 0)
    made.lose(6 * SECOND, 1, 50)
    made.switch(8 * SECOND, 1, 10, 0)
    made.end(10 * SECOND)
    page = show(made.write(tmp_path / "lost.apc"))
    assert [read_strip(page, "#runs", cpu, at)[2] for cpu, at in ((0, 1), (0, 7), (1, 7))] == [
        "not recorded yet", "idle", "not known"]
    assert page.text(figure("CPU time")) == "10% busy"
    select(page, 6.5, 7.5)
    assert page.text("#processes-marks") == "1 s of the CPUs' time is unaccounted for."


def test_the_table_of_processes_follows_the_selection(threads):
    assert threads.table("#processes")["server"][:4] == ["10", "9.35 s", "93.5%", "1 s"]
    threads.click(".opener")
    assert threads.table("#processes")["worker"] == [
        "11", "2.35 s", "23.5%", "–", "7.65 s", "10", "1"]
    select(threads, 3.55, 3.9)
    assert threads.table("#processes") == {
        "Process": ["ID", "CPU time", "Of one CPU", "Preempted", "Blocked", "Switches",
                    "Migrations"],
        "server": ["10", "150 ms", "42.9%", "100 ms", "450 ms", "2", "–"],
        "<b>logger": ["20", "100 ms", "28.6%", "–", "250 ms", "1", "–"],
    }
    threads.type("#filter", "20")
    assert list(threads.table("#processes"))[1:] == ["<b>logger"]
    assert read_strip(threads, "#runs", 0, 3.3)[2] == "none of these threads"
    assert frames(threads) == {"": 100, "<b>logger": 100, "<b>logger;flush": 100}


def test_the_flame_graph_follows_the_selection_and_has_search_and_zoom(threads):
    select(threads, 3, 5)
    assert frames(threads) == {
        "": 100, "<b>logger": 9.5, "<b>logger;flush": 9.5, "server": 66.7, "server;serve": 66.7,
        "server;serve;parse": 28.6, "server;serve;render": 28.6,
        "worker": 23.8, "worker;work": 23.8}
    threads.type("#flame-search", "*r")
    assert threads.text("#flame-matched") == "2.1 s match, 100%"
    threads.type("#flame-search", "PARS, flush")
    assert threads.texts(".frame.match") == ["flush", "parse"]
    assert threads.text("#flame-matched") == "800 ms match, 38.1%"

    click_frame(threads, "serve")
    settled_address(threads)
    threads.reload()
    assert frames(threads)["server;serve;parse"] == 42.9
    assert threads.texts("#frame-detail > *") == ["serve", "1.4 s, 66.7%; 200 ms in itself"]
    threads.evaluate("document.querySelector('.frame[tabindex=\"0\"]').focus()")
    threads.press("ArrowDown", "ArrowRight", "Enter")
    assert frames(threads)["server;serve;render"] == 100
    threads.press("Escape")
    assert frames(threads)["server"] == 66.7


def test_the_flame_graph_off_cpu_has_the_part_of_each_sleep_in_the_range(threads):
    select(threads, 3.85, 3.95)
    threads.click("#flame-off")
    assert {path: width for path, width in frames(threads).items() if ";" in path} == {
        "<b>logger;(sleeping)": 33.3, "server;serve": 33.3, "server;serve;poll": 33.3,
        "worker;wait_for_job": 33.3}
    select(threads, 3.1, 3.2)
    threads.click("#flame-off")
    assert threads.texts("#frame-detail > *") == ["all", "100 ms, 100%"]


def test_phases_have_a_row_and_a_table(threads):
    assert read_strip(threads, "#phase-row", 1, 5)[2:] == ["<i>drawing", "3 s"]
    assert read_strip(threads, "#phase-row", 0, 2.9)[2:] == ["tick", "marker"]
    assert threads.table("#phases")["<i>drawing"] == ["5 s", "2", "2.5 s", "3 s"]
    assert read_out(threads, "Queue: Depth", 8)[2] == "10.5 jobs"
    threads.click("#phases .longest")
    assert seconds_selected(threads) == pytest.approx([4, 7], abs=2e-6)
    assert threads.texts("#readout .entry") == ["<i>drawing3 s"]
    select(threads, 3, 5)
    assert list(threads.table("#phases").items())[1:] == [
        ("loading", ["1 s", "1", "4 s", "4 s"]), ("<i>drawing", ["1 s", "0", "–", "–"]),
        ("tick", ["–", "2", "–", "–"])]


def test_a_part_has_only_its_own_runs_stacks_and_phases(show, tmp_path):
    page = show(threads_capture(tmp_path / "threads.apc"), "--from=3.5s", "--to=4.5s", "--cpu=0")
    assert page.text("#part") == "Part of the capture: 3.5 s to 4.5 s of 10 s, CPU 0"
    assert page.text(figure("CPU time")) == "80% busy"
    assert page.texts("#runs .names > *") == ["CPU 0"]
    assert page.table("#processes")["server"][1] == "700 ms"
    assert frames(page)["server;serve;render"] == 62.5
    assert page.table("#phases")["loading"] == ["500 ms", "1", "4 s", "4 s"]


def test_percentiles_are_the_reports_and_follow_the_selection(show, gavial, tmp_path):
    made = MadeCapture({"ftrace_spans": {"span_end": "a/c"}}, resolution_ns=0)
    spans = made.series("ftrace_spans", TIMING)
    for tick in range(1, 2001):
        made.span(tick * MS, spans, tick % 2, tick if tick <= 100 else 5 * tick, from_cpu=0)
    made.end(3 * SECOND)
    page = show(made.write(tmp_path / "spans.apc"))
    counter = gavial.run("report", "--json", tmp_path / "spans.apc").json()["counters"]
    reported = counter["ftrace_spans"]["series"][0]["durations"]
    assert page.texts(".percentiles > *") == ["min 1 ns", *(
        f"{name} {reported[name.replace('.', '') + '_ns'] / 1000:.3g} µs"
        for name in ("p50", "p90", "p99", "p99.9")), "max 10 µs"]
    select(page, 0, 0.1005)
    assert page.texts(".percentiles > *") == [
        "min 1 ns", "p50 50 ns", "p90 90 ns", "p99 99 ns", "p99.9 100 ns", "max 100 ns"]
    choose(page, "p50")
    assert read_out(page, "ftrace_spans", 0.052)[1:3] == ["ftrace_spans", "52 ns"]


def test_a_formula_is_of_the_ranges_totals(show, tmp_path):
    made = MadeCapture({"ftrace_hits": {}, "ftrace_tries": {},
                        "derived_share": {"formula": "100 * ftrace_hits / ftrace_tries",
                                          "units": "%", "class": "absolute"}})
    hits, tries = made.series("ftrace_hits"), made.series("ftrace_tries")
    for second, cpu, hit, tried in ((1, 0, 1, 1), (2, 0, 9, 99), (3, 1, 50, 100)):
        made.sample(second * SECOND, hits, cpu, hit)
        made.sample(second * SECOND, tries, cpu, tried)
    made.end(10 * SECOND)
    page = show(made.write(tmp_path / "formula.apc"), "-C", "derived_share")
    assert list(page.table("#totals").items())[1:] == [
        ("derived_share", ["30%", "", "10%", "50%", ""])]
    assert read_out(page, "derived_share", 3.01)[2] == "50%"
    select(page, 0.5, 2.5)
    assert page.table("#totals")["derived_share"] == ["10%", "", "10%", "no value", ""]


def test_a_formulas_groups_by_name_and_beyond_max_groups(show, tmp_path):
    page = show(overflowing_capture(tmp_path / "groups.apc"), "-C", "derived_*")
    assert {label: cells[0] for label, cells in list(page.table("#totals").items())[1:]} == {
        "derived_each": "6", "derived_each[read]": "4", "derived_each[write]": "no value",
        "derived_each[other]": "no value", "derived_read": "12", "derived_write": "no value"}


def test_levels_are_weighted_by_time_in_any_cell(show, tmp_path):
    made = MadeCapture({
        "ftrace_depth": {"span_end": "a/c", "in_flight": "yes", "class": "absolute"}})
    depth = made.series("ftrace_depth", LEVEL)
    for second in range(2, 10):
        for cpu in range(2):
            made.sample(second * SECOND, depth, cpu, 5)
            made.sample(second * SECOND + 100 * MS, depth, cpu, 0)
    made.end(10 * SECOND)
    page = show(made.write(tmp_path / "depth.apc"), "--bin", "3s")
    assert page.table("#totals")["ftrace_depth"][:4] == ["mean 0.8", "", "0.4", "0.4"]
    select(page, 3, 9)
    assert page.text(figure("ftrace_depth")) == "1 mean in selection"


def test_real_values_have_their_distribution(show, gatord, load, tmp_path, cpus):
    events = write_events(tmp_path / "values.xml", {
        "counter": "ftrace_values", "tracepoint": "signal/signal_generate", "arg": "errno",
        "filter": "errno > 0", "histogram": "yes"})
    with gatord.recording("-E", events, "-C", "ftrace_values") as recording:
        load.fire("signal", {cpus[0]: 1000})
    page = show(recording.folder, "-C", "ftrace_values")
    assert page.texts(".percentiles > *") == [
        "min 1", "p50 500", "p90 896", "p99 984", "p99.9 992", "max 1,000"]
    assert page.texts(".bucket:last-child span") == ["512 – 1,024", "489"]


def test_residency_is_drawn_as_shares(show, tmp_path):
    made = MadeCapture({"ftrace_state": {"arg": "x", "class": "absolute", "residency": "yes"}})
    states = [made.series("ftrace_state", group=group) for group in ("fast", "slow")]
    for tenth in range(1, 11):
        for cpu in range(2):
            made.sample(tenth * 100 * MS, states[cpu and tenth > 5], cpu, 100 * MS)
    made.end(SECOND)
    page = show(made.write(tmp_path / "states.apc"), "--bin", "100ms")
    assert page.text(figure("ftrace_state")) == "75% at fast"
    assert page.table("#totals")["ftrace_state[slow]"][:4] == ["500 ms", "25%", "0", "500 ms"]
    assert read_out(page, "ftrace_state", 0.75)[1:5] == ["fast", "50%", "slow", "50%"]


def test_an_estimate_is_marked_on_its_own_counter(show, tmp_path):
    made = MadeCapture({"ftrace_scaled": {}, "ftrace_exact": {}})
    for name in made.counters:
        made.sample(SECOND, made.series(name), 0, 1234)
    made.notice(ESTIMATED, 0, 2 * SECOND, 0, text="ftrace_scaled")
    made.end(2 * SECOND)
    page = show(made.write(tmp_path / "estimate.apc"))
    assert page.texts(".figure") == ["1,234 total", "≈ 1,234 estimated"]
    assert not is_reddened(page, canvas("ftrace_exact"), 0.2, 0.5)


def test_a_real_capture_shows_the_loads_total(show, gatord, load, load_events, cpus):
    with gatord.recording("-E", load_events, "-C", SUM) as recording:
        fired = load.fire("signal", {cpus[0]: 2000, cpus[1]: 1000})
    page = show(recording.folder, "--bin", "1h")
    assert read_out(page, SUM, seconds_in_view(page)[1] / 2)[2] == f"{fired.sum:,}"
    assert page.text(figure(SUM)) == f"{fired.sum:,} total"
    assert "CPU time" in page.text("#charts")


def test_a_click_goes_to_a_wait_and_shows_what_ran(show, gavial, local, cpus, tmp_path):
    run = gavial.run("latency", "--json", "-o", tmp_path / "x.apc", "--",
                     local.programs["late"], cpus[1], 20, 40)
    worst = run.json()["latency"]["worst"][0]
    page = show(tmp_path / "x.apc")
    page.click("#waits .link")
    end_ns = worst["time_ns"] + worst["latency_ns"]
    assert seconds_selected(page) == pytest.approx([worst["time_ns"] / SECOND, end_ns / SECOND],
                                                   abs=2e-6)
    assert any(cause["name"] in page.text("#readout") for cause in worst["causes"])
    assert worst["causes"][0]["name"] in page.text("#waits")


def test_a_snapshot_opens_on_its_trigger(show, tmp_path):
    made = MadeCapture({"ftrace_bytes": {}})
    made.fact("trigger", f"{21 * SECOND} signal\nby hand")
    made.fact("trigger", f"{20 * SECOND} ftrace_bytes\n<b>9</b> is above 8")
    made.sample(20 * SECOND, made.series("ftrace_bytes"), 0, 9)
    made.end(22 * SECOND)
    page = show(made.write(tmp_path / "snapshot.apc"))
    first, second = page.texts("#triggers > div")
    assert first.endswith(": <b>9</b> is above 8") and second.endswith(": by hand")
    assert page.evaluate("state.view") == {"from": 18 * SECOND, "to": 22 * SECOND}
    assert page.point(".trigger")["x"] == pytest.approx(page.point("#axis")["x"], abs=2)

    page.press("0")
    wait_until(lambda: page.evaluate("location.hash") == "#view=0,22", "the address")
    page.reload()
    assert page.evaluate("state.view") == {"from": 0, "to": 22 * SECOND}
    page.click("#triggers button")
    assert page.evaluate("state.view.from") == 18 * SECOND
