"""A loop-guard rule: no DROP or TRUNCATE through a database's command-line client."""

import json
import re

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports.subjects import Subject

DESTRUCTIVE = re.compile(
    r"\b(drop\s+(table|schema|database)\b|truncate\s+[\w\"`])", re.IGNORECASE
)
clients: list[str] = ["psql", "mysql", "mariadb", "sqlite3"]


class Setup(exports.Setup):
    def configure(self, settings: str) -> list[str]:
        """Takes the [no-sql-drop] table of config.toml as JSON, and returns warnings."""
        table = json.loads(settings)
        given = table.pop("clients", clients)
        if not isinstance(given, list) or not all(isinstance(it, str) for it in given):
            raise Err("`clients` must be a list of program names")
        clients[:] = given
        return [f"unknown key `{key}` is ignored" for key in table]


class Judge(exports.Judge):
    def name(self) -> str:
        return "no-sql-drop"

    def judge(self, subject: Subject) -> str | None:
        for command in subject.commands:
            texts = [word.text for word in command.argv] + [command.input or ""]
            if command.program in clients and any(map(DESTRUCTIVE.search, texts)):
                return (
                    f"This has `{command.program}` drop or empty a table. "
                    "Write a migration, and leave running it to the user."
                )
        return None
