"""Says in plain words what limits a site's figures, and what would help."""

from keras_vreid.traffic.count_range import CountRange

# A range is called wide if it spans more than this share of its upper end.
_WIDE = 0.12
_MOST_NAMED = 4


def range_notes(found: CountRange, names: list[str], is_timed: bool) -> list[str]:
    if found.most - found.fewest <= max(1, _WIDE * found.most):
        return []
    groups: dict[int, list[str]] = {}
    for name, group in zip(names, found.groups.tolist(), strict=True):
        groups.setdefault(group, []).append(name)
    largest, *others = sorted(groups.values(), key=len, reverse=True)
    why = "many matches are close to what look-alikes score, so others were probably missed"
    if others:
        apart = _listed([name for group in others for name in group])
        why = (
            f"too few sure matches join {apart} with {_listed(largest)}. Either they see different "
            "vehicles, or looks cannot tell, as when one sees fronts and another rears"
        )
    remedies = [
        "check the doubtful matches on the page, and pass the saved file as --decisions",
        "give plates or tickets with --known",
        *([] if is_timed else ["add each crop's time"]),
        "or use the model `accurate`, or cameras that see the same side",
    ]
    return [f"The range is wide because {why}.", f"To narrow it, {'; '.join(remedies)}."]


def clock_notes(offsets: dict[str, float], names: list[str]) -> list[str]:
    others = "the other cameras" if len(names) > 2 else "the other camera"
    return [
        f'The clock of camera "{name}" is about {abs(seconds):.0f} s '
        f"{'fast' if seconds > 0 else 'slow'} beside {others}, unless a distance is wrong. Its "
        "times were corrected by this estimate, which is too rough to publish travel times from. "
        f'Check it, and pass --clock-offset "{name}={seconds:.0f}" with the true figure, or 0.'
        for name, seconds in offsets.items()
    ]


def repeat_notes(count: int) -> list[str]:
    return [f"{count} track(s) repeat earlier crops exactly, and count once."] if count else []


def _listed(names: list[str]) -> str:
    shown = ", ".join(f'"{name}"' for name in names[:_MOST_NAMED])
    return shown + (f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else "")
