import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sites import drive, tracked
from support import run_vreid

import keras_vreid as vreid
from keras_vreid.data.labels import label_codes
from keras_vreid.data.writing import write_manifest
from keras_vreid.traffic.decisions import read_decisions
from keras_vreid.traffic.known import read_answers
from scripts.studies import linking as study

ROWS = st.integers(0, 11)


@settings(max_examples=40, deadline=None)
@given(
    st.lists(st.sampled_from(["", "", "", "X", "Y", "Z"]), min_size=12, max_size=12),
    st.lists(st.tuples(ROWS, ROWS, st.sampled_from(["same", "different"])), max_size=5),
    st.booleans(),
)
def test_answers_are_obeyed_or_refused_as_a_plain_closure_says(plates, decided, timed):
    vectors, data = drive(4, "ABC", noise=0.1)
    data = data.replace(plate=plates, time=data.time if timed else None)
    named = [(a, b) for a in range(12) for b in range(12) if plates[a] and plates[b]]
    same = [p[:2] for p in decided if p[2] == "same"] + [
        (a, b) for a, b in named if plates[a] == plates[b]
    ]
    apart = [p[:2] for p in decided if p[2] != "same"] + [
        (a, b) for a, b in named if plates[a] != plates[b]
    ]
    group = list(range(12))
    for a, b in same:
        group = [group[a] if each == group[b] else each for each in group]
    options = {
        "known": "plate",
        "decisions": read_decisions([(f"{a}.jpg", f"{b}.jpg", d) for a, b, d in decided]),
    }
    if any(group[a] == group[b] for a, b in apart):
        with pytest.raises(vreid.InputError, match=r"row \d+ .* cannot be one vehicle"):
            vreid.link_sightings(vectors, data, **options)
    else:
        found = vreid.link_sightings(vectors, data, precision=0, **options).vehicles
        assert all(found[a] == found[b] for a, b in same)
        assert all(found[a] != found[b] for a, b in apart)


def test_a_contradiction_names_every_row_of_its_chain():
    data = drive(3, "AB")[1].replace(plate=["AB 12", "ab12", "", "", "Q", ""])
    decisions = read_decisions([("1.jpg", "2.jpg", "same"), ("2.jpg", "4.jpg", "Same ")])
    with pytest.raises(vreid.InputError) as error:
        read_answers(data, np.arange(6), "plate", decisions)
    assert str(error.value).splitlines()[:4] == [
        "the data: row 1 (0.jpg) and row 5 (4.jpg) cannot be one vehicle, as their `plate` "
        "differs. Yet these make them one:",
        "  row 1 (0.jpg) and row 2 (1.jpg): they share a `plate`",
        "  row 2 (1.jpg) and row 3 (2.jpg): the decisions, row 1 says the same",
        "  row 3 (2.jpg) and row 5 (4.jpg): the decisions, row 2 says the same",
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("0.jpg", "1.jpg", "maybe")], 'row 1: the decision "maybe"'),
        ([("0.jpg", "", "same")], "`b` is empty"),
        ([("0.jpg", "x.jpg", "same")], "x.jpg is not in"),
        ([("0.jpg", "1.jpg", "same"), ("1.jpg", "", "ignore")], "row 2 says to ignore"),
    ],
)
def test_a_bad_decision_is_named(rows, message):
    with pytest.raises(vreid.InputError, match=message):
        vreid.link_sightings(*drive(3, "AB"), decisions=read_decisions(rows))


def test_unread_plates_are_linked_by_looks_and_a_known_site_is_exact():
    vectors, data = drive(40, "ABC")
    unread = np.resize(["NOREAD", "?", "n/a", "unknown", ""], 120)
    some = np.where((data.camera == "B") | (label_codes(data.vehicle) < 10), unread, data.vehicle)
    linking = vreid.link_sightings(vectors, data.replace(Plate=some), known="plate")
    assert list(linking.vehicles) == list(label_codes(data.vehicle))
    noise = np.random.default_rng(0).normal(size=vectors.shape)
    assert vreid.link_sightings(noise, data, known="vehicle").vehicles_range == (40, 40)


def test_known_values_take_an_inferred_track_apart():
    vectors, data = tracked(vehicles=60, frames=3)
    plates = ["X", "Y", *[""] * (len(data) - 2)]
    data = data.replace(track=None, plate=plates)
    assert len(set(vreid.link_sightings(vectors, data).tracks.of_row[:2])) == 1
    assert len(set(vreid.link_sightings(vectors, data, known="plate").vehicles[:2])) == 2


def test_known_vehicles_teach_the_site_fit_and_the_linker():
    vectors, data = drive(400, "AB", noise=0.5, every=5)
    rng = np.random.default_rng(1)
    # Most of each embedding is a nuisance in a few directions, which only true pairs can show.
    vectors += 0.55 * rng.normal(size=(800, 12)) @ rng.normal(size=(12, 64))
    truth = label_codes(data.vehicle)
    data = data.replace(plate=np.where(truth % 2, data.vehicle, ""))
    rest, recalls = truth % 2 == 0, []
    for known in (None, "plate"):
        found = vreid.link_sightings(vectors, data, known=known, site_fit=True).vehicles
        recalls.append(study.pairwise(found[rest], truth[rest])[1])
    assert recalls[1] > max(0.7, recalls[0] + 0.3)


def test_the_pairs_offered_first_remove_the_most_errors():
    _, before, offered, at_random = study.review_row("", vreid.Embedded(*tracked(noise=1.3)))
    assert offered > max(3 * float(at_random), 0.2 * before)


def test_the_command_keeps_corrected_labels_and_exports_them(tmp_path):
    vectors, data = drive(20, "AB")
    labels = ["taxi", "v01", "taxi", *[""] * 37]
    write_manifest(data.replace(vehicle=labels), tmp_path / "crops.csv")
    vreid.Embedded(vectors, data.path).write(tmp_path / "crops.npz")
    (tmp_path / "decided.csv").write_text("Title\nA;B;Decision\n38.jpg;;ignore\n4.jpg;5.jpg;same")
    command = "link", "crops.csv", "--embeddings", "crops.npz", "--json", "-o"
    assert "--known vehicle" in run_vreid(*command, "plain", cwd=tmp_path).stderr
    options = "--known", "vehicle", "--decisions", "decided.csv"
    result = json.loads(run_vreid(*command, "out", *options, cwd=tmp_path).stdout)
    found = pd.read_csv(tmp_path / "out" / "sightings.csv", keep_default_na=False)
    assert list(found.vehicle[[0, 1, 2, 38]]) == ["taxi", "v01", "taxi", ""]
    assert list(found.vehicle).count("v01") == 1
    assert (result["ignored"], result["vehicles"]) == (1, found.vehicle.nunique() - 1)
    training = vreid.read_sightings(tmp_path / "out" / "training.csv")
    assert list(training.path) == [f"../{row}.jpg" for row in (0, 2, 4, 5)]
    assert list(label_codes(training.vehicle)) == [0, 0, 1, 1]
    sheets = pd.read_excel(tmp_path / "out" / "tables.xlsx", None, engine="calamine")
    tables = {file.stem for file in (tmp_path / "out").glob("*.csv")} - {"training"}
    assert sheets.keys() == {"summary", *tables}
