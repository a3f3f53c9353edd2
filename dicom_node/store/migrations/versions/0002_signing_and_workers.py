"""Accounts, signatures, the worklist's columns, and what several workers share."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _required(name: str, kind: Any, default: Any = None) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default=default)


def upgrade() -> None:
    for name in ("state", "signing", "patient_id", "patient_name", "search_text"):
        op.add_column("studies", _required(name, sa.String(), ""))
    op.add_column("studies", _required("is_upload", sa.Boolean(), sa.false()))
    for name in ("state", "signing", "last_received_at"):
        op.create_index(f"ix_studies_{name}", "studies", [name])
    for name in ("folder", "signed_by"):
        op.add_column("results", sa.Column(name, sa.String()))
    op.add_column("results", _required("start_by", sa.Double(), "0"))
    with op.batch_alter_table("audit") as audit:
        audit.alter_column("study_id", existing_type=sa.Integer(), nullable=True)
    op.create_table(
        "reviews",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("study_id", sa.Integer(), sa.ForeignKey("studies.id"), nullable=False, index=True),
        _required("at", sa.Double()),
        *(_required(name, sa.String()) for name in ("task", "model", "model_sha256")),
        _required("agreed", sa.Boolean()),
    )
    op.create_table(
        "users",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("name", sa.String(), nullable=False, unique=True),
        *(_required(name, sa.String()) for name in ("full_name", "password_hash")),
        _required("role", sa.String(16)),
    )
    op.create_table(
        "logins",
        sa.Column("token_sha256", sa.String(), primary_key=True),
        sa.Column("user_id", sa.Integer(), sa.ForeignKey("users.id"), nullable=False),
        *(_required(name, sa.Double()) for name in ("started_at", "seen_at")),
    )
    op.create_table(
        "login_attempts",
        sa.Column("id", sa.Integer(), primary_key=True),
        *(_required(name, sa.String()) for name in ("name", "address")),
        _required("at", sa.Double()),
    )
    op.create_table("heartbeats", sa.Column("worker", sa.String(), primary_key=True), _required("at", sa.Double()))
    op.create_table("installation", sa.Column("id", sa.String(), primary_key=True))
