"""Whether a new model should replace the current one."""

from typing import NamedTuple

from edgefs.errors import listing
from edgefs.gateway.exam import Contender, Exam, balanced_mean, class_key
from edgefs.settings.select import SelectOptions
from edgefs.training.sensors import wire
from edgefs.units import format_duration

WORTHWHILE = 0.02
_AS_GOOD = 0.005


class Ruling(NamedTuple):
    replace: bool
    reason: str


def compare(new: Contender, current: Contender, exam: Exam, options: SelectOptions) -> Ruling:
    """Judged on the exam's frames that begin after all that either model has seen."""
    old = f"model {current.model.id}"
    if forgotten := _forgotten(new, current, options):
        return Ruling(
            False,
            f"It lacks class {listing(forgotten)}, which {old} knows. Lengthen the task's window, or list the classes "
            "that still matter in its `classes`.",
        )
    rows = exam.since(max(new.seen_until_us, current.seen_until_us))
    if not exam.conclusive(rows):
        frame = format_duration(exam.layout.reach)
        return Ruling(False, f"Too few episodes with whole frames of {frame} are new to both it and {old}.")
    layout, episodes = exam.layout[rows], exam.episodes(rows)
    ours, theirs = exam.right(new, rows), exam.right(current, rows)
    gain, margin = balanced_mean(ours - theirs, layout)
    scores = (
        f"{balanced_mean(ours, layout)[0]:.3f} against {balanced_mean(theirs, layout)[0]:.3f} "
        f"on {episodes.sum()} episodes that neither has seen"
    )
    if gain >= WORTHWHILE and gain > margin:
        return Ruling(True, f"It is better than {old}: {scores}.")
    cost, old_cost = (_cost(contender, exam, options) for contender in (new, current))
    if cost >= old_cost:
        return Ruling(False, f"It is neither clearly better than {old} nor cheaper: {scores}.")
    costs = f"its sensors cost {cost:g}, not {old_cost:g}"
    every_class = (episodes >= 2).sum() >= len(new.model.card.classes)
    if every_class and gain >= -_AS_GOOD and gain - margin >= -WORTHWHILE:
        return Ruling(True, f"It is as good as {old} ({scores}) and cheaper: {costs}.")
    return Ruling(False, f"It is cheaper ({costs}), but not shown to be as good as {old} in every class: {scores}.")


def _forgotten(new: Contender, current: Contender, options: SelectOptions) -> list[str]:
    """None if the task names its classes, or the current model answers another question altogether."""
    known = {class_key(name) for name in new.model.card.classes}
    lacking = [name for name in current.model.card.classes if class_key(name) not in known]
    return [] if options.classes or len(lacking) == len(current.model.card.classes) else lacking


def _cost(contender: Contender, exam: Exam, options: SelectOptions) -> float:
    channels = exam.dataset.channels
    return wire(options.sensor, channels).cost(list(contender.local_names(channels).values()))
