"""Which keys of a recipe cannot take effect, given its other keys."""

from __future__ import annotations

from typing import TYPE_CHECKING

from keras_vreid.models.trunks import list_trunks, trunk_options

if TYPE_CHECKING:
    from keras_vreid.training.recipe import ModelSettings, Recipe

# The keys of `[model]` that are passed to a trunk's builder, if it takes them.
TRUNK_KEYS = ("weights", "stages", "blocks", "width", "init_std")


def is_new_network(start: str) -> bool:
    """Says whether `model.start` names a network to build, and not a stored model."""
    return start in ("qd-dlf", "fdlf", *list_trunks())


def idle_keys(recipe: Recipe) -> dict[str, str]:
    """Returns each key that would have no effect, with what it needs."""
    loss, kind, schedule = recipe.loss, recipe.batches.kind, recipe.optimizer.schedule
    circle = loss.circle or loss.circle_softmax
    needs: list[tuple[str, object, str]] = [
        ("batches.views", kind == "identities", '`batches.kind = "identities"`'),
        ("batches.first_negatives batches.last_negatives", kind == "pairs", "batches of pairs"),
        ("loss.temperature", loss.contrastive, "`loss.contrastive` above 0"),
        ("loss.margin loss.soft_margin loss.normalize", loss.triplet, "`loss.triplet` above 0"),
        ("loss.circle_margin", circle, "`loss.circle` or `loss.circle_softmax` above 0"),
        ("loss.arcface_margin", loss.arcface, "`loss.arcface` above 0"),
        ("loss.scale", circle or loss.arcface, "a circle or ArcFace loss"),
        ("loss.label_smoothing loss.dropout", loss.has_classifier, "a loss with a classifier"),
        ("loss.classifier_l2", loss.has_linear_classifier, "`loss.identification` above 0"),
        ("optimizer.warmup optimizer.decay_from", schedule == "cosine", "the cosine schedule"),
        ("optimizer.drop_at", schedule == "step", "the step schedule"),
        ("optimizer.patience", schedule == "plateau", "the plateau schedule"),
        ("augment.scenes", recipe.augment.background, "`augment.background` above 0"),
        (
            "simulation.share simulation.augment",
            recipe.simulation.vehicles,
            "`simulation.vehicles` above 0",
        ),
    ]
    idle = {key: need for keys, is_met, need in needs if not is_met for key in keys.split()}
    unused = {*TRUNK_KEYS, "head", "neck", "features"} - _used_model_keys(recipe.model)
    need = f'a `model.start` that has this option, and "{recipe.model.start}" has not'
    return idle | {f"model.{key}": need for key in sorted(unused)}


def _used_model_keys(spec: ModelSettings) -> set[str]:
    if spec.start in list_trunks():
        return {"head", "neck", *trunk_options(spec.start)}
    if is_new_network(spec.start):
        return {"width", "init_std", "features" if spec.start == "fdlf" else "head"}
    return {"head", "neck"} if spec.head else {"head"}
