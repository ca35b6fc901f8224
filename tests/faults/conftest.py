from functools import partial

import pytest

pytest.register_assert_rewrite("tests.faults.job")

from tests.faults.job import Job  # noqa: E402


@pytest.fixture
def new_job(broker, workers, tmp_path):
    return partial(Job, broker, workers, tmp_path)


@pytest.fixture
def job(new_job):
    return new_job()
