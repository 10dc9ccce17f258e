import psutil
from PIL import Image

from tests.support.calls import refusal
from tests.support.photos import ADMIRAL, encoded
from tests.support.stack import running
from veilface_tools.bench.hostile import BODIES


def test_hostile_bodies_are_refused_under_a_memory_cap_and_the_largest_photo_is_read(model_dir, tmp_path):
    with running(tmp_path / "data", VEILFACE_MODEL_DIR=model_dir) as stack:
        path, edge = f"/v1/engines/{stack.new_engine()}/identify", psutil.Process(stack.pid("edge"))
        assert stack.http.post(path, content=ADMIRAL).is_success
        edge.rlimit(psutil.RLIMIT_DATA, (edge.memory_info().data + (256 << 20),) * 2)
        answers = [refusal(stack.http.post(path, content=make()))[1] for make in BODIES.values()]
        assert answers == ["too_large", "too_large", "invalid_request", "invalid_request"]
        assert refusal(stack.as_key("wrong").post(path, content=BODIES["endless body"]())) == (401, "unauthorized")
        largest = encoded(Image.new("P", (11_000, 10_000)), "PNG", transparency=0, compress_level=1, bits=1)
        assert refusal(stack.http.post(path, content=largest)) == (422, "no_face")
        assert stack.http.post(path, content=ADMIRAL + bytes((25 << 20) - len(ADMIRAL))).is_success
        assert stack.pid("edge") == edge.pid
