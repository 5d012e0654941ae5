"""The answer that is to be judged, from the user's file, in the order of the data's names."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cmrlab.io.answers.labels import Axis, by_name, order_of
from cmrlab.io.answers.table import AnswerTable, read_answer_table
from cmrlab.io.arrays.array_file import FORMATS, ArrayFile
from cmrlab.io.arrays.mat_file import NAME_LISTS
from cmrlab.io.dataset import Dataset, was_read
from cmrlab.io.files import FLOAT_BYTES, naming
from cmrlab.io.reading import as_matrix_shape, is_on_its_side, stored_names, upright
from cmrlab.model.problem import Problem


@dataclass(frozen=True)
class Answer:
    B: Any
    U: Any
    remarks: Sequence[str] = ()
    features: Sequence[str] = ()  # the labels of its rows, if it has any
    responses: Sequence[str] = ()
    what: str = "B"
    origin: str = ""


def read_answer(path: Path, problem: Problem, data: Dataset) -> Answer:
    features = Axis("features", data.features, data.has_feature_names)
    responses = Axis("responses", data.responses, data.has_response_names)
    if path.suffix.lower() in FORMATS:
        answer = _from_arrays(ArrayFile(path), problem)
    else:
        answer = _from_table(read_answer_table(path, features, responses), features, responses)
    source = f"{answer.what} from {path.name}"
    try:
        B = problem.as_coefficients("B", upright(answer.B, (problem.d, problem.m)))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{was_read(source, answer.remarks)} {error}") from None
    with naming(source):
        answer = _aligned(replace(answer, B=B), features, responses)
    return replace(answer, origin=was_read(source, answer.remarks))


def _from_table(table: AnswerTable, features: Axis, responses: Axis) -> Answer:
    """It is turned if it is a vector written as a row, or if its header names the features."""
    B, rows, columns, remarks = table
    names_features = by_name(columns, features) and not by_name(columns, responses)
    is_vector = is_on_its_side(B.shape, (len(features.names), len(responses.names)))
    if B.size > 1 and (names_features or is_vector):
        return Answer(B.T, None, [*remarks, "a column for each feature"], columns, rows)
    return Answer(B, None, remarks, rows, columns)


def _from_arrays(file: ArrayFile, problem: Problem) -> Answer:
    shape = problem.d, problem.m
    if len(file.headers) == 1:
        (name,) = file.headers
        what = "B" if name == "B" else f"B (its only array, {name})"
        return Answer(_load_shaped(file, {name: shape})[name], None, what=what)
    arrays = _load_shaped(file, {"B": shape} | ({"U": problem.Y.shape} if "U" in file else {}))
    U = upright(arrays.get("U"), problem.Y.shape)
    lists = list(filter(file.is_plain, NAME_LISTS))
    labels = file.load(lists) if lists else {}
    features = stored_names(labels, "feature_names", problem.d)
    responses = stored_names(labels, "target_names", problem.m)
    return Answer(arrays["B"], U, (), features, responses, "B" if U is None else "B and U")


def _aligned(answer: Answer, features: Axis, responses: Axis) -> Answer:
    B, U, remarks = answer.B, answer.U, list(answer.remarks)
    if answer.features and (rows := order_of(answer.features, features)) != sorted(rows):
        B = B[rows]
        remarks.append("features put in the data's order by their labels")
    if answer.responses and (columns := order_of(answer.responses, responses)) != sorted(columns):
        B, U = B[:, columns], None if U is None else U[:, columns]
        remarks.append("responses put in the data's order by their labels")
    return replace(answer, B=B, U=U, remarks=remarks)


def _load_shaped(file: ArrayFile, shapes: dict[str, tuple[int, ...]]) -> dict[str, Any]:
    """Matrices whose shapes are known. A sparse one of another shape is never made dense."""
    file.require_memory(shapes)
    for name, shape in shapes.items():
        stored = file.header(name).shape
        found = as_matrix_shape(name, stored)
        if found != shape and not is_on_its_side(found, shape):
            hint = f" Did you mean {name}.T?" if found == shape[::-1] else ""
            raise ValueError(
                f"{name} must have shape {shape}, with one column per response, "
                f"but its shape in {file.path} is {stored}.{hint}"
            )
    return file.load(shapes, besides=FLOAT_BYTES * sum(map(math.prod, shapes.values())))
