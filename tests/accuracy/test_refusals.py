"""How many ordinary photos an enrolment refuses, with each detector."""

from collections import Counter

import pytest

from tests.accuracy import sets
from tests.support.models import DETECTING

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("every_set"), pytest.mark.parametrize("model", DETECTING)]

# Model-labelled, from what shows in the first photo of some 350 of LFW's people.
LOOKS = {
    "beards": """
        Abdullah Abdullah_Nasseef Ahmed_Ahmed Ahmed_Ghazi Ahmed_Ibrahim_Bilal Ali_Fallahian Hassan_Nasrallah
        Ismail_Abu_Shanab King_Abdullah_II Mohammad_Khatami Muhammad_Ibrahim_Bilal Osama_bin_Laden Qais_al-Kazali
        Qazi_Hussain_Ahmed Sheikh_Ahmed_Yassin Sultan_Qaboos Syed_Abdul_Rahman_Geelani Andrew_Jarecki Anthony_Carter
        Bryan_Cooley Felix_Mantilla Gholamreza_Aghazadeh James_Brazelton Jan_Petersen John_Blaney Keith_Bishop_Jr
        Len_Jenoff Meirion_Evans Philip_Zalewski Rowan_Williams Saied_Hadi_al_Mudarissi Sid_Caesar
    """,
    "clear glasses": """
        Hassan_Wirajuda Mohammad_Khatami Mohammed_Al-Douri Prince_Rainier_III Angelo_Genova Bobby_Goldwater
        Chen_Shui-bian Choi_Sung-hong Daniel_Patrick_Moynihan Danny_Elfman David_Eldon David_Howard Don_Carcieri
        Dorthy_Moxley Elmar_Brok Frank_Dunham_Jr Gholamreza_Aghazadeh Hans_Blix Herb_Ritts James_Hill Jiang_Zemin
        Jo_Joong-hyon Jody_Richards John_Blaney John_Moe Jose_Sarney Joseph_Hoy Julius_Erving Len_Jenoff Lew_Rywin
        Lucia_Kenny_Anthony Martin_Howard Marwan_Muasher Meirion_Evans Melvin_Talbert Mike_Fisher Parris_Glendening
        Peter_Chan Phil_Cline Rashid_Qureshi Rene_Antonio_Leon_Rodriguez Romano_Prodi Ronald_Post Scott_Hubbard
        Sharon_Robinson Steve_Peace Tali_Imani Teri_ORourke
    """,
    "headscarves and turbans": """
        Ali_Fallahian Benazir_Bhutto Hamad_Bin_Isa_al-Khalifa Hassan_Nasrallah Mariam_Ali_Hassan Mohammad_Khatami
        Nathirah_Hussein Osama_bin_Laden Raghad_Saddam_Hussein Sheikh_Ahmed_Yassin Sultan_Qaboos Saied_Hadi_al_Mudarissi
        Tali_Imani
    """,
    "dark skin": """
        John_Allen_Muhammad Allen_Iverson Anthony_Carter Barry_Ford Brandon_Spann Calvin_Joseph_Coleman Carlos_Alberto
        Charlie_Garner Demetrin_Veal Denzel_Washington Erick_Barkley Hama_Arba_Diallo Holly_Robinson_Peete Julius_Erving
        Kevin_Garnett Larry_Donald Lawrence_Roberts Marcus_Allen Melvin_Talbert Nelson_Mandela Nick_Turner
        Nizar_Trabelsi Patrick_Ewing Patti_Labelle Ray_Allen Richard_Pennington Sean_Patrick_Thomas Sharon_Robinson
    """,
}


def is_ordinary(path):
    """In `poses`, a head that is turned by up to 30 degrees."""
    return not path.endswith(("45.jpg", "60.jpg")) or "pan" not in path


@pytest.mark.parametrize("name", sets.FOLDERS)
def test_few_are_refused_in_any_set(model, name, tell):
    found = Counter(verdict for path, verdict in sets.verdicts(name, model).items() if is_ordinary(path))
    accepted = found.pop("")
    tell(f"{model}, {name}: {found.total()} of {accepted + found.total()} refused: {dict(found)}")
    assert found.total() <= 0.02 * (accepted + found.total())


@pytest.mark.parametrize("look", LOOKS)
def test_no_look_is_taken_for_a_covering(model, look, tell):
    found = {name: sets.verdicts("lfw", model)[str(sets.people("lfw")[name][0])] for name in LOOKS[look].split()}
    tell(f"{model}, {look}: of {len(found)}, refused { {name: why for name, why in found.items() if why} }")
    assert set(found.values()) <= {"", "multiple_faces", "turned_away"}
