"""Three agents hold 50 conversations at once, in all the ways that misfile records.

Each message names the agent, conversation and state under which it expects to be filed.
"""

import asyncio
import logging
import logging.handlers
import queue
import threading
from collections import Counter
from contextlib import aclosing, suppress
from contextvars import Context

import pytest
import structlog
from structlog.contextvars import bind_contextvars, clear_contextvars

import structlog_agentrecords as ar

CONVERSATIONS = [f"conv-{number}" for number in range(50)]
log = structlog.get_logger("agents.test")


class Program:
    def __init__(self):
        self.said = []
        self.jobs = asyncio.Queue()
        self.thread_jobs = queue.SimpleQueue()
        self.everyone = asyncio.Barrier(len(CONVERSATIONS))

    def say(self, what, agent, conversation, state, *, using=None, **keys):
        message = f"{what}|{agent}|{conversation}|{state}"
        self.said.append(message)
        (using or log.info)(message, **keys)

    async def run(self):
        asyncio.get_running_loop().set_default_executor(ar.ContextExecutor(4))
        worker = asyncio.create_task(self.work())
        thread = threading.Thread(target=self.work_in_thread)
        thread.start()
        try:
            async with asyncio.timeout(60), asyncio.TaskGroup() as tasks:
                for conversation in CONVERSATIONS:
                    tasks.create_task(self.supervise(conversation))
        finally:
            worker.cancel()
            self.thread_jobs.put(None)
            thread.join()
        self.say("all done", "app", None, None)

    @ar.scope(agent="Carol")
    async def work(self):
        while True:
            job = await self.jobs.get()
            await job()
            self.say("worker between jobs", "Carol", None, None)
            self.jobs.task_done()

    def work_in_thread(self):
        for job in iter(self.thread_jobs.get, None):
            job()
            self.say("thread between jobs", "app", None, None)

    async def supervise(self, c):
        with ar.scope(conversation=c), ar.episode(c, agent="Alice") as episode:
            await self.everyone.wait()
            await self.use_tools(c)
            await self.hand_work_over(c)
            await self.stream(c)
            await self.change_state(c, episode)
        await self.fail(c)
        await self.be_cancelled(c)
        self.say("conversation over", "app", None, None)

    async def use_tools(self, c):
        @ar.scope(agent="Bob")
        async def ask_bob():
            await asyncio.sleep(0)
            self.say("decorated coroutine", "Bob", c, "running", history=True)

        @ar.scope(agent="Carol", episode_state=None)
        def ask_carol():
            self.say("decorated function", "Carol", c, None)

        async def rebind():
            bind_contextvars(conversation=f"{c}/side")
            self.say("bind_contextvars", "Alice", f"{c}/side", "running")
            clear_contextvars()
            self.say("clear_contextvars", "app", None, None)

        ask_carol()
        await asyncio.gather(ask_bob(), rebind())
        self.say("keys in the call", "Bob", c, "running", using=log.bind(agent="Bob").info)
        library = logging.getLogger("library.http")
        self.say("plain logging", "Alice", c, "running", using=library.info, extra={"status": 200})
        queued = logging.getLogger("queued.http")
        self.say("plain logging, queued", "Alice", c, "running", using=queued.info)

    async def hand_work_over(self, c):
        loop = asyncio.get_running_loop()
        await loop.run_in_executor(None, self.say, "executor", "Alice", c, "running")
        done = asyncio.Event()

        def thread_job():
            self.say("thread queue", "Alice", c, "running")
            loop.call_soon_threadsafe(done.set)

        async def job():
            await asyncio.sleep(0)
            self.say("task queue", "Alice", c, "running")

        self.thread_jobs.put(ar.carry(thread_job))
        self.jobs.put_nowait(ar.carry(job))
        await done.wait()
        await self.jobs.join()

    async def stream(self, c):
        closed = asyncio.Queue()

        @ar.scope(agent="Carol")
        def words():
            for word in "ab":
                self.say("generator", "Carol", c, "running")
                yield word

        @ar.scope(agent="Bob")
        async def tokens(pause=0):
            try:
                for word in words():
                    self.say("async generator", "Bob", c, "running")
                    yield word
                    await asyncio.sleep(pause)
            finally:
                self.say("async generator closing", "Bob", c, "running")
                closed.put_nowait(None)

        async def finish(started):
            async for _ in started:
                self.say("consumer in another task", "app", None, None)

        async for _ in tokens():
            break
        self.say("after break", "Alice", c, "running")
        async with aclosing(tokens()) as stream:
            await anext(stream)
            self.say("consumer", "Alice", c, "running")
        await anext(stream := tokens(pause=60))
        with suppress(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.001)
        await stream.aclose()
        await anext(stream := tokens())
        await asyncio.create_task(finish(stream), context=Context())
        for _ in range(4):
            await closed.get()

    async def change_state(self, c, episode):
        changed = asyncio.Event()

        async def sibling():
            await changed.wait()
            self.say("sibling task", "Alice", c, "waiting")

        watcher = asyncio.create_task(sibling())
        await asyncio.to_thread(Context().run, setattr, episode, "state", "waiting")
        changed.set()
        await watcher
        self.say("parent task", "Alice", c, "waiting")

    async def fail(self, c):
        async def tool(agent):
            with ar.scope(agent=agent, conversation=c):
                raise LookupError(f"{agent} found nothing")

        try:
            with ar.scope(conversation=c), ar.episode(c, agent="Bob", state="searching"):
                await tool("Bob")
        except LookupError:
            self.say("outer except", "Bob", c, "searching", using=log.exception)
            self.say("outer except, plain", "Bob", c, "searching", using=logging.exception)
        for agents, expected in [(["Carol", "Carol"], "Carol"), (["Bob", "Carol"], "app")]:
            try:
                async with asyncio.TaskGroup() as tasks:
                    for agent in agents:
                        tasks.create_task(tool(agent))
            except* LookupError:
                self.say("task group", expected, c, None, using=log.exception)

    async def be_cancelled(self, c):
        with suppress(TimeoutError):
            async with asyncio.timeout(0):
                with ar.scope(conversation=c), ar.episode(c, agent="Carol"):
                    await asyncio.Event().wait()


@pytest.fixture
def outcome(tmp_path, monkeypatch):
    """What the program said, and the records read back from its files."""
    files = ar.configure(tmp_path, console=False)
    waiting = queue.SimpleQueue()
    queued = logging.getLogger("queued")
    monkeypatch.setattr(queued, "handlers", [logging.handlers.QueueHandler(waiting)])
    monkeypatch.setattr(queued, "propagate", False)
    listener = logging.handlers.QueueListener(waiting, ar.AgentFilesHandler(files))
    listener.start()
    program = Program()
    try:
        asyncio.run(program.run())
    finally:
        listener.stop()
        files.close()
    return program.said, list(ar.read(tmp_path, on_problem="raise"))


def test_no_record_is_misfiled_lost_or_doubled(outcome):
    said, records = outcome
    named = [record for record in records if "|" in record["event"]]
    assert len(said) > 30 * len(CONVERSATIONS)
    assert Counter(record["event"] for record in named) == Counter(said)
    for record in named:
        what, *expected = record["event"].split("|")
        assert [str(record[key]) for key in ("agent", "conversation", "episode_state")] == expected
        if what == "task group":
            assert record["exception"].count("LookupError: ") == 2
        if what == "plain logging":
            assert record["status"] == 200

    announced = {}
    for record in records:
        if "|" not in record["event"]:
            assert record["history"] is True
            assert record["event"].endswith(f" episode {record['conversation']}.")
            key = record["agent"], record["conversation"]
            announced.setdefault(key, []).append(record["episode_state"])
    lives = {
        "Alice": ["running", "waiting", "finished"],
        "Bob": ["searching", "failed"],
        "Carol": ["running", "cancelled"],
    }
    assert announced == {(agent, c): lives[agent] for agent in lives for c in CONVERSATIONS}
