"""Open the database, SQLite or PostgreSQL, and bring it to this version's schema."""

import os
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, select, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session, sessionmaker

from analyzers.errors import first_line
from dicom_node.errors import ConfigError
from dicom_node.store import listing
from dicom_node.store.folder import DataFolder, make_folder, write_durably
from dicom_node.store.tables import Installation

if TYPE_CHECKING:
    from dicom_node.config.settings import Config

REVISION = "0004"
"""The newest migration. Knowing it spares every command the import of Alembic."""

_WRITE_LOCK = 0x656E646F
_POSTGRES_SETTINGS = {
    "connect_timeout": 5,
    "tcp_user_timeout": 20_000,
    # A frozen process would otherwise hold the write lock against the whole node.
    "options": "-c idle_in_transaction_session_timeout=20s",
}


class Store:
    def __init__(self, root: Path, database_url: str | None = None) -> None:
        os.umask(0o077)  # Also covers the files that SQLite and DBOS create.
        self.folder, self.is_shared = DataFolder(root), database_url is not None
        self.engine = _postgres(database_url) if database_url else _sqlite(self.folder.database)
        self._writers = sessionmaker(self.engine, expire_on_commit=False)
        self._readers = sessionmaker(self.engine.execution_options(reading=True))
        event.listen(self._writers, "before_flush", listing.note_changes)
        name = self.engine.url.render_as_string() if database_url else self.folder.database
        try:
            make_folder(root)
            self._check_folder()
            self.was_migrated = self._migrate(str(name))
            if self.is_shared:
                with self.writing() as session:
                    self._pair_with_folder(session)
        except OSError as error:
            raise ConfigError(f"cannot use the data folder {root}: {error.strerror}") from error
        except DBAPIError as error:
            raise ConfigError(f"cannot open {name}: {first_line(error.orig or error)}") from error

    @classmethod
    def of(cls, config: "Config") -> "Store":
        return cls(config.data_dir, config.database_url)

    @property
    def workflows_url(self) -> str:
        url = self.engine.url if self.is_shared else URL.create("sqlite", database=str(self.folder.workflows))
        return url.render_as_string(hide_password=False)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """A transaction that excludes every other writer, in this process or another."""
        with self._writers.begin() as session:
            yield session
            listing.update_changed(session)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with self._readers() as session:
            yield session

    def _check_folder(self) -> None:
        root, database, pairing = self.folder.root, self.folder.database, self.folder.pairing
        if any(file.exists() and file.stat().st_uid != os.geteuid() for file in (database, pairing)):
            # Even root would leave files that the node cannot read.
            raise ConfigError(f"{root} belongs to another user: run this as the user that runs the node")
        if self.is_shared and database.exists():
            raise ConfigError(f"{root} has a SQLite database: move to PostgreSQL with `endonode backup` and `restore`")
        if not self.is_shared and pairing.exists():
            raise ConfigError(f"{root} belongs to a PostgreSQL database, and the config has no database_url")

    def _migrate(self, name: str) -> bool:
        with self.reading() as session:
            has_tables = inspect(session.connection()).has_table("alembic_version")
            if has_tables and session.scalar(text("SELECT version_num FROM alembic_version")) == REVISION:
                return False
        from alembic import command
        from alembic.config import Config as AlembicConfig
        from alembic.util import CommandError

        from dicom_node.store.backfill import complete_rows

        settings = AlembicConfig()
        settings.set_main_option("script_location", "dicom_node.store:migrations")
        with self.writing() as session:
            settings.attributes["connection"] = session.connection()
            try:
                command.upgrade(settings, "head")
            except CommandError as error:
                raise ConfigError(f"{name} was written by a newer endonode") from error
            if self.is_shared:
                self._pair_with_folder(session)  # The rows are completed from its files, once.
            complete_rows(session, self.folder)
        return True

    def _pair_with_folder(self, session: Session) -> None:
        """Tie the database to its data folder.

        Rows name files by number, so another database's folder would show another patient's findings.
        """
        file, known = self.folder.pairing, session.scalar(select(Installation.id))
        if known is None and not (self.folder.root / "objects").exists():
            session.add(Installation(id=(known := uuid.uuid4().hex)))
            write_durably(file, known.encode())
        if not file.exists() or file.read_text() != known:
            raise ConfigError(f"{self.folder.root} is not this database's data folder: is the share mounted?")


def _postgres(url: str) -> Engine:
    engine = create_engine(
        make_url(url).set(drivername="postgresql+psycopg"),
        hide_parameters=True,
        pool_pre_ping=True,
        max_overflow=-1,
        connect_args=_POSTGRES_SETTINGS,
    )

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        if connection.get_execution_options().get("reading"):
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        else:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")

    return engine


def _sqlite(file: Path) -> Engine:
    url = URL.create("sqlite", database=str(file))
    # Errors would otherwise quote a statement's parameters, which hold names.
    engine = create_engine(url, hide_parameters=True, connect_args={"timeout": 60}, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN" if connection.get_execution_options().get("reading") else "BEGIN IMMEDIATE")

    return engine
