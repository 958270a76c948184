"""Tells the local network of a port, so that Home Assistant offers to add it."""

import asyncio
import ipaddress
import logging
import socket

log = logging.getLogger(__name__)
SERVICE = "_wyoming._tcp.local."
MULTICAST = {4: (socket.AF_INET, "224.0.0.251"), 6: (socket.AF_INET6, "ff0e::fb")}


async def announce(source: str, host: str, port: int) -> None:
    """Until it is cancelled."""
    import zeroconf.asyncio

    try:
        if (bound := ipaddress.ip_address(host)).is_unspecified:
            family, group = MULTICAST[bound.version]
            with socket.socket(family, socket.SOCK_DGRAM) as probe:
                probe.connect((group, 5353))  # it sends nothing, and shows the route's address
                host = probe.getsockname()[0]
        name = f"rtspk-{port}-{socket.gethostname().partition('.')[0]:.48}"
        info = zeroconf.ServiceInfo(SERVICE, f"{name}.{SERVICE}", port, parsed_addresses=[host])
        async with zeroconf.asyncio.AsyncZeroconf([host]) as responder:
            await responder.async_register_service(info, allow_name_change=True)
            await asyncio.Event().wait()
    except (OSError, RuntimeError, zeroconf.Error) as error:
        log.warning("%r: cannot announce itself (%s); add it by its address", source, error)
