"""``sklas predict``."""

from __future__ import annotations

import sys
from argparse import Namespace
from dataclasses import replace

import pandas as pd

from sklas import load
from sklas._cli.classes import read_classes, tidy
from sklas._cli.console import say
from sklas._cli.cutting import aligned, cut_trials
from sklas._cli.output import as_csv, check_writable
from sklas._cli.preparation import Preparation, require_events
from sklas._cli.sources import open_recordings
from sklas._data.atomic import replacing


def run(options: Namespace) -> None:
    """Cut trials as ``fit`` did, and write each one's prediction and probabilities."""
    classes = read_classes(options)
    model = load(options.model, device=options.device, text_encoder=options.text_encoder)
    if not hasattr(model, "preparation_"):
        raise ValueError(
            f"{options.model}: this model does not say how its trials were cut. Use one written "
            "by sklas fit, or apply this one in Python with sklas.load."
        )
    recordings = open_recordings(options)
    if options.output:
        inputs = [options.model, options.class_table, *(each.name for each in recordings)]
        check_writable(options.output, inputs)

    preparation = Preparation(**model.preparation_)
    labels = preparation.labels
    if classes:
        model.set_params(prompts=classes.prompts, candidates=list(classes.prompts))
        labels = labels | classes.labels
    wanted = labels
    if options.events:
        wanted = {event: labels.get(event, "") for event in map(tidy, options.events)}
        require_events(recordings, wanted)
    # Alignment must see every class, even if only some are asked for.
    cut_at = wanted | labels if preparation.align and wanted.keys() <= labels.keys() else wanted
    X, index = cut_trials(recordings, replace(preparation, labels=cut_at))
    if preparation.align:
        X = aligned(X, index["label"])
    is_wanted = index["event"].isin(wanted).to_numpy()
    X, index = X[is_wanted], index[is_wanted].reset_index(drop=True)
    names, probabilities = model.classes_, model.predict_proba(X)
    index["predicted"] = names[probabilities.argmax(1)]
    table = index.join(pd.DataFrame(probabilities.round(6), columns=[f"p({k})" for k in names]))
    if not options.output:
        sys.stdout.write(as_csv(table))
        return
    with replacing(options.output) as scratch:
        scratch.write_text(as_csv(table), encoding="utf-8")
    say(f"Wrote {len(table)} trials to {options.output}")
