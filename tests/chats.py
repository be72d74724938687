"""Chat messages, and a folder to log them to."""

import base64

import structlog

import structlog_agentrecords as ar

PNG = bytes(range(256)) * 4
PNG_URL = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"


def text(words):
    return {"type": "text", "text": words}


def user(content):
    return {"role": "user", "content": content}


def call(call_id, arguments="{}", name="search"):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def says(content, *calls):
    return {"role": "assistant", "content": content} | ({"tool_calls": [*calls]} if calls else {})


def result(call_id, content, **keys):
    return {"role": "tool", "content": content, "tool_call_id": call_id, **keys}


class Chat:
    """Alice's conversation `c`, recorded in *folder*."""

    def __init__(self, folder, **options):
        self.folder = folder
        structlog.configure(
            processors=[ar.Recorder(folder, **options), lambda *_: ""],
            logger_factory=structlog.ReturnLoggerFactory(),
        )

    def log(self, messages, /, **fields):
        ar.log_messages(messages, **{"agent": "Alice", "conversation": "c", **fields})

    def read(self, **options):
        return ar.read_messages(self.folder, **{"conversation": "c", **options})

    def round_trip(self, messages, /, **fields):
        self.log(messages, **fields)
        return self.read()

    def records(self):
        return list(ar.read(self.folder))

    def column(self, key):
        return [record.get(key) for record in self.records()]

    def text(self):
        return (self.folder / "Alice.history").read_text("utf-8")
