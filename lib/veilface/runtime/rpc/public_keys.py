import grpc

from veilface.he.encryptor import Encryptor
from veilface.runtime.rpc.channel import calling
from veilface_rpc.v1.keyvault_pb2 import GetPublicKeyRequest
from veilface_rpc.v1.keyvault_pb2_grpc import KeyvaultServiceStub


def fetch_encryptor(keyvault: grpc.Channel, seconds: float, key_id: str) -> Encryptor:
    with calling("keyvault"):
        reply = KeyvaultServiceStub(keyvault).GetPublicKey(GetPublicKeyRequest(key_id=key_id), timeout=seconds)
    return Encryptor(key_id, reply.public_key)
