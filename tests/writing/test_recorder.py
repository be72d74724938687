import asyncio
import copy
import io
import json
import logging
import pickle
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest import mock

import pytest
import structlog
from structlog import processors, stdlib
from structlog.contextvars import bind_contextvars, merge_contextvars

import structlog_agentrecords as ar

from ..processes import run_unmeasured
from .helpers import contents, messages

TURN = [{"role": "user", "content": "I am a@example.org"}, {"role": "assistant", "content": "Hi"}]
WRAPPERS = {
    "filtering": structlog.make_filtering_bound_logger(logging.INFO),
    "stdlib": stdlib.BoundLogger,
    "generic": structlog.BoundLogger,
    "async": stdlib.AsyncBoundLogger,
}
FACTORIES = ["print", "write", "bytes", "return", "capturing", "logging"]
USUAL = [
    merge_contextvars,
    processors.add_log_level,
    stdlib.PositionalArgumentsFormatter(),
    processors.StackInfoRenderer(),
    structlog.dev.set_exc_info,
    processors.format_exc_info,
    processors.UnicodeDecoder(),
]


@pytest.fixture(autouse=True)
def _same_logger_class():
    kind = logging.getLoggerClass()
    yield
    logging.setLoggerClass(kind)


def use(*chain, **options):
    """A logger whose calls return the event that leaves *chain*."""
    options.setdefault("logger_factory", structlog.ReturnLoggerFactory())
    structlog.configure([*chain, lambda logger, name, event: ((event,), {})], **options)
    return structlog.get_logger("app.tools")


def only_event(folder):
    [event] = ar.read(folder, on_problem="raise")
    return event


def factory_and_output(name):
    out = io.BytesIO() if name == "bytes" else io.StringIO()
    if name == "capturing":
        factory = structlog.testing.CapturingLoggerFactory()
        return factory, lambda: repr(factory.logger.calls)
    if name == "logging":
        logging.basicConfig(stream=out, level="INFO", force=True)
    return {
        "print": lambda: structlog.PrintLoggerFactory(out),
        "write": lambda: structlog.WriteLoggerFactory(out),
        "bytes": lambda: structlog.BytesLoggerFactory(out),
        "return": structlog.ReturnLoggerFactory,
        "logging": stdlib.LoggerFactory,
    }[name](), out.getvalue


async def application(wrapper):
    """What its log calls return."""
    log, returned = structlog.get_logger("app.tools").bind(run=1), []

    async def call(method, *args, **keys):
        result = getattr(log, method)(*args, **keys)
        returned.append(await result if asyncio.iscoroutine(result) else result)

    bind_contextvars(user="u-1")
    with ar.scope(agent="Alice", conversation="c"), ar.episode(1, announce=False) as episode:
        await call("info", "mail a@example.org", password="hunter2", args={"n": [1]})
        episode.state = "searching"
        await call("info", "said", history=True)
        await call("info", "turn", turn=True, messages=copy.deepcopy(TURN))
        await call("awarning" if wrapper in ("filtering", "stdlib") else "warning", "slow\né")
        await call("info", *(["2 rooms"] if wrapper == "generic" else ["%d rooms", 2]))
    try:
        with ar.scope(agent="Bob"):
            raise KeyError("room")
    except KeyError:
        await call("exception", "failed")
    return returned


@pytest.mark.parametrize("place", [0, 1, len(USUAL)], ids=["first", "after the merge", "last"])
@pytest.mark.parametrize("factory", FACTORIES)
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_any_chain_records_everything_once_and_keeps_its_output(tmp_path, wrapper, factory, place):
    def output_with(*recorders):
        logger_factory, output = factory_and_output(factory)
        for recorder in recorders:
            logging.getLogger().addHandler(ar.AgentFilesHandler(recorder))
        dumps = lambda *a, **k: json.dumps(*a, **k).encode()  # noqa: E731
        renderer = processors.JSONRenderer(dumps if factory == "bytes" else json.dumps)
        chain = [*USUAL[:place], *recorders, *USUAL[place:], renderer]
        structlog.configure(chain, WRAPPERS[wrapper], logger_factory=logger_factory)
        return asyncio.run(application(wrapper)), output()

    assert output_with(ar.Recorder(tmp_path, redact=True)) == output_with()
    assert contents(tmp_path) == {
        "Alice.log": ["mail [redacted:email]", "turn", "slow\né", "2 rooms"],
        "Alice.history": ["said"],
        "Alice.jsonl": ["turn"],
        # In another thread, nothing tells which exception a rendered trace was.
        "app.log" if (wrapper, place) == ("async", len(USUAL)) else "Bob.log": ["failed"],
    }
    mail, said, audit, turn, slow, _, failed = ar.read(tmp_path)
    assert (mail["password"], mail["user"], mail["run"]) == ("[redacted:secret]", "u-1", 1)
    assert [event["episode_state"] for event in (mail, said)] == ["running", "searching"]
    assert (audit["last_user_message"], turn["message_count"]) == ("I am [redacted:email]", 2)
    assert (slow["level"], slow["conversation"], failed["level"]) == ("warning", "c", "error")
    assert failed["exception"].endswith("KeyError: 'room'")


def test_episode_ids_are_in_the_files_and_not_in_the_applications_output(tmp_path):
    seen = structlog.testing.LogCapture()
    recorder = ar.Recorder(tmp_path)
    logging.getLogger().addHandler(ar.AgentFilesHandler(recorder))
    log = use(recorder, seen)
    with ar.episode("outer", agent="A"), pytest.raises(KeyError), ar.episode("inner"):  # noqa: PT012
        log.info("inside")
        logging.warning("plain")
        raise KeyError(7)
    outer, inner, inside, plain, failed, _ = ar.read(tmp_path)
    assert inner["parent_episode_id"] == outer["episode_id"] != inner["episode_id"]
    assert inside["episode_id"] == plain["episode_id"] == inner["episode_id"]
    assert failed["error"] == "KeyError: 7"
    assert {key for event in seen.entries for key in event} == {"event", "history", "log_level"}


def test_exact_times_and_episode_ids_can_be_turned_off(tmp_path):
    recorder = ar.Recorder(tmp_path, exact_time=False, episode_ids=False)
    logging.getLogger().addHandler(ar.AgentFilesHandler(recorder))
    with ar.episode(1, agent="A", announce=False):
        use(recorder).info("ours")
        logging.getLogger("A").warning("plain")
    assert "\t" not in (tmp_path / "A.log").read_text()


@pytest.mark.parametrize("utc", [True, False])
@pytest.mark.parametrize(
    "fmt", [None, "iso", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S.%f", "%H:%M"]
)
def test_records_keep_their_order_after_any_time_stamper(tmp_path, local_zone, fmt, utc):
    local_zone("Asia/Tokyo")
    log = use(processors.TimeStamper(fmt, utc or fmt is None), ar.Recorder(tmp_path))
    before = datetime.now(UTC) - timedelta(microseconds=1)
    returned = [log.info(str(number), agent="BA"[number % 2]) for number in range(6)]
    events = list(ar.read(tmp_path))
    assert [event["event"] for event in events] == list("012345")
    assert before <= events[0]["timestamp"] <= datetime.now(UTC)
    if fmt == "iso" and utc:
        assert events[0]["timestamp"] == datetime.fromisoformat(returned[0]["timestamp"])
    assert events[0].get("timestamp_text") == (returned[0]["timestamp"] if fmt == "%H:%M" else None)


def test_a_time_that_the_call_gives_is_kept(tmp_path):
    use(ar.Recorder(tmp_path, tz="UTC")).info("replayed", timestamp="2020-01-02 03:04:05")
    assert only_event(tmp_path)["timestamp"] == datetime(2020, 1, 2, 3, 4, 5, tzinfo=UTC)


@pytest.mark.parametrize("is_configured", [True, False])
@pytest.mark.parametrize("merge", [merge_contextvars, ar.merge_agent_context])
def test_a_key_that_a_scrubber_removed_stays_removed(tmp_path, merge, is_configured):
    def scrub(logger, method_name, event):
        del event["pin"]
        return event

    bind_contextvars(pin="1234")
    chain = [merge, scrub, ar.Recorder(tmp_path)]
    log = use(*chain) if is_configured else structlog.wrap_logger(None, [*chain, lambda *_: ""])
    log.info("outside")
    with ar.scope(agent="Alice"):
        log.info("turn", turn=True, messages=TURN)
    assert ["pin" in event for event in ar.read(tmp_path)] == [False] * 3


def test_a_chain_given_to_wrap_logger_needs_no_merge(tmp_path):
    bind_contextvars(user="u-1")
    with ar.scope(agent="Alice", conversation="c"):
        structlog.wrap_logger(None, [ar.Recorder(tmp_path), lambda *_: ""]).info("x", agent="Bob")
    event = only_event(tmp_path)
    assert (event["agent"], event["conversation"], event["user"]) == ("Bob", "c", "u-1")


def test_a_structured_trace_is_a_field_without_locals(tmp_path):
    log = use(processors.dict_tracebacks, ar.Recorder(tmp_path))

    def fail(pin):
        raise KeyError

    try:
        try:
            fail("12" + "34x")
        except KeyError as error:
            raise ExceptionGroup("all", [error]) from None
    except ExceptionGroup:
        assert "1234x" in repr(log.exception("failed"))
    assert only_event(tmp_path)["exception"][0]["exc_type"] == "ExceptionGroup"
    assert "1234x" not in (tmp_path / "app.log").read_text()


def test_the_stack_and_the_loggers_name_are_recorded(tmp_path):
    logging.getLogger().setLevel("INFO")
    structlog.configure([])
    structlog.wrap_logger(
        logging.getLogger("app.tools"), [ar.Recorder(tmp_path), lambda *_: ""]
    ).info("here", stack_info=True)
    event = only_event(tmp_path)
    assert event["logger"] == "tools"
    assert "test_the_stack_and_the_loggers_name" in event["stack"].splitlines()[-2]


def test_the_calls_own_logger_and_record_come_first(tmp_path):
    record = SimpleNamespace(name="other", created=0)
    use(ar.Recorder(tmp_path)).info("x", logger_name="given", _record=record)
    event = only_event(tmp_path)
    assert (event["logger"], event["timestamp"].timestamp()) == ("given", 0)


def test_a_call_with_no_stack_left_is_counted_and_does_not_raise(tmp_path):
    errors = []
    recorder = ar.Recorder(tmp_path, on_error=errors.append)
    with mock.patch("os.write", side_effect=RecursionError):
        use(recorder).info("x")
    assert (recorder.failures, [type(error) for error in errors]) == (1, [RecursionError])


def test_after_the_renderer_it_says_so_and_passes_the_line_on(tmp_path, capsys):
    recorder = ar.Recorder(tmp_path)
    assert recorder(None, "info", "a line") == "a line"
    assert recorder.failures == 1
    assert "Recorder got a str: put it before the renderer" in capsys.readouterr().err


def test_a_pickled_one_writes_to_the_same_files(tmp_path):
    use(pickle.loads(pickle.dumps(ar.Recorder(tmp_path, redact=True)))).info("a@example.org")
    assert messages(tmp_path) == ["[redacted:email]"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"episode_ids": "no"}, "episode_ids"), ({"redact": 1}, "redact"), ({"size": 1}, "size")],
)
def test_wrong_options_raise_at_construction(tmp_path, options, cause):
    with pytest.raises(TypeError, match=cause):
        ar.Recorder(tmp_path, **options)


@pytest.mark.parametrize(("call", "redact"), [("log.info", False), ("plain", True)])
def test_what_a_signal_handler_raises_gets_through_the_log_call(tmp_path, call, redact):
    code = f"""
        import io, logging, signal, structlog

        def time_out(*_):
            global armed
            armed = False
            raise TimeoutError("the tool took too long")

        def plain(message, **extra):
            logging.info("%s", message, extra=extra)

        recorder = ar.configure(sys.argv[1], console=io.StringIO(), redact={redact})
        log, caught = structlog.get_logger(), 0
        signal.signal(signal.SIGALRM, time_out)
        {call}("the first call loads modules", value=object())

        # In a function, as Python 3.13.0 lets a signal at a loop's end escape a `try` round it.
        def log_until_timeout(seconds):
            signal.setitimer(signal.ITIMER_REAL, seconds)
            while armed:
                {call}("x", value=object(), nested={{"a": [1.5, {{2}}]}})

        for number in range(100):
            try:
                armed = True
                log_until_timeout(0.0002 + number * 0.000007)
            except TimeoutError:
                caught += 1
        print(caught, recorder.failures)
    """
    assert run_unmeasured(code, tmp_path) == "100 0\n"
