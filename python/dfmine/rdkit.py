"""Converts molecules to the input of `subgraphs`, and its fragments to SMARTS and drawings.

It needs the extra `dfmine[rdkit]`. An atom is labeled with its element, in lower case if it is aromatic, and a bond
with its SMARTS symbol. Charges, isotopes, implicit hydrogens and stereochemistry are ignored.
"""

from __future__ import annotations

import gzip
import io
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rdkit import Chem
from rdkit.Chem.Draw import rdMolDraw2D

import dfmine
from dfmine import _inputs

__all__ = ["Drawing", "draw_fragments", "fragments_to_smarts", "molecules_to_edges", "read_sdf"]

BOND_LABELS = {
    Chem.BondType.SINGLE: "-",
    Chem.BondType.DOUBLE: "=",
    Chem.BondType.TRIPLE: "#",
    Chem.BondType.AROMATIC: ":",
}
# The label of all other bonds, such as dative ones, and the SMARTS that matches exactly those.
OTHER_BOND_LABEL = "other"
OTHER_BOND_SMARTS = "!-&!=&!#&!:"
# These labels are SMARTS themselves, in which the letter case selects an aromatic or an aliphatic atom.
SMARTS_LABELS = frozenset([*"BCNOPSbcnops", "F", "Cl", "Br", "I"])
EDGE_COLUMNS = ("graph", "source", "target", "source_label", "target_label", "label")
CELL_PIXELS = 200


class Drawing(str):
    """The text of an SVG image, which a notebook displays."""

    def _repr_svg_(self) -> str:
        return str(self)


def read_sdf(path: str | os.PathLike[str]) -> list[Chem.Mol]:
    """Returns the molecules of an SDF file, which may be compressed with gzip. An invalid record is an error."""
    with (gzip.open if os.fspath(path).lower().endswith(".gz") else open)(path, "rb") as file:
        # RDKit would read blank lines at the end as an invalid record.
        molecules = list(Chem.ForwardSDMolSupplier(io.BytesIO(file.read().rstrip() + b"\n")))
    if not molecules or None in molecules:
        record_number = molecules.index(None) + 1 if molecules else 1
        raise ValueError(f"RDKit cannot parse record {record_number} of {os.fspath(path)!r}; expected an SDF file")
    return molecules


def molecules_to_edges(molecules: Iterable[Any] | os.PathLike[str] | str, /, **columns: Iterable[Any]) -> dfmine.Table:
    """Returns a table with a row for each bond, in which `graph` is the index of its molecule.

    Args:
        molecules: SMILES strings or RDKit molecules, or the path of an SDF file.
        columns: Further columns with one value for each molecule, for the options `contrast`, `group_by` and `weight`.
    """
    if isinstance(molecules, str | os.PathLike):
        molecules = read_sdf(molecules)
    molecules = list(molecules)
    edges = [(index, *edge) for index, molecule in enumerate(molecules) for edge in iter_edges(index, molecule)]
    table = {name: [edge[index] for edge in edges] for index, name in enumerate(EDGE_COLUMNS)}
    for name, column in columns.items():
        values = list(column)
        if name in EDGE_COLUMNS:
            raise ValueError(f"the edges already have a column {name}; expected another name")
        if len(values) != len(molecules):
            raise ValueError(f"{name} has {len(values)} values; expected one for each of {len(molecules)} molecules")
        table[name] = [values[index] for index in table["graph"]]
    return dfmine.Table(_inputs.convert_rows(table))


def iter_edges(index: int, value: Any) -> Iterator[tuple[Any, ...]]:
    """Yields the values of `EDGE_COLUMNS` without `graph`."""
    molecule = Chem.MolFromSmiles(value) if isinstance(value, str) else value
    if not isinstance(molecule, Chem.Mol):
        raise ValueError(f"the molecule at index {index} is {value!r}; expected valid SMILES or an RDKit molecule")  # noqa: TRY004
    labels = [atom.GetSymbol().lower() if atom.GetIsAromatic() else atom.GetSymbol() for atom in molecule.GetAtoms()]
    for bond in molecule.GetBonds():
        source = bond.GetBeginAtomIdx()
        target = bond.GetEndAtomIdx()
        yield source, target, labels[source], labels[target], BOND_LABELS.get(bond.GetBondType(), OTHER_BOND_LABEL)
    if molecule.GetNumBonds() == 0:
        # A row without a target adds no edge, but its molecule counts in the total.
        yield 0, None, labels[0] if labels else None, None, None


def fragments_to_smarts(fragments: Any) -> list[str]:
    """Returns a SMARTS pattern for each row of `fragments`, which matches exactly the molecules that contain it.

    `fragments` has the columns `vertices` and `edges`. Pass a data frame or `result.collect()` to match the list with
    other columns, because two runs of a lazy result can return its rows in different orders.
    """
    return [Chem.MolToSmarts(create_query(row)) for row in dfmine.open_table(fragments).to_dicts()]


def draw_fragments(fragments: Any, max_count: int = 20, row_length: int = 5) -> Drawing:
    """Draws the first `max_count` rows of `fragments` in a grid, each with its `count` if it has that column."""
    rows = dfmine.open_table(fragments).limit(max_count).to_dicts()
    grid_width = max(min(row_length, len(rows)), 1)
    grid_height = max(math.ceil(len(rows) / grid_width), 1)
    drawer = rdMolDraw2D.MolDraw2DSVG(grid_width * CELL_PIXELS, grid_height * CELL_PIXELS, CELL_PIXELS, CELL_PIXELS)
    legends = [f"count {row['count']:,}" if "count" in row else "" for row in rows]
    drawer.DrawMolecules([create_structure(row) for row in rows], legends=legends)
    drawer.FinishDrawing()
    return Drawing(drawer.GetDrawingText())


def create_query(fragment: Mapping[str, Any]) -> Chem.Mol:
    query = Chem.RWMol()
    for label in fragment["vertices"]:
        # The label of a dummy atom has no letter case.
        aromaticity = "&a" if label.islower() else "" if label == "*" else "&A"
        smarts = label if label in SMARTS_LABELS else f"[#{create_atom(label).GetAtomicNum()}{aromaticity}]"
        query.AddAtom(Chem.AtomFromSmarts(smarts))
    for index, edge in enumerate(fragment["edges"]):
        query.AddBond(edge["source"], edge["target"])
        smarts = OTHER_BOND_SMARTS if edge["label"] == OTHER_BOND_LABEL else edge["label"]
        query.ReplaceBond(index, Chem.BondFromSmarts(smarts))
    return query.GetMol()


def create_structure(fragment: Mapping[str, Any]) -> Chem.Mol:
    """Returns a molecule to draw. It is not sanitized, because a fragment can be a part of an aromatic ring."""
    bond_types = {label: bond_type for bond_type, label in BOND_LABELS.items()}
    structure = Chem.RWMol()
    for label in fragment["vertices"]:
        structure.AddAtom(create_atom(label))
    for edge in fragment["edges"]:
        structure.AddBond(edge["source"], edge["target"], bond_types.get(edge["label"], Chem.BondType.UNSPECIFIED))
    structure.UpdatePropertyCache(strict=False)
    return rdMolDraw2D.PrepareMolForDrawing(structure, kekulize=False)


def create_atom(label: str) -> Chem.Atom:
    atom = Chem.Atom(0 if label == "*" else label.capitalize())
    atom.SetNoImplicit(True)
    return atom
