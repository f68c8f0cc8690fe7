"""Loads a file with Microsoft's Python client, as an expert would.

Usage: python_client.py URL FILE courses|refused-courses|contacts|new-contacts
"""

import csv
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.cookiejar import DefaultCookiePolicy
from itertools import islice
from typing import Any, TypeVar

from azure.core.credentials import AccessToken
from PowerPlatform.Dataverse.client import DataverseClient
from PowerPlatform.Dataverse.core.errors import HttpError

THREADS = 20
BATCH = 1000
# With 1% refused, the group that wastes least between refused groups and single writes.
GROUP = 8

Row = dict[str, str]
Result = TypeVar("Result")


class FixedToken:
    def get_token(self, *_scopes: str, **_options: Any) -> AccessToken:
        return AccessToken("python-client", int(time.time()) + 3600)


def patiently(call: Callable[[], Result]) -> Result:
    while True:
        try:
            return call()
        except HttpError as error:
            if error.status_code != 429:
                raise
            time.sleep(error.details["retry_after"])


def course(row: Row) -> dict[str, Any]:
    record: dict[str, Any] = {**row, "mshied_credits": float(row["mshied_credits"])}
    key = {"mshied_coursenumber": record.pop("mshied_coursenumber")}
    return {"alternate_key": key, "record": record}


def upsert_courses(client: DataverseClient, rows: list[Row]) -> None:
    courses: list[Any] = [course(row) for row in rows]
    patiently(partial(client.records.upsert, "mshied_course", courses))


def upsert_groups(client: DataverseClient, groups: list[list[Row]]) -> list[Row]:
    """Returns the rows of the groups that were refused."""
    batch = client.batch.new()
    for group in groups:
        batch.records.upsert("mshied_course", [course(row) for row in group])
    replies = patiently(partial(batch.execute, continue_on_error=True)).responses
    pairs = zip(groups, replies, strict=True)
    return [row for group, reply in pairs if not reply.is_success for row in group]


def upsert_refused_courses(client: DataverseClient, rows: list[Row]) -> None:
    groups = [rows[start : start + GROUP] for start in range(0, len(rows), GROUP)]
    if suspects := upsert_groups(client, groups):
        upsert_groups(client, [[row] for row in suspects])


def upsert_contacts(client: DataverseClient, rows: list[Row]) -> None:
    # Contacts have no alternate key, so the external ID decides the record's id.
    def key(row: Row) -> dict[str, uuid.UUID]:
        external_id = row["mshied_externalidentifier"]
        return {"contactid": uuid.uuid5(uuid.NAMESPACE_OID, external_id)}

    contacts: list[Any] = [{"alternate_key": key(row), "record": row} for row in rows]
    patiently(partial(client.records.upsert, "contact", contacts))


def create_contacts(client: DataverseClient, rows: list[Row]) -> None:
    patiently(partial(client.records.create, "contact", rows))


def work(
    url: str,
    take: Callable[[], list[Row]],
    load: Callable[[DataverseClient, list[Row]], None],
) -> None:
    with DataverseClient(url, FixedToken()) as client:
        # The affinity cookie would pin this thread to one server.
        assert client._session is not None
        client._session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        while rows := take():
            load(client, rows)


def main() -> None:
    url, path, job = sys.argv[1:]
    load = {
        "courses": upsert_courses,
        "refused-courses": upsert_refused_courses,
        "contacts": upsert_contacts,
        "new-contacts": create_contacts,
    }[job]
    lock = threading.Lock()
    with open(path, newline="", encoding="utf-8") as file:
        rows: Iterator[Row] = csv.DictReader(file)

        def take() -> list[Row]:
            with lock:
                return list(islice(rows, BATCH))

        with ThreadPoolExecutor(THREADS) as pool:
            for worker in [pool.submit(work, url, take, load) for _ in range(THREADS)]:
                worker.result()


if __name__ == "__main__":
    main()
