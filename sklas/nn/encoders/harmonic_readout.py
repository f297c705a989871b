"""Scoring a window against a flicker that is given by its frequency and phase."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sklas._signal.harmonics import USUAL_LATENCY, Lines
from sklas._signal.scaling import constant
from sklas._text.flicker import read_flicker
from sklas.nn.readouts import CosineReadout, Descriptions, Readout

BANDS = range(2, 7)  # Octaves: 4 to 64 Hz.
# Adam moves every parameter at one pace, so these units set how fast each of these is learned.
_LATENCY_UNIT, _CLOCK_UNIT, _WORD_BIAS_UNIT = 0.02, 0.01, 4.0
_FILTER_NOISE, _PHASE_DROPOUT = 0.3, 0.2
_JITTER = 0.002  # Seconds
_EMBEDDED_FREQS = (5.0, 45.0, 0.25)


class Window(NamedTuple):
    """Windows `x` (batch, channels, times), their `onset` in seconds, and their background.

    `noise` has the shape (batch, bands, channels, channels).
    """

    x: Tensor
    onset: Tensor
    noise: Tensor


class HarmonicReadout(Readout):
    """The evidence for a flicker, under a mixture of learned users.

    With z the window's Fourier coefficients at spectral line h, turned back by the flicker's phase
    at the window's onset, R the window's own covariance near that rate and w a complex filter,
    ``β = wᴴz / √(wᴴRw)``. The score is ``log Σ_w exp Σ_h (a Re β + b |β|²) + Σ_h c zᴴR⁻¹z``.
    The weights a, b and c vary smoothly with the rate, and without a phase there is no a.
    A candidate with no frequency is scored by its sentence, as :class:`CosineReadout` does.

    Parameters
    ----------
    lines : Lines
        The harmonics and sidebands to read.
    n_channels, n_filters : int
        The size of the bank of spatial filters.
    text_width, width, center
        For the cosine readout.
    """

    knows_phase: Tensor
    knows_words: Tensor
    latency: Tensor

    def __init__(
        self,
        lines: Lines,
        n_channels: int,
        n_filters: int,
        text_width: int,
        width: int,
        *,
        center: bool = True,
    ) -> None:
        super().__init__()
        self.lines, self.sfreq, n_lines = lines, lines.sfreq, len(lines.multiples)
        self.common_filter = nn.Parameter(torch.zeros(n_lines, 2 * n_channels, 1))
        self.filters = nn.Parameter(0.1 * torch.randn(n_lines, 2 * n_channels, n_filters))
        # By line and band: a, b, b without a phase, and c.
        start = torch.tensor(
            [
                [1.5 / k**0.6, 0.3, 0.5, 0.1] if k > 0 else [0.5, 0.0, 0.0, 0.0]
                for k in lines.multiples
            ]
        )
        self.weights = nn.Parameter(start[:, None].repeat(1, len(BANDS), 1))
        self.bias = nn.Parameter(torch.zeros(len(BANDS), 2))
        self.idle_power = nn.Parameter(torch.tensor(n_channels / 2))
        self.log_scale = nn.Parameter(torch.zeros(()))
        self.delays = nn.Parameter(torch.zeros(n_lines))
        self.clock_error = nn.Parameter(torch.zeros(()))
        n_features = len(BANDS) * n_channels**2
        self.words = CosineReadout(
            nn.Flatten(), n_features, text_width, width, center=center, scale=3.0
        )
        self.word_bias = nn.Parameter(torch.ones(()))
        self.register_buffer("latency", torch.tensor(USUAL_LATENCY))
        self.register_buffer("knows_phase", torch.tensor(True))
        self.register_buffer("knows_words", torch.tensor(True))

    @property
    def clock(self) -> Tensor:
        """The display's seconds in one second of the recording."""
        return 1 + _CLOCK_UNIT * self.clock_error

    def prepare(self, candidates: Descriptions) -> None:
        """Note which kinds of description training will teach."""
        flickers = [read_flicker(texts, self.sfreq) for texts in candidates.by_candidate()]
        if not any(flicker.freq for flicker in flickers):
            raise ValueError(
                'The harmonic encoder needs descriptions with a frequency, such as "9.25 Hz", but '
                f"got {candidates.texts[0]!r}. Add the frequencies, or use another encoder."
            )
        self.knows_phase.fill_(any(flicker.phase is not None for flicker in flickers))
        self.knows_words.fill_(any(flicker.freq is None for flicker in flickers))
        self.words.prepare(candidates)
        self._training_flickers = self.encode_candidates(candidates)[:, :3].tolist()

    def start_latency(self, batches: Iterable[tuple[Window, Tensor]]) -> None:
        """Set the latency from pairs of training windows and their class numbers."""
        if not self.knows_phase:
            return
        responses, freqs = [], []
        for (x, onset, noise), y in batches:
            freq, phase, has_phase = x.new_tensor(self._training_flickers)[y].T
            found = self.lines.own_responses(x, onset, freq, phase)
            weights = octave_weights(self.lines.rates(freq), BANDS)
            power = weights @ noise.diagonal(dim1=2, dim2=3)
            responses.append(found * power.rsqrt() * has_phase[:, None, None])
            freqs.append(freq)
        self.latency.fill_(self.lines.find_latency(torch.cat(responses), torch.cat(freqs)))

    def encode_features(self, features: Window) -> Window:
        """Keep the window whole, because which rates matter depends on the candidates."""
        return features

    def encode_candidates(self, candidates: Descriptions) -> Tensor:
        """Return rows of frequency (0 for none), phase, whether it counts, and text prototype."""
        sentences = candidates.by_candidate()
        flickers = [read_flicker(texts, self.sfreq) for texts in sentences]
        wordy = [own[0] for own, each in zip(sentences, flickers, strict=True) if not each.freq]
        if wordy and not self.training and not self.knows_words:
            raise ValueError(
                f"The description {wordy[0]!r} has no frequency, and every class in fit had one. "
                'Write it as in "9.25 Hz", or refit with a class that has none, such as rest.'
            )
        prototypes = self.words.encode_candidates(candidates)
        stated = constant([(f or 0.0, p or 0.0, p is not None) for f, p in flickers], prototypes)
        return torch.cat([stated[:, :2], stated[:, 2:] * self.knows_phase, prototypes], 1)

    def score(self, trials: Window, candidates: Tensor) -> Tensor:
        """Return logits of shape (n_trials, n_candidates), each free of the other candidates."""
        freqs, phases, has_phase = candidates[:, :3].detach().T
        by_words = self.words.score(self._background(trials), candidates[:, 3:])
        by_numbers = self._evidence(trials, freqs, phases, has_phase)
        return torch.where(freqs > 0, by_numbers, by_words + _WORD_BIAS_UNIT * self.word_bias)

    def embed(self, trials: Window) -> Tensor:
        """Return the phase-free evidence for each quarter hertz from 5 to 45, at unit length."""
        low, high, step = _EMBEDDED_FREQS
        high = min(high, self.sfreq / 2)
        freqs = torch.arange(min(low, high / 2), high, step, device=trials.x.device)
        parts = [self._evidence(trials, f, 0 * f, 0 * f) for f in freqs.split(32)]
        evidence = torch.cat(parts, 1)
        return F.normalize(evidence - evidence.mean(1, keepdim=True))

    def _background(self, trials: Window) -> Tensor:
        power = trials.noise.diagonal(dim1=2, dim2=3).mean((1, 2))
        return self.words.encode_features(trials.noise / power[:, None, None, None])

    def _evidence(self, trials: Window, freqs: Tensor, phases: Tensor, has_phase: Tensor) -> Tensor:
        """Score flickers. Inside, tensors are laid out (lines, windows, flickers, ...)."""
        x, onset, noise = trials
        rates, present = self.lines.rates(freqs).T, self.lines.present(freqs).T[:, None].to(x)
        bands = octave_weights(rates, BANDS)
        filters, has_phase = self.filters + self.common_filter, has_phase.expand(len(x), -1)
        if self.training:
            spread = filters.detach().std((1, 2), keepdim=True)
            filters = filters + _FILTER_NOISE * spread * torch.randn_like(filters)
            onset = onset + _JITTER * torch.randn_like(onset)
            # Hiding all or some phases from some windows teaches the score that needs none.
            chosen, share = torch.rand(2, len(x), 1, device=x.device)
            hidden = (chosen < _PHASE_DROPOUT) * (0.5 + share)
            has_phase = has_phase * (torch.rand_like(has_phase) >= hidden)

        z = self.lines.demodulate(x, freqs)
        inverse = torch.linalg.inv_ex(noise).inverse
        whitened = (inverse.flatten(1, 2) @ z.flatten(2)).unflatten(1, (len(BANDS), -1))
        by_band = (whitened * z.flatten(2)[:, None]).sum(2).unflatten(2, z.shape[2:]).sum(2)
        anywhere = (by_band * bands.permute(2, 0, 1)).sum(1).transpose(0, 1)

        times = (onset * self.clock - self.latency)[:, None]
        angles = self.lines.angles(freqs, phases, times).permute(2, 0, 1)
        angles = angles - (2 * torch.pi * _LATENCY_UNIT * self.delays[:, None] * rates)[:, None]
        cos, sin = angles.cos()[..., None], angles.sin()[..., None]
        real, imag = z.permute(2, 3, 0, 4, 1)
        turned = torch.cat([real * cos + imag * sin, imag * cos - real * sin], 3).flatten(1, 2)

        w_real, w_imag = filters.chunk(2, 1)
        outer = w_real[:, :, None] * w_real[:, None] + w_imag[:, :, None] * w_imag[:, None]
        passed = noise.flatten(2).flatten(0, 1) @ outer.flatten(1, 2)
        gain = (bands[:, None] * -0.5 @ passed.unflatten(1, noise.shape[:2]).log()).exp()
        in_phase = (turned @ filters).view_as(gain) * gain
        quadrature = (turned @ torch.cat([-w_imag, w_real], 1)).view_as(gain) * gain

        a, b, b_free, c = (bands @ self.weights)[:, None].unbind(3)
        a, b = (a * has_phase)[..., None], torch.lerp(b_free, b, has_phase)[..., None]
        by_user = (a * in_phase + b * (in_phase * in_phase + quadrature * quadrature)).sum(0)
        bias_free, bias_locked = (bands[0] @ self.bias).T
        bias = torch.lerp(bias_free, bias_locked, has_phase)
        # Less what noise alone would give, so that a line above Nyquist is no handicap.
        rest = (c * anywhere - present * (c * self.idle_power + b[..., 0])).sum(0)
        return self.log_scale.exp() * (by_user.logsumexp(2) + rest) + bias


def octave_weights(rates: Tensor, octaves: range) -> Tensor:
    """Return weights (*rates.shape, octaves) that interpolate between powers of two in Hz."""
    position = rates.clamp(2.0 ** octaves[0], 2.0 ** octaves[-1]).log2()
    knots = torch.arange(octaves.start, octaves.stop, device=rates.device)
    return (1 - (position[..., None] - knots).abs()).clamp(min=0)
