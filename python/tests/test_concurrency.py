"""Signals, threads, asyncio, fork and exit. A hang fails a test through the timeout of its subprocess."""

import asyncio
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from oracle import assert_itemsets, run_script

import dfmine

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or a pseudoterminal")

# The search finds 2^60 itemsets, and the filter, which cannot prune it, rejects them all.
SILENT_SEARCH = 'dfmine.frequent_itemsets([range(60)], min_count=1).filter("length % 100 = 99")'


@needs_posix
@pytest.mark.parametrize(
    "statement",
    ["result.to_pandas()", "list(result.iter_batches())", "result.write_parquet(path)", "pyarrow.table(result)"],
)
def test_interrupt_stops_the_search(statement, tmp_path):
    # The timer thread can run only if the search has released the GIL.
    output = run_script(f"""
        import os, signal, threading, time, dfmine, pyarrow
        result = {SILENT_SEARCH}
        path = {str(tmp_path / "result.parquet")!r}
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            {statement}
        except KeyboardInterrupt:
            print("interrupted")
        # This loop ends once the search has stopped using the processor.
        cpu_time = -1
        while time.process_time() - cpu_time > 0.02:
            cpu_time = time.process_time()
            time.sleep(0.2)
        print(dfmine.frequent_itemsets([[1]], min_count=1).count_rows())
    """)
    assert output.split() == ["interrupted", "1"]
    assert not list(tmp_path.iterdir())


def test_threads_share_a_session(baskets):
    session = dfmine.Session()

    def mine_prefix(row_count):
        sql = "FROM frequent_itemsets(t, items => items, min_count => 1)"
        assert_itemsets(session.execute_sql(sql, t=baskets[:row_count]), baskets[:row_count])

    with ThreadPoolExecutor(8) as executor:
        assert len(list(executor.map(mine_prefix, range(1, 25)))) == 24


def test_query_runs_in_an_asyncio_loop(baskets):
    async def mine_twice():
        result = dfmine.frequent_itemsets(baskets, min_count=1)
        assert_itemsets(result, baskets)
        assert_itemsets(await asyncio.to_thread(result.collect), baskets)

    asyncio.run(mine_twice())


@needs_posix
def test_child_process_can_mine_but_not_use_inherited_objects(tmp_path):
    output = run_script(f"""
        import os, dfmine
        path = {str(tmp_path / "baskets.parquet")!r}
        dfmine.open_table([[1, 2]]).write_parquet(path)

        def run_in_child(function):
            if os.fork() == 0:
                try:
                    print(function(), flush=True)
                except dfmine.ExecutionError as error:
                    print(error, flush=True)
                os._exit(0)
            os.wait()

        def count_itemsets():
            return dfmine.execute_sql(f"FROM frequent_itemsets('{{path}}', items => items, min_count => 1)").count_rows()

        count_itemsets()
        run_in_child(count_itemsets)
        run_in_child(dfmine.open_table(path).count_rows)
        batches = dfmine.frequent_itemsets([range(60)], min_count=1).iter_batches()
        next(batches)
        run_in_child(count_itemsets)
        run_in_child(lambda: next(batches))
        print(len(next(batches)) > 0)
    """)
    expected = ["3", "before the process forked", "while a query was running", "before the process forked", "True"]
    assert [text for text, line in zip(expected, output.splitlines(), strict=True) if text in line] == expected


def test_interpreter_exits_while_queries_run():
    output = run_script(f"""
        import contextlib, threading, time, dfmine, pyarrow
        def mine():
            with contextlib.suppress(dfmine.ExecutionError):
                {SILENT_SEARCH}.collect()
        threading.Thread(target=mine, daemon=True).start()
        reader = pyarrow.RecordBatchReader.from_stream(dfmine.frequent_itemsets([range(60)], min_count=1))
        reader.read_next_batch()
        time.sleep(0.2)
        print("exiting")
    """)
    assert output == "exiting\n"


@needs_posix
def test_long_query_shows_progress_on_a_terminal():
    reader, terminal = os.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", f"import dfmine; {SILENT_SEARCH}.collect()"], stderr=terminal
    ) as child:
        os.close(terminal)
        output = b""
        try:
            while b"Ctrl-C stops" not in output:
                output += os.read(reader, 1000)
        finally:
            child.send_signal(signal.SIGINT)
    os.close(reader)
    assert b"1 row loaded" in output
    assert child.returncode == -signal.SIGINT
