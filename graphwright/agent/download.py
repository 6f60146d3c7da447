"""HTTP for addresses that a model chose: public hosts only, with size and time capped."""

import asyncio
import functools
import ipaddress
import socket
import ssl
from collections.abc import Collection
from dataclasses import dataclass

import httpx

from graphwright.errors import RefusedError

PAGE_BYTES = 2_000_000
PAGE_SECONDS = 30.0
REDIRECTS = 5

_CONNECT_SECONDS = 10
_PORTS = {"http": 80, "https": 443}
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_HEADERS = {"User-Agent": "graphwright", "Accept-Encoding": "gzip"}


@dataclass(frozen=True)
class Page:
    url: str
    media_type: str
    charset: str | None
    content: bytes
    whole: bool


def is_public(address: str) -> bool:
    """Whether an IP address is on the open internet. An IPv6 form that wraps an IPv4 address is judged as that."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if ip.is_site_local:
            return False
        ip = ip.ipv4_mapped or ip.sixtofour or (ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip)
    return ip.is_global and not ip.is_multicast and not ip.is_reserved


async def download(url: str, allowed_hosts: Collection[str] = ()) -> Page:
    """Get a page, following redirects. `allowed_hosts` (`host` or `host:port`) need not be public."""
    try:
        async with asyncio.timeout(PAGE_SECONDS):
            target = httpx.URL(url)
            for _ in range(REDIRECTS + 1):
                answer = await _get(target, await _checked_addresses(target, allowed_hosts))
                if isinstance(answer, Page):
                    return answer
                target = answer
    except TimeoutError:
        raise RefusedError(f"{url} did not arrive within {PAGE_SECONDS:g} s") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
        raise RefusedError(f"{url} could not be fetched: {str(error) or type(error).__name__}") from None
    raise RefusedError(f"{url} redirects more than {REDIRECTS} times")


async def _checked_addresses(url: httpx.URL, allowed_hosts: Collection[str]) -> list[str]:
    if url.scheme not in _PORTS or not url.host:
        raise RefusedError(f"{url} is not an http or https address")
    port = url.port or _PORTS[url.scheme]
    found = await asyncio.get_running_loop().getaddrinfo(url.raw_host.decode(), port, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    host = f"[{url.host}]" if ":" in url.host else url.host
    allowed = any(name.lower() in (url.host, host, f"{host}:{port}") for name in allowed_hosts)
    if not allowed and not all(map(is_public, addresses)):
        raise RefusedError(f"{host} is a private, loopback or link-local host, and the user has not allowed it")
    return addresses


async def _get(url: httpx.URL, addresses: list[str]) -> Page | httpx.URL:
    for address in addresses[:-1]:
        try:
            return await _get_from(url, address)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            continue
    return await _get_from(url, addresses[-1])


async def _get_from(url: httpx.URL, address: str) -> Page | httpx.URL:
    # The request goes to the very address that was checked: a second look-up, or a proxy's, could give another.
    # The name still travels in the Host header, and the certificate must match it.
    timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
    async with (
        httpx.AsyncClient(trust_env=False, verify=_certificates(), timeout=timeout) as client,
        client.stream(
            "GET",
            url.copy_with(host=address),
            headers={**_HEADERS, "Host": url.netloc.decode()},
            extensions={"sni_hostname": url.raw_host.decode()},
        ) as response,
    ):
        if response.has_redirect_location:
            return url.join(response.headers["location"])
        if not response.is_success:
            raise RefusedError(f"{url} answered {response.status_code} {response.reason_phrase}")
        return await _read(url, response)


@functools.cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()  # unlike the client, this heeds SSL_CERT_FILE


async def _read(url: httpx.URL, response: httpx.Response) -> Page:
    # Stacked or stronger compression could turn a single chunk into gigabytes.
    if response.headers.get("content-encoding", "identity").lower() not in ("identity", "gzip"):
        raise RefusedError(f"{url} came in a compression that was not asked for")
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk[: PAGE_BYTES + 1]
        if len(content) > PAGE_BYTES:
            break
    media_type = response.headers.get("content-type", "text/html").partition(";")[0].strip().lower()
    return Page(
        str(url), media_type, response.charset_encoding, bytes(content[:PAGE_BYTES]), len(content) <= PAGE_BYTES
    )
