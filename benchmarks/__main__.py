"""Print each ratio beside its peer: `python -m benchmarks [SUITE...]`."""

import argparse
import importlib

SUITES = ("trees", "games", "features", "search", "attribution", "pdfs", "pdf_members")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    suites = parser.parse_args().suites or SUITES
    if unknown := set(suites) - set(SUITES):
        parser.error(f"no suite {unknown.pop()!r}; choose from {', '.join(SUITES)}")
    print(f"{'job':<58}{'peer':<26}{'cost':>10}{'peer cost':>10}  {'unit':<16}{'ratio':>9}  target")
    for suite in suites:
        for row in importlib.import_module(f"benchmarks.{suite}").run():
            verdict = ""
            if row.target is not None:
                verdict = f"{row.target:g}× {'met' if row.ratio >= row.target else 'MISSED'}"
            print(
                f"{row.job:<58}{row.peer:<26}{row.cost:>10.4g}{row.peer_cost:>10.4g}  "
                f"{row.unit:<16}{row.ratio:>8.1f}×  {verdict}",
                flush=True,
            )


if __name__ == "__main__":
    main()
