"""Open the database and bring it to this version's schema."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config as AlembicConfig
from alembic.util import CommandError
from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session, sessionmaker

from dicom_node.errors import ConfigError
from dicom_node.store.folder import DataFolder, make_folder


class Store:
    def __init__(self, root: Path) -> None:
        os.umask(0o077)  # Also covers the files that SQLite and DBOS create.
        self.folder = DataFolder(root)
        url = URL.create("sqlite", database=str(self.folder.database))
        # Errors would otherwise quote a statement's parameters, which hold names.
        self.engine = create_engine(url, hide_parameters=True, connect_args={"timeout": 60}, max_overflow=-1)
        event.listen(self.engine, "connect", _configure)
        event.listen(self.engine, "begin", _begin)
        self._writers = sessionmaker(self.engine, expire_on_commit=False)
        self._readers = sessionmaker(self.engine.execution_options(reading=True))
        try:
            make_folder(root)
            if self.folder.database.exists() and self.folder.database.stat().st_uid != os.geteuid():
                # Even root would leave files that the node cannot read.
                raise ConfigError(f"{root} belongs to another user: run this as the user that runs the node")
            self._migrate()
        except OSError as error:
            raise ConfigError(f"cannot use the data folder {root}: {error.strerror}") from error
        except DBAPIError as error:
            raise ConfigError(f"cannot open {self.folder.database}: {error.orig}") from error
        except CommandError as error:
            raise ConfigError(f"{self.folder.database} was written by a newer endonode") from error

    def writing(self) -> AbstractContextManager[Session]:
        """A transaction that excludes every other writer, in this process or another."""
        return self._writers.begin()

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with self._readers() as session:
            yield session

    def _migrate(self) -> None:
        settings = AlembicConfig()
        settings.set_main_option("script_location", "dicom_node.store:migrations")
        with self.engine.begin() as connection:
            settings.attributes["connection"] = connection
            command.upgrade(settings, "head")


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN" if connection.get_execution_options().get("reading") else "BEGIN IMMEDIATE")
