import asyncio
import contextlib
from asyncio import run

import agents
import httpx2
import openai
import pytest
import structlog
from agents import Agent, GuardrailFunctionOutput, RunConfig, Runner, function_tool
from agents.extensions import handoff_filters
from agents.testing import ScriptedModel, assistant_message, function_call

import structlog_agentrecords as ar

from .kits import KITS, client_of, respond

log = structlog.get_logger()
C1 = RunConfig(group_id="c1")


@pytest.fixture(autouse=True)
def _instrumented():
    with ar.instrument_openai_agents():
        yield
    agents.set_trace_processors([])
    agents.set_tracing_disabled(False)


@pytest.fixture
def kit(request):
    return KITS[getattr(request, "param", "responses")]


both_models = pytest.mark.parametrize("kit", ["responses", "chat"], indirect=True)


async def plain(agent, given="hi", **options):
    return await Runner.run(agent, given, run_config=C1, **options)


async def streamed(agent, given="hi", **options):
    result = Runner.run_streamed(agent, given, run_config=C1, **options)
    async for _ in result.stream_events():
        pass
    return result


both_ways = pytest.mark.parametrize("start", [plain, streamed])


def nothing():
    return None


def search():
    log.info("in a tool")
    return {"rooms": 2}


@both_ways
def test_a_handoff_ends_one_episode_and_starts_the_next(records, start):
    bob = Agent(
        "Bob",
        tools=[function_tool(search)],
        model=ScriptedModel(
            [[function_call("search", {}, call_id="2")], [assistant_message("ok")]]
        ),
    )
    model = ScriptedModel([[function_call("transfer_to_bob", {}, call_id="1")]])
    run(start(Agent("Alice", handoffs=[bob], model=model)))
    assert records.episodes() == [("Alice", None, "finished"), ("Bob", None, "finished")]
    assert records.places("in a tool") == [("Bob", "c1", "Bob")]
    assert records.said() == [("tool", "{'rooms': 2}")]


@both_models
@pytest.mark.parametrize("input_filter", [None, "remove_all_tools"])
def test_a_handoff_repeats_no_message(kit, records, input_filter):
    chosen = input_filter and getattr(handoff_filters, input_filter)
    handoff = agents.handoff(kit.agent("Bob"), input_filter=chosen)
    run(plain(kit.agent("Alice", search, handoffs=[handoff])))
    assert [(m["agent"], m["role"], m["event"]) for m in records.messages()] == [
        ("Alice", "user", "hi"),
        ("Alice", "assistant", ""),
        ("Alice", "tool", "{'rooms': 2}"),
        ("Alice", "tool", '{"assistant": "Bob"}'),
        ("Bob", "assistant", "done"),
    ]


def test_an_agent_as_a_tool_is_nested(kit, records):
    model = ScriptedModel(
        [[function_call("ask", {"input": "help"}, call_id="1")], [assistant_message("ok")]]
    )
    tool = kit.agent("Bob", search).as_tool("ask", "Ask Bob.")
    run(plain(Agent("Alice", tools=[tool], model=model)))
    assert records.episodes() == [("Alice", None, "finished"), ("Bob", "Alice", "finished")]
    assert records.places("help") == records.places("in a tool") == [("Bob", "c1", "Bob")]


def test_runs_in_one_trace_share_its_conversation_and_a_session_repeats_nothing(kit, records):
    async def main():
        session = agents.SQLiteSession("s")
        with (
            contextlib.closing(session),
            agents.trace("chat", group_id="g"),
            agents.custom_span("request"),
        ):
            for _ in range(2):
                await Runner.run(kit.agent("Alice"), "hi", session=session)
                log.info("between")

    run(main())
    assert records.said() == [("user", "hi"), ("assistant", "done")] * 2
    assert records.places("hi") == [("Alice", "g", "Alice")] * 2
    assert records.places("between") == [("app", None, None)] * 2


@both_models
@both_ways
@pytest.mark.parametrize("kind", ["input", "blocking input", "output"])
def test_a_tripped_guardrail_fails_the_episode(kit, records, start, kind):
    def trip(*_):
        log.info("checking")
        return GuardrailFunctionOutput(None, tripwire_triggered=True)

    if kind == "output":
        options = {"output_guardrails": [agents.OutputGuardrail(trip)]}
    else:
        guardrail = agents.InputGuardrail(trip, run_in_parallel=kind == "input")
        options = {"input_guardrails": [guardrail]}
    with pytest.raises(agents.AgentsException, match="tripwire") as caught:
        run(start(kit.agent("Alice", **options)))
    log.error("gave up", exc_info=caught.value)
    assert records.episodes() == [("Alice", None, "failed")]
    assert "tripwire" in records.lines("has failed episode Alice.")[0]["error"]
    assert records.places("hi") == records.places("checking") == [("Alice", "c1", "Alice")]
    assert records.places("gave up") == [("Alice", "c1", "Alice")]


@both_ways
def test_a_guardrail_that_trips_during_a_model_call_fails_the_episode(records, start):
    called = asyncio.Event()

    async def slow(request):
        called.set()
        await asyncio.sleep(0.05)
        return respond(request)

    async def trip(*_):
        await called.wait()
        return GuardrailFunctionOutput(None, tripwire_triggered=True)

    model = agents.OpenAIResponsesModel("m", client_of(slow))
    with pytest.raises(agents.InputGuardrailTripwireTriggered):
        run(start(Agent("Alice", model=model, input_guardrails=[agents.InputGuardrail(trip)])))
    assert records.episodes() == [("Alice", None, "failed")]


@both_ways
def test_too_many_turns_fail_the_episode(kit, records, start):
    with pytest.raises(agents.MaxTurnsExceeded):
        run(start(kit.agent("Alice", nothing), max_turns=1))
    assert records.messages()[-1]["tool"] == "nothing"
    assert records.episodes() == [("Alice", None, "failed")]
    assert "Max turns" in records.lines("has failed episode Alice.")[0]["error"]


@pytest.mark.parametrize(
    ("options", "error"),
    [({}, "redacted"), ({"failure_error_function": lambda *_: "An error occurred"}, "'full'")],
)
def test_a_tool_error_that_the_model_is_told_of(kit, records, options, error):
    def book():
        raise KeyError("full")

    run(plain(kit.agent("Alice", tools=[function_tool(book, **options)])))
    assert records.episodes() == [("Alice", None, "finished")]
    [result] = [m for m in records.messages() if m["role"] == "tool"]
    assert result["event"].startswith("An error occurred")
    assert result["error"] == records.lines("tool call failed")[0]["error"]
    assert error in result["error"]


@both_ways
@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_wait_for_approval_and_its_resumption(kit, records, start, decision):
    tools = [function_tool(search), function_tool(nothing, needs_approval=True)]
    agent = kit.agent("Alice", tools=tools)
    result = run(start(agent))
    state = result.to_state()
    getattr(state, decision)(result.interruptions[0])
    run(start(agent, state))
    assert records.episodes() == [("Alice", None, "waiting"), ("Alice", None, "finished")]
    _, reply, *results, _ = records.messages()
    assert [m["tool_call_id"] for m in results] == [call["id"] for call in reply["tool_calls"]]
    assert {m["conversation"] for m in records.messages()} == {"c1"}


def test_a_cancelled_stream(kit, records):
    async def main():
        async def hang():
            result.cancel()
            await asyncio.Event().wait()

        result = Runner.run_streamed(kit.agent("Alice", hang), "hi")
        async for _ in result.stream_events():
            pass

    run(main())
    assert records.episodes() == [("Alice", None, "cancelled")]


@both_ways
@both_models
def test_a_failed_model_call_is_no_reply_and_its_input_is_not_repeated(kit, records, start):
    client = client_of(lambda request: httpx2.Response(400, json={}))
    with pytest.raises(openai.BadRequestError):
        run(start(Agent("Alice", model=type(kit.model)("m", client)), "first"))
    assert records.said() == [("user", "first")]
    run(kit.run(kit.agent("Alice"), "second", "c1", [{"role": "user", "content": "first"}]))
    assert records.said() == [("user", "first"), ("user", "second"), ("assistant", "done")]
    assert records.episodes() == [("Alice", None, "failed"), ("Alice", None, "finished")]


@both_models
def test_without_sensitive_data_the_counts_stay(kit, records):
    config = RunConfig(trace_include_sensitive_data=False)
    run(Runner.run(kit.agent("Alice", search), "hi", run_config=config))
    assert records.said() == [("assistant", ""), ("tool", ""), ("assistant", "")]
    assert records.messages()[0]["input_tokens"] == 11
    assert records.episodes() == [("Alice", None, "finished")]


def test_other_processors_stay_as_they_are(kit, records):
    class Other(agents.TracingProcessor):
        on_trace_start = on_trace_end = on_span_start = shutdown = force_flush = lambda *_: None

        def on_span_end(self, span):
            kinds.append(span.span_data.type)

    kinds, other = [], Other()
    agents.set_trace_processors([other])
    with ar.instrument_openai_agents():
        run(plain(kit.agent("Alice")))
    assert agents.tracing.get_trace_processors() == (other,)
    assert "agent" in kinds
    assert len(records.messages()) == 2


@pytest.mark.parametrize(
    ("cause", "remedy"),
    [
        ("disabled before", "enable it"),
        ("disabled for the run", "enable it"),
        ("removed", "call instrument_openai_agents() after it"),
    ],
)
def test_the_user_is_told_once_why_nothing_is_recorded(records, capsys, cause, remedy):
    if cause == "disabled before":
        agents.set_tracing_disabled(True)
        ar.instrument_openai_agents()
        told = capsys.readouterr().err
    else:
        if cause == "removed":
            agents.set_trace_processors([])
        config = RunConfig(tracing_disabled=cause != "removed")
        for _ in range(2):
            run(Runner.run(KITS["chat"].agent("Alice", search), "hi", run_config=config))
        told = capsys.readouterr().err
    [sentence] = told.splitlines()
    assert remedy in sentence
