"""An editor's side of the Debug Adapter Protocol, over the client of dap-python."""

import os
import select
import subprocess

import dap
from dap.base import ErrorResponse


class Handler(dap.handler.Handler):
    """dap-python takes the absent body of these responses for a whole response."""

    def handle_response(self, response):
        if response.success and not response.body:
            self.client._pending_requests.pop(response.request_seq)
            return response
        return super().handle_response(response)


class Editor:
    def __init__(self):
        self.adapter = subprocess.Popen(["softwarp", "debug", "--dap"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.client, self.events, self.responses = dap.Client("softwarp"), [], []
        self.client.handler = Handler(self.client)
        self.capabilities = self.response()
        self.event("Initialized")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.adapter.stdin.close()
        assert self.adapter.wait(30) == 0
        self.adapter.stdout.close()

    def receive(self):
        self.adapter.stdin.write(self.client.send())
        self.adapter.stdin.flush()
        assert select.select([self.adapter.stdout], [], [], 120)[0], "the adapter says nothing"
        data = os.read(self.adapter.stdout.fileno(), 1 << 20)
        assert data, "the adapter has ended"
        for message in self.client.receive(data):
            (self.events if type(message).__name__.endswith("Event") else self.responses).append(message)

    def response(self):
        while not self.responses:
            self.receive()
        return self.responses.pop(0)

    def ask(self, command, **arguments):
        self.client.send_request(command, arguments)
        response = self.response()
        if isinstance(response, ErrorResponse):
            raise RuntimeError(response.message)
        return response

    def event(self, name):
        while not (found := [each for each in self.events if type(each).__name__ == f"{name}Event"]):
            assert "TerminatedEvent" not in [type(each).__name__ for each in self.events], self.events
            self.receive()
        self.events.remove(found[0])
        return found[0]

    def start(self, program, arguments, file, line, condition=""):
        """Runs to a breakpoint, and returns the thread and its frames."""
        self.ask("launch", program=program, args=arguments)
        self.ask("setBreakpoints", source={"path": str(file)}, breakpoints=[{"line": line, "condition": condition}])
        self.ask("configurationDone")
        return self.stopped("breakpoint")

    def stopped(self, reason):
        event = self.event("Stopped")
        assert event.reason == reason
        return event.threadId, self.ask("stackTrace", threadId=event.threadId).stackFrames

    def open(self, container):
        found = self.ask("variables", variablesReference=container.variablesReference).variables
        return {variable.name: variable for variable in found}

    def scope(self, frame, name):
        return self.open(next(each for each in self.ask("scopes", frameId=frame.id).scopes if each.name == name))
