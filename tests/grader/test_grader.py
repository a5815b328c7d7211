"""The grader, on a correct homework and on the same homework with each classic mistake."""

import pytest
from homework import homework

import micrograd_runst as mg

WALK = "for node in reversed(self.sort([], set())): node.step()"
EQ = "def __eq__(self, other): return self.data == other.data\n    "


MISTAKES = [
    ("self.grad += total", "self.grad = total", "(a + b) + a", "+ overwrites"),
    ("other.grad += total", "other.grad = total", "a + a", "+ overwrites"),
    ("self.grad += other.data", "self.grad = other.data", "(a * b) + a", "* overwrites"),
    ("other.grad += self.data", "other.grad = self.data", "(a * b) + b", "* overwrites"),
    ("self.grad += (1 - t", "self.grad = (1 - t", "(a.tanh()) + a", "tanh overwrites"),
    ("self.grad = 1.0", "pass", "a + b", "setting its own grad to 1"),
    ("data, 0.0", "data, 1.0", "a + b", "starts at 0"),
    ("data, 0.0", "data, None", "a + b", "not None"),
    ("reversed(self.sort([], set()))", "self.sort([], set())", "(a + b) + c", "in reverse"),
    (WALK, "self.step()", "(a + b) + c", "visit every node"),
    (WALK, "self.recurse()", "((d := a + b) + c) + (d + c)", "topologically"),
    (WALK, "self.depth_first(set())", "((d := a + b) + c) + (d + c)", "topologically"),
    (WALK, "self.breadth_first()", "(d := a + b) + ((d + c) + c)", "topologically"),
    ("seen.add(self)\n            for", "for", "((d := a + b) + c) + (d + c)", "visited set"),
    ("def backward(self):", "def backward(self, memory=([], set())):\n        self.sort(*memory)"
     "\n        self.sort = lambda *_: memory[0]", "a + b", "earlier call"),
    ("self.grad += total.grad", "self.grad += 1", "(d := a + b) + d", "+ breaks the chain rule"),
    ("other.data * product.grad", "other.data", "(a * b) * c", "* breaks the chain rule"),
    (" * t.grad", "", "(a.tanh()) * c", "tanh breaks the chain rule"),
    ("* other.data, (self, other)", "* other.data", "(a + b) * c", "* does not list"),
    ("tanh(self.data), (self,)", "tanh(self.data)", "(a + c).tanh()", "tanh does not list"),
    ("tanh(self.data), (self,)", "tanh(self.data), (self)", "a.tanh()", "comma"),
    ("other.data * product.grad\n            other.grad += self.data",
     "self.data * product.grad\n            other.grad += other.data", "a * b", "swapped"),
    ("1 - t.data ** 2", "1 - self.data ** 2", "a.tanh()", "t is the result"),
    ("1 - t.data ** 2", "t.data ** 2 - 1", "a.tanh()", "sign is wrong"),
    ("** (n - 1)", "** n", "a ** 3", "n * a**(n - 1)"),
    ("(self.data > 0)", "(r.data >= 0)", "a.relu()", "otherwise 0"),
    ("max(self.data, 0)", "min(self.data, 0)", "a.relu()", "forward pass"),
    (" t.step = step", " t.step = step()", "a.tanh()", "no brackets"),
    (" t.step = step", " pass", "a.tanh()", "attach its step"),
    ("return t\n", "pass\n", "a.tanh()", "does not return"),
    ("+= other.data * product", "+= other * product", "a * b", "its .data belongs"),
    ("return -self + other", "return self - other", "3 - a", "other - self"),
    ("return self ** -1 * other", "return self / other", "3 / a", "other / self"),
    ("def __neg__", EQ + "def __neg__", "a + b", "__hash__"),
    ("def __neg__", EQ + "def __hash__(self): return hash(self.data)\n    def __neg__",
     "(a + b) + (a + c)", "taken for one"),
    ("def backward", "def backwards", "a + b", "no backward()"),
    ("product.step = step", "self.step = step", "(a + b) * c", "step to an operand"),
    (" t.step = step", " self.step = step", "(a + c).tanh()", "step to an operand"),
    (" t.step = step", " t.backward = step", "a.tanh()", "hides the method"),
    ("e.data * e.grad", "e.data * self.grad", "a.exp()", "reads an operand's grad"),
    ("self.grad += e.data * e.grad", "e.grad += e.data * self.grad", "a.exp()", "operand's grad"),
    ("other.data * product.grad", "other.grad * product.grad", "a * b", "operand's grad"),
    ("other.grad += total.grad", "other.grad += self.grad", "(a + b) + a", "operand's grad"),
    ("** 2) * t.grad", "** 2) * t.data", "a.tanh()", "where out.grad belongs"),
    ("other.grad += total", "self.grad += total", "a + b", "both shares"),
    ("self.grad += e.data", "self.data += e.data", "a.exp()", "changes .data"),
    ("e = Number(math", "self.data = math.exp(self.data); e = Number(0 * math", "a.exp()",
     "changes its operand"),
    ("parent.sort(order, seen)\n            order", "parent.sort(order, seen); order", "a + b",
     "not inside it"),
    ("parent.sort(order, seen)\n            order.append(self)",
     "parent.sort(order, seen); order.append(parent)", "a + b", "never runs"),
    (WALK, WALK[:-2], "a + b", "with brackets"),
    (WALK, f"self.grad = 0\n        {WALK}\n        self.grad = 1", "a + b", "before it runs"),
    (WALK, WALK.replace("step", "backward"), "a + b", "not node.backward()"),
    ("reversed(self.sort([], set()))", "self.sort([], set()).reverse()", "a + b", "returns None"),
    ("self.sort([], set())", "self.sort([], {})", "a + b", "empty dict"),
    ("parent.sort(order, seen)", "self.sort(order, set())", "a + b", "sort calls itself"),
    ("t.data ** 2", "t.data ^ 2", "a.tanh()", "Write **"),
    ("def __neg__", "def __rmul__(self, other): return other * self\n    def __neg__", "3 * a",
     "__rmul__ calls itself"),
    ("self.data + other.data", "self + other", "a + b", "__add__ calls itself"),
    ("return self * -1", "return Number(0) - self", "-a", "call each other"),
    ("math.exp(self.data)", "math.exp(self)", "a.exp()", "its .data belongs"),
    ("math.exp(self.data)", "self.data.exp()", "a.exp()", "math.exp(x)"),
    ("(self.data > 0)", "(self > 0)", "a.relu()", "its .data belongs"),
    ("step():\n            self.grad += e", "step(self):\n            self.grad += e", "a.exp()",
     "takes no self"),
    ("e.data * e.grad", "e.data * out.grad", "a.exp()", "out is misspelt"),
    ("e.data * e.grad", "e.data * e.gard", "a.exp()", "gard is misspelt"),
    ("e.data * e.grad", "e.data(e.grad)", "a.exp()", "needs its *"),
    ("def __init__", "def _init_", "a + b", "two underscores"),
    ("return e\n", "raise SystemExit\n", "a.exp()", "calls exit()"),
]  # fmt: skip


@pytest.mark.parametrize(("old", "new", "expression", "mistake"), MISTAKES)
def test_each_classic_mistake_is_named_once(old, new, expression, mistake):
    report = mg.grade(homework((old, new)))
    (failure,) = report.failures
    assert not report and not report.passed
    assert failure.expression.endswith(f"y = {expression}")
    assert mistake in failure.mistake


def test_naive_recursion_over_a_tuple_of_operands():
    report = mg.grade(homework(("set(parents)", "tuple(parents)"), (WALK, "self.recurse()")))
    assert "topologically" in report.failures[0].mistake


def test_a_step_on_the_wrong_node_is_named_whatever_order_a_set_has():
    for _ in range(20):
        (failure,) = mg.grade(homework(("total.step = step", "self.step = step"))).failures
        assert "step to an operand" in failure.mistake


@pytest.mark.parametrize(
    "body", ["raise NotImplementedError", "pass", "...", "return ...", '"""To do."""']
)
def test_a_stub_is_unwritten(body):
    report = mg.grade(homework(("def __neg__", f"def log(self): {body}\n    def __neg__")))
    assert report.passed and "log" in report.missing


def test_what_is_built_on_a_stub_is_unwritten_too():
    report = mg.grade(homework(("power = Number", "raise NotImplementedError; power = Number")))
    assert report.passed and {"**", "/", "number / Value"} <= set(report.missing)


@pytest.mark.parametrize("line", ["total = Number", "self.grad = 1.0"])
def test_a_class_with_a_stub_for_addition_or_backward_neither_fails_nor_passes(line):
    report = mg.grade(homework((line, f"raise NotImplementedError; {line}")))
    assert not report and not report.failures and "+" in report.missing
    assert str(report).startswith("Number is unfinished")


def test_a_number_on_the_left_is_not_credited_without_its_method():
    report = mg.grade(homework(("__radd__, __rmul__ = __add__, __mul__", "__rmul__ = __mul__")))
    assert report.passed and "number + Value" in report.missing


def test_correct_classes_pass():
    report = mg.grade(homework())
    assert report, report
    assert {"+", "*", "/", "tanh", "number - Value"} <= set(report.right)
    assert {"log", "Value ** Value"} <= set(report.missing)
    with mg.no_grad():
        ours = mg.grade(mg.Value)
    assert ours and not ours.missing and not ours.postponed


def test_a_class_with_only_addition_and_no_sort_passes():
    class Minimal:
        def __init__(self, data, *parents):
            self.data, self.grad, self.parents = data, 0, parents

        def __add__(self, other):
            return Minimal(self.data + other.data, self, other)

        def backward(self):  # one visit for each path: slow, but right
            self.grad += 1
            for parent in self.parents:
                parent.backward()

    report = mg.grade(Minimal)
    assert report.passed and report.right == ["+", "backward"] and "sort" in report.missing
    assert "To pass, it needs: *, sort." in str(mg.grade(Minimal, require="+, *, sort"))


def test_a_sort_is_told_from_a_walk_of_every_path_with_no_recursion():
    class Walker:
        def __init__(self, data, *parents):
            self.data, self.grad, self.parents = data, 0, parents

        def __add__(self, other):
            return Walker(self.data + other.data, self, other)

        def backward(self):
            for node in (queue := [self]):
                node.grad += 1
                queue += node.parents

    assert "sort" in mg.grade(Walker).missing
    assert mg.grade(homework(), require=["sort"])


def test_independent_mistakes_are_all_reported_and_consequences_are_not():
    report = mg.grade(homework(("** (n - 1)", "** n"), ("(self.data > 0)", "1")))
    assert [failure.expression for failure in report.failures] == ["y = a ** 3", "y = a.relu()"]
    assert "/" in report.postponed


def test_what_uses_a_broken_reflected_op_waits():
    recursive = ("def __neg__", "def __rmul__(self, other): return other * self\n    def __neg__")
    report = mg.grade(homework(recursive, ("self ** -1 * other", "other * self ** -1")))
    assert len(report.failures) == 1 and report.postponed == ["number / Value"]


def test_the_printed_report():
    text = str(mg.grade(homework(("other.grad += total", "other.grad = total"))))
    lines = [line.split() for line in text.splitlines()]
    assert text.startswith("Number failed.\n\ny = a + a    at a = 1.5\n")
    assert ["y.data", "3", "3"] in lines and ["a.grad", "2", "1", "<-", "wrong"] in lines

    unwrapped = ("other = other if isinstance(other, Number) else Number(other)  # add", "")
    text = str(mg.grade(homework(unwrapped)))
    assert "AttributeError" in text and "in __add__, line 11" in text and "wrap a plain" in text


def test_things_that_are_not_homework():
    with pytest.raises(TypeError, match="the class itself"):
        mg.grade(mg.Value(1.0))
    assert not mg.grade(object) and not mg.grade(float)


def test_an_order_that_comes_from_a_set():
    cls = homework((WALK, "for node in set(self.sort([], set())): node.step()"))
    assert "A set has no order" in mg.grade(cls).failures[0].mistake
