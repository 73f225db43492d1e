"""Run models on made-up inputs under a limit of 64 MiB and a deadline of one second.

usage: check_limits.py [--inlay PATH] [--target NAME] [--seconds S] [--mib M] MODEL...

Each must answer or refuse within the seconds and the peak memory given. make_hard_models.py writes models to try.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def run(command: list[str]) -> tuple[int, str, float, int]:
    """The exit code, the last line of standard error, the seconds and the peak MiB."""
    with tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        errors.seek(0)
        return os.waitstatus_to_exitcode(status), errors.read().strip().rpartition("\n")[2], seconds, usage.ru_maxrss // 1024


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--inlay", default="inlay")
    parser.add_argument("--target", default="host")
    parser.add_argument("--seconds", type=float, default=1.5)
    parser.add_argument("--mib", type=int, default=320)
    args = parser.parse_args()
    failed = 0
    for model in args.models:
        flags = ["--runs=1", f"--target={args.target}", f"--memory-limit={64 << 20}", "--timeout=1s"]
        code, message, seconds, mib = run([args.inlay, "bench", str(model), *flags])
        refused = code == 1 and ("limit" in message or "--timeout" in message or "does not fit" in message)
        good = (code == 0 or refused) and seconds <= args.seconds and mib <= args.mib
        failed += not good
        print(f"{'ok' if good else 'FAIL':5}{model.stem:24}{seconds:5.2f} s{mib:5} MiB  {message[:120] if code else 'answers'}", flush=True)
    print(f"{len(args.models) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
