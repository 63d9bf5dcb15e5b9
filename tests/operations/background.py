"""Runs a coroutine beside a synchronous test."""

import asyncio
import threading
from contextlib import suppress

from webhook.cluster.client import Client


class Background:
    """Runs `main()` on its own event loop until `stop` is called. `stop` raises whatever `main()` raised."""

    def __init__(self, main):
        self._failure = None
        started = threading.Event()

        async def run():
            self.loop, self._task = asyncio.get_running_loop(), asyncio.current_task()
            started.set()
            try:
                await main()
            except asyncio.CancelledError:
                pass
            except Exception as failure:
                self._failure = failure

        self._thread = threading.Thread(target=asyncio.run, args=[run()], daemon=True)
        self._thread.start()
        started.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        with suppress(RuntimeError):  # The loop has closed already.
            self.loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join(60)
        assert not self._thread.is_alive(), "it ignored its cancellation"
        if self._failure:
            raise self._failure


def with_client(kubeconfig, main):
    """Runs `main(client)` in the background."""

    async def run():
        async with await Client.connect(str(kubeconfig)) as client:
            await main(client)

    return Background(run)
