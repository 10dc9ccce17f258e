import threading

import pytest

from veilface_tools.importing.overlap import two_at_a_time


def test_two_batches_are_under_way_and_replies_keep_their_order():
    second_is_done = threading.Event()

    def send(batch):
        assert batch or second_is_done.wait(30)
        second_is_done.set()
        return batch

    assert list(two_at_a_time(send, range(5))) == list(range(5))


def test_a_refusal_stops_the_import_after_the_batch_that_was_under_way():
    sent = []

    def send(batch):
        sent.append(batch)
        return 1 / (batch - 1)

    with pytest.raises(ZeroDivisionError):
        list(two_at_a_time(send, range(9)))
    assert sorted(sent) == [0, 1, 2]
