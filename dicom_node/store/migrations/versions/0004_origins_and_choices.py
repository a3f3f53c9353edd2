"""A study's origin, retractions under their own name, what a destination was offered, and unsigned choices."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("studies", sa.Column("origin", sa.String(16), nullable=False, server_default="PUSHED"))
    op.execute("UPDATE studies SET origin = 'UPLOADED' WHERE is_upload")
    op.execute("ALTER TABLE studies DROP COLUMN is_upload")
    op.execute("ALTER TABLE results RENAME COLUMN is_withdrawal TO is_retraction")
    op.add_column("deliveries", sa.Column("was_offered", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute("UPDATE deliveries SET was_offered = was_tried")
    # A waiting ORU that follows another must be written again, to take back the observations that are gone.
    op.execute(
        "UPDATE deliveries SET edition = edition + 1 WHERE state IN ('PENDING', 'PARKED') AND was_tried "
        "AND result_id IN (SELECT id FROM results WHERE version > 1)"
    )
    op.create_table(
        "unsigned_choices",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("decisions", sa.JSON(), nullable=False),
        sa.Column("comment", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_unsigned_choices"),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="fk_unsigned_choices_study_id"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_unsigned_choices_user_id"),
        sa.UniqueConstraint("study_id", "user_id", name="uq_unsigned_choices_study_id"),
    )
