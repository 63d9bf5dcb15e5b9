"""Reads the cluster for `status` and `check`, with one caller's token and within a limit on the bytes read."""

from collections.abc import Mapping

import orjson

from webhook.api.answer import Refusal, relay
from webhook.api.proxy import ApiProxy
from webhook.cluster.client import is_a_name
from webhook.cluster.errors import ApiError, NotServed
from webhook.model.kinds import Ref
from webhook.model.tree import Json, dig
from webhook.status.room import Room, read_room_as

MOST_BYTES = 32 * 2**20  # Parsed objects take several times this much memory.

_MOST_VALUES = 1_000_000
_PAGE = 250


class CallerReader:
    """A `Reader` for one request. Nothing that it reads is kept for another request."""

    def __init__(self, proxy: ApiProxy, token: str, namespace: str) -> None:
        self.namespace = namespace
        self.reads = self.bytes_read = 0
        self._proxy, self._token = proxy, token
        self._values = 0

    async def get(self, ref: Ref) -> Json:
        return await self._call(ref, {})

    async def read_room(self) -> Room | None:
        """The pods of a whole cluster have a limit of their own. If they are above it, the answer does without them."""
        try:
            return await read_room_as(CallerReader(self._proxy, self._token, self.namespace))
        except Refusal as refusal:
            if refusal.answer.code != 413:
                raise
            return None

    async def list(self, ref: Ref, selectors: Mapping[str, str] | None = None) -> list[Json]:
        items: list[Json] = []
        query: dict[str, str | int] = {"limit": _PAGE, **(selectors or {})}
        while True:
            page = await self._call(ref, query)
            for item in page.get("items") or ():
                item["metadata"].pop("managedFields", None)
                items.append({"apiVersion": ref.kind.api_version, "kind": ref.kind.name, **item})
            self._values += sum(map(orjson.dumps(page).count, (b",", b"[", b"{")))
            self._require_room()
            if not (more := page["metadata"].get("continue")):
                return items
            query |= {"continue": more, "limit": len(page.get("items") or ()) or _PAGE}  # The proxy may have cut it.

    async def _call(self, ref: Ref, query: dict[str, str | int]) -> Json:
        self.reads += 1
        if not all(is_a_name(part) for part in (ref.namespace, ref.name) if part):  # A manifest can name anything.
            raise ApiError(404, "no object can have that name")
        self._require_room()
        reply = await self._proxy.call(self._token, "GET", ref, query)
        self.bytes_read += len(reply.body)
        self._require_room()
        answer = relay(reply, ref.kind)
        if not answer.failed:
            return answer.body
        if answer.code != 404 or dig(answer.body, "details", "name"):
            raise ApiError(answer.code, str(answer.body.get("message")))
        raise NotServed(404, f"the cluster does not serve {ref.kind.resource}")

    def _require_room(self) -> None:
        if self.bytes_read > MOST_BYTES or self._values > _MOST_VALUES:
            problem = f"the answer needs more than {MOST_BYTES >> 20} MiB or {_MOST_VALUES:,} values from the cluster."
            raise Refusal(413, f"{problem} Use the gangkeeper command, which has no such limit.")
