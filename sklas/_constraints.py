"""Ranges of parameters, in the form that scikit-learn checks."""

from numbers import Integral, Real

from sklearn.utils._param_validation import Interval

POSITIVE = Interval(Real, 0, None, closed="neither")
NON_NEGATIVE = Interval(Real, 0, None, closed="left")
FRACTION = Interval(Real, 0, 1, closed="left")
COUNT = Interval(Integral, 1, None, closed="left")
COUNT_OR_ZERO = Interval(Integral, 0, None, closed="left")
TWO_OR_MORE = Interval(Integral, 2, None, closed="left")
