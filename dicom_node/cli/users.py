"""Commands about the console's accounts."""

import getpass
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dicom_node.cli.terminal import DEFAULT_CONFIG, ConfigFile, open_store, say, show_table
from dicom_node.errors import OperationError
from dicom_node.store.user_roles import UserRole

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

    from dicom_node.store.tables import User

app = typer.Typer(help="Manage who may use the console.", no_args_is_help=True)


@app.command()
def add(
    name: str,
    role: Annotated[UserRole, typer.Option(help="Only a clinician signs.")],
    full_name: Annotated[str, typer.Option(metavar="FAMILY^GIVEN", help="As signed reports state it.")] = "",
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Make an account. The password is asked for, or read from a pipe."""
    from dicom_node.admin.accounts import add_user
    from dicom_node.studies.stated import stated_text

    full_name, secret = stated_text("--full-name", full_name, 64), _new_password()
    with _changing(config, f"added {name} as {role}") as session:
        add_user(session, name, full_name, role, secret)


@app.command("list")
def list_users(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Show every account."""
    from sqlalchemy import select

    from dicom_node.store.tables import User

    with open_store(config)[1].reading() as session:
        users = session.scalars(select(User).order_by(User.name))
        rows = [
            (user.name, user.full_name, user.role, "active" if user.password_hash else "disabled") for user in users
        ]
    show_table(["User", "Full name", "Role", "State"], rows)


@app.command()
def password(name: str, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Set a new password, which also enables a disabled account."""
    from dicom_node.admin.accounts import set_password

    secret = _new_password()
    with _changing(config, f"set the password of {name}") as session:
        set_password(session, _user(session, name), secret)


@app.command()
def role(name: str, role: UserRole, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Change an account's role, with effect at once."""
    with _changing(config, f"made {name} {role}") as session:
        _user(session, name).role = role


@app.command()
def disable(name: str, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """End an account's logins and refuse new ones. What it signed stays."""
    from dicom_node.admin.accounts import set_password

    with _changing(config, f"disabled {name}") as session:
        set_password(session, _user(session, name), None)


@contextmanager
def _changing(config: Path, done: str) -> Iterator["Session"]:
    from dicom_node.store.tables import AuditEntry

    with open_store(config)[1].writing() as session:
        yield session
        session.add(AuditEntry(actor=getpass.getuser(), action="change account", detail=done))
    say(f"Done: {done}.")


def _user(session: "Session", name: str) -> "User":
    from dicom_node.admin.accounts import find_user

    if (user := find_user(session, name)) is None:
        raise OperationError(f"there is no user {name}")
    return user


def _new_password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")
