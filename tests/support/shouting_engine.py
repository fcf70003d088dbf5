"""An engine that Parlour knows nothing of, with a request of its own."""

from backend.engine.contract import Finished, Generate, Load, Loaded, Timings, Token, Usage
from backend.workers.jobs import Handler
from backend.workers.messages import Finding, Request


class Whisper(Request[Finding], frozen=True):
    text: str


class Shouter(Handler):
    def handle(self, job):
        match request := job.request:
            case Load():
                return Loaded("shouter", "chat", 1000, "", "CPU")
            case Generate():
                job.emit(Token(1, request.prompt.content[-1].text.upper()))
                return Finished("stop", Usage(), Timings())
            case Whisper():
                return Finding(request.text.lower())
        return super().handle(job)
