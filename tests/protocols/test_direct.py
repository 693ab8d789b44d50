import pytest
from regressions import error, fit_jointly, synthetic


@pytest.mark.parametrize("model", ["linear", "logistic"])
def test_equals_the_pooled_fit(model):
    table = synthetic(model)
    assert error(table, *fit_jointly(table)) < 1e-3
