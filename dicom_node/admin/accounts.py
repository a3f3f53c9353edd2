"""Who may use the console, and their logins."""

import hashlib
import re
import secrets
import time
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from dicom_node.errors import OperationError
from dicom_node.store.database import Store
from dicom_node.store.tables import AuditEntry, Login, LoginAttempt, User
from dicom_node.store.user_roles import UserRole

SHORTEST_PASSWORD = 12
_LONGEST_LOGIN_SECONDS = 12 * 3600
_THROTTLE_SECONDS = 15 * 60
_MOST_FAILURES, _MOST_FROM_AN_ADDRESS, _MOST_FOR_A_NAME = 5, 30, 50
"""The first is for one name from one address, so that a stranger cannot easily lock a clinician out."""
_hasher = PasswordHasher()


class ThrottledError(OperationError):
    pass


def find_user(session: Session, name: str) -> User | None:
    return session.scalar(select(User).where(User.name == name.strip().lower()))


def add_user(session: Session, name: str, full_name: str, role: UserRole, password: str) -> None:
    if not re.fullmatch(r"[a-z0-9][a-z0-9._@-]{0,63}", name.lower()):
        raise OperationError("a user's name has up to 64 letters, digits and . _ @ -")
    if find_user(session, name):
        raise OperationError(f"there is already a user {name}")
    if role == UserRole.CLINICIAN and "^" not in full_name:
        raise OperationError("a clinician needs --full-name FAMILY^GIVEN, which signed reports state")
    user = User(name=name.lower(), full_name=full_name or name, role=role)
    user.password_hash = _hashed(password)
    session.add(user)


def set_password(session: Session, user: User, password: str | None) -> None:
    """Set the password. None disables the account. Either way its logins end."""
    user.password_hash = "" if password is None else _hashed(password)
    session.execute(delete(Login).where(Login.user_id == user.id))


def log_in(store: Store, name: str, password: str, address: str) -> str | None:
    """Log in, and return the login's token."""
    # People type their password into the wrong field, so the name is not kept as typed.
    attempt = LoginAttempt(name=_sha256(name.strip().lower()), address=address)
    with store.writing() as session:
        session.execute(delete(LoginAttempt).where(LoginAttempt.at < time.time() - _THROTTLE_SECONDS))
        for_name = session.scalars(select(LoginAttempt.address).where(LoginAttempt.name == attempt.name)).all()
        from_address = session.scalars(select(LoginAttempt.id).where(LoginAttempt.address == address)).all()
        if (
            for_name.count(address) >= _MOST_FAILURES
            or len(from_address) >= _MOST_FROM_AN_ADDRESS
            or len(for_name) >= _MOST_FOR_A_NAME
        ):
            raise ThrottledError("Too many failed attempts. Try again in 15 minutes.")
        session.add(attempt)  # Before the slow check, so that attempts in parallel count too.
        user = find_user(session, name)
    is_right = _matches(user.password_hash if user else "", password)
    with store.writing() as session:
        if not (user and is_right and session.get_one(User, user.id).password_hash == user.password_hash):
            session.add(AuditEntry(actor=user.name if user else "unknown", action="failed login", detail=address))
            return None
        session.execute(delete(LoginAttempt).where(LoginAttempt.name == attempt.name, LoginAttempt.address == address))
        session.execute(delete(Login).where(Login.started_at < time.time() - _LONGEST_LOGIN_SECONDS))
        session.add(Login(token_sha256=_sha256(token := secrets.token_urlsafe(32)), user_id=user.id))
        session.add(AuditEntry(actor=user.name, action="login", detail=address))
        return token


def user_of(store: Store, token: str, idle_seconds: float, *, is_activity: bool) -> User | None:
    now = time.time()
    with store.reading() as session:
        login = session.get(Login, _sha256(token))
        if login is None or now - login.seen_at > idle_seconds or now - login.started_at > _LONGEST_LOGIN_SECONDS:
            return None
        user = login.user
    if is_activity and now - login.seen_at > idle_seconds / 60:
        with store.writing() as session:
            if current := session.get(Login, login.token_sha256):
                current.seen_at = now
    return user


def log_out(store: Store, token: str) -> None:
    with store.writing() as session:
        session.execute(delete(Login).where(Login.token_sha256 == _sha256(token)))


def _hashed(password: str) -> str:
    if len(password) < SHORTEST_PASSWORD:
        raise OperationError(f"a password has at least {SHORTEST_PASSWORD} characters")
    return _hasher.hash(password)


def _matches(password_hash: str, password: str) -> bool:
    try:
        return _hasher.verify(password_hash or _decoy(), password)
    except VerificationError:
        return False


@cache
def _decoy() -> str:
    """A hash to check, so that an unknown name takes as long to refuse as a wrong password."""
    return _hasher.hash(secrets.token_hex())


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
