"""What rewriting the report costs a fast run, as the CPU time of the thread that does it.

That thread holds Python's lock while it works, so its time is what the run can lose.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import threading
import time

import sparring
from sparring.report.live import LiveReport


def main() -> None:
    """Train with very frequent summaries, which make the page as large as that of a long run."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--summary-freq", type=int, default=1000)
    args = parser.parse_args()
    costs, write = [], LiveReport._write_live

    def timed(report: LiveReport) -> bool:
        start, is_written = time.thread_time(), write(report)
        if threading.current_thread() is not threading.main_thread():
            costs.append(time.thread_time() - start)
        return is_written

    LiveReport._write_live, end = timed, time.monotonic() + args.seconds
    with tempfile.TemporaryDirectory() as folder:
        settings = {"max_steps": 10**9, "summary_freq": args.summary_freq, "results_dir": folder, "seed": 1}
        result = sparring.train(mock="xor", stopping=lambda: time.monotonic() > end, **settings)
    print(
        f"{result['behaviors']['Xor']['steps'] // args.summary_freq:,} summaries, {len(costs)} pages: "
        f"median {1000 * statistics.median(costs):.0f} ms, longest {1000 * max(costs):.0f} ms, "
        f"together {sum(costs) / result['seconds']:.2%} of the run"
    )


if __name__ == "__main__":
    main()
