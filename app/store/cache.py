"""The models this process has in memory, kept in step with the store."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from app.errors import NotFound, Unavailable
from app.store.index import Index
from app.store.modelfile import Loaded
from app.store.registry import Registry

log = logging.getLogger(__name__)

REFRESH_AFTER = 0.25  # seconds; an older index is read again in the background
STALE_AFTER = 0.75  # an older one is not used until that read is back, or has failed
PATIENCE = 1.0  # how long a prediction waits for such a read
IN_USE_SECONDS = 60
MAX_POINTERS = 4096
OBJECT_OVERHEAD = 32_000  # bytes that even the smallest loaded model takes

_Key = tuple[str, int, str]  # in a store restored from a backup, a number may be another model's


@dataclass(slots=True)
class _Pointer:
    index: Index
    read_at: float
    refresh: asyncio.Task[None] | None = None
    store_is_down: bool = False
    served: WeakValueDictionary[int | None, Loaded] = field(default_factory=WeakValueDictionary)

    @property
    def age(self) -> float:
        return time.monotonic() - self.read_at


class ModelCache:
    def __init__(self, registry: Registry, max_bytes: int, has_peers: bool = False) -> None:
        self.registry, self._max_bytes, self._has_peers = registry, max_bytes, has_peers
        self._pointers: dict[str, _Pointer] = {}  # the longest unread first
        self._models: dict[_Key, Loaded] = {}  # the longest unused first
        self._loading: dict[_Key, asyncio.Task[Loaded]] = {}

    def at_hand(self, name: str, version: int | None) -> Loaded | None:
        """What `get` gave a moment ago, if it would give the same."""
        pointer = self._pointers.get(name)
        return pointer.served.get(version) if pointer and pointer.age <= REFRESH_AFTER else None

    async def get(self, name: str, version: int | None) -> Loaded:
        if pointer := self._pointers.get(name):
            if pointer.age > REFRESH_AFTER:
                await self._keep_fresh(pointer)
            with suppress(NotFound):  # what we know may be out of date
                loaded = pointer.served[version] = await self.load(pointer.index, version)
                return loaded
        return await self.load(await self.index(name), version)

    async def index(self, name: str) -> Index:
        """Read a name's index from the store, and serve by it from now on."""
        started = time.monotonic()
        index = await asyncio.to_thread(self.registry.index, name)
        known = self._pointers.pop(name, None)
        if index.versions:
            self._pointers[name] = (
                known if known and known.read_at >= started else _Pointer(index, started)
            )
        if not known or known.read_at < started:
            for key in [key for key in self._models if key[0] == name]:
                if key[1] not in index.versions:  # it was deleted
                    del self._models[key]
        if len(self._pointers) > MAX_POINTERS:
            del self._pointers[next(iter(self._pointers))]
        return index

    async def settle(self, name: str, always: bool = False) -> Index:
        """Return once every process serves by the name's index as it is now."""
        index = await self.index(name)
        # A first version has no rival.
        if self._has_peers and (len(index.versions) > 1 or always):
            await asyncio.sleep(STALE_AFTER)
        return index

    async def load(self, index: Index, version: int | None) -> Loaded:
        entry = index.versions[number := index.find(version)]
        key = index.name, number, entry.checksum or entry.created
        is_new = key not in self._models
        if is_new and key not in self._loading:
            self._loading[key] = asyncio.create_task(asyncio.to_thread(self._read, index, number))
            self._loading[key].add_done_callback(lambda _: self._loading.pop(key))
        loaded = await asyncio.shield(self._loading[key]) if is_new else self._models.pop(key)
        threshold = index.threshold_of(number, loaded.trained.description.positive)
        if threshold != loaded.threshold:
            loaded = replace(loaded, threshold=threshold)
        self._models[key] = loaded
        if is_new:
            self._make_room(key)
        return loaded

    def _make_room(self, wanted: _Key) -> None:
        """Let go of the models that are least missed: the live ones in use go last."""
        excess = sum(loaded.size for loaded in self._models.values()) - self._max_bytes
        for key in sorted(self._models, key=self._is_in_use) if excess > 0 else ():
            if excess <= 0 or key == wanted:
                continue
            if self._is_in_use(key):
                if not self._is_in_use(wanted):
                    del self._models[wanted]
                    return
                log.warning("%s is in use, but does not fit in MOONFIT_CACHE_BYTES", key[0])
            excess -= self._models.pop(key).size

    def _is_in_use(self, key: _Key) -> bool:
        pointer = self._pointers.get(key[0])
        return bool(pointer and pointer.index.live == key[1] and pointer.age < IN_USE_SECONDS)

    def _read(self, index: Index, version: int) -> Loaded:
        data, trained = self.registry.open(index, version)
        for feature in trained.schema.used:
            feature.prepare()  # here in a thread, and not at the first request
        # As Python objects, a category takes far more than its few bytes in the file.
        categories = sum(column.categories for column in trained.schema.columns)
        size = OBJECT_OVERHEAD + 3 * len(data) + 250 * categories
        return Loaded(index.name, version, trained, size)

    async def _keep_fresh(self, pointer: _Pointer) -> None:
        if pointer.refresh is None:
            pointer.refresh = asyncio.create_task(self._refresh(pointer))
        if pointer.age > STALE_AFTER and not pointer.store_is_down:
            _, unanswered = await asyncio.wait([pointer.refresh], timeout=PATIENCE)
            pointer.store_is_down |= bool(unanswered)

    async def _refresh(self, pointer: _Pointer) -> None:
        name = pointer.index.name
        try:
            pointer.index = await self.index(name)
        except Unavailable:  # loaded models go on answering
            pointer.store_is_down, pointer.read_at, pointer.refresh = True, time.monotonic(), None
