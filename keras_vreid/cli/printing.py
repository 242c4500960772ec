"""Results as text, on standard output."""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from keras_vreid.matching.results import SearchResult
    from keras_vreid.matching.scores import Scores
    from keras_vreid.training.run import Run
    from keras_vreid.workflows.bias import BiasStudy
    from keras_vreid.workflows.site_files import Site
    from keras_vreid.zoo.card import Card


_SCORED_SETS = ("gate", "gate-adapted", "val", "new-camera")


def show_json(result: Any) -> None:
    print(json.dumps(result, indent=2, default=os.fspath))


def show_scores(scores: Scores) -> None:
    result = scores.to_dict()
    for key, label in {"mAP": "mAP", "rank1": "rank-1", "rank5": "rank-5", "mINP": "mINP"}.items():
        low, high = result["intervals"][key]
        print(f"{label:7}{100 * result[key]:5.1f}   (95%: {100 * low:.1f} to {100 * high:.1f})")
    print(f"{scores.queries} queries scored, {scores.skipped} skipped for having no match.")
    print(f"Protocol: {scores.protocol}. AP: {result['ap_definition']}.")
    if scores.steps:
        steps = {name.replace("_", " "): step for name, step in scores.steps.items()}
        _show_breakdown("step", steps | {"with time": scores})
    if scores.by_camera:
        _show_breakdown("cameras", {" to ".join(pair): s for pair, s in scores.by_camera.items()})


def _show_breakdown(heading: str, parts: dict[str, Scores]) -> None:
    rows = [
        [n, f"{100 * s.mAP:.1f}", f"{100 * s.cmc[0]:.1f}", str(s.queries)] for n, s in parts.items()
    ]
    print()
    _show_table([[heading, "mAP", "rank-1", "queries"], *rows])


def show_routes(routes: list[dict[str, Any]], most: int = 20) -> None:
    if not routes:
        return print("The times show no pattern of travel between cameras.")
    rows = [
        [f"{r['origin']} to {r['destination']}", f"{r['trips']:.0f}", f"{r['typical_seconds']:.0f}"]
        for r in routes[:most]
    ]
    _show_table([["busiest routes", "matches", "typical seconds"], *rows])


def _show_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *figures in rows:
        print(_printable(name.ljust(widths[0])), *map(str.rjust, figures, widths[1:]), sep="  ")


def show_matches(results: list[SearchResult]) -> None:
    for result in results:
        print(_printable(result.query))
        for rank, match in enumerate(result.matches, start=1):
            evidence = {name: f"{value:.2f}" for name, value in match.evidence.items()}
            facts = "".join(f"  {k}={v}" for k, v in {**evidence, **match.facts}.items())
            print(_printable(f"{rank:4}  {match.score:6.3f}  {match.path}{facts}"))
        if not result.matches:
            print("      No match.")


def show_site(site: Site, most: int = 10) -> None:
    linking = site.linking
    fewest, most_vehicles = linking.vehicles_range
    span = (
        "" if fewest == most_vehicles else f" The true count is from {fewest} to {most_vehicles}."
    )
    print(
        f"{linking.count} vehicles, in {len(linking.of_track)} tracks from "
        f"{len(site.tables.counts)} cameras.{span}"
    )
    for note in linking.notes:
        print(_printable(note))
    rows = [
        [
            f"{leg['origin']} to {leg['destination']}",
            str(leg["trips"]),
            str(leg["evidence"] if leg["median_seconds"] is None else leg["median_seconds"]),
        ]
        for leg in sorted(site.tables.travel_times, key=lambda leg: -leg["trips"])[:most]
    ]
    if rows:
        _show_table([["busiest routes", "trips", "median seconds"], *rows])
    print(f"Open {site.report}. The tables are beside it.")


def show_gallery(info: dict[str, Any]) -> None:
    print(_printable(f"{info['gallery']} holds {info['count']} sightings."))
    if info["features"]:
        print(
            _printable(
                f"Model: {info['model'] or 'none'} ({info['fingerprint'] or 'no fingerprint'}), "
                f"embedding size {info['features']}."
            )
        )
    if info["site_fit"]:
        print("Searches go through its site fit.")
    if info["first"] is not None:
        print(f"Times: {info['first']} to {info['last']}.")
    if any(info["cameras"]):
        _show_table(
            [
                ["camera", "sightings"],
                *([name or "(none)", str(n)] for name, n in info["cameras"].items()),
            ]
        )


def show_presets(cards: dict[str, Card]) -> None:
    rows = [["preset", "input", "size", "weights", "mAP gate", "adapted", "val", "new camera"]]
    for name, card in cards.items():
        if name == card.name and card.task == "embedding":
            scores = card.about["scores"]
            sizes = "{}x{}".format(*card.input_size), str(card.features)
            results = (f"{100 * scores[split]['mAP']:.1f}" for split in _SCORED_SETS)
            rows.append([name, *sizes, f"{card.parameters / 1e6:.1f} M", *results])
    _show_table(rows)
    print("\nThe gate has real cars, front against rear. Val is mostly motorcycles from behind.")
    for name, card in cards.items():
        if name != card.name:
            use = " It makes masks, not embeddings." if card.task == "segmentation" else ""
            print(f"{name} is {card.name}.{use}")


def show_run(run: Run) -> None:
    for label, scores in (("Before:", run.before), ("After: ", run.after)):
        if scores:
            print(f"{label} mAP {100 * scores.mAP:.1f}   rank-1 {100 * scores.cmc[0]:.1f}")
    if not any(run.kept_epochs.values()):
        print("No epoch beat the starting model, so the run keeps it.")
    else:
        for network, epoch in run.kept_epochs.items():
            print(f"Kept epoch {epoch} of {network}.")
    print(f"Use it with: --model {run.folder}")


def show_bias(study: BiasStudy) -> None:
    chance = 1 / len(study.datasets)
    print(f"Naming the dataset of a test image, where chance is {chance:.0%}:")
    for label, result in (("before", study.before), ("after ", study.after)):
        low, high = result.interval
        verdict = "they can be told apart" if low > chance else "no bias was found"
        print(f"  {label} augmentation: {result.accuracy:.1%} ({low:.1%} to {high:.1%}): {verdict}")


def _printable(text: str) -> str:
    """Escapes control characters, which a file's name could use to drive the terminal."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )
