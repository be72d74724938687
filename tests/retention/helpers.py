import structlog_agentrecords as ar


def record(conversation, text="hello", *, agent="A", time="2026-10-21 18:00:00"):
    return f"{time} INFO  [running] [{conversation}] {agent} {text}\n".encode()


def turn(conversation, text="hello"):
    return (
        '{"timestamp": "2026-10-21T18:00:00Z", "agent_id": "A", "turn_number": 1, '
        f'"last_user_message": "{text}", "conversation": "{conversation}"}}\n'
    ).encode()


GONE = record("gone", 'SECRET\n  SECRET too\n\t{"key":"SECRET"}')
KEPT = record("kept", "one\n  two")


def erase(source, **options):
    return ar.erase(source, conversation="gone", **options)


def files_in(folder):
    """The name and bytes of every file, hidden or not."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def numbers_by_writer(folder):
    numbers = {}
    for event in ar.read(folder, on_problem="raise"):
        if "number" in event:
            numbers.setdefault(event["writer"], []).append(event["number"])
    return numbers
