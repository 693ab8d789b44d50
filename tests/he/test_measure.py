"""The measuring code, on a clock that the test moves."""

from types import SimpleNamespace

import pytest

from packfed.he import MatVec, measure


def test_steps_take_turns_and_each_keeps_its_least_time(monkeypatch):
    ticks = []
    monkeypatch.setattr(measure, "time", SimpleNamespace(perf_counter=lambda: sum(ticks)))

    def steps():
        durations = iter([5, 1, 3, 4, 6, 2, 2, 9, 1, 1])
        return dict.fromkeys("ab", lambda: ticks.append(next(durations)))

    assert measure.least_times(steps(), 0) == {"a": 3, "b": 1}
    assert len(ticks) == 6
    assert measure.least_times(steps(), 25) == {"a": 2, "b": 1}


def test_sizes_are_those_of_real_messages():
    plan, (matrix, vector) = MatVec((3, 40)), measure.operands((3, 40))
    secret, public = plan.keygen()
    request = plan.encrypt(secret, vector)
    reply = plan.apply(public, plan.prepare(matrix), request)
    found = measure.Trial(plan, matrix, vector).measure(0)
    assert found.wire_bytes == len(bytes(request)) + len(bytes(reply))
    assert found.key_bytes == len(bytes(public))


def test_a_wrong_product_is_never_reported():
    matrix, vector = measure.operands((3, 40))
    trial = measure.Trial(MatVec((3, 40)), matrix, vector)
    matrix[0] = 0  # NumPy now multiplies another matrix than the prepared one
    with pytest.raises(ArithmeticError, match="past its bound"):
        trial.measure(0)
