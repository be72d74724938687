import logging
import logging.handlers
import pickle
import queue

import pytest
import structlog

import structlog_agentrecords as ar

from .helpers import messages


@pytest.fixture
def files(tmp_path):
    return ar.AgentFiles(tmp_path)


@pytest.fixture
def logger(request):
    logger = logging.getLogger(f"library.{request.node.originalname}.client")
    logger.setLevel(logging.DEBUG)
    yield logger
    logger.handlers.clear()


def only_event(folder):
    [event] = ar.read(folder)
    return event


def test_a_record_reaches_the_present_agents_log_once_with_extra_as_fields(tmp_path, files, logger):
    logger.addHandler(ar.AgentFilesHandler(files))
    logging.getLogger().addHandler(ar.AgentFilesHandler(files))
    with ar.scope(agent="Alice", conversation="c"):
        logger.log(25, "GET %s", "/", extra={"status": 200, "event": "x", "conversation": "d"})
    event = only_event(tmp_path / "Alice.log")
    del event["timestamp"]
    assert event == {
        "level": "level 25",
        "episode_state": None,
        "conversation": "d",
        "agent": "Alice",
        "logger": "client",
        "event": "GET /",
        "status": 200,
        "event_": "x",
    }


@pytest.mark.parametrize("pass_on", [lambda r: r, lambda r: pickle.loads(pickle.dumps(r))])
def test_behind_a_queue_the_scope_and_the_whole_trace_are_kept(tmp_path, files, logger, pass_on):
    records, handler = queue.SimpleQueue(), ar.AgentFilesHandler(files)
    logger.addHandler(logging.handlers.QueueHandler(records))
    group = ExceptionGroup("many", [ValueError(number) for number in range(20)])
    with ar.scope(agent="Alice"), ar.episode(1, announce=False):
        logger.error("failed", exc_info=group)
        logger.info("plain")
    with ar.scope(agent="Listener", conversation="other"):
        handler.handle(pass_on(records.get()))
        handler.handle(pass_on(records.get()))
    failed, plain = ar.read(tmp_path / "Alice.log")
    assert (failed["event"], failed["episode_state"], plain["conversation"]) == (
        "failed",
        "running",
        None,
    )
    assert "ValueError: 19" in failed["exception"]
    assert "exception" not in plain


def test_a_record_from_a_socket_handler_keeps_its_trace(tmp_path, files):
    handler = ar.AgentFilesHandler(files)
    with ar.scope(agent="Alice"):
        sent = logging.getLogger().makeRecord(
            "a", 40, "", 1, "x", (), (KeyError, KeyError(1), None)
        )
    data = logging.handlers.SocketHandler("localhost", 0).makePickle(sent)
    assert b"structlog_agentrecords" not in data
    handler.handle(logging.makeLogRecord(pickle.loads(data[4:])))
    assert only_event(tmp_path / "Alice.log")["exception"] == "KeyError: 1"


def test_filters_drop_records_and_traces(tmp_path, files, logger):
    def without_traces(record):
        record.exc_info = record.exc_text = None
        return record.msg != "dropped"

    handler = ar.AgentFilesHandler(files)
    handler.addFilter(without_traces)
    logger.addHandler(handler)
    logger.error("dropped")
    logger.error("kept", exc_info=KeyError(1))
    assert "exception" not in only_event(tmp_path)


def test_an_exception_is_filed_under_the_scope_that_raised_it(tmp_path, files, logger):
    logger.addHandler(ar.AgentFilesHandler(files))
    try:
        with ar.scope(agent="Alice"):
            raise ValueError("no")
    except ValueError:
        logger.exception("failed", stack_info=True)
    event = only_event(tmp_path / "Alice.log")
    assert event["exception"].endswith("ValueError: no")
    assert event["stack"].startswith("Stack (most recent call last)")


def test_arguments_that_do_not_fit_are_kept(tmp_path, files):
    ar.AgentFilesHandler(files).handle(logging.LogRecord("a", 20, "", 1, "%d", ("x",), None))
    event = only_event(tmp_path)
    assert (event["event"], event["args"]) == ("%d", ["x"])


def test_a_broken_record_goes_to_handle_error(files, capsys):
    ar.AgentFilesHandler(files).handle(logging.makeLogRecord({"levelname": None}))
    assert "--- Logging error ---" in capsys.readouterr().err


@pytest.mark.parametrize("files_in_chain", [True, False])
@pytest.mark.parametrize(
    "wrapper", [structlog.stdlib.BoundLogger, structlog.make_filtering_bound_logger(0)]
)
@pytest.mark.parametrize(
    "last",
    [structlog.stdlib.ProcessorFormatter.wrap_for_formatter, structlog.stdlib.render_to_log_kwargs],
)
def test_a_structlog_event_that_ends_in_logging_is_written_once(
    tmp_path, files, logger, files_in_chain, wrapper, last
):
    logger.addHandler(ar.AgentFilesHandler(files))
    chain = [files, last] if files_in_chain else [last]
    structlog.wrap_logger(logger, chain, wrapper).info("once", rooms=2)
    event = only_event(tmp_path)
    assert (event["event"], event["rooms"]) == ("once", 2)


def test_the_applications_record_factory_stays_in_use(tmp_path, files, logger, monkeypatch):
    def factory(*args, **kwargs):
        record = logging.LogRecord(*args, **kwargs)
        record.host = "web-1"
        return record

    monkeypatch.setattr(logging, "_logRecordFactory", factory)
    logger.addHandler(ar.AgentFilesHandler(files))
    logger.info("x")
    assert only_event(tmp_path)["host"] == "web-1"


def test_httpx_requests_reach_the_agent(tmp_path, files):
    httpx = pytest.importorskip("httpx")
    logging.getLogger().addHandler(ar.AgentFilesHandler(files))
    logging.getLogger().setLevel(logging.INFO)
    client = httpx.Client(transport=httpx.MockTransport(lambda request: httpx.Response(200)))
    with ar.scope(agent="Alice"):
        client.get("http://localhost/rooms")
    [message] = messages(tmp_path / "Alice.log")
    assert "GET http://localhost/rooms" in message


def test_it_needs_agent_files():
    with pytest.raises(TypeError, match="must be an AgentFiles"):
        ar.AgentFilesHandler("records")
