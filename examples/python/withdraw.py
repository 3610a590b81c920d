"""Two ways to decide: python3 withdraw.py account-1 30 [--in-database]

The second calls the function that ../bank.sql creates.
Connects as the PG* environment variables say.
"""
import sys
from typing import Any

import psycopg
from psycopg.types.json import Jsonb

WRONG_EXPECTED_VERSION = "VE001"
MAX_TRIES = 10

Connection = psycopg.Connection[tuple[Any, ...]]


def load(conn: Connection, stream: str) -> tuple[int, int]:
    """Returns the account's balance and version."""
    balance = version = 0
    for version, kind, data in conn.execute(
        "SELECT version, type, data FROM event_store.read_stream(%s)", [stream]
    ):
        if kind == "Deposited":
            balance += data["amount"]
        elif kind == "Withdrawn":
            balance -= data["amount"]
    return balance, version


def withdraw_in_client(conn: Connection, stream: str, amount: int) -> int:
    """Loads, decides and appends. Returns the new balance."""
    for _ in range(MAX_TRIES):
        balance, version = load(conn, stream)
        if amount > balance:
            raise ValueError(f"only {balance} left")
        try:
            conn.execute(
                "SELECT event_store.append(%s, 'Withdrawn', %s, expected_version => %s)",
                [stream, Jsonb({"amount": amount}), version],
            )
            return balance - amount
        except psycopg.Error as error:
            # Somebody else was first, so the decision has to be made again.
            if error.sqlstate != WRONG_EXPECTED_VERSION:
                raise
    raise TimeoutError(f"{stream} is too busy")


def withdraw_in_database(conn: Connection, stream: str, amount: int) -> int:
    """One round trip, which waits its turn and needs no retry. Returns the new balance."""
    try:
        [(balance,)] = conn.execute("SELECT withdraw(%s, %s)", [stream, amount])
    except psycopg.errors.RaiseException as refusal:
        raise ValueError(refusal.diag.message_primary) from None
    return int(balance)


if __name__ == "__main__":
    withdraw = withdraw_in_database if "--in-database" in sys.argv else withdraw_in_client
    with psycopg.connect(autocommit=True) as connection:
        try:
            print(withdraw(connection, sys.argv[1], int(sys.argv[2])))
        except ValueError as refusal:
            sys.exit(str(refusal))
