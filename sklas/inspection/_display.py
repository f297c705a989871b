"""What the displays share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self


class Display:
    """Holds what a figure shows; ``plot`` draws it. A subclass writes ``_draw``.

    Attributes
    ----------
    ax_ : matplotlib Axes, or a list of them for a display with several panels
    figure_ : matplotlib Figure
    """

    _n_panels = 1
    _size = (6.0, 3.6)
    _draw: Callable[..., None]

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, a list of as many axes as there are panels, or else on a new figure."""
        if ax is None:
            from matplotlib import pyplot

            _, ax = pyplot.subplots(1, self._n_panels, figsize=self._size, layout="constrained")
        axes = list(ax) if hasattr(ax, "__len__") else [ax]
        if len(axes) != self._n_panels:
            raise ValueError(
                f"{type(self).__name__} draws {self._n_panels} panels, got {len(axes)} axes. "
                f"Make them with plt.subplots(1, {self._n_panels})."
            )
        self.ax_, self.figure_ = axes if len(axes) > 1 else axes[0], axes[0].figure
        self._draw(*axes)
        return self


def literal(text: Any) -> str:
    """Keep matplotlib from reading a label as mathematics."""
    return str(text).replace("$", r"\$")


def label_axes(ax: Any, xlabel: str, ylabel: str) -> None:
    """Name both axes, and drop the frame's top and right."""
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
