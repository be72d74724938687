"""Tasks: opened by a phrase such as "remind me to", and closed by saying that they are done."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from dataclasses import dataclass

from .text import FILLER, Said, cut, sentences, stem, straighten, words

_MAX_CHARS = 200
# Only the latest tasks that share a word with a sentence are tried, which keeps the time linear.
_MAX_CANDIDATES = 20

_MARKED = (
    r"\[[ x]?\](?= )|[☐☑✅]|\b(?:to-?do|to do|action item|reminder) ?:|^todo\b"
    r"|\b(?:remind (?:me|us)|(?:don'?t|do not) (?:let me )?forget)\b[\w ]{0,20}? to\b"
    r"|(?:^|please )(?:remember|make sure) to\b"
)
_INTENDED = (
    r"(?<!do )(?<!if )(?<!think )\b(?:i|we)(?:'ll|'ve| will)?(?: also| still| really| just)? "
    r"(?:(?:need|have|(?:have )?got|ought) to|should(?! have| not)|must(?! have| not))\b(?!')"
    r"|^(?:also |still )?need to\b"
)
# An assistant's "I need to check" is a step of its reply, and no task.
_OPENERS = {
    "user": re.compile(f"({_MARKED}|{_INTENDED})", re.IGNORECASE),
    "assistant": re.compile(f"({_MARKED})", re.IGNORECASE),
}
_CHECKED = ("[x]", "☑", "✅")
_TAIL = re.compile(r"(?:[ ,](?:and|but|also|then|please|thanks)){1,3}$", re.IGNORECASE)
_CLAUSE_END = re.compile(
    r";| but |, and |(?:,| and| so) (?=(?:I|we|still|not|now)\b)", re.IGNORECASE
)
_DONE = re.compile(r"\b(?:done|finished|completed?|handled|resolved|sorted|t\w+ care of)\b|✅")
# These say that a task is done only beside its very words, as in "I did the laundry".
_VAGUE_PAST = re.compile(r"\b(?:did|took|taken|went|got|made|gave)\b")
_NOT_DONE = re.compile(
    r"\b(?:not|no(?!,)|never|nothing|cannot|yet|still|will|would|should|must|needs?|going|once"
    r"|when|if|until|unless|almost|nearly|half\w*|part(?:ial)?ly|far from|unable|failed|forgot"
    r"|remind\w*|be|being|(?:to|please) (?:complete|get)|(?:have|has|did|is|was)nt)\b"
    r"|^please|n't|'ll|\?"
)
_NAME = re.compile(r"(?<= )[A-Z]\w+|\b\w*\d\w*")
_IRREGULAR = """
    bought:buy sent:send paid:pay wrote:write written:write met:meet ran:run built:build fed:feed
    sold:sell found:find brought:bring spoke:speak read:read set:set put:put
"""
_VERB_OF_PAST = dict(pair.split(":") for pair in _IRREGULAR.split())


@dataclass(eq=False)
class _Task:
    text: str
    stems: list[str]
    is_done: bool = False


def find_todos(said: list[Said]) -> list[dict[str, str]]:
    tasks = _Tasks()
    for role, text in said:
        for sentence in sentences(straighten(text)):
            before, *pieces = _OPENERS[role].split(sentence)
            if pieces[:2] == ["✅", ""]:  # The mark stands after what is done.
                before, pieces = sentence, []
            for clause in _CLAUSE_END.split(before):
                tasks.close(clause, role)
            for opener, rest in zip(pieces[::2], pieces[1::2], strict=True):
                task = _TAIL.sub("", rest.strip(" .!?,;:*")).rstrip(" ,")
                tasks.open(cut(task, _MAX_CHARS), is_done=opener.lower() in _CHECKED)
    return [{"text": t.text, "status": "done" if t.is_done else "pending"} for t in tasks.all]


class _Tasks:
    def __init__(self) -> None:
        self.all: list[_Task] = []
        self._by_stems: dict[frozenset[str], _Task] = {}
        self._by_stem: dict[str, deque[_Task]] = defaultdict(lambda: deque(maxlen=_MAX_CANDIDATES))

    def open(self, text: str, *, is_done: bool) -> None:
        if not (stems := _stems(text)):
            return
        # The same words and more, as in "call Ann" and "call Ann on Monday", are the same task.
        alike = (t for t in self._candidates(stems) if _starts_alike(t.stems, stems))
        task = self._by_stems.get(frozenset(stems)) or next(alike, None)
        if task is None:
            task = self._by_stems[frozenset(stems)] = _Task(text, stems)
            self.all.append(task)
            for each in set(stems):
                self._by_stem[each].append(task)
        task.is_done = is_done

    def close(self, clause: str, role: str) -> None:
        """Close the tasks of which *clause* says that they are done."""
        lowered = clause.lower()
        if _NOT_DONE.search(lowered):
            return
        says_done = _DONE.search(lowered) is not None
        pasts = [word for word in words(lowered) if word.endswith("ed") or word in _VERB_OF_PAST]
        verbs = set(_stems(" ".join(pasts)))
        rest, vague_pasts = _VAGUE_PAST.subn("", _DONE.sub("", lowered))
        stems = set(_stems(rest))
        names = set(_NAME.findall(clause))
        open_tasks = [
            task
            for task in self._candidates(stems)
            if not task.is_done
            if says_done or task.stems[0] in verbs or (vague_pasts and stems == set(task.stems))
            if not _names_another(names, set(_NAME.findall(task.text)))
        ]
        named = [task for task in open_tasks if stems.issuperset(task.stems[:2])]
        # "The report is done" closes a task only if no other is about a report.
        hinted = [task for task in open_tasks if stems.issubset(task.stems)]
        if says_done and not stems and role == "user":
            hinted = self.all[-1:]
        for task in named or (hinted if len(hinted) == 1 else []):
            task.is_done = True

    def _candidates(self, stems: list[str] | set[str]) -> list[_Task]:
        return list(dict.fromkeys(task for each in stems for task in self._by_stem.get(each, ())))


def _stems(text: str) -> list[str]:
    return [stem(_VERB_OF_PAST.get(word, word)) for word in words(text) if word not in FILLER]


def _starts_alike(one: list[str], other: list[str]) -> bool:
    shared = min(len(one), len(other))
    return shared > 1 and one[:shared] == other[:shared]


def _names_another(names: set[str], task_names: set[str]) -> bool:
    return bool(names - task_names and task_names - names)
