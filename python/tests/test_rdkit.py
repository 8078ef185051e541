import gzip
from xml.etree import ElementTree

import pytest
from rdkit import Chem

import dfmine
from dfmine.rdkit import draw_fragments, fragments_to_smarts, molecules_to_edges

SMILES = [
    "CC(=O)Oc1ccccc1C(=O)O",
    "Cn1cnc2c1c(=O)n(C)c(=O)n2C",
    "c1ccc(cc1)-c1ccccc1",
    "C1=CC=CC=C1[N+](=O)[O-]",
    "C1CCCCC1Cl",
    "C/C=C/C#N",
    "c1cc[se]c1",
    "C[Se]C",
    "C1CC1.[Na+]",
    "[2H]OC*",
    "N->[Pt](Cl)(Cl)<-N",
    "*1ccccc1",
    "O",
    "",
]


@pytest.mark.parametrize("has_hydrogens", [False, True])
def test_rdkit_finds_each_fragment_in_exactly_count_molecules(has_hydrogens):
    molecules = [Chem.MolFromSmiles(smiles) for smiles in SMILES]
    if has_hydrogens:
        molecules = [Chem.AddHs(molecule) for molecule in molecules]
    result = dfmine.subgraphs(molecules_to_edges(molecules), min_count=1, with_ids=True)
    fragments = result.filter("length <= $1", 4 if has_hydrogens else 7).to_pandas()
    assert len(fragments) > 300
    for smarts, fragment in zip(fragments_to_smarts(fragments), fragments.to_dict("records"), strict=True):
        query = Chem.MolFromSmarts(smarts)
        matches = tuple(index for index, molecule in enumerate(molecules) if molecule.HasSubstructMatch(query))
        assert (fragment["ids"], fragment["count"]) == (matches, len(matches)), smarts
        assert fragment["support"] == len(matches) / len(molecules)


def test_sdf_gives_the_edges_of_its_molecules(tmp_path):
    blocks = "".join(Chem.MolToMolBlock(Chem.MolFromSmiles(smiles)) + "$$$$\n" for smiles in SMILES[:5])
    (tmp_path / "a.sdf").write_text(blocks + "\n  \n", newline="\r\n")
    (tmp_path / "a.SDF.GZ").write_bytes(gzip.compress(blocks.encode()))
    expected = molecules_to_edges(SMILES[:5]).to_dicts()
    assert molecules_to_edges(tmp_path / "a.sdf").to_dicts() == expected
    assert molecules_to_edges(str(tmp_path / "a.SDF.GZ")).to_dicts() == expected

    (tmp_path / "broken.sdf").write_text(blocks + "name\n\n\nnot a count\n$$$$\n")
    with pytest.raises(ValueError, match="record 6"):
        molecules_to_edges(tmp_path / "broken.sdf")


def test_further_column_is_a_contrast():
    edges = molecules_to_edges(["CCl", "CCCl", "CC"], is_toxic=[True, True, False])
    fragments = dfmine.subgraphs(edges, contrast="is_toxic", min_count=2).filter("other_count = 0")
    assert fragments_to_smarts(fragments) == ["C-Cl"]


def test_invalid_molecule_is_named():
    with pytest.raises(ValueError, match="index 1 is 'C\\('"):
        molecules_to_edges(["C", "C("])
    with pytest.raises(ValueError, match="is_toxic has 1 values"):
        molecules_to_edges(["C", "CC"], is_toxic=[True])


def test_drawing_has_the_bonds_of_the_fragments():
    fragments = dfmine.maximal_subgraphs(molecules_to_edges(SMILES), min_count=1)
    image = ElementTree.fromstring(draw_fragments(fragments)._repr_svg_())
    assert any("bond-0" in element.get("class", "") for element in image.iter())
    assert ElementTree.fromstring(draw_fragments(fragments.limit(0))).tag.endswith("svg")
