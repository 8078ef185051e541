"""Checks dfmine's answers on the reference cases and times it beside the fastest peer."""

import argparse
import csv
import json
import math
import os
import re
import resource
import subprocess
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from cases import FAMILIES, Case, Totals
from datasets import CACHE, Dataset

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
CPU_LIMIT_SECONDS = 120
MIN_SPEED_UP = 2


class Timing(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def time_command(command: list[object], is_peer: bool, seconds: float = CPU_LIMIT_SECONDS) -> Timing:
    """Returns infinite times if the command fails or exceeds `seconds` of CPU time."""
    one_thread = {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} if is_peer else {}
    process = subprocess.run(
        list(map(str, [sys.executable, "-S", SCRIPT_DIRECTORY / "measure.py", math.ceil(seconds), *command])),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE if is_peer else subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=os.environ | one_thread,
        check=True,
    )
    status, cpu, wall, megabytes = map(float, process.stderr.split())
    if status:
        return Timing(math.inf, math.inf, 0)
    reported_cpu = re.search(rb"mining_cpu (\S+)", process.stdout or b"")
    return Timing(float(reported_cpu[1]) if reported_cpu else cpu, wall, megabytes)


def compute_totals(command: list[object], data: Dataset) -> Totals | str:
    """Returns the totals of the output, or an error message. For baskets, one row per batch is recounted."""
    pattern_count = count_sum = length_sum = 0
    arguments_text = list(map(str, command))
    with subprocess.Popen(arguments_text, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (CPU_LIMIT_SECONDS, CPU_LIMIT_SECONDS))
        try:
            for batch in pa.ipc.open_stream(process.stdout):
                pattern_count += batch.num_rows
                count_sum += pc.sum(batch["utility" if data.suffix == "util" else "count"]).as_py() or 0
                for name in {"items", "antecedent", "consequent", "pattern", "edges"} & set(batch.schema.names):
                    length_sum += len(pc.list_flatten(batch[name], recursive=True))
                if data.suffix == "dat" and batch.num_rows:
                    row = batch.slice(batch.num_rows // 2, 1).to_pylist()[0]
                    if data.count_baskets(row.get("items") or row["antecedent"] + row["consequent"]) != row["count"]:
                        return f"a miscounted row, {row}"
        except (pa.ArrowInvalid, OSError) as error:
            return f"no Arrow stream ({error})"
    return f"exit status {process.returncode}" if process.returncode else Totals(pattern_count, count_sum, length_sum)


def find_fastest_peer(case: Case) -> str | None:
    """Times every peer once and caches the name of the fastest, which is timed again on every run."""
    path = CACHE / "fastest.json"
    fastest_by_case = json.loads(path.read_text()) if path.exists() else {}
    if not fastest_by_case.get(str(case)):
        best, fastest_by_case[str(case)] = math.inf, None
        for name, command in case.build_peer_commands().items():
            if (cpu := time_command(command, True, min(CPU_LIMIT_SECONDS, best + 1)).cpu) < best:
                best, fastest_by_case[str(case)] = cpu, name
        path.write_text(json.dumps(fastest_by_case, indent=0))
    return fastest_by_case[str(case)]


def load_cases(args: argparse.Namespace) -> list[Case]:
    get_dataset = cache(lambda name, suffix: Dataset(name, suffix, [args.data]))
    return [
        Case(
            row["family"],
            get_dataset(row["dataset"], FAMILIES[row["family"]].data_suffix),
            int(row["min_count"]),
            row["option"],
            Totals(int(row["patterns"]), int(row["sum_count"]), int(row["sum_length"])) if "patterns" in row else None,
        )
        for row in csv.DictReader(args.cases.read_text().splitlines(), delimiter="\t")
        if args.tier in ("all", row["tier"])
        and (not args.families or row["family"] in args.families)
        and args.dataset in (None, row["dataset"])
    ]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help=f"any of: {' '.join(FAMILIES)} (default: all)")
    parser.add_argument("--dfmine", default="target/release/dfmine")
    parser.add_argument("--cases", type=Path, default=SCRIPT_DIRECTORY / "cases.tsv")
    parser.add_argument("--data", type=Path, required=True, help="the directory with the data sets")
    parser.add_argument("--tier", default="bench", choices=["small", "bench", "all"])
    parser.add_argument("--dataset")
    parser.add_argument("--algorithm")
    parser.add_argument("--runs", type=int, default=2, help="timed runs of each side; the fastest counts")
    parser.add_argument("--check", action="store_true", help="check answers, time nothing")
    parser.add_argument("--strings", action="store_true", help="items as text, not integers")
    parser.add_argument("--long", action="store_true", help="baskets as (id, item) rows, not lists")
    parser.add_argument("--shuffled", action="store_true", help="the rows of baskets in random order")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    form = "strings." * args.strings + "long." * args.long + "shuffled." * args.shuffled + "parquet"
    cases, wrong_count, ratios = load_cases(args), 0, defaultdict(list)
    for case in cases:
        command = [args.dfmine, "--format", "arrow", "-c", case.build_sql(form, args.algorithm)]
        one_thread = [*command, "--threads", 1]
        results = [compute_totals(one_thread, case.data), compute_totals(command, case.data)]
        expected = case.expected or results[0]
        if mismatches := {actual for actual in results if actual != expected or isinstance(actual, str)}:
            wrong_count += 1
            print(f"{case!s:42} WRONG: got {mismatches.pop()}, expected {expected}\n  {command[-1]}", flush=True)
        elif not args.check:
            peer = find_fastest_peer(case)
            own_timings, peer_seconds = [], [math.inf]
            for _ in range(args.runs):
                own_timings.append(time_command(one_thread, False))
                if peer:
                    peer_seconds.append(time_command(case.build_peer_commands()[peer], True).cpu)
            serial, parallel = min(own_timings), time_command(command, False)
            line = f"{case!s:42} cpu {serial.cpu:6.3f} s  threads {serial.wall / parallel.wall:4.2f}x  {parallel.megabytes:5.0f} MB"
            if case.build_peer_commands():
                if math.isinf(min(peer_seconds)):
                    sys.exit(f"{case}: no peer finished")
                ratios[case.family].append(max(min(peer_seconds) / serial.cpu, 1e-3))
                line += f"  {peer:>9} {min(peer_seconds):6.3f} s  speed-up {ratios[case.family][-1]:5.2f}x"
            print(line, flush=True)
    misses_target, summary = False, [f"{len(cases) - wrong_count}/{len(cases)} right"]
    for family, actual in ratios.items():
        mean, target = geometric_mean(actual), FAMILIES[family].target_speed_up
        misses_target |= min(actual) < MIN_SPEED_UP or (mean < target and not args.dataset and not args.shuffled)
        summary.append(f"{family} {mean:.1f}x of {target}x (worst {min(actual):.1f}x)")
    print("; ".join(summary))
    return int(bool(wrong_count or misses_target or not cases))


if __name__ == "__main__":
    sys.exit(main())
