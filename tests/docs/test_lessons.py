"""The exercises of docs/lessons and their answers."""

from pathlib import Path

import pytest

import isa_sim

LESSONS_DIRECTORY = Path(__file__).parents[2] / "docs" / "lessons"


@pytest.mark.parametrize("lesson", sorted(LESSONS_DIRECTORY.glob("[0-9]*.md")), ids=lambda path: path.stem)
def test_exercise_is_refuted_and_answer_proves_same_claim(lesson):
    (answer_path,) = (LESSONS_DIRECTORY / "answers").glob(f"{lesson.stem}.*")
    exercise, solution = isa_sim.load(LESSONS_DIRECTORY / answer_path.name), isa_sim.load(answer_path)
    assert f"({answer_path.name})" in lesson.read_text("utf-8")
    assert f"({lesson.name})" in (LESSONS_DIRECTORY / "README.md").read_text("utf-8")
    assert list(map(str, exercise.clauses.all)) == list(map(str, solution.clauses.all))
    assert (exercise.verify().verdict, solution.verify().verdict) == ("refuted", "proved")
