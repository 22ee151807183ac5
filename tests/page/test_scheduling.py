"""Turns, memory and shared results. Clocks are simulated, and threads meet on events."""

import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from views import ask, uploaded

import hifi.files
import m3sr
from freqcore import InputError
from freqcore.pacing import PACER, need, paced, pause
from freqlab.server import store
from freqlab.server.cache import remembered, size_of
from freqlab.server.memory import MB, Kept, Memory, Postponed, memory
from freqlab.server.tasks import Dropped, Task
from freqlab.server.turns import Ticket, Turns
from freqlab.server.workers import in_turn
from freqlab.tabs import exports
from freqlab.tabs.mri.export import mri


def finishing_times(*jobs):
    """Each job is (visitor, arrival, seconds, seconds expected), and pauses every 20 ms."""
    now = 0.0
    turns, tickets, done = Turns(lambda: now), {}, {}
    while len(done) < len(jobs):
        for number, (visitor, arrival, _, expected) in enumerate(jobs):
            if number not in tickets and arrival <= now:
                tickets[number] = Ticket((visitor,), now)
                turns.ask(tickets[number], expected)
        now += 0.02
        for number, ticket in [(n, x) for n, x in tickets.items() if x in turns.running]:
            if turns.used_by(ticket) >= jobs[number][2] - 1e-9:
                turns.leave(ticket)
                done[number] = now
            else:
                turns.offer(ticket)
    return [done[number] for number in range(len(jobs))]


@pytest.mark.parametrize("expected", [30, 0.2])
def test_short_work_overtakes_long_work_whatever_that_claimed(expected):
    long, short = finishing_times(("a", 0, 30, expected), ("b", 2, 0.2, 0.2))
    assert short < 2.25
    assert long == pytest.approx(30.2, abs=0.05)


def test_equal_work_is_done_in_order_and_not_shared_out():
    times = finishing_times(*((str(n), 0.02 * n, 0.2, 0.2) for n in range(10)))
    np.testing.assert_allclose(times, 0.2 * np.arange(1, 11), atol=0.03)


def test_a_visitor_with_many_requests_does_not_hold_up_another():
    *_, other = finishing_times(*[("a", 0, 0.2, 0.2)] * 20, ("b", 0.1, 0.2, 0.2))
    assert other < 0.5


def test_two_long_jobs_take_turns_and_a_stream_of_short_ones_starves_neither():
    first, second = finishing_times(("a", 0, 10, 10), ("b", 0, 10, 10))
    assert abs(first - second) < 3.1
    long, *short = finishing_times(
        ("a", 0, 5, 5), *((str(n), 0.2 * n, 0.2, 0.2) for n in range(400))
    )
    assert long < max(short) - 10


def test_only_short_work_starts_beside_work_that_never_pauses():
    now = 0.0
    turns = Turns(lambda: now)
    stuck, long, short = (Ticket((name,), 0) for name in "abc")
    for ticket, seconds in ((stuck, 60), (long, 60), (short, 0.2)):
        turns.ask(ticket, seconds)
    assert turns.running == [stuck]
    now = 0.2
    turns.review()
    turns.leave(short)
    assert (short.since, turns.running) == (0.2, [stuck])


def test_large_work_waits_its_turn_for_memory_and_small_work_does_not():
    memory = Memory()
    first, second, third, small = (memory.open() for _ in range(4))
    memory.resize(first, 2000 * MB)
    for claim, size in ((second, memory.most), (third, 300 * MB)):  # The third would fit.
        with pytest.raises(Postponed):
            memory.resize(claim, size)
    memory.close(first)
    assert [memory.wait_for_room(claim, 0) for claim in (second, third)] == [True, False]
    memory.resize(second, memory.most)
    memory.resize(small, 100 * MB)
    with pytest.raises(InputError, match=r"needs about 9\.0 GB"):
        memory.resize(third, 9000 * MB)


def test_large_uploads_push_out_neither_examples_nor_small_uploads_nor_what_is_in_use():
    memory = Memory()
    memory.keep("example", Kept(None, 100 * MB, ""))
    memory.keep("small", Kept(None, 20 * MB, "upload-small"))
    memory.keep("in use", Kept(None, 500 * MB, "upload-read"), reader := memory.open())
    for number in range(5):
        memory.keep(number, Kept(None, 600 * MB, f"upload-{number}"))
    kept = [key for key in ("example", "small", "in use", *range(5)) if memory.get(key)]
    assert kept == ["example", "small", "in use", 4]
    memory.close(reader)
    memory.resize(memory.open(), memory.most)
    assert [key for key in kept if memory.get(key)] == ["example", "small"]
    memory.shed(10**12)
    assert memory.get("example")


def test_a_finished_task_keeps_no_dropped_result_alive():
    task = Task("visitor", "upload")  # It is in a cycle, so may wait long for the collector.
    result = weakref.ref(task.run(remembered(lambda: np.zeros(9))))
    assert result() is not None
    memory.forget(lifetime=0)
    assert result() is None


def test_a_result_is_sized_by_all_that_it_keeps_alive():
    block = np.zeros(10**6, np.uint8)
    assert size_of({"views": (block[:5], block[5:9])}) == pytest.approx(10**6, rel=0.01)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_shared_work_goes_on_until_its_last_task_is_dropped():
    calls, tasks = [], [Task(name) for name in "ab"]

    @remembered
    def endless():
        calls.append(0)
        for _ in paced(range(10**6), "Round"):
            calls[-1] += 1
            time.sleep(0.002)

    with ThreadPoolExecutor(2) as pool:
        results = [pool.submit(tasks[0].run, lambda: in_turn(endless))]
        until(lambda: calls)
        results.append(pool.submit(tasks[1].run, endless))
        until(lambda: tasks[1].leader)
        tasks[0].dropped, so_far = True, calls[0]
        until(lambda: calls[0] > so_far + 50)
        assert tasks[1].status()["step"].endswith(" of 1000000")
        tasks[1].dropped = True
        assert [type(each.exception(60)) for each in results] == [Dropped, Dropped]
    assert len(calls) == 1


def test_postponed_work_starts_again_when_there_is_room():
    started, release, waiter = threading.Event(), threading.Event(), Task("b")

    def hold():
        need(memory.most)
        started.set()
        release.wait(60)

    with ThreadPoolExecutor(2) as pool:
        pool.submit(Task("a").run, hold)
        started.wait(60)
        result = pool.submit(waiter.run, lambda: in_turn(release.is_set, megabytes=1000))
        until(lambda: waiter.status()["state"] == "memory")
        assert Task("c").run(lambda: in_turn(release.is_set)) is False
        release.set()
        assert result.result(60) is True


class Recorder:
    def __init__(self):
        self.loops, self.units, self.needs = [], [], []

    def pause(self):
        self.units.append(self.loops[0].unit if self.loops else None)

    def need(self, size):
        self.needs.append(size)


@pytest.fixture
def recorder():
    token = PACER.set(recorder := Recorder())
    yield recorder
    PACER.reset(token)


def test_the_library_pauses_between_groups_iterations_and_strips(recorder, slices, photo):
    kspace, mask = hifi.to_kspace(slices[0]), hifi.make_mask("equispaced", (40, 48), 2)
    hifi.reconstruct(kspace, mask)
    hifi.reconstruct(kspace, mask, method="compressed-sensing")
    m3sr.reconstruct(photo)
    assert {"Group", "Iteration", "Strip"} <= set(recorder.units)
    assert recorder.loops == []


def test_a_file_is_weighed_by_its_header_before_it_is_decoded(tmp_path, monkeypatch):
    Image.new("1", (9000, 7000)).save(path := tmp_path / "blank.png")
    path.write_bytes(path.read_bytes()[:200])
    monkeypatch.setattr(memory, "budget", 2000 * MB)
    with path.open("rb") as file:
        scene = store.add_upload([("blank.png", file)])
    assert "GB of memory" in Task("a").run(lambda: ask("spectral/photo", scene=scene)).error


def test_an_array_is_weighed_by_its_own_type(recorder, tmp_path, slices):
    np.save(tmp_path / "scan.npy", slices.astype(np.float32))
    volume = hifi.files.read_volume(tmp_path / "scan.npy")
    assert 2 <= max(recorder.needs) / volume.data.nbytes <= 5


def test_a_slice_too_large_for_the_budget_is_refused_before_it_is_simulated():
    large = uploaded(np.eye(2048, dtype=np.uint8))
    sheet = Task("a").run(lambda: ask("mri/network", acquisition=large, coils=32))
    assert "GB of memory" in sheet.error


@pytest.mark.parametrize(
    ("limit", "message"), [("MOST_SECONDS", "was stopped after"), ("MOST_BYTES", "would take")]
)
def test_an_export_past_a_limit_leaves_nothing(tmp_path, slices, monkeypatch, limit, message):
    np.save(path := tmp_path / "scan.npy", slices)
    monkeypatch.setattr(exports, limit, 0)
    before = set(store.home().iterdir())
    with pytest.raises(InputError, match=message):
        Task("a").run(lambda: (pause(), mri(str(path))))
    assert set(store.home().iterdir()) == before


def test_old_exports_make_room_before_a_new_one_is_written(monkeypatch):
    monkeypatch.setattr(store, "DISK_BYTES", 1000)
    kept = store.Store("export")
    with kept.new(600) as folder:
        (folder / "first").write_bytes(bytes(600))
        kept.keep(folder)
    with kept.new(600):
        assert not folder.exists()
        with pytest.raises(InputError, match="under way"), kept.new(600):
            pass
