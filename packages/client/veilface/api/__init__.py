"""The documents of the REST API, shared by the services and the client.

Requests refuse unknown fields, so that a misspelt one is not silently lost. Replies allow them.
"""

from veilface.api.access import *
from veilface.api.cameras import *
from veilface.api.consents import *
from veilface.api.decisions import *
from veilface.api.desk import *
from veilface.api.doors import *
from veilface.api.duplicates import *
from veilface.api.engines import *
from veilface.api.fields import *
from veilface.api.health import *
from veilface.api.keys import *
from veilface.api.links import *
from veilface.api.liveness import *
from veilface.api.people import *
from veilface.api.syncing import *
