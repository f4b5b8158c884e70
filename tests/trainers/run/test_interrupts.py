import signal

import pytest

from sparring.run.interrupts import stop_requests


def test_a_signal_becomes_a_request_and_its_echo_does_not_interrupt():
    before = signal.getsignal(signal.SIGINT)
    with stop_requests() as stopping:
        assert not stopping()
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        assert stopping()
    assert signal.getsignal(signal.SIGINT) is before


def test_a_signal_can_be_passed_on_once_the_work_is_done():
    events = []
    before = signal.signal(signal.SIGTERM, lambda *_: events.append("the program's handler"))
    try:
        with stop_requests(pass_on=True):
            signal.raise_signal(signal.SIGTERM)
            events.append("saved")
    finally:
        signal.signal(signal.SIGTERM, before)
    assert events == ["saved", "the program's handler"]


def test_work_with_nothing_to_save_is_interrupted_at_once():
    with stop_requests(), pytest.raises(KeyboardInterrupt), stop_requests(at_once=True):
        signal.raise_signal(signal.SIGTERM)
