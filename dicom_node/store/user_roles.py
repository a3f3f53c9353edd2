"""What an account may do. Apart from the tables, so that `--help` need not load them."""

from enum import StrEnum


class UserRole(StrEnum):
    VIEWER = "viewer"
    CLINICIAN = "clinician"
    ADMIN = "admin"
