"""Print the table of docs/performance.md. Name some groups to run only those.

The peers are a dependency group: pip install --group peers
"""

import os
import sys

# One thread for every peer. This must come before they are imported.
for name in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
    os.environ[f"{name}_NUM_THREADS"] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
os.environ["JAX_PLATFORMS"] = "cpu"


def duration(seconds: float) -> str:
    units = (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))
    unit, size = next((pair for pair in units if seconds >= pair[1]), units[-1])
    return f"{seconds / size:.3g} {unit}"


def main(wanted: list[str]) -> None:
    import accuracy
    import fits
    import kernels

    groups = [accuracy.equal_bias, kernels.tuned, kernels.plain, kernels.catalogue, kernels.threads]
    groups += [fits.lifetimes, fits.extremes, fits.gamma, fits.logistic, fits.analysis]
    groups += [fits.batches, fits.new_density, fits.command_line, fits.scaling]
    by_name = {group.__name__: group for group in groups}
    if not set(wanted) <= set(by_name):
        raise SystemExit(f"Choose from {', '.join(by_name)}.")
    print("| Work | Against | symgeo | Peer | Ratio | Target |\n|---|---|--:|--:|--:|--:|")
    for name in wanted or by_name:
        for row in by_name[name]():
            ratio = row.theirs / row.ours
            shown = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.2f}"
            cells = [row.work, row.against, duration(row.ours), duration(row.theirs), shown]
            cells.append(f"{row.target:g}" + (" (missed)" if ratio < row.target else ""))
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
