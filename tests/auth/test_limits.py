import signal

from redis import Redis

from tests.support import servers
from tests.support.stack import eventually
from veilface_auth.credentials.limits import Limits
from veilface_auth.model.rows import Credential


def test_a_request_that_timed_out_is_counted_at_most_once():
    with servers.redis() as server:
        eventually(lambda: not Limits(server.url, 0).warnings())
        limits, door = Limits(server.url, 0), Credential.model_construct(id="door", rate_limit=9)
        limits.count_request(door)
        with Redis.from_url(server.url) as redis:
            connections = redis.info()["total_connections_received"]
            server.signal(signal.SIGSTOP)
            limits.count_request(door)
            server.signal(signal.SIGCONT)
            eventually(lambda: redis.info()["connected_clients"] <= 2)
            assert redis.info()["total_connections_received"] == connections
            assert [int(redis.get(key)) <= 2 for key in redis.keys("*rate/door")] == [True]
