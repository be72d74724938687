"""One way to drive each real framework, so that the same tests hold for all.

Every model follows one script: it answers a user by calling each of its tools, and otherwise
says "done". Each call takes 11 tokens and gives 7.
"""

import itertools
import json

import agents
import httpx2
import openai
import pydantic_ai
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool as langchain_tool
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

import structlog_agentrecords as ar

_numbers = itertools.count()


def calls_for(last_role, tool_names):
    """The id and name of each call that the script makes."""
    return [(f"call-{next(_numbers)}", name) for name in tool_names if last_role == "user"]


def respond(request):
    body = json.loads(request.content)
    answer, events = (_chat if "messages" in body else _response)(body)
    if not body.get("stream"):
        return httpx2.Response(200, json=answer)
    text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return httpx2.Response(200, text=text, headers={"content-type": "text/event-stream"})


def _chat(body):
    names = [tool["function"]["name"] for tool in body.get("tools", ())]
    calls = [
        {"index": n, "id": id, "type": "function", "function": {"name": name, "arguments": "{}"}}
        for n, (id, name) in enumerate(calls_for(body["messages"][-1]["role"], names))
    ]
    message = {"role": "assistant", **({"tool_calls": calls} if calls else {"content": "done"})}
    usage = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
    common = {"id": "chat-1", "created": 0, "model": "scripted", "usage": usage}
    choice = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    return (
        {**common, "object": "chat.completion", "choices": [{**choice, "message": message}]},
        [{**common, "object": "chat.completion.chunk", "choices": [{**choice, "delta": message}]}],
    )


def _response(body):
    names = [tool["name"] for tool in body.get("tools", ())]
    output = [
        {"type": "function_call", "id": f"f{id}", "call_id": id, "name": name, "arguments": "{}"}
        for id, name in calls_for(body["input"][-1].get("role"), names)
    ] or [
        {
            "type": "message",
            "id": f"message-{next(_numbers)}",
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": "done", "annotations": []}],
        }
    ]
    response = {
        "id": "response-1",
        "object": "response",
        "created_at": 0,
        "model": "scripted",
        "status": "completed",
        "output": output,
        "usage": {
            "input_tokens": 11,
            "output_tokens": 7,
            "total_tokens": 18,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    return response, [{"type": "response.completed", "sequence_number": 0, "response": response}]


def client_of(handler):
    http_client = httpx2.AsyncClient(transport=httpx2.MockTransport(handler))
    return openai.AsyncOpenAI(api_key="-", base_url="http://model.invalid", http_client=http_client)


class OpenAIAgents:
    instrument = staticmethod(ar.instrument_openai_agents)

    def __init__(self, model_class):
        self.model = model_class("scripted", client_of(respond))

    def agent(self, name, *functions, **options):
        tools = [agents.function_tool(f, failure_error_function=None) for f in functions]
        options = {"tools": tools, "instructions": "Be brief.", **options}
        return agents.Agent(name, model=self.model, **options)

    async def run(self, agent, text, conversation=None, history=()):
        items = [*history, {"role": "user", "content": text}]
        config = agents.RunConfig(group_id=conversation)
        return (await agents.Runner.run(agent, items, run_config=config)).to_input_list()

    async def stream(self, agent, text, conversation, consume):
        config = agents.RunConfig(group_id=conversation)
        result = agents.Runner.run_streamed(agent, text, run_config=config)
        async for _ in result.stream_events():
            await consume()


class ScriptedChatModel(BaseChatModel):
    tool_names: tuple = ()
    model: str = "scripted"
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return ScriptedChatModel(tool_names=[tool.name for tool in tools])

    def _generate(self, messages, *_, **__):
        calls = calls_for(messages[-1].type.replace("human", "user"), self.tool_names)
        message = AIMessage(
            "" if calls else "done",
            tool_calls=[{"id": id, "name": name, "args": {}} for id, name in calls],
            usage_metadata={"input_tokens": 11, "output_tokens": 7, "total_tokens": 18},
        )
        return ChatResult(generations=[ChatGeneration(message=message)])


class LangChain:
    instrument = staticmethod(ar.instrument_langchain)

    def agent(self, name, *functions, **options):
        tools = [langchain_tool(function, description="A tool.") for function in functions]
        return create_agent(
            ScriptedChatModel(), tools, name=name, system_prompt="Be brief.", **options
        )

    def config(self, conversation):
        return {"configurable": {"thread_id": conversation}} if conversation else None

    async def run(self, agent, text, conversation=None, history=()):
        state = {"messages": [*history, ("user", text)]}
        return (await agent.ainvoke(state, self.config(conversation)))["messages"]

    async def stream(self, agent, text, conversation, consume):
        async for _ in agent.astream_events({"messages": text}, self.config(conversation)):
            await consume()


def _pydantic_calls(messages, info):
    is_user = messages[-1].parts[-1].part_kind == "user-prompt"
    return calls_for(is_user and "user", [tool.name for tool in info.function_tools])


async def _pydantic_reply(messages, info):
    calls = [pydantic_ai.ToolCallPart(name, {}, id) for id, name in _pydantic_calls(messages, info)]
    usage = pydantic_ai.RequestUsage(input_tokens=11, output_tokens=7)
    return pydantic_ai.ModelResponse(calls or [pydantic_ai.TextPart("done")], usage=usage)


async def _pydantic_stream(messages, info):
    calls = enumerate(_pydantic_calls(messages, info))
    if deltas := {n: DeltaToolCall(name, "{}", tool_call_id=id) for n, (id, name) in calls}:
        yield deltas
    else:
        yield "do"
        yield "ne"


class PydanticAI:
    instrument = staticmethod(ar.instrument_pydantic_ai)

    def agent(self, name, *functions, **options):
        model = FunctionModel(
            _pydantic_reply, stream_function=_pydantic_stream, model_name="scripted"
        )
        options = {"tools": functions, "system_prompt": "Be brief.", **options}
        return pydantic_ai.Agent(model, name=name, **options)

    async def run(self, agent, text, conversation=None, history=()):
        result = await agent.run(text, conversation_id=conversation, message_history=history)
        return result.all_messages()

    async def stream(self, agent, text, conversation, consume):
        async with agent.run_stream(text, conversation_id=conversation) as result:
            await consume()
            async for _ in result.stream_text(debounce_by=None):
                await consume()


FRAMEWORKS = ("responses", "langchain", "pydantic-ai")
"""One kit for each adapter."""
KITS = {
    "responses": OpenAIAgents(agents.OpenAIResponsesModel),
    "chat": OpenAIAgents(agents.OpenAIChatCompletionsModel),
    "langchain": LangChain(),
    "pydantic-ai": PydanticAI(),
}
