"""Three agents serve three guests at once; then one conversation is read back from their files."""

import asyncio

import structlog

import structlog_agentrecords as ar

log = structlog.get_logger()
FREE_ROOMS = {"Lisbon": 3, "Oslo": 0, "Kyoto": 1}


@ar.scope(agent="Hotel")
async def find_room(city: str) -> None:
    log.info("searching", city=city)
    await asyncio.sleep(0.02)
    if not FREE_ROOMS[city]:
        raise LookupError(f"no rooms in {city}")
    log.info(f"offered a room in {city}.", history=True)


@ar.scope(agent="Billing")
async def charge(euros: int) -> None:
    await asyncio.sleep(0.01)
    log.info("charged the card.", history=True, euros=euros)


async def book(conversation: str, city: str) -> None:
    with ar.scope(agent="Concierge", conversation=conversation), ar.episode(1) as episode:
        log.info(f"heard:\nA room in {city}, please.", history=True)
        episode.state = "waiting"
        try:
            await find_room(city)
        except LookupError:
            log.exception("booking failed")
            episode.state = "failed"
        else:
            await charge(120)


async def main() -> None:
    await asyncio.gather(*(book(f"trip-{city.lower()}", city) for city in FREE_ROOMS))


if __name__ == "__main__":
    # exact_time keeps microseconds, which order several agents' records within one second.
    ar.configure("records", console=False, exact_time=True)
    asyncio.run(main())
    print(ar.transcript("records", conversation="trip-lisbon"))
