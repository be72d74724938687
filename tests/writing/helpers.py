import structlog_agentrecords as ar


def write(files, message, agent="A", **keys):
    files(None, "info", {"agent": agent, "event": message, **keys})


def messages(source):
    return [event["event"] for event in ar.read(source, on_problem="raise")]


def contents(folder):
    """Each file's name and messages."""
    return {path.name: messages(path) for path in folder.iterdir()}
