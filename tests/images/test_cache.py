import asyncio

import pytest

from ostiary.images.cache import Cache, lasting


class Counter:
    calls = 0

    def of(self, seconds=3600, size=0, error=None):
        async def compute():
            self.calls += 1
            await asyncio.sleep(0)
            if error:
                raise error
            return lasting(seconds, self.calls, size)

        return compute


async def test_concurrent_misses_share_one_computation_that_outlives_a_caller():
    cache, counter = Cache(1), Counter()
    first, *rest = (asyncio.create_task(cache.get("a", counter.of(0))) for _ in range(50))
    await asyncio.sleep(0)
    first.cancel()
    assert {entry.value for entry in await asyncio.gather(*rest)} == {1}
    assert (await cache.get("a", counter.of())).value == 2


async def test_an_error_is_not_kept():
    cache, counter = Cache(1), Counter()
    with pytest.raises(OSError, match="down"):
        await cache.get("a", counter.of(error=OSError("down")))
    assert (await cache.get("a", counter.of())).value == 2


@pytest.mark.parametrize("bounds", [(2, 100), (100, 2)], ids=["entries", "bytes"])
async def test_the_least_recently_used_goes_first(bounds):
    cache, counter = Cache(*bounds), Counter()
    assert [(await cache.get(key, counter.of(size=1))).value for key in "abacab"] == [1, 2, 1, 3, 1, 4]
