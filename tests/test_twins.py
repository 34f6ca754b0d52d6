import pytest

from oneira.search.twins import same

KEY = "The spare key is under the blue flowerpot."
ALLERGY = "I am allergic to peanuts."

TWINS = [
    ("My dentist is Dr. Okafor on Elm Street.", "Dr Okafor on Elm Street is my dentist"),
    (KEY, "The spare key is kept under the blue flowerpot."),
    ("The garage door code is 4471.", "The code for the garage door is 4471."),
    ("我对花生过敏。", "我对花生过敏啊"),
]
OTHER_FACTS = [
    (KEY, "The spare key is under the red flowerpot."),
    (KEY, "The spare key is not under the blue flowerpot."),
    (ALLERGY, "My son is allergic to peanuts."),
    (ALLERGY, "I am allergic to peanuts and shellfish."),
    (ALLERGY, "Am I allergic to peanuts?"),
    ("The garage door code is 4471.", "The garage door code is 4472."),
    ("Anna owes Ben 20 euros.", "Ben owes Anna 20 euros."),
    ("Anna is allergic to nuts and eggs.", "Anne is allergic to nuts and eggs."),
    ("I take the pills before breakfast every day", "I take the pills after breakfast every day"),
    ("La clase de piano de Mia es el lunes.", "La clase de piano de Mia es el martes."),
    ("我对花生过敏。", "我对海鲜过敏。"),
]


@pytest.mark.parametrize(("one", "other"), TWINS + OTHER_FACTS)
def test_only_the_same_fact_is_a_twin_with_or_without_vectors(local, one, other):
    a, b = local.space.view().catalog.embedder.embed([one, other])
    verdicts = {same(one, other, float(a @ b)), same(other, one, float(a @ b)), same(one, other)}
    assert verdicts == {(one, other) in TWINS}
