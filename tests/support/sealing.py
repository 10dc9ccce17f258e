import os
from functools import partial

from veilface.sealing import hybrid
from veilface.sealing.envelope import CannotOpen, Envelope
from veilface.sealing.keys import SecretKey
from veilface.sealing.schemes import RINGS, Scheme
from veilface_gpucrypto import lattice
from veilface_gpucrypto.backends import cpu

KEY_ID = "0123456789abcdef" * 2


class KeyPair:
    """Seals and opens under one scheme, with no service. It tries its key whatever id an envelope names."""

    def __init__(self, scheme):
        self.scheme, self.backend = scheme, cpu.CpuBackend(cpu.supported()[0])
        if scheme is Scheme.HYBRID:
            self.public, self.secret = hybrid.generate()
        else:
            self.secret = SecretKey(RINGS[scheme], os.urandom(32))

    def seal(self, image, context):
        if self.scheme is Scheme.HYBRID:
            return hybrid.seal(KEY_ID, self.public, image, context)
        return lattice.seal(self.backend, KEY_ID, self.secret.public, [(image, context)])[0]

    def open(self, data, context):
        envelope = Envelope.parse(data)
        if self.scheme is not Scheme.HYBRID:
            return lattice.open_all(self.backend, self.secret, [(envelope, context)])[0]
        if envelope.header.scheme is not Scheme.HYBRID:
            raise CannotOpen
        return hybrid.unseal(envelope, context, partial(hybrid.decapsulate, self.secret))
