"""Compiling and caching, each in a fresh process with a small kernel and an empty cache."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numba
import pytest
from places import WORKLOADS

import fmltool
from fmltool.engine import jit

MODULE = """
from factor import FACTOR
from fmltool.engine.jit import compiled, kernel

@kernel
def scaled(x):
    return FACTOR * x

@compiled
def entry(x):
    return scaled(x)
"""
CALL = """
from fmltool.engine import jit
import small
{}
print(small.entry(2.0))
"""
LOOP = """
import small, time
def loop(_=None):
    jobs = 0
    while (run := small.entry.for_job(0.1, 2.0)) is small.entry.interpreted:
        jobs += run(2.0) == 6
        time.sleep(0.01)
    assert run(2.0) == 6 and run.signatures
    return jobs
"""
NO_COMPILING = "import numba; numba.core.dispatcher.Dispatcher.compile = jit._start_child = None"


@pytest.fixture
def call(tmp_path):
    (tmp_path / "small.py").write_text(MODULE)
    (tmp_path / "factor.py").write_text("FACTOR = 3")

    def run(setup="", **variables):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables
        command = [sys.executable, "-B", "-c", CALL.format(setup)]
        return float(subprocess.check_output(command, cwd=tmp_path, env=environment))

    return run


def test_numba_still_has_the_private_names_that_make_it_faster():
    assert hasattr(numba.core.cpu.CPUTargetOptions, jit._RUNTIME_OPTION)
    assert hasattr(numba.njit(cache=True)(jit.compiled_only.__wrapped__)._cache, jit._CACHE_READER)


def test_kernels_work_without_the_private_names(call, tmp_path):
    gone = "jit._RUNTIME_OPTION = jit._CACHE_READER = 'gone'; jit._start_child = lambda *_: None"
    hit = "; small.entry(2.0); assert small.entry.function.stats.cache_hits"
    assert call(gone) == call(gone + hit) == 6


def test_two_cpu_types_share_a_cache_folder(call):
    assert call() == call(NUMBA_CPU_NAME="generic") == 6
    assert call(NO_COMPILING) == call(NO_COMPILING, NUMBA_CPU_NAME="generic") == 6


def test_a_damaged_cache_is_replaced_and_a_changed_constant_is_noticed(call, tmp_path):
    assert call() == 6
    files = list(tmp_path.glob("cache/**/*.nb?"))
    for file in files:
        file.write_bytes(file.read_bytes()[:40])
    assert files and call() == call(NO_COMPILING) == 6
    (tmp_path / "factor.py").write_text("FACTOR = 40")
    assert call() == 80


def test_a_loop_goes_on_while_a_child_compiles_and_then_switches(call):
    assert call(LOOP + "assert loop() > 20") == 6
    assert call(LOOP + "assert loop() == 4") == 6  # as many as loading takes


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_threads_and_workers_switch_too(call, tmp_path, method):
    (tmp_path / "looping.py").write_text(LOOP)
    setup = f"""
import concurrent.futures, looping, multiprocessing
small.entry.prepare(2.0)
with multiprocessing.get_context({method!r}).Pool(2) as pool:
    workers = pool.map_async(looping.loop, range(2))
    list(concurrent.futures.ThreadPoolExecutor().map(looping.loop, range(3)))
    workers.get()
"""
    assert call(setup) == 6


def test_a_script_that_ends_first_leaves_the_child_to_fill_the_cache(call, tmp_path):
    assert call("print(small.entry.for_job(1, 2.0)(2.0)); raise SystemExit") == 6
    assert not list(tmp_path.glob("cache/**/*.nbc"))
    deadline = time.monotonic() + 120
    while not list(tmp_path.glob("cache/**/*.nbc")) or list(tmp_path.glob("cache/**/*.lock")):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert call(NO_COMPILING) == 6


def test_without_a_child_a_long_loop_compiles_in_the_end(call):
    assert call(LOOP + "jit._start_child = lambda *_: None; assert 100 < loop() < 130") == 6


def test_a_wait_shows_in_a_notebook(call, capfd):
    assert call("import sys; sys.modules['ipykernel'] = sys") == 6
    assert "once only...." in capfd.readouterr().err


def test_a_few_calls_do_not_import_numba(tmp_path):
    script = """
import fmltool, sys
system = fmltool.load(sys.argv[1])
system(x0=1, x1=2), system.predict([[1, 2]] * 50), system.explain(x0=1, x1=2)
system.save("copy.fis"), fmltool.validate(sys.argv[1])
assert "numba" not in sys.modules
"""
    command = [sys.executable, "-c", script, WORKLOADS / "mamdani-3.fml"]
    subprocess.run(command, check=True, cwd=tmp_path)


def test_a_second_process_finds_the_engine_in_the_cache():
    path = WORKLOADS / "mamdani-3.fml"
    fmltool.load(path)(x0=1, x1=2)
    script = f"import fmltool, sys; from fmltool.engine import jit; {NO_COMPILING}; "
    script += "system = fmltool.load(sys.argv[1]); [system(x0=1, x1=2) for _ in range(10**6)]"
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_the_engine_runs_with_numba_disabled():
    script = "import fmltool.engine, sys\nwith fmltool.engine.compiled_only(): "
    script += "print(fmltool.load(sys.argv[1])(x0=1, x1=2)['y'])"
    command = [sys.executable, "-c", script, WORKLOADS / "mamdani-3.fml"]
    plain = subprocess.check_output(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert float(plain) == pytest.approx(float(subprocess.check_output(command)), abs=1e-12)


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the compiling process in /proc")
@pytest.mark.parametrize("way", ["command", "python"])
def test_ctrl_c_stops_the_first_compilation(way, tmp_path):
    system, rows = WORKLOADS / "mamdani-3.fml", tmp_path / "rows.csv"
    rows.write_text("x0,x1\n" + "1,2\n" * 200_000)
    script = "import fmltool, sys; fmltool.load(sys.argv[1]).predict([[1, 2]] * 10**6, threads=4)"
    arguments = (
        ["-c", script, system] if way == "python" else ["-m", "fmltool", "infer", system, rows]
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    with subprocess.Popen([sys.executable, *arguments], env=environment) as process:
        threads = Path(f"/proc/{process.pid}/task")
        while not (children := (threads / str(process.pid) / "children").read_text().split()):
            assert process.poll() is None
            time.sleep(0.05)
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.wait() != 0
    assert not list(tmp_path.glob("cache/**/*.nbc"))  # it did not wait for the compiler
    deadline = time.monotonic() + 5
    while (
        status := Path(f"/proc/{children[0]}/stat")
    ).exists() and ") Z" not in status.read_text():
        assert time.monotonic() < deadline
