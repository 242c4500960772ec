"""Results as text, on standard output."""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from keras_vreid.matching.metrics import Scores
    from keras_vreid.matching.results import SearchResult
    from keras_vreid.training.run import Run
    from keras_vreid.workflows.bias import BiasStudy
    from keras_vreid.zoo.card import Card


def show_json(result: Any) -> None:
    print(json.dumps(result, indent=2, default=os.fspath))


def show_scores(scores: Scores) -> None:
    figures = scores.to_dict()
    names = {"mAP": "mAP", "rank1": "rank-1", "rank5": "rank-5", "mINP": "mINP"}
    print("   ".join(f"{label} {100 * figures[key]:.1f}" for key, label in names.items()))
    print(f"{scores.queries} queries scored, {scores.skipped} skipped for having no match.")
    print(f"Protocol: {scores.protocol}. AP: {figures['ap_definition']}.")


def show_matches(results: list[SearchResult]) -> None:
    for result in results:
        print(_printable(result.query))
        for rank, match in enumerate(result.matches, start=1):
            facts = "".join(f"  {name}={value}" for name, value in match.facts.items())
            print(_printable(f"{rank:4}  {match.score:6.3f}  {match.path}{facts}"))
        if not result.matches:
            print("      There is no other image to match.")


def show_presets(cards: dict[str, Card]) -> None:
    rows = [["preset", "input", "values", "weights", "mAP val", "mAP new camera"]]
    for name, card in cards.items():
        if name == card.name and card.task == "embedding":
            scores = card.about["scores"]
            sizes = "{}x{}".format(*card.input_size), str(card.features)
            results = (f"{100 * scores[split]['mAP']:.1f}" for split in ("val", "new-camera"))
            rows.append([name, *sizes, f"{card.parameters / 1e6:.1f} M", *results])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *figures in rows:
        print(name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), sep="  ")
    print()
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
