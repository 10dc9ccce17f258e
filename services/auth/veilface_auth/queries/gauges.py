"""Sizes and backlogs, read from the database at each scrape. Every replica reports the same."""

from collections.abc import Iterator
from contextlib import suppress

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from veilface.errors import Problem
from veilface_auth.events import outbox
from veilface_auth.gallery import state
from veilface_auth.storage.database import Database
from veilface_auth.storage.reading import count_of
from veilface_auth.storage.tables import engines, erasures, jobs, links

_BY_ENGINE = {
    "templates": select(engines.c.id, engines.c.templates).where(state.PRESENT),
    "people": select(engines.c.id, engines.c.people).where(state.PRESENT),
    "job_failures": select(jobs.c.engine_id, func.sum(jobs.c.failures)).group_by(jobs.c.engine_id),
    "jobs_pending": select(jobs.c.engine_id, func.count()).group_by(jobs.c.engine_id),
    "webhooks_pending": select(links.c.engine_id, outbox.waiting(links.c.engine_id).scalar_subquery()),
}


class Gauges(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with suppress(Problem), self._database.read() as connection:
            for name, query in _BY_ENGINE.items():
                family = GaugeMetricFamily(f"veilface_{name}", "For each engine", labels=["engine"])
                for engine_id, value in connection.execute(query):
                    family.add_metric([engine_id], value)
                yield family
            waiting = count_of(connection, erasures.c.purged_at.is_(None))
            yield GaugeMetricFamily("veilface_erasures_pending", "Erasures that are not yet purged", waiting)
