from veilface_tools.video.showing import Face, showing


def test_a_face_in_doubt_stays_hidden():
    here, beside, size = (100, 100, 200, 200), (200, 100, 300, 200), (640, 480)
    theirs, unsure, another = ([Face(here, whose)] for whose in ("theirs", "unsure", "another"))
    assert showing([theirs, unsure, theirs, theirs, []], size).but_for == []
    assert showing([theirs, theirs, unsure, theirs, theirs], size) is None
    assert showing([unsure, unsure, theirs, theirs, unsure], size) is None
    assert showing([another, theirs, theirs, theirs, theirs], size) is None
    # A neighbour whom the detector has lost still covers their part of the picture.
    (covered,) = showing([theirs, [*theirs, Face(beside, "unsure")], theirs, theirs, theirs], size).but_for
    assert covered[0] < beside[0]
