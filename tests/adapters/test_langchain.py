import asyncio
import logging
import warnings
from asyncio import run
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated

import pytest
import structlog
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import FakeListLLM, GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import InjectedToolCallId, ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent
from langgraph.types import Command, RetryPolicy, interrupt

import structlog_agentrecords as ar

from .kits import KITS, ScriptedChatModel

log = structlog.get_logger()
kit = KITS["langchain"]
C1 = kit.config("c1")
HI = {"messages": [("user", "hi")]}
ONE_CALL = [("user", "hi"), ("assistant", ""), ("tool", "found"), ("assistant", "done")]


@pytest.fixture(autouse=True)
def _instrumented():
    with ar.instrument_langchain():
        yield


def graph(*, parallel=False, name=None, checkpointer=None, **nodes):
    builder, last = StateGraph(MessagesState), START
    for key, node in nodes.items():
        builder.add_node(key, node).add_edge(last, key)
        last = START if parallel else key
    return builder.compile(name=name, checkpointer=checkpointer)


def react_agent(*tools, **options):
    with warnings.catch_warnings(action="ignore"):  # It is deprecated, and much used.
        return create_react_agent(ScriptedChatModel(), list(tools), **options)


def search():
    """Search."""
    log.info("line")
    return "found"


def note(state):
    log.info("line")


def answer(state):
    return {"messages": [ScriptedChatModel().invoke(state["messages"])]}


def ask():
    """Ask a person."""
    return interrupt("May I?")


def invoke(runnable, given, config):
    return runnable.invoke(given, config)


def ainvoke(runnable, given, config):
    return run(runnable.ainvoke(given, config))


both_ways = pytest.mark.parametrize("start", [invoke, ainvoke])


@both_ways
def test_the_innermost_node_is_the_agent(records, start):
    def library(state):
        logging.getLogger("library").warning("line")

    inner = graph(parallel=True, left=note, right=library)
    start(graph(name="workflow", plan=note, team=inner), HI, C1)
    assert sorted(records.places("line")) == [(n, "c1", n) for n in ("left", "plan", "right")]
    assert sorted(records.episodes(), key=str) == [
        ("left", "team", "finished"),
        ("plan", None, "finished"),
        ("right", "team", "finished"),
        ("team", None, "finished"),
    ]
    assert records.said() == [("user", "hi")]


@pytest.mark.parametrize("make", [kit.agent, lambda name, tool: react_agent(tool, name=name)])
@pytest.mark.parametrize(
    ("name", "node", "episodes"),
    [
        ("Alice", None, [("Alice", None)]),
        ("Alice", "Alice", [("Alice", None)]),
        ("Alice", "desk", [("desk", None), ("Alice", "desk")]),
        (None, "desk", [("desk", None)]),
    ],
)
def test_a_prebuilt_agent_goes_by_its_name_or_its_nodes(records, make, name, node, episodes):
    agent = make(name, search)
    (graph(**{node: agent}) if node else agent).invoke(HI, C1)
    assert records.places("line") == [(name or node, "c1", name or node)]
    assert records.episodes() == [(*episode, "finished") for episode in episodes]
    assert records.said() == ONE_CALL


def test_an_unnamed_agent_by_itself_goes_by_its_nodes(records):
    kit.agent(None, search).invoke(HI, C1)
    assert records.places("line") == [("tools", "c1", "tools")]
    assert records.said() == ONE_CALL


def test_what_a_named_agent_calls_without_a_name_is_that_agents(records):
    def delegate():
        kit.agent(None, search).invoke(HI)
        graph(step=note).invoke(HI)
        return "ok"

    kit.agent("Alice", delegate).invoke(HI, C1)
    assert records.places("line") == [("Alice", "c1", "Alice")] * 2
    assert records.episodes() == [("Alice", None, "finished"), ("Alice", "Alice", "finished")]


def test_the_functional_api(records):
    @task
    def draft():
        log.info("line")

    @entrypoint()
    def writer(_):
        draft().result()
        log.info("line")

    writer.invoke("go", C1)
    assert records.places("line") == [("draft", "c1", "draft"), ("writer", "c1", "writer")]
    assert records.episodes() == [("writer", None, "finished"), ("draft", "writer", "finished")]


def test_runs_in_threads_and_batches(records):
    agent = kit.agent("Alice", search)
    with ThreadPoolExecutor() as pool:
        pool.submit(agent.invoke, HI, C1).result()
    agent.batch([HI, HI], [kit.config("c2"), kit.config("c3")])
    assert sorted(records.places("line")) == [("Alice", id, "Alice") for id in ("c1", "c2", "c3")]


@pytest.mark.parametrize("mode", ["updates", "messages"])
def test_the_consumer_of_a_sync_stream_and_its_scopes_stay_outside(records, mode):
    stream = kit.agent("Alice", search).stream(HI, C1, stream_mode=mode)
    next(stream)
    log.info("consuming")
    with ar.scope(agent="Web", conversation="other"):
        list(stream)
    assert records.places("consuming") == [("app", None, None)]
    assert records.places("line") == [("Alice", "c1", "Alice")]
    assert records.said() == ONE_CALL


def test_a_stream_that_is_closed_early_is_cancelled(records):
    stream = kit.agent("Alice", search).stream(HI, C1)
    next(stream)
    stream.close()
    assert records.episodes() == [("Alice", None, "cancelled")]


@both_ways
def test_an_interrupt_waits_and_its_resumption_repeats_nothing(records, start):
    agent = kit.agent("Alice", search, ask, checkpointer=InMemorySaver())
    start(agent, HI, C1)
    start(agent, Command(resume="yes"), C1)
    assert records.episodes() == [("Alice", None, "waiting"), ("Alice", None, "finished")]
    assert records.said() == [*ONE_CALL[:3], ("tool", "yes"), ONE_CALL[3]]
    assert records.lines("tool call failed") == []


def test_an_agent_that_stops_before_its_tools_waits(records):
    agent = kit.agent("Alice", search, checkpointer=InMemorySaver(), interrupt_before=["tools"])
    agent.invoke(HI, C1)
    agent.invoke(None, C1)
    assert records.episodes() == [("Alice", None, "waiting"), ("Alice", None, "finished")]
    assert records.said() == ONE_CALL


def test_calls_that_no_tool_answers_have_their_results(records):
    class Model(GenericFakeChatModel):
        def bind_tools(self, *_, **__):
            return self

    @dataclass
    class Answer:
        pass

    calls = [{"id": name, "name": name, "args": {}} for name in ("missing", "Answer")]
    model = Model(messages=(AIMessage("", tool_calls=[call]) for call in calls))
    create_agent(model, [search], name="Alice", response_format=ToolStrategy(Answer)).invoke(HI, C1)
    assert [m.get("tool", m["role"]) for m in records.messages()] == [
        *("user", "assistant", "missing", "assistant", "Answer")
    ]
    assert [line["tool"] for line in records.lines("tool call failed")] == ["missing"]
    assert records.episodes() == [("Alice", None, "finished")]


def test_tools_that_a_resumed_node_runs_again_have_one_result(records):
    def call(state):
        model = ScriptedChatModel(tool_names=["search", "ask"])
        return {"messages": [model.invoke(state["messages"])]}

    flow = graph(call=call, run=ToolNode([search, ask]), reply=answer, checkpointer=InMemorySaver())
    flow.invoke(HI, C1)
    flow.invoke(Command(resume="yes"), C1)
    assert len(records.lines("line")) == 2
    assert records.said() == [*ONE_CALL[:3], ("tool", "yes"), ONE_CALL[3]]


def test_an_interrupt_before_any_reply(records):
    def approve(state):
        interrupt("May I?")

    flow = graph(team=graph(gate=approve), reply=answer, checkpointer=InMemorySaver())
    flow.invoke(HI, C1)
    flow.invoke(Command(resume="yes"), C1)
    assert [state for _, _, state in records.episodes()] == ["waiting"] * 2 + ["finished"] * 3
    assert records.said() == [("user", "hi"), ("assistant", "done")]


def test_a_call_that_a_person_rejects_has_its_result(records):
    middleware = [HumanInTheLoopMiddleware({"search": True})]
    agent = kit.agent("Alice", search, middleware=middleware, checkpointer=InMemorySaver())
    agent.invoke(HI, C1)
    agent.invoke(Command(resume={"decisions": [{"type": "reject", "message": "No."}]}), C1)
    assert records.episodes() == [("Alice", None, "waiting"), ("Alice", None, "finished")]
    assert [role for role, _ in records.said()] == ["user", "assistant", "tool", "assistant"]


def test_parallel_nodes_that_send_one_history_record_it_once(records):
    graph(parallel=True, left=answer, right=answer).invoke(HI, C1)
    assert sorted(records.said()) == [("assistant", "done")] * 2 + [("user", "hi")]


def test_the_same_words_said_again_within_a_run_are_recorded_again(records):
    def again(state):
        return {"messages": [HumanMessage("hi")]}

    graph(first=answer, again=again, second=answer).invoke(HI, C1)
    assert records.said() == [("user", "hi"), ("assistant", "done")] * 2


@both_ways
def test_a_handoff_to_the_parent_is_no_failure(records, start):
    def transfer(call_id: Annotated[str, InjectedToolCallId]):
        update = {"messages": [ToolMessage("moved", tool_call_id=call_id)]}
        return Command(goto="Bob", graph=Command.PARENT, update=update)

    builder = StateGraph(MessagesState).add_node("Alice", kit.agent("Alice", transfer))
    start(builder.add_node("Bob", kit.agent("Bob")).add_edge(START, "Alice").compile(), HI, C1)
    assert records.episodes() == [("Alice", None, "finished"), ("Bob", None, "finished")]
    assert records.said() == [*ONE_CALL[:2], ("tool", "moved"), ONE_CALL[3]]
    assert not any("error" in record for record in records.all())


@pytest.mark.parametrize("handler", ["node", "tool"])
def test_a_tool_error_that_the_model_is_told_of(records, handler):
    @tool
    def book():
        """Book."""
        raise ToolException("full")

    book.handle_tool_error = handler == "tool"
    with warnings.catch_warnings(action="ignore"):
        node = ToolNode([book], handle_tool_errors=True)
        create_react_agent(ScriptedChatModel(), node, name="Alice").invoke(HI, C1)
    assert records.episodes() == [("Alice", None, "finished")]
    [result] = [m for m in records.messages() if m["role"] == "tool"]
    assert result["error"] == records.lines("tool call failed")[0]["error"]
    assert result["error"].endswith(": full")


def test_a_step_timeout_cancels(records):
    async def hang(state):
        await asyncio.Event().wait()

    flow = graph(tools=hang, name="Alice")
    flow.step_timeout = 0.05
    with pytest.raises(TimeoutError):
        ainvoke(flow, HI, C1)
    assert records.episodes() == [("Alice", None, "cancelled")]


@pytest.mark.parametrize("passes_the_call", [True, False])
def test_a_loop_written_by_hand_stays_in_its_scope(records, passes_the_call):
    model, messages = ScriptedChatModel().bind_tools([tool(search)]), [HumanMessage("hi")]
    with ar.scope(agent="Alice", conversation="c1"):
        messages.append(model.invoke(messages))
        [call] = messages[-1].tool_calls
        result = tool(search).invoke(call if passes_the_call else call["args"])
        messages.append(result if passes_the_call else ToolMessage(result, tool_call_id=call["id"]))
        model.invoke(messages)
    assert records.said() == ONE_CALL
    assert records.places("found") == records.places("line") == [("Alice", "c1", None)]
    assert records.episodes() == []


def test_a_node_that_calls_a_tool_itself(records):
    def work(state):
        reply = ScriptedChatModel().bind_tools([tool(search)]).invoke(state["messages"])
        result = tool(search).invoke(reply.tool_calls[0]["args"])
        return {"messages": [reply, ToolMessage(result, tool_call_id=reply.tool_calls[0]["id"])]}

    graph(work=work, reply=answer).invoke(HI, C1)
    assert records.said() == ONE_CALL
    assert "duration_ms" in records.lines("found")[0]


def test_chains_text_models_and_retrievers(records):
    class Retriever(BaseRetriever):
        def _get_relevant_documents(self, query):
            log.info("line")
            return []

    chain = ChatPromptTemplate([("user", "{text}")]) | ScriptedChatModel()
    chain.invoke({"text": "hi"}, C1)
    RunnableLambda(note).invoke(None, C1)
    FakeListLLM(responses=["blue"]).invoke("sky", C1)
    graph(find=lambda state: Retriever().invoke("q") or None).invoke({"messages": []}, C1)
    assert records.said() == [
        *(("user", "hi"), ("assistant", "done"), ("user", "sky"), ("assistant", "blue"))
    ]
    assert records.places("hi") == [("app", "c1", None)]
    assert records.places("line") == [("app", "c1", None), ("find", "c1", "find")]


def test_the_users_own_callbacks_stay(records):
    class Counter(BaseCallbackHandler):
        calls = 0

        def on_llm_end(self, *_, **__):
            self.calls += 1

    counter = Counter()
    kit.agent("Alice", search).invoke(HI, {"callbacks": [counter]})
    assert counter.calls == 2
    assert records.said() == ONE_CALL


def test_a_tool_that_another_tool_calls_is_no_message(records):
    def outer():
        return tool(search).invoke({})

    kit.agent("Alice", outer).invoke(HI, C1)
    assert records.said() == ONE_CALL


def test_a_picture_is_recorded_once_by_its_size(records):
    picture = {"type": "image", "base64": "YWJj", "mime_type": "image/png"}
    kit.agent("Alice", search).invoke({"messages": [HumanMessage([picture])]}, C1)
    [user] = [message for message in records.messages() if message["role"] == "user"]
    assert user["parts"] == [{"type": "media", "media_type": "image/png", "size": 3}]


@both_ways
def test_a_failed_node_and_its_retry_and_router(records, start):
    failures = [KeyError("again")]

    def flaky(state):
        if failures:
            raise failures.pop()

    def route(state):
        log.info("line")
        return "broken"

    retry = RetryPolicy(initial_interval=0, jitter=False, retry_on=KeyError)
    builder = StateGraph(MessagesState).add_node(flaky, retry_policy=retry)
    builder.add_node("broken", lambda state: 1 / 0).add_edge(START, "flaky")
    try:
        start(builder.add_conditional_edges("flaky", route).compile(), HI, C1)
    except ZeroDivisionError:
        log.exception("line")
    assert records.places("line") == [("flaky", "c1", "flaky"), ("broken", "c1", "broken")]
    assert [state for _, _, state in records.episodes()] == ["failed", "finished", "failed"]
