import pytest

import clustlib

EXPORTS = {
    "a.ris": "TY  - JOUR\nAU  - Li\nAU  - Wu\nTI  - Rivers {0}\nAB  - Silt moves\nwith floods.\nER  - \n\n",
    "refworks.txt": "RT Journal Article\nA1 Li\nT1 Rivers {0}\nAB Silt moves with floods.\n\n",
    "wos.txt": "PT J\nAU Li\n   Wu\nTI Rivers\n   {0}\nID SILT\nAB Silt moves\n   with floods.\nER\n\n",
    "a.nbib": "PMID- {0}\nOWN - NLM\nTI  - Rivers {0}\nAB  - Silt moves\n      with floods.\nFAU - Li\n\n",
    "a.enw": "%0 Journal Article\n%A Li\n%T Rivers {0}\n%X Silt moves with floods.\n\n",
}


@pytest.mark.parametrize("name", EXPORTS)
def test_a_citation_is_a_row(read, tmp_path, name):
    top = "FN Clarivate Analytics Web of Science\nVR 1.0\n" * (name == "wos.txt")
    (tmp_path / name).write_text(top + "".join(map(EXPORTS[name].format, (1, 2, 3))), newline="\r\n")
    expected = [(f"{name}:{n}", None, f"Rivers {n}", "Silt moves with floods.") for n in (1, 2, 3)]
    assert read(tmp_path / name, ["title", "abstract"]) == expected
    assert read(tmp_path, ["title", "abstract"]) == expected
    assert clustlib.read(tmp_path / name, format="text").columns == ["text"]


def test_retweets_are_no_citations(tmp_path):
    (tmp_path / "a.txt").write_text("RT Good morning\nUS stocks rise\nOK then\nRT Good night\n")
    assert len(clustlib.read(tmp_path / "a.txt")) == 4
