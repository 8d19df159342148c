"""What the engine is handed. It opens no connection and no database by itself."""

from dataclasses import dataclass

from greenroom.protocols.network import Network


@dataclass(frozen=True)
class Services:
    network: Network
