"""The studies of both papers, at a size for one core. Each writes results/studies_<name>.csv.

python benchmarks/studies.py [NAME ...] [--full]
"""

import argparse
import time

import studies_las
import studies_prime
from measure import report

STUDIES = {study.__name__: study for study in (*studies_las.STUDIES, studies_prime.prime)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(STUDIES))
    parser.add_argument(
        "--full", action="store_true", help="download whole datasets through MOABB; train in full"
    )
    options = parser.parse_args()
    if unknown := set(options.names) - set(STUDIES):
        parser.error(f"there is no study {sorted(unknown)}; choose among {list(STUDIES)}")
    for name in options.names or STUDIES:
        start = time.process_time()
        rows = list(STUDIES[name](options.full))
        report(f"studies_{name}{'_full' * options.full}", rows)
        print(f"{name} took {time.process_time() - start:.0f} s of processor time\n", flush=True)
