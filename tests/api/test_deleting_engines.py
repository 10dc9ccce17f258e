import json

from joserfc import jwt
from joserfc.jwk import KeySet

from tests.support.calls import face, matched, refused
from tests.support.photos import ADMIRAL, ASTRONAUT
from tests.support.stack import eventually, on_one_database
from tests.support.vendor import Linked
from veilface.client import Client
from veilface_tools.synthetic import unit_vectors


def key_for(stack, scopes, engines):
    return Client(stack.url, stack.client.create_key(scopes, engines).key)


def test_an_engine_goes_with_all_that_is_its_own_and_its_receipt_goes_on_to_shredded(stack, engine, rng):
    client, stays, vectors = stack.client, stack.new_engine(), unit_vectors(rng, 2, 128)
    manager, enroller = key_for(stack, ["manage"], [engine]), key_for(stack, ["enroll", "photos"], [engine, stays])
    only_here, in_both = (
        enroller.enroll(ADMIRAL, engines=[engine]),
        client.enroll(face(vectors[0]), engines=[engine, stays]),
    )
    real_id = next(client.people(id=only_here.id)).id
    token, kiosk = Client(stack.url, client.create_token(real_id).key), key_for(stack, ["identify"], [engine])
    invitation, wider = (Client(stack.url, client.invite(each).key) for each in ([engine], [engine, stays]))
    client.create_door(engine, engine)
    camera = client.add_camera(engine)
    client.set_access(in_both.id, engine, suspended=True)
    client.challenge(engine)
    next(client.move_engine(engine, "facenet-casia", drop_unmovable=True))
    earlier = client.erase(client.enroll(face(vectors[1]), engines=[engine]).id)

    receipt = manager.delete_engine(engine)
    claims = jwt.decode(receipt.signature, KeySet.import_key_set(client.signing_keys().model_dump())).claims
    assert (claims["id"], claims["erased"], claims["engine"], claims["person_id"]) == (
        receipt.id,
        "engine",
        engine,
        None,
    )
    assert manager.delete_engine(engine).id == client.delete_engine(engine).id == receipt.id
    assert (
        refused(client.engine, engine) == refused(client.identify, engine, ADMIRAL) == ("not_found", "engine_deleted")
    )
    assert refused(client.create_engine, engine.upper()) == ("conflict", "engine_deleted")
    assert engine not in [each.id for each in (*client.engines(), *client.doors())]
    assert next(each for each in client.cameras() if each.id == camera.id).revoked_at
    assert [refused(ended.whoami)[0] for ended in (kiosk, invitation)] == ["unauthorized"] * 2
    assert ([offer.engine for offer in wider.offers()], list(token.offers())) == ([stays], [])
    assert (client.person(in_both.id).engines, client.person(in_both.id).access) == ([stays], [])
    assert matched(client.identify(stays, face(vectors[0]))) == in_both.id

    # As after a withdrawal, the record stays, and the key that made it can only erase it.
    assert (token.person("me").engines, len(token.person("me").photos)) == ([], 1)
    assert [each.id for each in token.export("me").erasures] == [receipt.id]
    assert refused(enroller.photo, only_here.id, only_here.photos[0].id)[0] == "not_found"
    assert real_id not in json.dumps([entry.model_dump() for entry in manager.audit_log()])
    erased = enroller.erase(only_here.id)

    for each in (receipt, earlier, erased):
        assert client.wait_until_purged(each.id).state == "purged"
    assert [key.state for key in client.encryption_keys() if key.engine == engine] == ["retired"] * 2
    client.destroy_keys()
    assert manager.erasure(receipt.id).state == "shredded"
    assert not [check for check in client.status().checks if check.level == "failure"]
    assert client.verify_audit().intact


def test_a_vendor_is_told_of_each_person_and_the_receipt_waits_for_that(stack):
    with Linked(stack).serving() as linked:
        for photo in (ADMIRAL, ASTRONAUT):
            stack.client.enroll(photo, engines=[linked.engine])
        eventually(lambda: len(linked.vendor.photos) == 2)
        linked.fault = lambda event: 503
        receipt = stack.client.delete_engine(linked.engine)
        assert receipt.unconfirmed_engines == [linked.engine]
        linked.fault = lambda event: None
        eventually(lambda: not stack.client.erasure(receipt.id).unconfirmed_engines)
    assert linked.vendor.photos == {}
    assert linked.accepted[2:] == [(3, "withdrawn"), (4, "withdrawn")]


@on_one_database
def test_the_command_deletes_nothing_unless_it_is_told_to(stack, engine):
    unconfirmed = stack.run("engines", "delete", engine)
    assert (unconfirmed.returncode, stack.client.engine(engine).id) == (2, engine)
    assert "--yes" in unconfirmed.stderr
    assert json.loads(stack.run("engines", "delete", engine, "--yes", "--wait", "--json").stdout)["state"] == "purged"
    assert stack.run("engines", "delete", "never-made", "--yes").returncode == 2
