"""The HTML page. Pictures are embedded, and the template escapes all text."""

from __future__ import annotations

import base64
import io
import warnings
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from sklas import __version__
from sklas._report.findings import DECODER, Results
from sklas.inspection import (
    Attribution,
    ChannelFrequencyDisplay,
    ChannelTimeDisplay,
    PairedDifferenceDisplay,
    ScalpDisplay,
    WordsDisplay,
)


def render(
    results: Results, attribution: Attribution | None, facts: dict[str, str], **tables: pd.DataFrame
) -> str:
    """Return the page.

    Parameters
    ----------
    results : Results
    attribution : Attribution or None
        Of held-out trials.
    facts : dict
        What was done, by heading.
    **tables
        ``classes`` and ``files``.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sklas._report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    own = results.predictions[results.predictions["estimator"] == DECODER]
    labels = sorted(set(own["label"]))
    confusion = pd.crosstab(own["label"], own["predicted"]).reindex(columns=labels, fill_value=0)
    by_subject = results.scores.pivot_table("accuracy", "subject", "estimator", sort=False)
    differences = None
    if results.unit == "subject":
        ax = _axis(6.4, 1.0 + 0.7 * len(results.pairs))
        differences = _png(
            PairedDifferenceDisplay.from_scores(results.scores, results.pairs, ax=ax)
        )
    return environment.get_template("template.html").render(
        results=results,
        decodes=results.is_above_chance(DECODER),
        confusion=confusion,
        by_subject=by_subject.map("{:.3f}".format).rename_axis("Subject").reset_index(),
        differences=differences,
        attribution=attribution,
        maps=_maps(attribution) if attribution else {},
        words=WordsDisplay(attribution).shades() if attribution and attribution.words else [],
        facts=facts,
        version=__version__,
        **tables,
    )


def _maps(attribution: Attribution) -> dict[str, str]:
    kinds: dict[str, Any] = {"By time": ChannelTimeDisplay, "By frequency": ChannelFrequencyDisplay}
    if ScalpDisplay.can_place(attribution.layout):
        kinds = {"On the scalp, nose up": ScalpDisplay} | kinds
    return {name: _png(kind(attribution).plot(_axis(4.4, 3.6))) for name, kind in kinds.items()}


def _axis(width: float, height: float) -> Any:
    return Figure((width, height), layout="constrained").subplots()


def _png(display: Any) -> str:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        display.figure_.savefig(buffer, format="png", dpi=130)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
