import asyncio
import io
import logging
import pickle
import sys

import pytest
import structlog

import structlog_agentrecords as ar

from .processes import run, run_unmeasured
from .writing.helpers import contents, messages

TURN = [{"role": "user", "content": "I am a@example.org"}, {"role": "assistant", "content": "Hi"}]


def test_one_call_writes_logs_histories_and_turns(tmp_path, capsys):
    files = ar.configure(tmp_path, console=False, max_chars=4, exact_time=True)
    log = structlog.get_logger("a.b").bind(run=1)
    with ar.scope(agent="Alice"):
        log.info("found %d", 2, me="me")
        log.info("offered", history=True)
        log.info("turn", turn=True, messages=TURN)
        logging.getLogger("httpx").info("GET")
        log.debug("hidden")
    assert contents(tmp_path) == {
        "Alice.log": ["found 2", "turn", "GET"],
        "Alice.history": ["offered"],
        "Alice.jsonl": ["turn"],
    }
    first = next(ar.read(tmp_path / "Alice.log"))
    assert (first["logger"], first["run"], first["me"]) == ("b", 1, "me")
    assert next(ar.read(tmp_path / "Alice.jsonl"))["last_user_message"] == "I am..."
    assert (files.failures, capsys.readouterr()) == (0, ("", ""))


def test_level_drops_neither_history_nor_turn_audits(tmp_path):
    ar.configure(tmp_path, console=False, level="ERROR")
    log = structlog.get_logger()
    with ar.episode(1, agent="A"):
        log.warning("dropped")
        logging.warning("dropped")
        log.bind(history=True).debug("bound")
        asyncio.run(log.adebug("async", history=True))
        log.info("turn", turn=True, messages=TURN)
        log.log(logging.CRITICAL, "kept")
    assert contents(tmp_path) == {
        "A.history": ["has started episode 1.", "bound", "async", "has finished episode 1."],
        "A.jsonl": ["turn"],
        "A.log": ["kept"],
    }
    assert (log.is_enabled_for(30), log.is_enabled_for(40), log.get_effective_level()) == (
        False,
        True,
        40,
    )


def test_a_second_call_replaces_the_first_also_for_loggers_in_use(tmp_path):
    log, own = structlog.get_logger(), logging.StreamHandler(io.StringIO())
    logging.getLogger().addHandler(own)
    for name, level in [("first", "warning"), ("second", "debug")]:
        ar.configure(tmp_path / name, console=False, level=level)
        log.debug("detail")
        log.warning(name)
        logging.warning(f"plain {name}")
    assert messages(tmp_path / "first") == ["first", "plain first"]
    assert messages(tmp_path / "second") == ["detail", "second", "plain second"]
    ar.configure(tmp_path / "third", stdlib=False)
    logging.warning("not routed")
    assert not (tmp_path / "third").exists()
    assert own.stream.getvalue() == "plain first\nplain second\nnot routed\n"
    assert logging.getLogger().level == logging.WARNING


def test_a_level_that_the_application_set_later_is_left_alone(tmp_path):
    ar.configure(tmp_path)
    logging.getLogger().setLevel(5)
    ar.configure(tmp_path)
    assert logging.getLogger().level == 5


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"level": "loud"}, ValueError),
        ({"redact": "yes"}, TypeError),
        ({"max_byte": 1}, TypeError),
        ({"console": "stderr"}, TypeError),
        ({"console": io.BytesIO()}, TypeError),
        ({"processors": print}, TypeError),
        ({"processors": ["scrub"]}, TypeError),
    ],
)
def test_a_wrong_call_leaves_the_last_one_in_force(tmp_path, options, error):
    ar.configure(tmp_path, console=False)
    with pytest.raises(error, match=next(iter(options))):
        ar.configure(tmp_path / "other", **options)
    structlog.get_logger().info("x")
    assert contents(tmp_path) == {"app.log": ["x"]}


@pytest.mark.parametrize("redact", [True, ar.Redactor()])
def test_redact_covers_files_turns_plain_logging_and_the_console(tmp_path, capsys, redact):
    ar.configure(tmp_path, redact=redact)
    structlog.get_logger().info("to a@example.org", turn=True, messages=TURN)
    logging.error("to %s", "a@example.org", exc_info=ValueError("a@example.org"))
    written = "".join(path.read_text() for path in tmp_path.iterdir()) + capsys.readouterr().out
    assert "example.org" not in written
    assert written.count("[redacted:email]") == 7


def test_a_failed_turn_counts_in_the_returned_files(tmp_path):
    (tmp_path / "A.jsonl").mkdir()
    errors = []
    files = ar.configure(tmp_path, console=False, on_error=errors.append)
    structlog.get_logger().info("turn", agent="A", turn=True, messages=TURN)
    assert files.failures == len(errors) == 1


def test_the_console_shows_events_without_control_characters_or_locals(tmp_path, capsys):
    ar.configure(tmp_path)
    try:
        password = "hunter" + "2"
        raise ValueError("\x1b[2J", len(password))
    except ValueError:
        structlog.get_logger("\x1b").bind(_record=password).exception(
            "a\x1b\nb", **{"\x07": "\x9b"}, stack_info=True
        )
    out = capsys.readouterr().out
    assert "[error    ] a\\x1b\n  b" in out
    assert "Stack (most recent call last)" in out
    assert "ValueError" in out
    assert out.replace("\n", "").isprintable()
    assert "hunter2" not in out


def test_the_console_shows_plain_logging_unless_the_application_does(tmp_path, capsys):
    ar.configure(tmp_path)
    logging.info("ours")
    logging.getLogger().addHandler(logging.StreamHandler(sys.stderr))
    logging.info("theirs")
    out, err = capsys.readouterr()
    assert ("ours" in out, "theirs" in out, err) == (True, False, "theirs\n")


def test_a_broken_console_or_format_never_stops_the_agent(tmp_path, monkeypatch):
    ar.configure(tmp_path)
    monkeypatch.setattr(sys, "stdout", None)
    log = structlog.get_logger()
    log.info("%d rooms", "two")
    log.info("%(n)d rooms", {"n": 2})
    log.info(history=None)
    assert messages(tmp_path) == ["%d rooms", "2 rooms", ""]
    assert next(ar.read(tmp_path))["args"] == ["two"]


def test_processors_run_before_anything_is_written_or_printed(tmp_path, capsys):
    def scrub(logger, method_name, event):
        if event["event"] == "noise":
            raise structlog.DropEvent
        del event["pin"]
        return event

    stock = [structlog.stdlib.filter_by_level, structlog.stdlib.add_logger_name]
    ar.configure(tmp_path, processors=(each for each in [*stock, scrub]))
    structlog.contextvars.bind_contextvars(pin="p1234")
    for log in (structlog.get_logger("a"), logging.getLogger("b")):
        log.info("noise")
        log.info("kept")
    assert messages(tmp_path) == ["kept", "kept"]
    assert "p1234" not in (tmp_path / "app.log").read_text() + capsys.readouterr().out


def test_a_renderer_among_the_processors_is_named_as_the_fault(tmp_path):
    ar.configure(tmp_path, processors=[structlog.processors.JSONRenderer()])
    with pytest.raises(TypeError, match="must return the event dict"):
        structlog.get_logger().info("x")


@pytest.mark.parametrize("episode_ids", [True, False])
def test_episode_ids_and_exact_turns_are_options(tmp_path, episode_ids):
    ar.configure(tmp_path, console=False, episode_ids=episode_ids, exact_time=True)
    with ar.episode(1, agent="A"):
        structlog.get_logger().info("turn", turn=True, messages=TURN)
        logging.info("plain")
    start, audit, *others = ar.read(tmp_path)
    assert (start["event"], audit["turn_number"]) == ("has started episode 1.", 1)
    assert ["episode_id" in event for event in (start, *others)] == [episode_ids] * 4


def test_it_says_when_it_drops_an_applications_chain(tmp_path, capsys):
    ar.configure(tmp_path)
    ar.configure(tmp_path, processors=[structlog.processors.add_log_level])
    ar.configure(tmp_path)
    structlog.configure([structlog.processors.add_log_level])
    ar.configure(tmp_path, processors=[structlog.processors.add_log_level])
    assert capsys.readouterr().err == ""
    structlog.configure([structlog.processors.JSONRenderer()])
    ar.configure(tmp_path)
    [line] = capsys.readouterr().err.splitlines()
    assert "Recorder" in line


@pytest.mark.parametrize("console", [True, False])
@pytest.mark.parametrize("wrapper", [None, structlog.make_filtering_bound_logger(0)])
def test_a_wrapped_logging_logger_is_written_and_printed_once(tmp_path, capsys, console, wrapper):
    ar.configure(tmp_path, console=console, redact=True)
    own = logging.StreamHandler(io.StringIO())
    logging.getLogger().addHandler(own)
    structlog.wrap_logger(logging.getLogger("x"), None, wrapper).info("hi a@example.org", n=1)
    [event] = ar.read(tmp_path)
    assert (event["event"], event["logger"], event["n"]) == ("hi [redacted:email]", "x", 1)
    assert own.stream.getvalue().count("hi [redacted:email]") == 1
    assert capsys.readouterr().out.count("hi [redacted:email]") == console


def test_another_wrapped_logger_gets_the_consoles_line(tmp_path, capsys):
    ar.configure(tmp_path)
    assert "[info     ] hi" in structlog.wrap_logger(structlog.ReturnLogger()).info("hi")
    assert (messages(tmp_path), capsys.readouterr().out) == (["hi"], "")


def test_a_bound_logger_keeps_its_level_in_another_process(tmp_path):
    ar.configure(tmp_path / "records", level="warning", console=False)
    log = structlog.get_logger().bind(agent="A")
    assert (log.isEnabledFor(20), log.isEnabledFor(30), log.getEffectiveLevel()) == (
        False,
        True,
        30,
    )
    (tmp_path / "log").write_bytes(pickle.dumps(log))
    code = """
        import pickle
        log = pickle.load(open(sys.argv[1], "rb"))
        log.info("dropped")
        log.warning("kept")
        print(log.is_enabled_for(20), log.isEnabledFor(30))
    """
    assert run(code, tmp_path / "log") == "False True\n"
    assert contents(tmp_path / "records") == {"A.log": ["kept"]}


def test_the_console_can_be_any_text_stream(tmp_path, capsys):
    stream = io.StringIO()
    for console in (sys.stderr, stream):
        ar.configure(tmp_path, console=console)
        structlog.get_logger().info("ours")
        logging.info("plain")
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), stream.getvalue().count("\n")) == ("", 2, 2)


class Redirect:
    """A stream with only `write` and `flush`, as Celery's."""

    def __init__(self, write):
        self.write = write

    def flush(self):
        pass


def test_a_stdout_with_only_write_and_flush_is_printed_to(tmp_path, monkeypatch):
    written = []
    monkeypatch.setattr(sys, "stdout", Redirect(written.append))
    ar.configure(tmp_path)
    structlog.get_logger().info("hello")
    assert "hello" in "".join(written)


@pytest.mark.parametrize("get_logger", [logging.getLogger, structlog.get_logger])
def test_a_stdout_that_logs_makes_one_record_of_a_print(tmp_path, monkeypatch, get_logger):
    def write(text):
        for line in text.strip().splitlines():
            get_logger("stdout").warning("out: %s", line)

    monkeypatch.setattr(sys, "stdout", Redirect(write))
    ar.configure(tmp_path)
    print("printed")
    structlog.get_logger().info("two\nlines")
    assert messages(tmp_path) == ["out: printed", "two\nlines"]


def test_what_is_logged_in_the_middle_of_a_print_is_written(tmp_path):
    printed = []

    def write(text):
        printed.append(text)
        logging.warning("the stream is slow")

    ar.configure(tmp_path, console=Redirect(write))
    structlog.get_logger().info("hello")
    assert (messages(tmp_path), len(printed)) == (["hello", "the stream is slow"], 1)


def test_a_child_forked_while_another_thread_prints_can_log(tmp_path):
    code = """
        import signal, structlog, threading, warnings

        warnings.simplefilter("ignore", DeprecationWarning)
        sys.stdout = open(os.devnull, "w")
        ar.configure(sys.argv[1])
        log, done = structlog.get_logger(), threading.Event()

        def chatter():
            while not done.is_set():
                log.info("busy")

        thread = threading.Thread(target=chatter)
        thread.start()
        for _ in range(20):
            if (child := os.fork()) == 0:
                signal.alarm(20)
                log.info("forked", agent="Child")
                os._exit(0)
            if os.waitpid(child, 0)[1]:
                break
        done.set()
    """
    run_unmeasured(code, tmp_path)
    assert messages(tmp_path / "Child.log") == ["forked"] * 20


def test_capture_logs_and_the_wrapped_logger_work_after_configure(tmp_path, capsys):
    ar.configure(tmp_path, console=False)
    log = structlog.get_logger()
    log.info("before")
    with structlog.testing.capture_logs() as captured:
        log.info("captured")
    structlog.wrap_logger(None, wrapper_class=structlog.BoundLogger).info("after")
    assert [event["event"] for event in captured] == ["captured"]
    assert (messages(tmp_path), capsys.readouterr().out) == (["before", "after"], "")


def test_importing_the_package_loads_and_configures_nothing():
    code = "print([name for name in sys.modules if name.startswith(('structlog', 'orjson'))])"
    assert run(code) == "['structlog_agentrecords']\n"


def test_every_public_name_loads_and_no_other():
    assert all(getattr(ar, name) is not None for name in dir(ar))
    with pytest.raises(AttributeError, match="no attribute 'reed'"):
        _ = ar.reed


@pytest.mark.parametrize("method", ["debug", "msg", "warn", "error", "exception", "fatal", "log"])
@pytest.mark.parametrize("prefix", ["", "a"])
def test_structlogs_own_parameter_names_can_be_fields(tmp_path, method, prefix):
    ar.configure(tmp_path, console=False, level="debug", stdlib=False)
    arguments = (25, "x") if method == "log" else ("x",)
    result = getattr(structlog.get_logger(), prefix + method)(*arguments, self=1, method_name="m")
    if prefix:
        asyncio.run(result)
    [event] = ar.read(tmp_path)
    assert (event["event"], event["self"], event["method_name"]) == ("x", 1, "m")


def test_any_level_number_can_be_logged(tmp_path, capsys):
    ar.configure(tmp_path, level=5, stdlib=False)
    log = structlog.get_logger()
    for level in (4, 5, 25):
        log.log(level, "x", stack_info="not a flag")
    asyncio.run(log.alog(35))
    assert [event["level"] for event in ar.read(tmp_path)] == ["trace", "level 25", "level 35"]
    assert len(capsys.readouterr().out.splitlines()) == 3


def test_async_methods_take_what_the_others_do_and_know_their_caller(tmp_path):
    ar.configure(tmp_path, console=False)
    adder = structlog.processors.CallsiteParameterAdder(
        [structlog.processors.CallsiteParameter.FUNC_NAME]
    )
    structlog.get_config()["processors"].insert(0, adder)

    async def caller(log):
        await log.alog(25, "any level")
        await log.awarning("%d do not fit", "these")
        await log.ainfo(event="keywords", level="error")
        await log.aexception("failed")

    asyncio.run(caller(structlog.get_logger()))
    assert [
        (event["level"], event["event"], event["func_name"]) for event in ar.read(tmp_path)
    ] == [
        ("level 25", "any level", "caller"),
        ("warning", "%d do not fit", "caller"),
        ("error", "keywords", "caller"),
        ("error", "failed", "caller"),
    ]
