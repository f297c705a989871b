"""Running programs that listen on every interface where loopback is the only one."""

import shutil
import subprocess

import pytest

_OWN_NETWORK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def if_it_works(prefix):
    found = shutil.which(prefix[0])
    works = found and not subprocess.run([*prefix, "true"], capture_output=True).returncode
    return prefix if works else []


def own_network():
    """Return the prefix for a command, or skip the test."""
    return if_it_works(_OWN_NETWORK) or pytest.skip("needs a private network: unshare and ip")
