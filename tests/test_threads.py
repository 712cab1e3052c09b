import threading
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from splat_thermal.threads import threaded


def test_results_keep_their_order_and_few_items_are_held():
    drawn = []

    def items():
        for number in range(30):
            drawn.append(threading.current_thread())
            yield number

    def work(number):
        time.sleep(0.003 * (number % 3 == 0))
        return 2 * number

    for number, result in enumerate(threaded(work, items(), 3)):
        assert result == 2 * number and len(drawn) <= number + 6
    assert drawn == [threading.current_thread()] * 30


def test_a_failure_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(threaded(lambda number: 1 / number, [1, 0, 2], 2))


def test_blas_has_one_thread_until_the_last_pool_ends():
    def counts():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        first, second = threaded(abs, [1, 2]), threaded(abs, [1, 2])
        next(first), next(second), list(first)
        assert counts() == {1}
        list(second)
        assert 2 in counts()
