"""Python collects cycles on whichever thread is running, and Qt crashes if a timer's owner is
destroyed on any thread but its own. So collection happens on the GUI thread alone, between events.
"""

import gc

from PySide6.QtCore import QAbstractEventDispatcher

# Objects made, then young collections, then middle ones, before each kind of collection is due.
THRESHOLDS = (5000, 10, 50)


def collect_when_due() -> None:
    counts = gc.get_count()
    if counts[0] > THRESHOLDS[0]:
        gc.collect(max(age for age in range(3) if counts[age] > THRESHOLDS[age]))


def collect_on_gui_thread() -> None:
    gc.disable()
    gc.freeze()  # modules and classes, which would make every full collection a stall
    dispatcher = QAbstractEventDispatcher.instance()
    assert dispatcher
    dispatcher.aboutToBlock.connect(collect_when_due)
