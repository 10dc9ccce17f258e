"""The walk-through, with a client that openapi-python-client made. It runs in that generator's environment."""

import base64
import importlib
import io
import os
from pathlib import Path

from generated import AuthenticatedClient, models
from generated.api.consent import opt_in_v1_people_person_id_consents_engine_id_put as opt_in
from generated.api.decisions import identify_v1_engines_engine_id_identify_post as identify
from generated.api.engines import change_engine_v1_engines_engine_id_patch as change_engine
from generated.api.engines import create_engine_v1_engines_post as create_engine
from generated.api.erasure import erase_person_v1_people_person_id_delete as erase
from generated.api.erasure import withdraw_consent_v1_people_person_id_consents_engine_id_delete as withdraw
from generated.api.keys import create_key_v1_keys_post as create_key
from generated.api.people import register_v1_people_post as register
from generated.types import File

for module in Path("generated/api").glob("*/*.py"):
    importlib.import_module(".".join(module.with_suffix("").parts))

url, first, second = os.environ["VEILFACE_URL"], Path("first.jpg").read_bytes(), Path("second.jpg").read_bytes()
admin = AuthenticatedClient(url, os.environ["VEILFACE_API_KEY"])


def outcome(client, engine):
    attempt = models.IdentifyV1EnginesEngineIdIdentifyPostJsonWithAPhoto(base64.b64encode(second).decode())
    return identify.sync(engine, client=client, body=attempt)


print(create_engine.sync(client=admin, body=models.EngineRequest("hall", purpose="Entry to the hall")).id)
wanted = models.KeyRequest([models.KeyRequestScopesItem.IDENTIFY], ["hall"])
door = AuthenticatedClient(url, create_key.sync(client=admin, body=wanted).key)
form = models.RegisterV1PeoplePostFilesRegistration(File(io.BytesIO(first)), name="Your Name", engines=["hall"])
person = register.sync(client=admin, body=form)
decision = outcome(door, "hall")
print(decision.outcome, decision.person.name)

create_engine.sync(client=admin, body=models.EngineRequest("cafe"))
terms = models.OptInV1PeoplePersonIdConsentsEngineIdPutTerms()
print(opt_in.sync(person.id, "cafe", client=admin, body=terms).engine, terms.to_dict())
print(withdraw.sync(person.id, "hall", client=admin).erased)
print(outcome(admin, "hall").outcome, outcome(admin, "cafe").outcome)
print(erase.sync(person.id, client=admin).erased, outcome(admin, "cafe").outcome)

policy = {"verify_only": True, "pseudonyms": False, "purpose": "Tills", "lockout_seconds": 9}
create_engine.sync(client=admin, body=models.EngineRequest("till", **policy))
changed = change_engine.sync("till", client=admin, body=models.EngineChange(lockout_attempts=3))
print(changed.lockout_attempts, all(getattr(changed, name) == value for name, value in policy.items()))
