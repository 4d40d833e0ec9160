#!/usr/bin/env python3
"""workload.py N SEED -> CSV on stdout. splitmix64; three draws per event, in order:
type = "ABCD"[r % 4], key = r % 1000, value = r % 100. ts = 0, 1, ..., N-1 (ms)."""

import sys
from collections.abc import Iterator

M = (1 << 64) - 1


def splitmix64(s: int) -> Iterator[int]:
    while True:
        s = (s + 0x9E3779B97F4A7C15) & M
        z = ((s ^ (s >> 30)) * 0xBF58476D1CE4E5B9) & M
        z = ((z ^ (z >> 27)) * 0x94D049BB133111EB) & M
        yield z ^ (z >> 31)


def main() -> None:
    n, r = int(sys.argv[1]), splitmix64(int(sys.argv[2]) & M).__next__
    w = sys.stdout.buffer.write
    w(b"ts,type,key,value\n")
    for ts in range(n):
        w(b"%d,%c,%d,%d\n" % (ts, b"ABCD"[r() % 4], r() % 1000, r() % 100))


if __name__ == "__main__":
    main()
