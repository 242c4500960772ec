import csv
import re
import shutil
import subprocess
from collections import Counter
from dataclasses import replace
from datetime import datetime
from itertools import combinations

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.stats import binomtest
from support import files_of, traffic

import keras_vreid as vreid
from keras_vreid.data.clocks import Times, show_time
from keras_vreid.reports import site_page as module
from keras_vreid.reports.site_page import site_page
from keras_vreid.reports.site_review import offer_for_review
from keras_vreid.traffic.decisions import Decision, read_decisions
from keras_vreid.traffic.review import review_order
from keras_vreid.traffic.tables import site_tables

CAMERAS = [
    '</script><img src=x onerror="document.title=1">',
    "=cmd|'/c calc'!A1",
    "Kingsland Road at Dalston Junction, northbound",
    "<!--",
    "A10_Great_Cambridge_Road_southbound_lane_2",
]
PATHS = ["={}&amp;'.jpg", "+{},a.jpg", "'-{}.jpg", "é {}.jpg"]


@pytest.fixture(scope="module")
def crops(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("crops")
    vectors, rows = traffic(vehicles=150, noise=1.3, minutes=90)
    paths = [PATHS[row % len(PATHS)].format(row) for row in range(len(rows))]
    for row, path in enumerate(paths):
        shutil.copy(site.file(row % len(site)), folder / path)
    columns = {
        "path": paths,
        "camera": [CAMERAS[int(name[1:]) - 1] for name in rows.camera],
        "time": rows.time % 86_400 + 1_775_000_000,
        "track": paths,
        "class": [("car", "<b>van")[int(name[-1]) % 2] for name in rows.vehicle],
    }
    return vreid.Embeddings(vectors, vreid.Sightings(columns, root=folder, clock="local"))


@pytest.fixture(scope="module")
def linked(crops, tmp_path_factory):
    return vreid.link(crops, tmp_path_factory.mktemp("linked") / "site")


@pytest.fixture
def remade(crops, linked, page, tmp_path):
    """Opens the linked site's page, made again with some of its inputs changed."""

    def remake(sightings=crops.sightings, linking=linked.linking, **options):
        tables = site_tables(sightings, linking)
        html = site_page(sightings, linking, tables, linking.names, "Site", **options)
        (file := tmp_path / f"{len(list(tmp_path.iterdir()))}.html").write_bytes(html)
        page.goto(file.as_uri())
        page.locator("#review").scroll_into_view_if_needed()

    return remake


def review(page, linked):
    page.goto(linked.report.as_uri())
    page.click("text=Review the matches")


def shown(page, where="#pair"):
    return page.locator(f"{where} img").evaluate_all("images => images.map(each => each.title)")


def saved(page):
    with page.expect_download() as download:
        page.click("#save")
    return download.value.path()


def saved_rows(page):
    return [decision[:3] for decision in read_decisions(saved(page))]


def paths_of(linked, places):
    path = linked.sightings.path[np.argsort(linked.linking.tracks.of_row)]
    return [[path[end[place]] for end in linked.linking.pairs[:2]] for place in places]


def test_decisions_survive_a_reload_and_a_rerun_obeys_and_keeps_them(page, crops, linked, tmp_path):
    review(page, linked)
    assert (
        shown(page, "#queue")
        == np.ravel(paths_of(linked, review_order(linked.linking)[:10])).tolist()
    )
    wanted = []
    for key, verdict in (("a", "same"), ("r", "different")):
        wanted.append((*shown(page), verdict))
        page.keyboard.press(key)
    page.select_option("#mode", "links")
    (left, right), other = shown(page), shown(page, "#candidates > :last-child")[0]
    page.keyboard.press("5")
    wanted += [(left, right, "different"), (left, other, "same"), (shown(page)[1], "", "ignore")]
    page.keyboard.press("x")
    page.keyboard.press("r")
    page.keyboard.press("u")
    page.reload()
    assert page.is_visible("#pending") and "not yet saved" in page.inner_text("#tally")
    assert saved_rows(page) == wanted
    with (file := saved(page)).open(encoding="utf-8-sig") as stream:
        assert not [cell for row in csv.reader(stream) for cell in row if cell[:1] in ("=", "+")]

    again = vreid.link(crops, tmp_path / "again", decisions=file)
    vehicle = dict(zip(again.sightings.path, again.sightings.vehicle, strict=True))
    for a, b, verdict in wanted:
        assert not vehicle.get(a) if b == "" else (vehicle[a] == vehicle[b]) == (verdict == "same")
    review(page, again)
    assert not page.is_visible("#pending")
    wanted.append((*shown(page), "different"))
    page.click("#reject")
    assert saved_rows(page) == wanted


def test_a_new_choice_rejects_the_former_one(page, linked):
    review(page, linked)
    (left, right), others = shown(page), shown(page, "#candidates > :last-child")
    for key, chosen in (("5", others[0]), ("6", others[1]), ("a", right)):
        page.keyboard.press(key)
        assert [row[:2] for row in saved_rows(page) if row[2] == "same"] == [(left, chosen)]
        page.locator("#queue button").first.click()
    assert len(saved_rows(page)) == 3


def test_a_contradiction_is_refused_until_one_side_is_withdrawn(page, linked, remade):
    ((a, b),) = paths_of(linked, review_order(linked.linking)[:1])
    c = next(path for path in linked.sightings.path if path not in (a, b))
    for second, wrong, verdict in (("same", "r", "different"), ("different", "a", "same")):
        earlier = [Decision(a, c, "same"), Decision(b, c, second)]
        remade(decisions=earlier)
        page.locator("#queue button").first.click()
        page.keyboard.press(wrong)
        assert page.locator("#message li").count() == len(saved_rows(page)) == 2
        page.locator("#message button").first.click()
        page.keyboard.press(wrong)
        assert saved_rows(page) == [earlier[1][:3], (a, b, verdict)]

    remade(known=np.array([path * (path in (a, b)) for path in linked.sightings.path], object))
    page.locator("#queue button").first.click()
    page.keyboard.press("a")
    assert "contradicts the known labels" in page.inner_text("#message")


def test_sites_do_not_share_decisions_and_tabs_do(page, crops, linked, remade):
    review(page, linked)
    review(tab := page.context.new_page(), linked)
    tab.keyboard.press("a")
    expect(page.locator("#tally")).to_contain_text("1 decision", timeout=300_000)
    remade(crops.sightings.replace(time=Times(crops.sightings.time + 86_400, "local")))
    assert page.inner_text("#tally") == "0 decisions"


def test_filters_keep_what_a_plain_loop_keeps(page, linked):
    row_of = {path: row for row, path in enumerate(linked.sightings.path)}
    facts = [
        [linked.sightings.facts(row_of[path]) for path in pair]
        for pair in paths_of(linked, np.flatnonzero(linked.linking.is_linked))
    ]

    def offers(keep):
        count = sum(keep(a, b) for a, b in facts)
        return 0 < count < len(facts) and page.inner_text("#verdict .pager") == f"1 of {count}"

    review(page, linked)
    route = page.locator("#legs tbody tr").first.locator("td").all_inner_texts()[:2]
    page.locator("#legs button").first.click()
    assert offers(lambda a, b: [a["camera"], b["camera"]] == route)
    page.select_option("#route", "")
    page.select_option("#at", label=CAMERAS[0])
    assert offers(lambda a, b: CAMERAS[0] in (a["camera"], b["camera"]))
    page.select_option("#at", "")
    page.select_option("#kind", "<b>van")
    assert offers(lambda a, b: "<b>van" in (a["class"], b["class"]))
    page.select_option("#kind", "")
    for name, index in (("#since", 2), ("#until", 7)):
        page.select_option(name, index=index)
    since, until = (
        datetime.fromisoformat(page.text_content(f"{name} :checked").split(" ", 1)[1])
        for name in ("#since", "#until")
    )
    assert offers(lambda a, b: since <= datetime.fromisoformat(a["time"]) < until)


def test_the_audit_counts_only_its_own_sample_and_gives_wilsons_interval(page, linked, remade):
    links = paths_of(linked, np.flatnonzero(linked.linking.is_linked))
    remade(decisions=[Decision(a, b, "different") for a, b in links])
    page.select_option("#mode", "audit")
    assert not page.is_visible("#audit-result") and page.inner_text("#verdict .pager")[:2] == "1 "
    review(page, linked)
    page.select_option("#mode", "audit")
    assert "%" not in page.inner_text("#desk")
    page.locator("#review").scroll_into_view_if_needed()
    for key in [*"a" * 17, *"rr", "ArrowRight"]:
        page.keyboard.press(key)
    page.reload()
    low, high = (binomtest(right, 20).proportion_ci(method="wilson") for right in (17, 18))
    text = page.inner_text("#audit-result")
    assert f"89% of links are right, plus or minus {100 * (17 / 19 - low.low):.0f}" in text
    assert f"{low.low:.0%} to {high.high:.0%}" in text


def test_the_audit_draws_every_link_alike(linked):
    links, drawn = np.flatnonzero(linked.linking.is_linked), []
    for seed in range(60):
        offer = offer_for_review(linked.linking, seed)
        assert sorted(offer.pairs[offer.audit]) == links.tolist()
        drawn += offer.pairs[offer.audit[:30]].tolist()
    probability = linked.linking.pairs.probability
    is_low = probability < np.median(probability[links])
    assert binomtest(is_low[drawn].sum(), len(drawn), is_low[links].mean()).pvalue > 0.001


def test_every_table_row_is_printed_even_if_folded(page, linked, remade, monkeypatch, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext")
    monkeypatch.setattr(module, "ROWS_UNFOLDED", 3)
    remade()
    ends = page.locator("#ends tbody tr")
    assert ends.count() == len(linked.tables.origin_destination) > 3
    assert page.locator("#legs tbody tr").count() == len(linked.tables.travel_times)
    assert not ends.last.is_visible()
    page.pdf(path=tmp_path / "site.pdf", format="A4")
    command = ["pdftotext", "-raw", tmp_path / "site.pdf", "-"]
    printed = re.sub(r"\s", "", subprocess.check_output(command, encoding="utf-8"))
    rows = page.locator("tbody tr").all_text_contents()
    for row, count in Counter(re.sub(r"\s|See matches", "", row) for row in rows).items():
        assert printed.count(row) >= count, row
    page.click("#ends + button")
    assert ends.last.is_visible()


@pytest.mark.parametrize("width", [360, 770])
def test_nothing_is_clipped(page, linked, remade, clipped, width):
    page.set_viewport_size({"width": width, "height": 740})
    remade(linking=replace(linked.linking, notes=(f"The clock of {CAMERAS[4]} is slow.",)))
    assert CAMERAS[4] in page.inner_text("#notes")
    for mode in ("doubtful", "audit"):
        page.select_option("#mode", mode)
        page.click("#accept")
        assert clipped() == []
    page.select_option("#mode", "decided")
    assert clipped() == []


def test_names_stay_text_and_no_label_covers_another(page, linked):
    review(page, linked)
    assert page.title() == "Vehicles in the data"
    assert page.inner_text("#count") == str(linked.linking.count)
    assert page.locator("#counts td:first-child").all_inner_texts() == sorted(CAMERAS)
    page.wait_for_function("() => [...document.images].every(image => image.naturalWidth > 0)")
    boxes = page.locator("#map .name, #map .time, #map circle").evaluate_all(
        "all => all.map(each => each.getBBox()).map(b => [b.x, b.y, b.x + b.width, b.y + b.height])"
    )
    assert len(boxes) > 2 * len(CAMERAS)
    for one, other in combinations(np.array(boxes), 2):
        assert (np.minimum(one[2:], other[2:]) <= np.maximum(one[:2], other[:2])).any()


def test_the_charts_show_the_tables(page, linked):
    review(page, linked)
    page.select_option("#counted", label=CAMERAS[1])
    assert page.locator("#count-chart title").all_text_contents() == [
        f"{show_time(row['start'])}: {row['passes']}"
        for row in linked.tables.counts_over_time
        if row["camera"] == CAMERAS[1] and row["passes"]
    ]
    published = [row for row in linked.tables.travel_times if row["median_seconds"]]
    assert page.locator("#travel-chart circle").count() == max(row["trips"] for row in published)


def test_vehicles_are_found_and_back_restores_list_and_controls(page, linked):
    review(page, linked)
    names = page.locator("article h2")
    for text in ("v7", "V007", "7", linked.sightings.path[linked.sightings.vehicle == "v007"][0]):
        page.fill("#name", text)
        assert names.all_inner_texts() == ["v007"]
    page.fill("#name", "")
    page.select_option("#camera", label=CAMERAS[0])
    page.click("#next")
    listed = sorted(set(linked.sightings.vehicle[linked.sightings.camera == CAMERAS[0]]))[20:40]
    page.goto("about:blank")
    page.go_back()
    assert page.text_content("#camera :checked") == CAMERAS[0]
    assert names.all_inner_texts() == listed


@pytest.mark.parametrize("clock", ["seconds", "day", "utc", None])
def test_times_are_in_the_datas_own_clock(page, crops, remade, clock):
    rows = crops.sightings[:60]
    seconds = (rows.time - 1_775_000_000).round() + (86_400 if clock == "day" else 0)
    offsets = np.full(len(rows), -12_600.0) if clock == "utc" else None
    rows = rows.replace(time=clock and Times(seconds, clock, offsets))
    remade(rows, vreid.link_sightings(crops.embeddings[:60], rows))
    row = rows.path.tolist().index(shown(page, "#vehicles")[0])
    expected = show_time(rows.spelled_time(row)) if clock else ""
    assert page.locator("article figure > span").first.text_content() == expected


def test_crops_beyond_the_limit_open_from_their_folder(page, crops, remade, monkeypatch):
    monkeypatch.setattr(module, "MAX_PICTURES", 2)
    remade()
    page.select_option("#mode", "audit")
    assert len(shown(page)) == 2
    page.click("#skip")
    assert "no picture" in page.inner_text("#pair")
    page.set_input_files("#folder", crops.sightings.root)
    expect(page.locator("#message")).to_contain_text(
        f"{len(files_of(crops.sightings))} tracks", timeout=300_000
    )
    page.wait_for_function("() => document.querySelector('#pair img[src^=blob]').naturalWidth")


def test_a_decision_names_one_crop_where_two_were_listed_alike(page, crops, remade):
    rows = crops.sightings[:]
    rows.listed_as = np.full(len(rows), "0.jpg", object)
    remade(rows)
    page.click("#accept")
    assert set(saved_rows(page)[0][:2]) <= set(rows.path)


def test_a_site_of_one_crop_has_nothing_to_review(page, crops, remade):
    remade(crops.sightings[:1], vreid.link_sightings(crops.embeddings[:1], crops.sightings[:1]))
    page.keyboard.press("a")
    assert page.inner_text("#verdict") == "There is no such pair to review."
    page.click("article >> text=Not a vehicle")
    assert saved_rows(page) == [(crops.sightings.path[0], "", "ignore")]


def test_a_car_parks_stays_are_listed(page, clipped, tmp_path):
    vectors, rows = traffic(vehicles=40, cameras=2, noise=0.3, layout="car-park", minutes=2000)
    site = vreid.link(vreid.Embeddings(vectors, rows), tmp_path / "site")
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(site.report.as_uri())
    assert page.locator("#stays tbody tr").count() == len(site.tables.stays) > 0
    assert clipped() == []
