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


def test_every_batch_that_was_stored_is_reported_before_a_refusal_or_a_damaged_file_stops_the_import():
    for send, batches, stored in (
        (lambda n: 1 / (n - 1), range(9), [-1, 1]),
        (abs, (1 / n for n in (1, 2, 0)), [1, 0.5]),
    ):
        replies = []
        with pytest.raises(ZeroDivisionError):
            replies.extend(two_at_a_time(send, batches))
        assert replies == stored
