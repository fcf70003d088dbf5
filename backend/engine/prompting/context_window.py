"""Which turns of a long chat the model still sees.

The choice depends on the turns alone, so reading ahead, Send and a restart all make the same one.
"""

from collections.abc import Sequence
from itertools import accumulate

from backend.engine.contract import Role


def reply_room(context: int) -> int:
    return min(context // 4, 4096)


def least_reply_room(context: int) -> int:
    return min(context // 8, 256)


def first_remembered(roles: Sequence[Role], sizes: Sequence[int], fixed: int, context: int) -> int:
    """Finds the oldest turn to keep. `fixed` tokens go to the system prompt and framing."""
    limit = context - reply_room(context) - fixed
    # History is trimmed before the next message forces it, so that it can be read ahead.
    history_limit = limit - context // 16
    before = [0, *accumulate(sizes)]
    questions = [index for index, role in enumerate(roles) if role == "user"]
    oldest = 0  # into `questions`
    for newest, question in enumerate(questions):
        for end, most in ((question, history_limit), (question + 1, limit)):
            if before[end] - before[questions[oldest]] <= most:
                continue
            # Every trim costs a fresh read, so it takes half. The last exchange stays if it can.
            while oldest < newest:
                kept = before[end] - before[questions[oldest]]
                if kept <= (most if oldest == newest - 1 else most // 2):
                    break
                oldest += 1
    return questions[oldest] if oldest else 0
