"""Offer `inlay serve` twice the requests that it can answer, and check that each gets a right answer or a 503, in flat memory.

usage: python tools/check_overload.py [--inlay PATH] [--minutes M] MODEL.onnx

The model takes token ids, as minilm of make_models.py does. Requests are of eight lengths, are batched, and arrive at random whether or not
others have been answered. The rate follows the server's, so that it stays double as the machine's speed drifts.
It needs Linux, onnxruntime, onnx and aiohttp.
"""

import argparse
import asyncio
import random
import re
import sys
import time
from collections import Counter
from pathlib import Path

import load

PERIODS = 10
# The memory of the last third may be this much above that of the third before it. The first is for compiling.
MOST_GROWTH = 1.1


def resident_megabytes(pid: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024


async def overload(port: int, pid: int, requests: list[load.Request], minutes: float) -> tuple[Counter[str], list[int]]:
    """Return the outcomes, and the most memory in each period."""
    capacity, _ = await load.measure(port, requests, 64, 5)
    outcomes: Counter[str] = Counter()
    peaks = []
    arrivals = random.Random(0)
    async with load.Client(port) as client, asyncio.TaskGroup() as sending:
        async def send(request: load.Request) -> None:
            answer = await client.infer(request)
            outcomes["right" if answer.equals(request.expected) else "wrong" if answer.status == 200 else str(answer.status)] += 1

        seconds, due = 60 * minutes / PERIODS, time.monotonic()
        for _ in range(PERIODS):
            before, end, peak, offered = outcomes["right"], due + seconds, 0, 2 * capacity
            while due < end:
                due += arrivals.expovariate(offered)
                await asyncio.sleep(due - time.monotonic())
                sending.create_task(send(arrivals.choice(requests)))
                peak = max(peak, resident_megabytes(pid))
            capacity = (outcomes["right"] - before) / seconds
            peaks.append(peak)
            print(f"offered {offered:6.1f}/s, answered {capacity:6.1f}/s, {peak} MB, {dict(outcomes)}", flush=True)
    return outcomes, peaks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, usage=argparse.SUPPRESS)
    parser.add_argument("model", type=Path)
    parser.add_argument("--inlay", default="inlay")
    parser.add_argument("--minutes", type=float, default=10)
    args = parser.parse_args()
    requests, port = load.token_requests(args.model, list(range(16, 129, 16)) * 8), load.free_port()
    with load.running(load.inlay_command(args.inlay, args.model, port, "--batch", "8"), port) as server:
        outcomes, peaks = asyncio.run(overload(port, server.pid, requests, args.minutes))
    third = PERIODS // 3
    if set(outcomes) != {"right", "503"}:
        sys.exit(f"the outcomes should be right answers and 503s, but are {dict(outcomes)}")
    if max(peaks[-third:]) > MOST_GROWTH * max(peaks[-2 * third:-third]):
        sys.exit(f"memory grew: {peaks}")
    print(f"passed: {dict(outcomes)}")


if __name__ == "__main__":
    main()
