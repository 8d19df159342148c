"""What can be seen of a server from outside, while it runs and once it is dead: its processes, locks and files."""

import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import text

from tests.store.earlier import engine_for

#: The byte of SQLite's -shm file that a writer locks.
_WRITE_LOCK = "120"


def processes_in(folder):
    """Their command lines, by id. The folder finds those too that have left their parent's session."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink() == folder:
                found[int(process.name)] = (process / "cmdline").read_text().replace("\0", " ")
    return found


class Sqlite:
    def __init__(self, path):
        self.location, self.env = path, {}

    def is_changed_by(self, process_id):
        locks = map(str.split, Path("/proc/locks").read_text().splitlines())
        return any(lock[3:5] == ["WRITE", str(process_id)] and lock[6] == _WRITE_LOCK for lock in locks)

    def has_begun_to_migrate(self):
        """On disk, which is only at the commit."""
        return any(path.stat().st_size for path in self._files() if path.name.endswith("-wal"))

    def left(self, query):
        """Asks a copy, so that it is the next server that meets the files as the kill left them."""
        with TemporaryDirectory() as folder:
            for path in self._files():
                shutil.copy(path, folder)
            with engine_for(Path(folder, self.location.name)).connect() as connection:
                return connection.scalar(text(query))

    def is_shrinkable(self):
        return bool(self.left("PRAGMA auto_vacuum"))

    def is_sound(self):
        return (self.left("PRAGMA integrity_check"), self.left("PRAGMA foreign_key_check")) == ("ok", None)

    def on_disk(self):
        return b"".join(path.read_bytes() for path in self._files())

    def _files(self):
        return [path for path in self.location.parent.glob("greenroom.db*") if not path.name.endswith("-shm")]


class Postgresql:
    """Its files are its operator's, and it is not what is killed."""

    def __init__(self, url):
        self.location, self.env = url, {"GREENROOM_DATABASE_URL": url}
        self.connection = engine_for(url).connect().execution_options(isolation_level="AUTOCOMMIT")

    def is_changed_by(self, process_id):
        here = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        return self.left(f"SELECT count(*) FROM pg_locks WHERE mode LIKE '%ExclusiveLock' AND relation > 0 AND {here}")

    def has_begun_to_migrate(self):
        return self.is_changed_by(None)

    def left(self, query):
        return self.connection.scalar(text(query))

    def is_shrinkable(self):
        return True

    def is_sound(self):
        return True

    def on_disk(self):
        return b""
