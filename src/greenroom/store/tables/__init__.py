"""One module for each group of tables. A change here needs a migration."""

import importlib
import pkgutil

from sqlalchemy import MetaData

from greenroom.store.columns import metadata


def all_tables() -> MetaData:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return metadata
