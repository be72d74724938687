"""What an adapter has written, in the shapes that the tests compare."""

import structlog_agentrecords as ar


class Records:
    def __init__(self, folder):
        self.folder = folder

    def all(self):
        return list(ar.read(self.folder))

    def lines(self, text):
        return [record for record in self.all() if record["event"] == text]

    def messages(self):
        return [record for record in self.all() if "role" in record]

    def said(self):
        return [(message["role"], message["event"]) for message in self.messages()]

    def places(self, text):
        """The agent, conversation and episode's name of each line with this text."""
        names = {start["episode_id"]: start["agent"] for start in self._marks("has started")}
        return [
            (line["agent"], line["conversation"], names.get(line.get("episode_id")))
            for line in self.lines(text)
        ]

    def episodes(self):
        """The agent, the parent's agent and the last state of each. None may be left open."""
        starts = {start["episode_id"]: start for start in self._marks("has started")}
        ends = self._marks("has finished", "has failed", "has cancelled", "has paused")
        assert sorted(end["episode_id"] for end in ends) == sorted(starts)
        states = {end["episode_id"]: end["episode_state"] for end in ends}
        return [
            (
                start["agent"],
                starts.get(start.get("parent_episode_id"), {}).get("agent"),
                states[id],
            )
            for id, start in starts.items()
        ]

    def _marks(self, *openings):
        return [record for record in self.all() if record["event"].startswith(openings)]
