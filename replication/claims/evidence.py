"""Reasons why a study's rows cannot bear a verdict. Each is a sentence, or empty."""

from typing import TypeGuard

import pandas as pd

from replication.estimates import bootstrap, spearman
from replication.studies.nlc import trained

MEASURES = {"nlc": "NLC", "affinity": "score", "test_error": "test error"}
BARELY_TRAINED = 0.2  # twice the chance accuracy of ten classes
LOW_NLC = 5  # some notes look apart at the networks with an NLC below this


def unreal(frame: pd.DataFrame) -> str:
    if "stand_in" in frame and frame.stand_in.any():
        return "The real data or weights were not available; a stand-in ran in their place."
    if "pretrained" in frame and frame.pretrained.eq(False).any():
        return "The weights were untrained."
    return ""


def changed(frame: pd.DataFrame) -> str:
    changes = "; ".join(filter(None, frame.changed.dropna().unique())) if "changed" in frame else ""
    return (
        changes and f"The experiment was changed ({changes}), so this is no verdict on the claim."
    )


def repeated(frame: pd.DataFrame) -> str:
    if "test_error" in frame and "repeat" in frame and frame.repeat.any():
        return (
            "This rule's interval assumes independent networks, and `repeats` gives related ones."
        )
    return ""


def missing(frame: pd.DataFrame) -> str:
    """Some NLCs overflow, and a constant output has no score. But most must have a value."""
    for column, name in MEASURES.items():
        allowed = 0 if column == "test_error" else len(frame) / 2
        if column in frame and (count := frame[column].isna().sum()) > allowed:
            return f"{count} of the {len(frame)} results have no {name}."
    return ""


def constant(frame: pd.DataFrame) -> str:
    for column in ("nlc", "affinity"):
        if column in frame and len(frame) > 1 and frame[column].nunique() == 1:
            return f"Every {MEASURES[column]} is the same, so the rule could not fail."
    if "accuracy" in frame and frame.accuracy.between(0, BARELY_TRAINED).any():
        return "A model learnt next to nothing."
    return ""


def scale(frame: pd.DataFrame) -> str:
    """What the rows rest on, in a few words."""
    if frame.empty:
        return ""
    if "test_error" in frame and "parameters" in frame:
        typical = float(f"{frame.parameters.median():.2g}")
        sizes = sorted(set(frame.budget)) if "budget" in frame else [typical]
        words = f"networks of {' and '.join(f'{size:,.0f}' for size in sizes)} parameters"
        samples = {*map(trained.scale_of, frame.get("variant", ()))}
        return words + ", on the whole data" * (samples == {trained.WHOLE_DATA.variant})
    if "budget" in frame:
        return f"untrained networks of {frame.budget.max():,} parameters"
    if "model" in frame:
        models = frame.model[~frame.repeat] if "repeat" in frame else frame.model
        return ", ".join(models.unique()) if models.nunique() < 7 else f"{models.nunique()} models"
    return f"{frame.inputs.max():,} inputs" if "inputs" in frame else ""


def bears_a_note(frame: pd.DataFrame | None) -> TypeGuard[pd.DataFrame]:
    """Whether the rows of a follow-up exist, and are those of the real, unchanged experiment."""
    return frame is not None and not (frame.empty or unreal(frame) or changed(frame))


def among_low_nlcs(nlc: pd.Series, error: pd.Series) -> str:
    """For the note of a rank correlation of the NLC with test error."""
    if not (low := nlc < LOW_NLC).any():
        return ""
    below = bootstrap(spearman, nlc[low], error[low])
    return f"Below {LOW_NLC} it is {below}; we looked at that only after the run."


def ranked_last(frame: pd.DataFrame) -> str:
    """For the note of a rank correlation with the NLC."""
    if not (count := int((~frame.resolved).sum())):
        return ""
    subject = "One unresolved NLC ranks" if count == 1 else f"The {count} unresolved NLCs rank"
    return f"{subject} last, a treatment that was chosen with the results known."
