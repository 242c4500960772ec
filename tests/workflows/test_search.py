import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from support import files_of

import keras_vreid as vreid
from keras_vreid.reports import search_page


@pytest.fixture(scope="module")
def embedder(small_model_folder):
    return vreid.Embedder(small_model_folder)


def test_matches_are_the_best_cosines_without_the_querys_own_file(site, embedder, tmp_path):
    vectors = embedder.embed(site)
    order = np.argsort(-vectors @ vectors[5])
    own = site.root / "masks" / ".." / site.path[5]
    inside, copied = vreid.search(
        [own, shutil.copy(own, tmp_path)], site, embedder, top=4, site_fit=False
    )
    assert [match.path for match in inside.matches] == list(site.path[order[1:5]])
    assert [match.path for match in copied.matches] == list(site.path[order[:4]])
    scores = [match.score for match in copied.matches]
    assert scores == pytest.approx(vectors[order[:4]] @ vectors[5], abs=1e-5)
    assert inside.facts["vehicle"] == site.vehicle[5]


def test_stored_embeddings_give_the_same_results_and_refuse_another_model(site, embedder, tmp_path):
    file = tmp_path / "site.npz"
    vreid.embed(site[::-1], file, embedder)
    assert vreid.search(site, site, embedder, embeddings=file) == vreid.search(site, site, embedder)
    assert (
        vreid.evaluate_model(site, embeddings=file).mAP == vreid.evaluate_model(site, embedder).mAP
    )
    both = f"{embedder.fingerprint}.*{vreid.read_card().fingerprint}"
    with pytest.raises(vreid.InputError, match=both):
        vreid.search(site, site, "default", embeddings=file)
    np.savez(file, embeddings=embedder.embed(site), paths=site.path.astype(str))
    with pytest.raises(vreid.InputError, match="does not say which model"):
        vreid.search(site[:1], site[1:], embedder, embeddings=file)


def test_anyones_embeddings_are_joined_by_path_and_normalized(tmp_path):
    sightings = vreid.Sightings(["x/a.jpg", "x/b.jpg", "x/c.jpg"], vehicle=list("ppq"))
    vectors, file = np.array([[0, 50], [0.1, 0], [9, 1]]), tmp_path / "theirs.npz"
    np.savez(file, embeddings=vectors, paths=["x\\c.jpg", "./x/b.jpg", "x/a.jpg"])
    assert vreid.evaluate_model(sightings, embeddings=file).mAP == 1
    for arrays, message in [
        ({"embeddings": vectors}, "no `paths`"),
        ({"embeddings": vectors, "paths": ["x/a.jpg"]}, "3 embeddings but 1 paths"),
        ({"embeddings": vectors, "paths": list("abc")}, "x/a.jpg is not in the embeddings"),
        ({"embeddings": vectors, "paths": list("aac")}, "two different rows"),
        ({"embeddings": vectors, "paths": sightings.path}, "pickled"),
        ({"embeddings": vectors * np.nan, "paths": list("abc")}, "NaN"),
    ]:
        np.savez(file, **arrays)
        with pytest.raises(vreid.InputError, match=message):
            vreid.evaluate_model(sightings, embeddings=file)


def test_the_page_is_self_contained_and_labels_stay_text(site, embedder, tmp_path):
    markup = '"><script>alert(1)</script>'
    gallery = vreid.Sightings(files_of(site)[:4], camera=[markup] * 4, source=markup)
    vreid.search(gallery, gallery, embedder, report=tmp_path / "page.html")
    html, tags, texts = (tmp_path / "page.html").read_text(encoding="utf-8"), [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.handle_data = texts.append
    parser.feed(html)
    assert tags.count("figure") == texts.count(markup) == 16
    assert not {"script", "img", "link", "a"} & set(tags)
    assert re.findall(r"url\((.{10})", html) == ["data:image"] * 4


def test_a_long_page_is_cut_and_says_so(site, embedder, monkeypatch):
    monkeypatch.setattr(search_page, "MAX_TILES", 6)
    page = search_page.search_page(vreid.search(site, site, embedder, top=2), "Matches")
    assert f"first 2 of {len(site)} queries".encode() in page


def test_stored_embeddings_are_searched_with_the_preset_that_made_them(site, tmp_path):
    vreid.embed(site[1:], tmp_path / "old.npz", "resnet18_h.two_camera")
    (stored,) = vreid.search(site.file(0), site[1:], embeddings=tmp_path / "old.npz")
    assert stored == vreid.search(site.file(0), site[1:], "resnet18_h.two_camera")[0]
