import re
import subprocess
import sys
from pathlib import Path

import pytest
from confinement import if_it_works, own_network

EXAMPLE = Path(__file__).parents[2] / "examples" / "lsl_replay.py"
TRACE = ["strace", "-f", "-qq", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg"]


@pytest.fixture(scope="module")
def replay():
    """The example's output. It confines liblsl to 127.0.0.1 before opening a stream."""
    pytest.importorskip("mne_lsl", reason="needs the lsl extra")
    prefix = own_network() + if_it_works(TRACE)
    command = [*prefix, sys.executable, EXAMPLE, "--trials", "3"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result


def test_replayed_trials_are_decoded(replay):
    trials = re.findall(r"cue (.+) -> (.+) after", replay.stdout)
    assert len(trials) == 3
    assert sum(cue == choice for cue, choice in trials) >= 2


def test_nothing_is_sent_beyond_this_machine(replay):
    if TRACE[0] not in replay.args:
        pytest.skip("needs strace")
    assert set(re.findall(r'inet_(?:addr|pton)\([^"]*"([^"]+)"', replay.stderr)) == {"127.0.0.1"}
