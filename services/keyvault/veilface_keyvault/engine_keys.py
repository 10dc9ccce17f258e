"""Each engine's CKKS key pair."""

from dataclasses import dataclass, field
from pathlib import Path

from veilface_keyvault.decryptor import Decryptor, generate_keys
from veilface_keyvault.keyfiles import Description, KeyFolder
from veilface_keyvault.wrapping import WrappingKey


@dataclass(frozen=True)
class EngineKey:
    id: str
    engine_id: str
    dimension: int
    public_key: bytes = field(repr=False)
    relinearisation_keys: bytes = field(repr=False)
    rotation_keys: bytes = field(repr=False)


class EngineKeys:
    def __init__(self, keys_dir: Path, wrapping_key: WrappingKey) -> None:
        self.folder = KeyFolder(keys_dir / "engines", wrapping_key)

    def create(self, engine_id: str, dimension: int) -> str:
        keys = generate_keys()
        description = Description(engine_id=engine_id, dimension=dimension)
        return self.folder.create(description, [keys.public, keys.relinearisation, keys.rotation], keys.secret)

    def get(self, key_id: str) -> EngineKey:
        key = self.folder.get(key_id)
        return EngineKey(key_id, key.description["engine_id"], key.description["dimension"], *key.public)

    def decryptor(self, key_id: str) -> Decryptor:
        return Decryptor(key_id, self.folder.unwrap(self.folder.get(key_id)))
