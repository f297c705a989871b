"""The report of ``sklas evaluate``: findings in words, and one self-contained HTML page."""
