"""Read an answer from a table or from a file of arrays, and put it in the data's order."""

import math
from dataclasses import replace
from pathlib import Path

from cmrlab.io.answers.labels import Answer, Axis, aligned
from cmrlab.io.answers.table import read_answer_table
from cmrlab.io.arrays.array_file import NAME_LISTS, ArrayFile
from cmrlab.io.arrays.problem_arrays import as_column, as_matrix_shape, is_row_vector, stored_names
from cmrlab.io.dataset import Dataset, with_remarks
from cmrlab.io.files import FLOAT_BYTES, errors_about
from cmrlab.io.formats import ARRAY_FILES, format_of
from cmrlab.model.problem import Problem


def read_answer(path: Path, problem: Problem, data: Dataset) -> Answer:
    features = Axis("features", data.features, data.has_feature_names)
    responses = Axis("responses", data.responses, data.has_response_names)
    if format_of(path).contents in ARRAY_FILES:
        answer = _from_arrays(format_of(path).read(path), problem)
    else:
        answer = read_answer_table(path, features, responses)
    with errors_about(with_remarks(answer.source, answer.remarks)):
        B = problem.as_coefficients("B", as_column(answer.B, (problem.d, problem.m)))
        return aligned(replace(answer, B=B), features, responses)


def _from_arrays(file: ArrayFile, problem: Problem) -> Answer:
    """B is the array of that name or the only array. A wrong shape is refused before loading."""
    is_alone = len(file.headers) == 1
    name_of_B = next(iter(file.headers)) if is_alone else "B"
    shapes: dict[str, tuple[int, ...]] = {name_of_B: (problem.d, problem.m)}
    what = "B" if name_of_B == "B" else f"B (its only array, {name_of_B})"
    if "U" in file and not is_alone:
        shapes["U"], what = problem.Y.shape, "B and U"
    file.require_memory(shapes)
    for name, shape in shapes.items():
        stored = file.header(name).shape
        found = as_matrix_shape(name, stored)
        if found != shape and not is_row_vector(found, shape):
            hint = f" Did you mean {name}.T?" if found == shape[::-1] else ""
            raise ValueError(
                f"{name} must have shape {shape}, with one column per response, "
                f"but its shape in {file.path} is {stored}.{hint}"
            )
    dense_copies = FLOAT_BYTES * sum(map(math.prod, shapes.values()))
    arrays = file.load([*shapes, *filter(file.is_loadable, NAME_LISTS)], dense_copies)
    B, U = arrays.pop(name_of_B), as_column(arrays.get("U"), problem.Y.shape)
    features = stored_names(arrays, "feature_names", problem.d)
    responses = stored_names(arrays, "target_names", problem.m)
    return Answer(f"{what} from {file.path.name}", B, features, responses, U=U)
