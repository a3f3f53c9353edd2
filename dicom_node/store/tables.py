"""The tables. Times are seconds since the epoch."""

import time
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Double,
    Enum,
    ForeignKey,
    Index,
    MetaData,
    String,
    TypeDecorator,
    UniqueConstraint,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, object_session, relationship

from dicom_node.store.user_roles import UserRole


class _Text(TypeDecorator[str]):
    """Text without NULs. PostgreSQL refuses a NUL, which a careless modality may put anywhere."""

    impl, cache_ok = String, True

    def process_bind_param(self, value: str | None, dialect: object) -> str | None:
        return value and value.replace("\0", " ")


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(column_0_label)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map = {  # noqa: RUF012
        float: Double,
        str: _Text,
        dict[str, Any]: JSON(none_as_null=True),
        StrEnum: Enum(StrEnum, native_enum=False, length=16),
    }

    @property
    def session(self) -> Session:
        session = object_session(self)
        assert session is not None
        return session


class InstanceState(StrEnum):
    STORED = "stored"
    REFUSED = "refused"
    REPLACED = "replaced"
    """A later object took its place under the same UID. It has a `detail` if its picture may be another."""
    EXCLUDED = "excluded"
    """An operator found it to be another patient's or another visit's."""


class ResultState(StrEnum):
    QUEUED = "queued"
    RELEASED = "released"
    HELD = "held"
    FAILED = "failed"
    SUPERSEDED = "superseded"
    """Overtaken by a newer version before it was released."""


class DeliveryState(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    PARKED = "parked"
    CANCELLED = "cancelled"
    UNSIGNED = "unsigned"
    """This version stays here. The destination gets the signed one that follows it."""


class Origin(StrEnum):
    PUSHED = "pushed"
    UPLOADED = "uploaded"

    @property
    def is_sent_unasked(self) -> bool:
        """Whether its results go to the destinations by themselves. An upload may be a mere trial."""
        return self is Origin.PUSHED


class Study(Base):
    __tablename__ = "studies"

    id: Mapped[int] = mapped_column(primary_key=True)
    uid: Mapped[str] = mapped_column(unique=True)
    source_uid: Mapped[str | None] = mapped_column(index=True)
    """The UID that its objects carry, if an operator split it off another study."""
    accession_number: Mapped[str] = mapped_column(index=True)
    is_open: Mapped[bool] = mapped_column(default=False, index=True)
    """Whether objects have arrived that no result covers yet."""
    last_received_at: Mapped[float] = mapped_column(default=time.time, index=True)
    has_pixels: Mapped[bool] = mapped_column(default=False, index=True)
    is_retracted: Mapped[bool] = mapped_column(default=False)
    patient: Mapped[dict[str, Any] | None]
    order: Mapped[dict[str, Any] | None]
    """The patient and the order that an operator stated in reconciling the study."""
    annotations: Mapped[dict[str, Any] | None]
    """Segment times and small-bowel bounds that a person gave."""
    origin: Mapped[Origin] = mapped_column(default=Origin.PUSHED)

    # For lists. They follow from the other rows.
    state: Mapped[str] = mapped_column(default="", index=True)
    needs_attention: Mapped[bool] = mapped_column(default=False, index=True)
    signing: Mapped[str] = mapped_column(default="unsigned", index=True)
    patient_id: Mapped[str] = mapped_column(default="")
    patient_name: Mapped[str] = mapped_column(default="")
    search_text: Mapped[str] = mapped_column(default="")

    instances: Mapped[list["Instance"]] = relationship(back_populates="study", order_by="Instance.id")
    results: Mapped[list["Result"]] = relationship(back_populates="study", order_by="Result.version")
    audit: Mapped[list["AuditEntry"]] = relationship(order_by="AuditEntry.id")
    reviews: Mapped[list["Review"]] = relationship(cascade="all, delete-orphan")

    @property
    def stored(self) -> list["Instance"]:
        return [row for row in self.instances if row.state == InstanceState.STORED]


class Instance(Base):
    __tablename__ = "instances"
    __table_args__ = (Index("ix_instances_study_uid", "study_id", "uid"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    uid: Mapped[str]
    state: Mapped[InstanceState]
    detail: Mapped[str] = mapped_column(default="")
    file: Mapped[str | None]
    """The file's path, relative to the data folder. None if refused, or deleted by retention."""
    size: Mapped[int] = mapped_column(BigInteger, default=0)
    fingerprint: Mapped[str | None]
    pixel_digest: Mapped[str | None]
    """The two hashes, which are worked out when its UID comes again or its file is deleted."""
    patient: Mapped[dict[str, Any]]
    order: Mapped[dict[str, Any] | None]
    """The order that it claims, or None for an object from before revision 0003."""
    character_set: Mapped[str] = mapped_column(default="")
    """The character set from its caller's settings."""
    is_reconciled: Mapped[bool] = mapped_column(default=False)
    calling_ae: Mapped[str]
    called_ae: Mapped[str]
    received_at: Mapped[float] = mapped_column(default=time.time)

    study: Mapped[Study] = relationship(back_populates="instances")


class Retried:
    attempts: Mapped[int] = mapped_column(default=0)
    """The count of attempts, never reset, as it names the durable job of the next attempt."""
    failures: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[float] = mapped_column(default=0)
    detail: Mapped[str] = mapped_column(default="")


class Result(Retried, Base):
    __tablename__ = "results"
    __table_args__ = (UniqueConstraint("study_id", "version"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    version: Mapped[int]
    uid: Mapped[str] = mapped_column(unique=True)
    """The SR's, fixed before any work starts."""
    state: Mapped[ResultState] = mapped_column(default=ResultState.QUEUED, index=True)
    is_retraction: Mapped[bool] = mapped_column(default=False)
    signed_by: Mapped[str | None]
    folder: Mapped[str | None]
    """The name of its folder.

    It begins with the UID, as numbers recur after a restore. Before revision 0003, it was named by the version.
    """
    patient: Mapped[dict[str, Any] | None]
    order: Mapped[dict[str, Any] | None]
    patient_id: Mapped[str] = mapped_column(default="", index=True)
    """The patient, the order and the Patient ID under which a released result goes out."""
    start_by: Mapped[float] = mapped_column(default=0)
    """The order of the queue."""
    progress: Mapped[float | None]
    """The share that is done, set from the moment that it is a worker's turn."""
    progressed_at: Mapped[float] = mapped_column(default=0)
    created_at: Mapped[float] = mapped_column(default=time.time)

    study: Mapped[Study] = relationship(back_populates="results")
    deliveries: Mapped[list["Delivery"]] = relationship(back_populates="result", order_by="Delivery.id")


class Delivery(Retried, Base):
    __tablename__ = "deliveries"
    __table_args__ = (Index("ix_deliveries_queue", "state", "destination"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    result_id: Mapped[int] = mapped_column(ForeignKey("results.id"), index=True)
    destination: Mapped[str]
    state: Mapped[DeliveryState] = mapped_column(default=DeliveryState.PENDING)
    refusals: Mapped[int] = mapped_column(default=0)
    was_tried: Mapped[bool] = mapped_column(default=False)
    """Whether the destination may have the result. It is set before the first byte is sent."""
    was_offered: Mapped[bool] = mapped_column(default=False)
    """Whether an attempt that has ended may have reached the destination. One that found it down has not."""
    started_at: Mapped[float | None] = mapped_column(index=True)
    """The start of the attempt that is under way, if there is one."""
    found_destination_down: Mapped[bool] = mapped_column(default=False)
    steps_aside: Mapped[bool] = mapped_column(default=False)
    """Whether it is refused while others are taken, so that even its patient's other studies go ahead."""
    edition: Mapped[int] = mapped_column(default=0)
    """A number that is raised where a receiver must not take the message for a repeat."""
    created_at: Mapped[float] = mapped_column(default=time.time)
    delivered_at: Mapped[float | None]

    result: Mapped[Result] = relationship(back_populates="deliveries")

    @property
    def is_unsent(self) -> bool:
        return self.state in (DeliveryState.PENDING, DeliveryState.PARKED)


class AuditEntry(Base):
    __tablename__ = "audit"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int | None] = mapped_column(ForeignKey("studies.id"), index=True)
    at: Mapped[float] = mapped_column(default=time.time)
    actor: Mapped[str]
    action: Mapped[str]
    detail: Mapped[str] = mapped_column(default="")


class Review(Base):
    """Whether the signer agreed with one answer of a model. Only a study's latest signature counts."""

    __tablename__ = "reviews"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    at: Mapped[float] = mapped_column(default=time.time)
    task: Mapped[str]
    model: Mapped[str]
    model_sha256: Mapped[str]
    agreed: Mapped[bool]


class User(Base):
    __tablename__ = "users"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    full_name: Mapped[str]
    """The name, as Family^Given, as a signed report states it."""
    role: Mapped[UserRole]
    password_hash: Mapped[str]
    """The password's hash, or "" if the account is disabled.

    An account is never deleted, so that its name cannot pass to someone else.
    """


class UnsignedChoices(Base):
    """What a clinician has chosen on a study's page and not signed."""

    __tablename__ = "unsigned_choices"
    __table_args__ = (UniqueConstraint("study_id", "user_id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    version: Mapped[int]
    decisions: Mapped[dict[str, Any]]
    comment: Mapped[str]


class Login(Base):
    __tablename__ = "logins"

    token_sha256: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    started_at: Mapped[float] = mapped_column(default=time.time)
    seen_at: Mapped[float] = mapped_column(default=time.time)

    user: Mapped[User] = relationship()


class LoginAttempt(Base):
    """An attempt to log in, deleted if it succeeds."""

    __tablename__ = "login_attempts"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    address: Mapped[str]
    at: Mapped[float] = mapped_column(default=time.time)


class Heartbeat(Base):
    __tablename__ = "heartbeats"

    worker: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[float]


class Installation(Base):
    """One row, which a file in the shared data folder repeats."""

    __tablename__ = "installation"

    id: Mapped[str] = mapped_column(primary_key=True)
