"""The identity that each result went out under, each object's order, split studies, and what orders the queues."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _required(name: str, kind: Any, default: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default=default)


def upgrade() -> None:
    added: dict[str, list[sa.Column[Any]]] = {
        "studies": [
            sa.Column("source_uid", sa.String()),
            sa.Column("order", sa.JSON()),
            _required("needs_attention", sa.Boolean(), sa.false()),
        ],
        "instances": [
            sa.Column("order", sa.JSON()),
            sa.Column("pixel_digest", sa.String()),
            _required("character_set", sa.String(), ""),
        ],
        "results": [
            sa.Column("patient", sa.JSON()),
            sa.Column("order", sa.JSON()),
            _required("patient_id", sa.String(), ""),
            _required("progressed_at", sa.Double(), "0"),
        ],
        "deliveries": [
            sa.Column("started_at", sa.Double()),
            _required("found_destination_down", sa.Boolean(), sa.false()),
            _required("steps_aside", sa.Boolean(), sa.false()),
            _required("edition", sa.Integer(), "0"),
        ],
    }
    for table, columns in added.items():
        for column in columns:
            op.add_column(table, column)
    for table, name in (
        ("studies", "source_uid"),
        ("studies", "needs_attention"),
        ("results", "patient_id"),
        ("deliveries", "started_at"),
    ):
        op.create_index(f"ix_{table}_{name}", table, [name])
