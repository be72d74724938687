from structlog_agentrecords import merge_agent_context


def here(**event):
    """The keys that a record logged here would get."""
    merged = merge_agent_context(None, "info", event)
    merged.pop("exc_info", None)
    return merged


def caught(function, *args):
    """The exception that *function* raises."""
    try:
        function(*args)
    except BaseException as error:
        return error
    raise AssertionError(f"{function} raised nothing")
