import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "lsl_replay.py"
# An outlet listens on every interface, so it runs where loopback is the only one.
OWN_NETWORK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
TRACE = ["strace", "-f", "-qq", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg"]


def if_it_works(prefix):
    found = shutil.which(prefix[0])
    works = found and not subprocess.run([*prefix, "true"], capture_output=True).returncode
    return prefix if works else []


@pytest.fixture(scope="module")
def replay():
    """The example's output. It confines liblsl to 127.0.0.1 before opening a stream."""
    pytest.importorskip("mne_lsl", reason="needs the lsl extra")
    if not if_it_works(OWN_NETWORK):
        pytest.skip("needs a private network namespace: unshare and ip")
    prefix = OWN_NETWORK + if_it_works(TRACE)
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
