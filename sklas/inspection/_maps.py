"""Displays of an attribution."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import uniform_filter1d

from sklas._data.block import Layout
from sklas._data.channels import electrode
from sklas._data.montage import standard_positions
from sklas.inspection._attribution import Attribution, integrated_gradients, saliency
from sklas.inspection._display import Display, label_axes, literal

_COLOURS = "Reds"
_SIZE_LABEL = "Mean |attribution|"
_FEWEST_PLACED = 4
# The centre and radius in metres that put Cz in the middle, and the 10-20 rim inside the outline.
_HEAD = (0.0, 0.016, 0.02, 0.098)


class _AttributionDisplay(Display):
    _shows_words = False

    def __init__(self, attribution: Attribution) -> None:
        self.attribution = attribution

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike | None = None,
        *,
        method: str = "integrated_gradients",
        ax: Any = None,
    ) -> Self:
        """Attribute and draw. To draw one attribution several ways, call ``cls(it).plot()``.

        Parameters
        ----------
        estimator, X, y
            As for :func:`integrated_gradients` or :func:`saliency`.
        method : {"integrated_gradients", "saliency"}, default="integrated_gradients"
        ax : matplotlib Axes, optional
        """
        if method == "saliency":
            return cls(saliency(estimator, X, y)).plot(ax)
        if method != "integrated_gradients":
            raise ValueError(
                f'method must be "integrated_gradients" or "saliency", got {method!r}.'
            )
        return cls(integrated_gradients(estimator, X, y, words=cls._shows_words)).plot(ax)

    def _draw_channels(self, ax: Any, x: NDArray[Any], values: NDArray[Any], xlabel: str) -> None:
        """Draw the most used channels as rows, in the order of the recording."""
        rows = np.sort(np.argsort(values.sum(1))[-20:])
        names = self.attribution.layout.ch_names or range(len(values))
        mesh = ax.pcolormesh(x, np.arange(len(rows)), values[rows], cmap=_COLOURS, vmin=0)
        ax.set_yticks(
            range(len(rows)), [literal(names[r]).rstrip(".") for r in rows], fontsize="small"
        )
        ax.set_ylim(len(rows) - 0.5, -0.5)
        shown = f" (top {len(rows)} of {len(values)})" if len(rows) < len(values) else ""
        label_axes(ax, xlabel, f"Channel{shown}")
        ax.figure.colorbar(mesh, ax=ax, label=_SIZE_LABEL)


class ScalpDisplay(_AttributionDisplay):
    """A scalp map of attribution, with the three most used channels named.

    Channels are placed by their 10-05 names, or else by their positions.

    Parameters
    ----------
    attribution : Attribution
    """

    _size = (4.2, 3.4)

    @staticmethod
    def can_place(layout: Layout) -> bool:
        """Tell whether enough of these channels have a known place on the scalp."""
        return len(_scalp_positions(layout)) >= _FEWEST_PLACED

    def _draw(self, ax: Any) -> None:
        import mne

        layout = self.attribution.layout
        if not self.can_place(layout):
            raise ValueError(
                f"A scalp map needs {_FEWEST_PLACED} channels with 10-05 names or positions, got "
                f"{layout.ch_names}. Give them in Trials, or use ChannelTimeDisplay."
            )
        positions = _scalp_positions(layout)
        values, keys = self.attribution.by_channel[list(positions)], list(map(str, positions))
        places = dict(zip(keys, positions.values(), strict=True))
        info = mne.create_info(keys, 1.0, "eeg")
        info.set_montage(mne.channels.make_dig_montage(places, coord_frame="head"), verbose="error")
        top = values >= np.sort(values)[-3]
        names = [electrode(layout.ch_names[i]) if layout.ch_names else i for i in positions]
        image, _ = mne.viz.plot_topomap(
            values,
            info,
            names=[
                literal(name) * is_top for name, is_top in zip(names, top.tolist(), strict=True)
            ],
            # A few electrodes say nothing of the rest of the head.
            extrapolate="head" if len(values) > 18 else "local",
            cmap=_COLOURS,
            vlim=(0, None),
            contours=0,
            sphere=_HEAD,
            axes=ax,
            show=False,
        )
        for text in ax.texts:
            text.set(fontsize="x-small", bbox={"fc": "white", "ec": "none", "alpha": 0.8, "pad": 1})
        ax.figure.colorbar(image, ax=ax, label=_SIZE_LABEL, shrink=0.8)


class ChannelTimeDisplay(_AttributionDisplay):
    """Attribution by channel and time, smoothed over a fiftieth of the trial.

    Parameters
    ----------
    attribution : Attribution
    """

    def _draw(self, ax: Any) -> None:
        times = self.attribution.times
        values = uniform_filter1d(self.attribution.by_time, max(1, len(times) // 50))
        xlabel = "Time (s)" if self.attribution.layout.sfreq else "Sample"
        self._draw_channels(ax, times, values, xlabel)


class ChannelFrequencyDisplay(_AttributionDisplay):
    """Attribution by channel and frequency, up to the frequency below which 99% of it lies.

    Parameters
    ----------
    attribution : Attribution
    """

    def _draw(self, ax: Any) -> None:
        values = self.attribution.by_frequency
        stop = np.searchsorted(values.sum(0).cumsum(), 0.99 * values.sum()) + 3
        xlabel = "Frequency (Hz)" if self.attribution.layout.sfreq else "Cycles per sample"
        self._draw_channels(ax, self.attribution.freqs[:stop], values[:, :stop], xlabel)


class WordsDisplay(_AttributionDisplay):
    """Each class's sentences, with the words that raise its score highlighted.

    Parameters
    ----------
    attribution : Attribution
        With ``words``. Each sentence has its own colour scale.
    """

    _shows_words = True

    @property
    def _size(self) -> tuple[float, float]:  # type: ignore[override]
        lines = [line for _, line in self.shades()]
        longest = max(sum(len(word) + 2 for word, _ in line) for line in lines)
        return 1.8 + 0.085 * longest, 0.2 + 0.38 * len(lines)

    def shades(self) -> list[tuple[Any, list[tuple[str, float]]]]:
        """Return the label of each sentence, and its words with their strengths from 0 to 1."""
        if not self.attribution.words:
            raise ValueError(
                "This attribution has no words. They need integrated_gradients, and a LaS or PRIME "
                "model whose text_encoder is a name or a folder and whose encoder is not harmonic."
            )
        return [
            (label, [(w, max(v, 0) / max(1e-12, *(v for _, v in line))) for w, v in line])
            for label, sentences in self.attribution.words.items()
            for line in sentences
        ]

    def _draw(self, ax: Any) -> None:
        lines = self.shades()
        for row, (_, words) in enumerate(lines):
            before = ax.text(0, row, "x", alpha=0, ha="right", va="center")
            for word, strength in words:
                before = ax.annotate(
                    literal(word),
                    (1, 0.5),
                    (7, 0),
                    xycoords=before,
                    textcoords="offset points",
                    va="center",
                    bbox={"fc": (0.94, 0.35, 0.25, 0.85 * strength), "ec": "none", "pad": 2},
                )
                before.set_in_layout(False)
        ax.set(xticks=[], ylim=(len(lines) - 0.5, -0.5), frame_on=False)
        ax.set_yticks(range(len(lines)), [literal(label) for label, _ in lines], weight="bold")
        ax.tick_params(length=0)


def _scalp_positions(layout: Layout) -> dict[int, tuple[float, ...]]:
    """Return head coordinates by channel number. Of channels in one place, the last is kept."""
    standard, found = standard_positions(), {}
    for channel in range(layout.n_channels):
        given = layout.positions[channel] if layout.positions else None
        name = electrode(layout.ch_names[channel]) if layout.ch_names else ""
        if (position := standard.get(name, given)) is not None:
            found[tuple(position)] = channel
    return {channel: position for position, channel in found.items()}
