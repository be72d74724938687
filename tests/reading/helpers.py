def record(message, second=0, *, agent="A", level="INFO ", state="", conversation="-"):
    return f"2026-10-21 18:00:{second:02} {level} [{state}] [{conversation}] {agent} {message}\n"


def append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "ab") as file:
        file.write(text.encode() if isinstance(text, str) else text)
    return path
