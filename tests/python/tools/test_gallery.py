import pytest

import fractile as ft
from bench import examples


@pytest.mark.parametrize("name", examples.NAMES)
def test_a_kernel_agrees_with_its_reference(target, name):
    example = examples.load(name)
    arguments = example["arguments"](*example["SMALL"])
    is_double = arguments[0].element_size() == 8
    if is_double and target.startswith("cube"):
        with pytest.raises(ft.CompileError, match="float64"):
            example["kernel"](*arguments)
        arguments, is_double = [x.float() for x in arguments], False
    errors = examples.errors(example, example["kernel"](*arguments), arguments)
    assert max(errors) < (1e-13 if is_double else 1e-5)
